"""How the parts of a turn's review look: the file list, a file's diff, the verdict, a failure."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.text import Text

from acp_server.core.diffs import DiffLine
from acp_server.core.effects import split_lines
from acp_server.core.review import FailingTest, Review, ReviewFile
from acp_server.core.text import count
from acp_server.terminal.diffs import UNRUN, Source, diff_rows
from acp_server.terminal.drawing import outcome_look, verdict_card
from acp_server.terminal.markup import Hanging, plain, single

CONTEXT = 3  # Lines around a hunk.
AROUND_FAILURE = 6
BESIDE_A_NAME = 24  # Columns for a file's status and totals.


@dataclass
class ReviewPage:
    """What stands below the file list."""

    title: str
    rows: list[RenderableType]
    hunks: list[int] = field(default_factory=list)  # The row of each hunk's heading.


def heading(review: Review) -> RenderableType:
    """The totals and the verdict."""
    totals = [(count(len(review.files), "file"), "bold"), *_totals(review.added, review.removed)]
    lines = [single(*totals, (f"  {review.request[:200]}", "dim"))]
    if verdict := review.verdict:
        mark, colour = outcome_look(verdict)
        outcome = f"{mark} {verdict.outcome.replace('_', ' ').capitalize()}"
        since = ", but files have changed since: /verify checks again"
        rest = (since, "yellow") if review.outdated else (f": {verdict.reason}", "")
        lines.append(single((outcome, f"bold {colour}"), rest))
    if review.unseen:
        lines.append(plain(f"What commands changed is not known: {review.unseen}.", "yellow"))
    return Group(*lines)


def file_list(review: Review, current: int, room: int, columns: int) -> RenderableType:
    """Up to `room` files, around the current one."""
    first = max(0, min(current - room // 2, len(review.files) - room))
    width = min(
        max((len(file.name) for file in review.files), default=0), max(columns - BESIDE_A_NAME, 8)
    )
    rows = []
    for index, file in enumerate(review.files[first : first + room], first):
        name = file.name if len(file.name) <= width else f"…{file.name[1 - width :]}"
        unrun = len(_unrun(review, file))
        rows.append(
            single(
                ("> " if index == current else "  ", "bold cyan"),
                (f"{name:{width}}", "bold" if index == current else ""),
                (f"  {file.status}", "dim"),
                *(_totals(file.added, file.removed) if file.hunks else []),
                (f"  {UNRUN} {count(unrun, 'line')} that no test ran" if unrun else "", "yellow"),
            )
        )
    return Group(*rows)


def diff_page(review: Review, index: int) -> ReviewPage:
    if not review.files:
        return ReviewPage("", [Text("Nothing of this turn's change is left.", "dim")])
    file = review.files[index]
    page = ReviewPage(f"{index + 1} of {len(review.files)} · {file.name}", [])
    source, unrun = Source(file.path, file.after), _unrun(review, file)
    for number, rows in enumerate(_hunk_rows(file, source.lines), 1):
        page.hunks.append(len(page.rows))
        page.rows.append(hunk_heading(number, len(file.hunks), current=False))
        page.rows += diff_rows(rows, source, unrun)
    page.rows = page.rows or [Text("It has no changed lines of text to show.", "dim")]
    return page


def hunk_heading(number: int, total: int, current: bool) -> Text:
    words = f"Hunk {number} of {total}"
    return Text(f"> {words}", "bold cyan") if current else Text(f"  {words}", "cyan")


def verdict_page(review: Review) -> ReviewPage:
    assert review.verdict
    card = verdict_card(review.verdict, undoable=False)
    return ReviewPage("The verdict", [card.renderable if isinstance(card, Panel) else card])


def failure_page(review: Review, index: int) -> ReviewPage:
    test = review.failures[index]
    rows = [plain(test.test, "bold"), plain(test.message, "red"), *_source_around(test)]
    return ReviewPage(f"Failing test {index + 1} of {len(review.failures)}", rows)


def _source_around(test: FailingTest) -> Iterator[RenderableType]:
    if not (test.path and test.line):
        return
    try:
        source = Source(test.path, Path(test.path).read_text(errors="replace"))
    except OSError as error:
        yield plain(f"Cannot read {test.path}: {error.strerror}.", "yellow")
        return
    first = max(test.line - AROUND_FAILURE, 1)
    for number, text in enumerate(source.lines[first - 1 : test.line + AROUND_FAILURE], first):
        mark, style = (">", "bold red") if number == test.line else (" ", "dim")
        body = source.coloured(number) or plain(text.rstrip() or " ")
        yield Hanging(f"{number:>4} {mark} ", style, body)


def _hunk_rows(file: ReviewFile, new: list[str]) -> Iterator[list[DiffLine]]:
    """The rows of each of the daemon's hunks. No unchanged line is shown twice."""
    old, shown = split_lines(file.before or ""), 1
    # Lines between near hunks go to the later one, since what leads up to a change explains it.
    limits = [*(hunk.new_start - CONTEXT for hunk in file.hunks), len(new) + 1][1:]
    for hunk, limit in zip(file.hunks, limits, strict=True):
        start, end = hunk.new_start, hunk.new_start + hunk.new_lines
        first, shown = max(start - CONTEXT, shown), max(min(end + CONTEXT, limit), end)
        yield [
            *_rows(" ", new, first, start),
            *_rows("-", old, hunk.old_start, hunk.old_start + hunk.old_lines),
            *_rows("+", new, start, end),
            *_rows(" ", new, end, shown),
        ]


def _rows(sign: str, lines: list[str], start: int, end: int) -> Iterator[DiffLine]:
    return (DiffLine(sign, number, lines[number - 1]) for number in range(start, end))


def _unrun(review: Review, file: ReviewFile) -> set[int]:
    spans = (span for span in review.unrun if span.path == file.path)
    return {line for span in spans for line in range(span.start, span.end + 1)}


def _totals(added: int, removed: int) -> list[tuple[str, str]]:
    return [(f"  +{added:,}", "green"), (f" -{removed:,}", "red")]
