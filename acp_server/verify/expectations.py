"""Finds what tests take their expectations from, and shows how a change altered one. Blocks."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from acp_server.core.diffs import Gap
from acp_server.core.patterns import lazy_pattern
from acp_server.core.verdict import Expectation
from acp_server.snapshots.changes import FileChange
from acp_server.source.syntax import text_of
from acp_server.verify.edits import FileEdit
from acp_server.verify.roles import language_family
from acp_server.verify.sources import Sources, mentioning

LINES_SHOWN = 6
_ASSERTS = lazy_pattern(r"\bassert|\bexpect\(|\bAssertionError\b|\bt\.(Error|Fatal)")
_RETURNS = lazy_pattern(r"\b(return|yield) +\S")
# A test may well read these, to check them and not to take an expectation from them.
_NEVER_EXPECTED = lazy_pattern(
    r"(^|/)(README|CHANGE|VERSION|docs?/|pyproject\.toml|setup\.cfg|package\.json|Cargo\.toml)"
    r"|\.(sh|sql)$"
)
_READS = lazy_pattern(r"open\(|read_?(text|bytes|file)|Path\(|\.glob\(", re.IGNORECASE)


def read_only_by_tests(changes: Sequence[FileChange], sources: Sources) -> list[str]:
    """The changed files that serve only the tests, though they lie elsewhere.

    They are data that tests name and other code does not, and modules of assertions.
    """
    return [change.name for change in changes if change.before and _serves_tests(change, sources)]


def _serves_tests(change: FileChange, sources: Sources) -> bool:
    path = PurePath(change.name)
    if language_family(change.name):
        words = [path.stem] if _changes_assertions(FileEdit(change)) else []
        named = bool(mentioning(sources.tests, words))
    else:
        # A test may build the file's name, and spell out only its folder.
        folder = [f"{a}{path.parent.name}{b}" for a in "\"'/" for b in "\"'/" if path.parent.name]
        words = [path.name, *folder]
        readers = (text for text in sources.tests.values() if _READS.search(text))
        is_script = bool(change.before and change.before.data.startswith(b"#!"))
        is_product = is_script or _NEVER_EXPECTED.search(change.name)
        named = not is_product and any(word in text for text in readers for word in words)
    others = (text for name, text in sources.product.items() if name != change.name)
    return named and not any(word in text for text in others for word in words)


def _changes_assertions(edit: FileEdit) -> bool:
    """Whether every change lies in a function that asserts and returns nothing."""
    if not _ASSERTS.search(edit.old.text):
        return False
    near = (
        min(max(gap.start + (gap.end > gap.start), 1), len(edit.old.lines)) for gap in edit.gaps
    )
    found = [edit.old.definition_at(number) for number in near]
    bodies = [text_of(each[1]) if each else "" for each in found]
    return all(_ASSERTS.search(body) and not _RETURNS.search(body) for body in bodies)


def changed_expectations(tests: Sequence[str], changes: Sequence[FileChange]) -> list[Expectation]:
    """Pair each test with the edit most likely to have turned its failure into a pass."""
    places = [place for change in changes for place in _places(FileEdit(change))]

    def likelihood(test: str, place: tuple[FileEdit, Gap, str]) -> tuple[bool, ...]:
        edit, gap, title = place
        in_it = title in re.split(r"::|[\[/]", test)
        is_import = bool(re.match(r"\s*(import|from|use)\b", "".join(_after(edit, gap)[:1])))
        in_its_file = test.partition("::")[0] in (edit.name, PurePath(edit.name).stem)
        return in_it, not is_import, gap.end > gap.start, in_its_file

    found = []
    for test in tests if places else ():
        edit, gap, _ = max(places, key=lambda place: likelihood(test, place))
        before, after = _clipped(edit.old.lines[gap.start : gap.end]), _clipped(_after(edit, gap))
        found.append(Expectation(test, edit.name, gap.new_start + 1, before, after))
    return found


def _places(edit: FileEdit) -> Iterator[tuple[FileEdit, Gap, str]]:
    for gap in edit.gaps or [Gap(0, 0, 0, 0)]:  # A binary file has no lines.
        side, at = (edit.old, gap.start) if gap.end > gap.start else (edit.new, gap.new_start)
        found = side.definition_at(at + 1) if edit.gaps else None
        yield edit, gap, found[0] if found else ""


def _after(edit: FileEdit, gap: Gap) -> list[str]:
    return edit.new.lines[gap.new_start : gap.new_end]


def _clipped(lines: list[str]) -> str:
    return "\n".join(line[:200] for line in lines[:LINES_SHOWN]).strip("\n")
