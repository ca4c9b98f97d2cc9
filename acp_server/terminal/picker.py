"""Picking one of many, by typing part of its name."""

from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList

from acp_server.terminal.composer import Menu
from acp_server.terminal.markup import single


class PickerItem(NamedTuple):
    """One row of a picker."""

    value: str
    name: str
    about: str = ""


class Picker(ModalScreen[str | None]):
    """A dialog that filters a list as the user types, and returns the chosen value."""

    def __init__(self, title: str, items: list[PickerItem], current: str) -> None:
        super().__init__()
        self._heading, self._items, self._current = title, items, current
        self._matching = items
        self._menu = Menu()

    def compose(self) -> ComposeResult:
        with Vertical() as frame:
            frame.border_title = single((self._heading, "bold"))
            frame.border_subtitle = "enter picks · esc closes"
            yield Input(placeholder="Type to filter", compact=True)
            yield self._menu

    def on_mount(self) -> None:
        self._filter("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._filter(event.value)

    def on_input_submitted(self) -> None:
        self._menu.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._matching[event.option_index].value)

    def on_key(self, event: events.Key) -> None:
        if event.key == "escape":
            event.stop()
            self.dismiss(None)
        self._menu.steer(event.key)

    def _filter(self, typed: str) -> None:
        words = typed.lower().split()
        self._matching = [i for i in self._items if all(w in " ".join(i).lower() for w in words)]
        width = max((len(item.name) for item in self._matching), default=0)
        self._menu.set_options(
            single(
                ("● " if item.value == self._current else "  ", ""),
                (f"{item.name:{width}}  ", ""),
                (item.about, "dim"),
            )
            for item in self._matching
        )
        values = [item.value for item in self._matching]
        if values:
            self._menu.highlighted = values.index(self._current) if self._current in values else 0
