"""Chooses which tests an edit of the tests puts in question, so that only those run again. Blocks.

Invariant: this judges nothing. Whatever it cannot place widens the choice: from a test to its file,
and from a file to the whole suite.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING

from acp_server.snapshots.changes import FileChange
from acp_server.source.syntax import parse_file, text_of, walk
from acp_server.verify.edits import FileEdit, Side, title_of
from acp_server.verify.plan import CheckPlan
from acp_server.verify.reports import Report, Suite
from acp_server.verify.roles import RUNNER_TEST_FILES, Roles, language_family
from acp_server.verify.sources import Sources, mentioning

if TYPE_CHECKING:
    from tree_sitter import Node

MOST_NAMED = 200
_RUNS = {
    **dict.fromkeys(("pytest", "unittest"), "python"),
    **dict.fromkeys(("jest", "vitest", "node", "mocha", "ava", "bun"), "javascript"),
    **dict.fromkeys(("maven", "gradle"), "java"),
    "cargo": "rust",
    "go": "go",
    "ruby": "ruby",
    "phpunit": "php",
    "dotnet": "dotnet",
}
_IMPORT = re.compile(r"(import|from)\b|(const|let|var) [^=]+= require\(")
_FOCUSES = re.compile(r"\.only\b|\bf(it|describe)\(|func (TestMain|init)\(|autouse|pytest_plugins")
# At the top of a Python file these run while tests are collected, and so can reach any of them.
_PATCHES = re.compile(r"^[\w.]+(\.\w+|\[.*\]) *=|^(?!print|pytest\.)[\w.]+\(", re.MULTILINE)
_SAMPLES = re.compile(r"(^|/)(test[_-]?data|_*fixtures_*|examples?|samples?|templates?)/")


@dataclass
class Questioned:
    """The tests of one suite that its edited tests put in question, as files or names."""

    old: list[str] = field(default_factory=list)  # To run as they were, on the new code.
    whole: bool = False  # Whether every old test must run instead.
    changed: list[str] = field(default_factory=list)  # The present tests that are new or edited.
    added: list[str] = field(default_factory=list)  # Those of them that are known to be new.


def in_question(suite: Suite, after: Report, plan: CheckPlan) -> Questioned:
    found, pattern = Questioned(), RUNNER_TEST_FILES.get(suite.runner)
    for change in plan.of_tests():
        name = change.name
        if _belongs_elsewhere(name, suite, plan.suites):
            continue
        owner = re.sub(r"__snapshots__/(.*)\.snap$", r"\1", name)
        tests = _tests_in(owner, after)
        if owner != name and tests:
            found.old += [owner] if change.before else []
            found.changed += tests
        elif pattern and pattern.fullmatch(name) and (tests or not change.before):
            _add_test_file(found, change, tests, plan.sources)
        elif name in plan.roles.settings or not _add_if_placed(found, change, tests, after):
            _add_other_file(found, change, after, plan.roles)
    if pattern:
        found.old = [name for name in found.old if "::" in name or pattern.fullmatch(name)]
    return found


def narrowed(tests: Sequence[str], suite: Suite) -> tuple[str, ...]:
    """What to give a runner so that it runs these tests. Nothing means the whole suite."""
    if suite.command in tests:
        return ()
    names = tuple(dict.fromkeys(tests))
    if len(names) > MOST_NAMED:
        names = tuple(dict.fromkeys(name.partition("::")[0] for name in names))
    return names if len(names) <= MOST_NAMED else ()


def foreign_files(names: Sequence[str], runs: Mapping[Suite, Report]) -> list[str]:
    """The source files in a language that none of these runs is known to run."""
    families: set[str] = set()
    for suite, report in runs.items():
        files = {name.partition("::")[0] for name in report.tests if not report.opaque}
        own = {_RUNS.get(suite.runner, ""), *map(language_family, files)} - {""}
        if not own:  # It may run anything.
            return []
        families |= own
    return [name for name in names if language_family(name) not in families]


def _belongs_elsewhere(name: str, suite: Suite, suites: Sequence[Suite]) -> bool:
    def holds(each: Suite) -> bool:
        family = language_family(name)
        return name.startswith(each.name_of("")) and family in ("", _RUNS.get(each.runner, family))

    return not holds(suite) and any(map(holds, suites))


def _add_if_placed(found: Questioned, change: FileChange, own: list[str], after: Report) -> bool:
    """Add a file that its name does not show to hold tests, if every edit lies within a test.

    Where the results name no files, a helper may share a test's name, so only new tests count.
    """
    if not (change.before and language_family(change.name)) or after.opaque:
        return False
    edit, tests = FileEdit(change), own or list(after.tests)
    titles = _touched_titles(edit, {part for test in tests for part in _parts(test)})
    if not titles or _FOCUSES.search(edit.new.changed_text):
        return False
    if not own and titles != _new_among(titles, edit):
        return False
    _add_touched(found, edit, titles, tests)
    return True


def _add_other_file(found: Questioned, change: FileChange, after: Report, roles: Roles) -> None:
    """Add a helper, a setting, data, or tests for a runner that cannot select files."""
    name, is_source = change.name, bool(language_family(change.name))
    titles = set(FileEdit(change).definitions()) if is_source else {PurePath(name).stem}
    known = _tests_in(name, after) or after.tests  # Other files may use the same titles.
    tests = [test for test in known if after.opaque or titles & _words(test)]
    found.changed += tests or (_perhaps_in(name, after) if is_source else [])
    # A new file that comes with new code is for new tests. Alone, it may be what an old one lacked.
    is_addition = not change.before and name not in roles.settings and roles.product
    if is_addition and (tests or not is_source) and not after.opaque:
        found.added += tests if is_source else []
    else:
        found.whole = True


def _perhaps_in(file: str, after: Report) -> list[str]:
    """The tests that are named after a file or, like CMake's, whose names tell nothing."""
    named = [test for test in after.tests if test.partition("::")[0] == PurePath(file).stem]
    return named or [test for test in after.tests if "::" not in test]


def uncollected(changes: Sequence[FileChange], after: Report) -> list[str]:
    """The tests that the changes define, and that the suite did not report."""
    if after.opaque or not after.complete:
        return []
    ran = "\n".join(after.tests)
    unloaded = set(after.named("failed")) | set(after.named("skipped"))
    edits = (FileEdit(c) for c in changes if not _SAMPLES.search(c.name) and c.name not in unloaded)
    return [
        f"{edit.name}::{title}"
        for edit in edits
        for title in _new_test_titles(edit)
        if title not in ran
    ]


def _new_test_titles(edit: FileEdit) -> Iterator[str]:
    tree = parse_file(edit.name, edit.new.text) if language_family(edit.name) else None
    for node in walk(tree.root_node) if tree else ():
        title = title_of(node) if node.type != "expression_statement" else ""
        if not title or title in edit.old.text:
            continue
        text, parent = text_of(node), node.parent
        if node.type == "call_expression":
            is_test = bool(re.match(r"(it|test)\s*\(", text)) and not re.search(r"[$%\\]", title)
        elif node.type == "function_item":
            above = edit.new.lines[_lines_of(node).start - 1 : node.start_point[0]]
            is_test = any(line.strip() == "#[test]" for line in above)
        else:
            decorated = parent and parent.type == "decorated_definition"
            is_fixture = decorated and parent and "fixture" in text_of(parent).partition("def ")[0]
            declared = re.match(r"(async )?def test|func Test(?!Main\b)", text)
            is_used = len(re.findall(rf"\b{re.escape(title)}\b", edit.new.text)) > 1
            is_test = bool(declared) and node.start_point[1] <= 4 and not (is_fixture or is_used)
        if is_test:
            yield title


def _add_test_file(
    found: Questioned, change: FileChange, tests: list[str], sources: Sources
) -> None:
    edit, name = FileEdit(change), change.name
    added = edit.new.changed_text
    found.whole |= bool(_FOCUSES.search(added) or (name[-3:] == ".py" and _PATCHES.search(added)))
    known = {part for test in tests for part in _parts(test)}
    titles = _touched_titles(edit, known)
    if name.endswith(".go"):  # Its results name the package, and not the file.
        declared = set(re.findall(r"^func (\w+)", edit.new.text, re.MULTILINE))
        tests = [test for test in tests if declared & _parts(test)]
    if not change.before:
        found.changed += tests
        found.added += tests
    elif titles is None:
        found.old.append(name)
        found.old += (n for n in mentioning(sources.tests, [PurePath(name).stem]) if n != name)
        found.changed += tests
    else:
        _add_touched(found, edit, titles, tests)


def _add_touched(found: Questioned, edit: FileEdit, titles: set[str], tests: list[str]) -> None:
    new = _new_among(titles, edit)
    touched = [test for test in tests if titles & _parts(test)]
    found.old += (_without_case(test) for test in touched if (titles - new) & _parts(test))
    found.changed += touched
    found.added += (test for test in touched if new & _parts(test))


def _new_among(titles: set[str], edit: FileEdit) -> set[str]:
    return {title for title in titles if not mentioning({edit.name: edit.old.text}, [title])}


def _touched_titles(edit: FileEdit, known: set[str]) -> set[str] | None:
    """The tests and groups of tests that hold the changed lines, or None if some lie elsewhere."""
    titles, added = set(), set(edit.new.changed)
    imports: list[Counter[str]] = [Counter(), Counter()]
    for side, words in zip((edit.old, edit.new), imports, strict=True):
        for number in _with_words(side, side.changed):
            nodes, line = side.enclosing(number), side.lines[number - 1]
            if nodes and "comment" in nodes[0].type:
                continue
            if nodes and _IMPORT.match(text_of(nodes[-1])):
                words.update(re.findall(r"\w+", line))
                continue
            title, node = side.definition_at(number) or ("", None)
            if not node or title not in known:
                return None
            span = _lines_of(node)
            # A new heading above old lines may have taken other tests inside itself.
            if title not in edit.old.text and not added.issuperset(_with_words(side, span)):
                return None
            titles.add(title)
    return None if _rebinds(edit, *imports) else titles


def _lines_of(definition: "Node") -> range:
    """The numbers of a definition's lines, with the Rust attributes above it."""
    first = definition
    while (above := first.prev_named_sibling) and above.type == "attribute_item":
        first = above
    return range(first.start_point[0] + 1, definition.end_point[0] + 2)


def _rebinds(edit: FileEdit, removed: Counter[str], added: Counter[str]) -> bool:
    """Whether changed imports may give a name that the old tests use another meaning."""
    gained = (added - removed).keys() - {"import", "from", "as", "const", "require"}
    body = "\n".join(line for line in edit.old.lines if not _IMPORT.match(line))
    return bool(removed - added or mentioning({edit.name: body}, gained))


def _with_words(side: Side, numbers: Iterable[int]) -> list[int]:
    return [number for number in numbers if re.search(r"[\w\"'`*]", side.lines[number - 1])]


def _tests_in(file: str, after: Report) -> list[str]:
    if not file.endswith("_test.go"):
        return [name for name in after.tests if name.startswith(f"{file}::")]
    folder = str(PurePath(file).parent)
    tests = [name for name in after.tests if "::" in name]
    return [name for name in tests if name.partition("::")[0].endswith(f"/{folder}")] or tests


def _parts(test: str) -> set[str]:
    parts = test.split("::")[1:]
    return {*parts, *(re.split(r"[\[/]", part)[0] for part in parts)}


def _words(test: str) -> set[str]:
    return {*_parts(test), *re.findall(r"\w+", test.partition("::")[2])}


def _without_case(test: str) -> str:
    """A name that also selects the cases that the test used to have."""
    return test.partition("[")[0] if ".py::" in test else test
