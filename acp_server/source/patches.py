"""Parses and applies the patch format that OpenAI's models are trained on.

Invariant: pure. A hunk goes where its lines stand, give or take indentation; one that fits
nowhere, or equally well in two places, is never guessed at.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from acp_server.core.errors import ToolError
from acp_server.core.patterns import lazy_pattern
from acp_server.source.indentation import reindent
from acp_server.source.matching import nearest
from acp_server.source.typography import flattened, with_typography

FORMAT = (
    "*** Begin Patch\n*** Update File: PATH\n@@ def enclosing_line\n context\n-old\n+new\n"
    "*** Add File: PATH\n+line\n*** Delete File: PATH\n*** End Patch"
)
_HEADER = lazy_pattern(r"\*\*\* (Add File|Update File|Delete File|Move to):\s*(\S.*)")
_LINE_RANGES = lazy_pattern(r"^-\d+(,\d+)? \+\d+(,\d+)? @@")  # A unified diff's habit.


@dataclass
class PatchHunk:
    """One change within a file: its old and new lines, and the `@@` lines that locate it."""

    anchors: list[str] = field(default_factory=list)  # Lines that stand somewhere above it.
    old: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    at_end: bool = False


@dataclass
class FilePatch:
    """What a patch does to one file: add, update, move or delete it."""

    action: str  # "Add", "Update" or "Delete".
    path: str
    moved_to: str | None = None
    hunks: list[PatchHunk] = field(default_factory=list)

    @property
    def added_text(self) -> str:
        return "".join(f"{line}\n" for hunk in self.hunks for line in hunk.new)


def parse_patch(text: str) -> list[FilePatch]:
    """Parse a patch, ignoring any words or shell heredoc around it."""
    lines = text.replace("\r\n", "\n").split("\n")
    marks = [line.rstrip() for line in lines]
    if "*** Begin Patch" not in marks:
        raise _malformed("The line `*** Begin Patch` is missing")
    start = marks.index("*** Begin Patch") + 1
    ends = [index for index in range(start, len(marks)) if marks[index] == "*** End Patch"]
    if not ends:
        raise _malformed("The line `*** End Patch` is missing")
    files: list[FilePatch] = []
    for index in range(start, ends[-1]):
        follows = islice(marks, index, None)
        if marks[index] in ("*** Begin Patch", "*** End Patch"):
            continue
        if header := _HEADER.fullmatch(marks[index]):
            _take_header(files, header[1], header[2])
        elif lines[index] or not next(filter(None, follows)).startswith(("***", "@@")):
            _take_line(files, lines[index], index + 1)
    if not files:
        raise _malformed("The patch names no file")
    return files


def _take_header(files: list[FilePatch], kind: str, path: str) -> None:
    if kind != "Move to":
        files.append(FilePatch(kind.split()[0], path))
    elif files and files[-1].action == "Update":
        files[-1].moved_to = path
    else:
        raise _malformed("`*** Move to` must follow `*** Update File`")


def _take_line(files: list[FilePatch], line: str, number: int) -> None:
    if not files or files[-1].action == "Delete":
        raise _malformed(f"Line {number} belongs to no added or updated file")
    file, sign = files[-1], line[:1]
    if not file.hunks or (sign == "@" and (file.hunks[-1].old or file.hunks[-1].new)):
        file.hunks.append(PatchHunk())
    hunk = file.hunks[-1]
    if line.rstrip() == "*** End of File":
        hunk.at_end = True
    elif line.startswith("@@"):
        if anchor := _LINE_RANGES.sub("", line[2:].strip()).removesuffix("@@").strip():
            hunk.anchors.append(anchor)
    elif sign in ("+", "") or (sign in " -" and file.action == "Update"):
        hunk.old += [] if sign == "+" else [line[1:]]
        hunk.new += [] if sign == "-" else [line[1:]]
    elif not line.startswith("\\ No newline"):
        signs = "`+`" if file.action == "Add" else "a space, `-` or `+`"
        raise _malformed(f"Line {number} must start with {signs}")


def _malformed(problem: str) -> ToolError:
    return ToolError("bad_arguments", f"{problem}. Nothing was changed. The form is:\n{FORMAT}")


def patched(text: str, hunks: Sequence[PatchHunk], label: str) -> str:
    """Apply a file's hunks to its text. The file keeps its last line end, or its lack of one."""
    lines = text.removesuffix("\n").split("\n") if text else []
    result: list[str] = []
    done = 0
    for index, hunk in enumerate(hunks):
        start = _only_place(lines, hunks[index:], done, f"Hunk {index + 1} for {label}")
        found = lines[start : start + len(hunk.old)]
        exact = found == hunk.old or not "".join(hunk.old).strip()
        result += lines[done:start]
        result += hunk.new if exact else _fitted(hunk, found, lines)
        done = start + len(found)
    result += lines[done:]
    return "\n".join(result) + ("\n" if result and text[-1:] in ("", "\n") else "")


def _fitted(hunk: PatchHunk, found: list[str], lines: list[str]) -> list[str]:
    """The hunk's new lines in the file's own indentation and typography."""
    new = reindent(hunk.old, hunk.new, found, lines)
    if not new or [x.strip() for x in found] == [x.strip() for x in hunk.old]:
        return new
    return with_typography("\n".join(found), "\n".join(new)).split("\n")


def _only_place(lines: list[str], hunks: Sequence[PatchHunk], after: int, name: str) -> int:
    """Where the first hunk goes. An anchor, or the hunks that must follow, may single it out."""
    hunk = hunks[0]
    places = list(islice(_places(lines, hunk, after), 2))
    if not places:
        problem = f"{name} fits nowhere" + (" below the hunk before it" if after else "")
        near = nearest(lines, hunk.old or hunk.anchors)
        shown = "\n".join(lines[near.start : near.end][:40]) if near else ""
        advice = f"The closest passage is:\n{shown}" if shown else "Read the file again."
        raise ToolError("no_match", f"{problem}, so nothing changed. {advice}")
    anchored = _below_anchors(lines, hunk, after) is not None
    if places[1:] and not anchored and _all_fit(lines, hunks[1:], places[1] + len(hunk.old)):
        problem = f"{name} fits at line {places[0] + 1} and at line {places[1] + 1}"
        advice = "Give more context, or the enclosing line after @@."
        raise ToolError("ambiguous", f"{problem}, so nothing changed. {advice}")
    return places[0]


def _all_fit(lines: list[str], hunks: Sequence[PatchHunk], after: int) -> bool:
    for hunk in hunks:
        if (start := next(_places(lines, hunk, after), None)) is None:
            return False
        after = start + len(hunk.old)
    return True


def _places(lines: list[str], hunk: PatchHunk, after: int) -> Iterator[int]:
    """The exact matches in order; failing those, the ones that differ only in spaces and quotes."""
    below, height = _below_anchors(lines, hunk, after), len(hunk.old)
    if not hunk.old:
        if hunk.at_end or not hunk.anchors:
            yield len(lines)
        elif below is not None:
            yield below
        return
    last = len(lines) - height
    first = after if below is None else below - 1  # The context may repeat the anchor.
    starts = range(max(first, last) if hunk.at_end else first, last + 1)
    for form in (str, str.strip, lambda line: flattened(line).strip()):
        wanted, found = [form(line) for line in hunk.old], False
        for start in starts:
            if form(lines[start]) == wanted[0] and (
                [form(line) for line in lines[start : start + height]] == wanted
            ):
                found = True
                yield start
        if found:
            return


def _below_anchors(lines: list[str], hunk: PatchHunk, after: int) -> int | None:
    """The line after the hunk's anchors.

    None if it has no anchors or one is missing: models repeat an anchor that is already passed.
    """
    for anchor in hunk.anchors:
        rest = range(after, len(lines))
        whole = (index for index in rest if lines[index].strip() == anchor)
        begun = (i for i in rest if re.match(rf"\s*{re.escape(anchor)}(?!\w)", lines[i]))
        if (found := next(whole, None)) is None and (found := next(begun, None)) is None:
            return None
        after = found + 1
    return after if hunk.anchors else None
