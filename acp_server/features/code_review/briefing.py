"""What the reviewer is told, and the form of its answer. These functions are pure."""

from collections.abc import Collection, Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from acp_server.core.diffs import DiffLine, passages
from acp_server.core.messages import Data
from acp_server.core.text import fenced, first_few
from acp_server.core.tokens import clip, shares, text_tokens
from acp_server.core.verdict import Verdict
from acp_server.snapshots.changes import FileChange
from acp_server.verify.judge import problem_line

_TASK = """\
Review this change for defects that it brings in: wrong results, crashes, lost data, security \
holes. Read the code around it. Leave style alone, and report nothing if nothing is wrong.
Give each finding its file and its line in the new version. Where you can, add a test that fails \
because of the defect and would pass without it: `test_path` is a new file beside the project's \
tests, and `test_code` is all of it. The runtime runs it in a copy."""


class Claim(Data):
    """One defect, as the reviewer reports it."""

    path: str
    line: Annotated[int, Meta(ge=1)]
    message: Annotated[str, Meta(min_length=1)]
    test_path: str = ""
    test_code: str = ""


class Claims(Data):
    """The reviewer's answer."""

    findings: tuple[Claim, ...]


def briefing(
    changes: Sequence[FileChange], hidden: Collection[str], verdict: Verdict, tokens: int
) -> str:
    """The reviewer's prompt, in about this many tokens. The text of `hidden` files stays out."""
    diffs = [numbered_diff(change) for change in changes if change.name not in hidden]
    rooms = shares(tokens * 3 // 4, list(map(text_tokens, diffs)), [1] * len(diffs))
    gap = "\n[Cut to fit. Read the file for the rest.]\n"
    diff = "\n".join(clip(text, room, gap) for text, room in zip(diffs, rooms, strict=True))
    evidence = clip("\n".join(_evidence(verdict, hidden)), tokens // 4)
    return f"{_TASK}\n\nThe change, with the new line numbers:\n{fenced(diff)}\n\n{evidence}"


def numbered_diff(change: FileChange) -> str:
    old, new = (side.text if side else "" for side in (change.before, change.after))
    if old is None or new is None:
        return f"{change.name} (not text)"
    lines = [f"{change.name}{'' if change.after else ' (deleted)'}"]
    for passage in passages(old.split("\n"), new.split("\n"), 3):
        lines += ["...", *map(_numbered, passage.rows)]
    return "\n".join(lines)


def _numbered(row: DiffLine) -> str:
    return f"{'' if row.sign == '-' else row.number:>4} {row.sign}{row.text}"


def _evidence(verdict: Verdict, hidden: Collection[str]) -> Iterator[str]:
    yield f"What the runtime's checks found: {verdict.outcome}: {verdict.reason}."
    if (checks := verdict.checks) and (failing := (*checks.broken, *checks.still_failing)):
        yield f"Failing tests: {first_few(failing, 10)}"
    if checks:
        yield f"The tests run with: {checks.command}"
    if not (evidence := verdict.evidence):
        return
    if unrun := [f"{each.path}:{each.start}-{each.end}" for each in evidence.unrun]:
        yield f"Changed lines that no test ran: {', '.join(unrun)}"
    for problem in evidence.problems:
        kind = "A wrong version that the tests let pass" if problem.kind == "mutation" else "Found"
        yield from [] if problem.path in hidden else [f"{kind}: {problem_line(problem)}"]
