"""What a language server reports, in plain values, and which errors an edit has added."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from acp_server.core.messages import Data


class FileLine(Data, order=True):
    """A line in a file."""

    path: Path
    line: int  # From 1.


class ServerError(Data):
    """An error that a server reports."""

    line: int  # From 1.
    message: str


def added_errors(
    before: Sequence[ServerError], after: Sequence[ServerError], old_text: str, new_text: str
) -> list[ServerError]:
    """The errors that an edit added. One that only moved, or whose line changed, is not new."""
    old_lines, new_lines = old_text.split("\n"), new_text.split("\n")

    def with_source(error: ServerError, lines: list[str]) -> tuple[str, str]:
        return error.message, "".join(lines[error.line - 1 : error.line]).strip()

    unmatched = Counter(with_source(error, old_lines) for error in before)
    moved = []
    for error in after:
        if unmatched[key := with_source(error, new_lines)] > 0:
            unmatched[key] -= 1
        else:
            moved.append(error)
    messages = Counter(message for message, _ in unmatched.elements())
    added = []
    for error in moved:
        messages[error.message] -= 1
        if messages[error.message] < 0:
            added.append(error)
    return added
