"""Converts a model's new lines to the file's own indentation. All of it is pure."""

import itertools
from collections import Counter
from collections.abc import Sequence

from acp_server.source.merge import hunks

_TAB_WIDTH = 4
_USUAL_STEPS = (2, 3, 4, 8)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def width(line: str) -> int:
    return len(indent_of(line).expandtabs(_TAB_WIDTH))


def reindent(
    old: Sequence[str], new: Sequence[str], found: Sequence[str], file: Sequence[str]
) -> list[str]:
    """Indent `new` to fit `file`, given that `old` appears there as `found`, line for line."""
    anchors = [index for index, line in enumerate(old) if line.strip()]
    tabs = _uses_tabs(found if any(indent_of(found[index]) for index in anchors) else file)
    file_step = _TAB_WIDTH if tabs else _step(file) or _step(found) or _step(new) or _TAB_WIDTH
    model_step = _model_step([(old[i], found[i]) for i in anchors], file_step)
    model_step = model_step or _step(new) or file_step

    def place(line: str, near: int) -> str:
        if not line.strip():
            return ""
        # Follow the old line that was indented most like this one, and of those the nearest.
        anchor = min(anchors, key=lambda i: (abs(width(old[i]) - width(line)), abs(i - near)))
        levels, alignment = divmod(width(line) - width(old[anchor]), model_step)
        if not levels and not alignment:
            return indent_of(found[anchor]) + line.lstrip(" \t")
        columns = max(0, width(found[anchor]) + levels * file_step + alignment)
        indent = "\t" * (columns // file_step) + " " * (columns % file_step)
        return (indent if tabs else " " * columns) + line.lstrip(" \t")

    lines = list(found)  # What the model left alone stays as the file has it.
    for start, end, added in reversed(hunks(old, new)):
        lines[start:end] = [place(x, min(start + i, end - 1)) for i, x in enumerate(added)]
    return lines


def _uses_tabs(lines: Sequence[str]) -> bool:
    starts = Counter(line[0] for line in lines if line.strip())
    return starts["\t"] > starts[" "]


def _step(lines: Sequence[str]) -> int | None:
    """The most common number of columns by which these lines indent."""
    widths = [width(line) for line in lines if line.strip()]
    steps = Counter(b - a for a, b in itertools.pairwise(widths) if b - a in _USUAL_STEPS)
    return steps.most_common(1)[0][0] if steps else None


def _model_step(pairs: Sequence[tuple[str, str]], file_step: int) -> int | None:
    """The columns that the model writes for one level, where its lines and the file's show it."""
    for (old, found), (next_old, next_found) in itertools.pairwise(pairs):
        if in_file := width(next_found) - width(found):
            step = (width(next_old) - width(old)) * file_step / in_file
            if step in _USUAL_STEPS:
                return int(step)
    return None
