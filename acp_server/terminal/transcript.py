"""Draws the conversation on screen.

Invariant: only the entries in view are drawn. The scroll position is an entry and a line within it,
so the cost of scrolling and resizing does not depend on the conversation's length.
"""

from rich.cells import cell_len
from rich.style import Style
from textual import events
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from acp_server.terminal.client import Client
from acp_server.terminal.conversation import CallEntry, ConversationEntry
from acp_server.terminal.drawing import draw
from acp_server.terminal.markup import to_lines
from acp_server.terminal.scrolling import WHEEL, Place, moved

DRAWINGS_KEPT = 300


class TranscriptView(Widget):
    """The scrolling view of the conversation."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        self._conversation = client.conversation
        self._top: Place | None = None  # None: it follows the end.
        self._unfolded = False
        self._toggled: set[ConversationEntry] = set()
        self._drawings: dict[ConversationEntry, tuple[object, list[Strip]]] = {}
        self._view: list[tuple[int, Strip]] = []

    @property
    def following(self) -> bool:
        return self._top is None

    def redraw(self) -> None:
        if self._conversation is not self._client.conversation:
            self._conversation, self._top = self._client.conversation, None
        end = self._last_page()
        if self._top and self._top >= end:
            self._top = None
        index, line = self._top or end
        self._view = []
        while len(self._view) < self.size.height and index < len(self._conversation.entries):
            self._view += [
                (index, strip) for strip in self._lines(index)[line:][: self.size.height]
            ]
            index, line = index + 1, 0
        self.refresh()

    def move(self, lines: int) -> None:
        self._top = self._moved(self._top or self._last_page(), lines)
        self._client.on_change()
        self.redraw()

    def jump(self, to_end: bool) -> None:
        self._top = None if to_end else (0, 0)
        self._client.on_change()

    def toggle_all(self) -> None:
        self._unfolded = not self._unfolded
        self._toggled.clear()
        self._top = self._top and (self._top[0], 0)
        self.redraw()

    def render_line(self, y: int) -> Strip:
        strip = self._view[y][1] if y < len(self._view) else Strip([])
        if self.text_selection and (span := self.text_selection.get_span(y)):
            text, length = strip.text, strip.cell_length
            start, end = (
                cell_len(text[: span[0]]),
                length if span[1] < 0 else cell_len(text[: span[1]]),
            )
            chosen = strip.crop(start, end).apply_style(Style(reverse=True))
            strip = Strip.join([strip.crop(0, start), chosen, strip.crop(end, length)])
        padded = strip.adjust_cell_length(self.size.width).apply_style(self.rich_style)
        return padded.apply_offsets(0, y)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract("\n".join(strip.text.rstrip() for _, strip in self._view)), "\n"

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self.move(-WHEEL)

    def on_mouse_scroll_down(self) -> None:
        self.move(WHEEL)

    def on_click(self, event: events.Click) -> None:
        if event.y < len(self._view) and not self.text_selection:
            self._top = self._top or self._last_page()  # What was clicked stays where it is.
            self._toggled ^= {self._conversation.entries[self._view[event.y][0]]}
            self.redraw()
            self._client.on_change()

    def _last_page(self) -> Place:
        return self._moved((len(self._conversation.entries), 0), -self.size.height)

    def _moved(self, place: Place, by: int) -> Place:
        return moved(place, by, len(self._conversation.entries), lambda at: len(self._lines(at)))

    def _lines(self, index: int) -> list[Strip]:
        entries = self._conversation.entries
        entry = entries[index]
        unfolded = self._unfolded != (entry in self._toggled)
        undoable = entry is self._conversation.undoable
        state = (entry.version, self.size.width, unfolded, undoable)
        drawing = self._drawings.pop(entry, None)
        if not drawing or drawing[0] != state:
            lines = to_lines(draw(entry, self._client.cwd, unfolded, undoable), self.size.width)
            joined = not index or (
                isinstance(entry, CallEntry) and isinstance(entries[index - 1], CallEntry)
            )
            drawing = state, list(map(Strip, lines if joined else [[], *lines]))
        self._drawings[entry] = drawing
        if len(self._drawings) > DRAWINGS_KEPT:
            del self._drawings[next(iter(self._drawings))]
        return drawing[1]
