"""The input box."""

from collections.abc import Callable
from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.widgets import OptionList, TextArea
from textual.widgets.text_area import Edit, EditResult

from acp_server.core.text import inert
from acp_server.terminal.folds import Folds
from acp_server.terminal.history import PromptHistory
from acp_server.terminal.markup import single
from acp_server.terminal.mentions import Suggestion

NEW_LINE = ("ctrl+j", "shift+enter", "alt+enter")


class Menu(OptionList, can_focus=False):
    """A list that is controlled by keys pressed in an input box."""

    def steer(self, key: str) -> bool:
        actions = {"up": self.action_cursor_up, "down": self.action_cursor_down}
        if key in actions:
            actions[key]()
        return key in actions


class Composer(TextArea):
    """The box for typing prompts, with history and completion."""

    @dataclass
    class Sent(Message):
        """Posted when the user submits a prompt."""

        text: str

    def __init__(self, history: PromptHistory, suggest: Callable[[str], list[Suggestion]]) -> None:
        super().__init__(highlight_cursor_line=False)
        self.cursor_blink = False
        self.menu = Menu(id="suggestions")
        self.prompts = history
        self._folds = Folds()
        self._recalled: str | None = None
        self._suggest = suggest
        self._offered: list[Suggestion] = []
        self._dismissed_at: str | None = None

    @property
    def draft(self) -> str:
        """The text, with its long pastes in place of their labels."""
        return self._folds.unfold(self.text)

    def put(self, text: str) -> None:
        self.load_text(inert(text))
        self.move_cursor(self.document.end)
        self._dismissed_at = self.text
        self.offer()

    def put_earlier(self, prompt: str) -> None:
        """Show an earlier prompt. A draft that it replaces goes into the history."""
        self.discard()
        self.put(self._folds.fold_middle(prompt))

    def edit(self, edit: Edit) -> EditResult:
        """Treat a label as one character, since a damaged one would be sent without its text."""
        (top, left), (bottom, right) = edit.top, edit.bottom
        if bottom < self.document.line_count:
            end = (bottom, self._folds.around(self.document[bottom], right)[1])
            start = (top, self._folds.around(self.document[top], left)[0])
            edit.from_location, edit.to_location = end if edit.top == edit.bottom else start, end
        return super().edit(edit)

    def offer(self) -> None:
        before = self.get_text_range((0, 0), self.cursor_location)
        offered = [] if self.text == self._dismissed_at else self._suggest(before)
        if offered != self._offered:
            self._offered = offered
            self.menu.set_options(single((f"{s.text:14} ", ""), (s.about, "dim")) for s in offered)
            self.menu.highlighted = 0 if offered else None
        self.menu.display = bool(offered)

    def discard(self) -> None:
        """Clear the box, saving its text in the history for the Up key."""
        if self.text.strip():
            self.prompts.add(self.draft)
        self.put("")

    def on_text_area_selection_changed(self) -> None:
        self.offer()

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default()
        event.stop()
        self._type(self._folds.fold(inert(event.text.replace("\r\n", "\n").replace("\r", "\n"))))

    def on_key(self, event: events.Key) -> None:
        if event.is_printable:
            self._dismissed_at = None
            return
        self.offer()  # Fast typing outruns the messages that would have done this.
        if (self._offered and self._menu_key(event.key)) or self._own_key(event.key):
            event.prevent_default()
            event.stop()

    def _menu_key(self, key: str) -> bool:
        if key == "escape":
            self._dismissed_at = self.text
            self.offer()
            return True
        if key not in ("tab", "enter"):
            return self.menu.steer(key)
        chosen = self._offered[self.menu.highlighted or 0]
        if key == "enter" and chosen.text == chosen.typed:
            return False
        row, column = self.cursor_location
        self._type(f"{inert(chosen.text)} ", (row, column - len(chosen.typed)))
        return True

    def _own_key(self, key: str) -> bool:
        row, column = self.cursor_location
        browsing = self.text == self._recalled and self.cursor_at_end_of_text
        if key in NEW_LINE:
            self._type("\n")
        elif key == "ctrl+o" and self.draft != self.text:
            self.put(self.draft)
        elif key == "enter" and self.document[row][:column].endswith("\\"):
            self._type("\n", (row, column - 1))
        elif key == "enter":
            if text := self.draft.strip():
                self.discard()
                self.post_message(self.Sent(text))
        elif key == "up" and (browsing or self.navigator.is_first_wrapped_line((row, column))):
            self._recall(-1)
        elif key == "down" and self.navigator.is_last_wrapped_line((row, column)):
            self._recall(1)
        else:
            return False
        return True

    def _recall(self, by: int) -> None:
        if (text := self.prompts.step(by, self.draft)) is not None:
            self.put(self._folds.fold_middle(text))
            self._recalled = self.text

    def _type(self, text: str, start: tuple[int, int] | None = None) -> None:
        edit = self.replace(text, start or self.selection.start, self.selection.end)
        self.move_cursor(edit.end_location)
