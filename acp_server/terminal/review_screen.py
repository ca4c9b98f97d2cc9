"""The screen for reviewing a whole turn, and for taking back a file or a hunk."""

from bisect import bisect_right
from collections.abc import Awaitable, Callable
from functools import partial

from rich.console import Group, RenderableType
from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from acp_server.acp.rpc import RpcError
from acp_server.core.errors import AgentError
from acp_server.core.review import Review
from acp_server.terminal import review_pages
from acp_server.terminal.client import Client
from acp_server.terminal.conversation import Note, Said
from acp_server.terminal.markup import KeyHints, Lines, Prose, plain, single, to_lines
from acp_server.terminal.outside_editor import open_at
from acp_server.terminal.review_pages import ReviewPage
from acp_server.terminal.scrolling import WHEEL, Place, moved

TALL = 20  # Rows. A lower window lists only the current file.


class PageView(Widget):
    """Scrolls through a page, and knows its current hunk. Only the rows in view are drawn."""

    def __init__(self) -> None:
        super().__init__()
        self.page = ReviewPage("", [])
        self.hunk = 0
        self._top: Place = (0, 0)
        self._view: Lines = []

    def show(self, page: ReviewPage, hunk: int = 0) -> None:
        """A page without hunks leaves the current one as it is, for the way back to the diff."""
        self.page = page
        if page.hunks:
            self.hunk = max(0, min(hunk, len(page.hunks) - 1))
        self._top = (page.hunks[self.hunk] if page.hunks else 0, 0)
        self.border_title = single((page.title, "bold"))
        self._redraw()

    def move(self, lines: int) -> None:
        """Scroll. The current hunk follows, so that a key never takes back one out of view."""
        self._top = min(self._moved(self._top, lines), self._last_page())
        if hunks := self.page.hunks:
            bottom = self._moved(self._top, self.size.height - 1)
            first, last = (bisect_right(hunks, row) - 1 for row, _ in (self._top, bottom))
            self.hunk = max(first, min(self.hunk, last))
        self._redraw()

    def render_line(self, y: int) -> Strip:
        strip = Strip(self._view[y] if y < len(self._view) else [])
        return strip.adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def on_resize(self) -> None:
        self._redraw()

    def on_mouse_scroll_up(self) -> None:
        self.move(-WHEEL)

    def on_mouse_scroll_down(self) -> None:
        self.move(WHEEL)

    def _redraw(self) -> None:
        index, line = min(self._top, self._last_page())
        self._view = []
        while len(self._view) < self.size.height and index < len(self.page.rows):
            self._view += self._lines(index)[line:]
            index, line = index + 1, 0
        self.border_subtitle = "↓ PgDn" if self._top < self._last_page() else ""
        self.refresh()

    def _last_page(self) -> Place:
        return self._moved((len(self.page.rows), 0), -self.size.height)

    def _moved(self, place: Place, by: int) -> Place:
        return moved(place, by, len(self.page.rows), lambda index: len(self._lines(index)))

    def _lines(self, index: int) -> Lines:
        row, hunks = self.page.rows[index], self.page.hunks
        if hunks and index == hunks[self.hunk]:
            row = review_pages.hunk_heading(self.hunk + 1, len(hunks), current=True)
        return to_lines(row, self.size.width)


class ReviewScreen(ModalScreen[None]):
    """The list of changed files, above one file's diff, the verdict or a failing test."""

    def __init__(self, client: Client, review: Review) -> None:
        super().__init__()
        self._client, self._review = client, review
        self._head, self._pane, self._foot = Static(), PageView(), Static()
        self._file = 0
        self._failure: int | None = None  # Set while a failing test is shown.
        self._in_diff = True
        self._redoable = 0
        self._waiting = False  # For the daemon. A second key would act on an old review.
        self._said: RenderableType = Group()

    def compose(self) -> ComposeResult:
        yield from (self._head, self._pane, self._foot)

    def on_mount(self) -> None:
        self._show_file(0)

    def on_resize(self) -> None:
        self._show_frame()

    def on_key(self, event: events.Key) -> None:
        event.stop()
        page = max(self._pane.size.height - 1, 1)
        unlisted: dict[str, Callable[[], object]] = {
            "down": lambda: self._show_file(self._file + self._in_diff),
            "up": lambda: self._show_file(self._file - self._in_diff),
            "n": partial(self._step, 1),
            "p": partial(self._step, -1),
            "j": partial(self._pane.move, 1),
            "k": partial(self._pane.move, -1),
            "pagedown": partial(self._pane.move, page),
            "space": partial(self._pane.move, page),
            "pageup": partial(self._pane.move, -page),
            "escape": self._back,
            "q": self._back,
        }
        actions = unlisted | {key: action for key, (_, action) in self._actions().items()}
        if event.key in actions and not self._waiting:
            self._said = Group()
            actions[event.key]()
            self._show_frame()

    def _actions(self) -> dict[str, tuple[str, Callable[[], object]]]:
        """The keys that apply to what is on screen, with their hints."""
        review, has_file = self._review, self._in_diff and self._review.files
        hunk = partial(self._ask, partial(self._take_back, whole=False))
        file = partial(self._ask, partial(self._take_back, whole=True))
        offers = (
            (has_file and self._pane.page.hunks, "x", "take back hunk", hunk),
            (has_file, "X", "take back file", file),
            (self._redoable, "u", "bring back", partial(self._ask, self._redo)),
            (review.verdict, "v", "verdict", self._show_verdict),
            (review.failures, "f", "failing test", self._show_failure),
            (self._place(), "e", "edit", partial(self._ask, self._edit)),
        )
        return {key: (hint, action) for applies, key, hint, action in offers if applies}

    def _place(self) -> tuple[str, int] | None:
        """The file and line that are on screen, if they can be edited."""
        if self._failure is not None:
            test = self._review.failures[self._failure]
            return (test.path, test.line or 1) if test.path else None
        file = self._review.files[self._file] if self._in_diff and self._review.files else None
        if file and file.hunks and file.after is not None:
            return file.path, file.hunks[self._pane.hunk].new_start
        return None

    def _show_file(self, index: int, hunk: int = 0) -> None:
        self._file = max(0, min(index, len(self._review.files) - 1))
        self._in_diff, self._failure = True, None
        self._pane.show(review_pages.diff_page(self._review, self._file), hunk)
        self._show_frame()

    def _step(self, by: int) -> None:
        """Go to the next or previous hunk, through all files."""
        pane, files = self._pane, self._review.files
        if not self._in_diff:
            self._back()
        elif 0 <= pane.hunk + by < len(pane.page.hunks):
            pane.show(pane.page, pane.hunk + by)
        elif 0 <= (index := self._file + by) < len(files):
            self._show_file(index, 0 if by > 0 else len(files[index].hunks))

    def _show_verdict(self) -> None:
        self._in_diff, self._failure = False, None
        self._pane.show(review_pages.verdict_page(self._review))

    def _show_failure(self) -> None:
        following = 0 if self._failure is None else self._failure + 1
        self._in_diff, self._failure = False, following % len(self._review.failures)
        self._pane.show(review_pages.failure_page(self._review, self._failure))

    def _back(self) -> None:
        if self._in_diff:
            self.dismiss()
        else:
            self._show_file(self._file, self._pane.hunk)

    def _show_frame(self) -> None:
        columns, rows = self.size
        room = rows // 4 if rows >= TALL else 1
        files = review_pages.file_list(self._review, self._file, room, columns - 2)
        self._head.update(Group(review_pages.heading(self._review), files))
        keys = {"↑↓": "file", "n p": "hunk"} if self._in_diff else {}
        keys |= {key: hint for key, (hint, _) in self._actions().items()}
        keys |= {"esc": "close" if self._in_diff else "back"}
        self._foot.update(Group(self._said, KeyHints(keys)))

    def _ask(self, work: Callable[[], Awaitable[Review]]) -> None:
        """Do something that changes files, and show the review that it leaves.

        The app owns the work, since this screen gives way if the daemon has a question.
        """

        async def run() -> None:
            try:
                self._review = await work()
            except (AgentError, RpcError, OSError) as error:
                self._said = plain(str(error), "red")
                self._client.add(Note(str(error), "error"))
            self._waiting = False
            if self.is_current:
                self._show_file(self._file, self._pane.hunk)

        self._waiting = True
        self.app.run_worker(run())

    async def _take_back(self, whole: bool) -> Review:
        file = self._review.files[self._file]
        hunk = None if whole else file.hunks[self._pane.hunk].id
        message, review = await self._client.take_back(self._review.turn, file.path, hunk)
        self._said = Prose(message)
        self._redoable += review.files != self._review.files
        if len(review.files) < len(self._review.files):
            self._pane.hunk = 0
        return review

    async def _redo(self) -> Review:
        self._redoable -= 1
        await self._client.prompt("/redo")
        if isinstance(answer := self._client.conversation.entries[-1], Said):
            self._said = Prose(" ".join(answer.text.split()))
        return await self._client.review(self._review.turn)

    async def _edit(self) -> Review:
        if place := self._place():
            open_at(self.app, *place)
        return await self._client.review(self._review.turn)
