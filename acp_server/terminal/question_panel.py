"""Shows a question and handles the keys that answer it."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace
from rich.console import Group, RenderableType
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Input, Static

from acp_server.core.effects import Change
from acp_server.core.errors import AgentError
from acp_server.core.text import one_line
from acp_server.terminal.client import Client
from acp_server.terminal.conversation import Note
from acp_server.terminal.diffs import Source, change_rows, diff_rows
from acp_server.terminal.hunks import hunks_of, with_hunks
from acp_server.terminal.markup import Hanging, KeyHints, Prose, highlighted, plain, single
from acp_server.terminal.outside_editor import edited
from acp_server.terminal.questions import AnswerChoice, Asked

FRAME, TALK = 2, 3  # Rows: the border, and what stays in view of the conversation if there is room.
USEFUL_BODY = 8


class QuestionPanel(Vertical, can_focus=True):
    """The panel for one question. It gets keys only while it has the focus.

    A letter or digit only picks an answer, and Enter gives it. Any other character after it shows
    that a sentence is being typed, and both go to the input box.
    """

    def __init__(self, asked: Asked, client: Client, start_draft: Callable[[str], None]) -> None:
        super().__init__()
        self._start_draft = start_draft
        self.asked = asked
        self._client = client
        self._typed = ""  # The key that picked an answer.
        self._change = asked.changes[0] if len(asked.changes) == 1 else None
        self._answered = False
        self._highlighted = 0
        self._taken: list[bool] | None = None  # While picking hunks: the answers so far.
        self._body, self._choices = Static(), Static(id="choices")
        self.scroller = VerticalScroll(self._body, can_focus=False)
        hint = "Your answer; Enter alone skips" if asked.is_form else "Why, or what to do instead"
        self._words = Input(placeholder=hint, compact=True)
        self._words.display = False

    def compose(self) -> ComposeResult:
        yield from (self.scroller, self._choices, self._words)

    def on_mount(self) -> None:
        self.watch(self.scroller, "scroll_y", self._show_rest)
        self.watch(self.scroller, "virtual_size", self._show_rest)
        self._show()

    def fit(self, room: int) -> None:
        """Shrink the body to fit `room` rows, so that every option stays on screen."""
        options = max(self._choices.size.height, len(self.asked.choices) + 1) + 1
        rows = room - FRAME - options - self._words.display
        self.scroller.styles.max_height = max(rows - TALK, min(rows - 1, USEFUL_BODY), 1)
        self._show_rest()

    def unsent(self) -> list[str]:
        """What the user wrote here that no answer has carried: an amended file, or words."""
        texts = ["" if self._answered else self._amended() or "", self._words.value]
        return [text for text in texts if text.strip()]

    def on_focus(self) -> None:
        if self._words.display or not self.asked.choices:
            self._ask_for_words()
        self._choices.update(Group(*self._options(True)))

    def on_blur(self) -> None:
        self._typed = ""
        self._choices.update(Group(*self._options(False)))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._words.value = ""
        self.asked.reply(event.value.strip())

    def on_key(self, event: events.Key) -> None:
        if self._words.display and event.key == "escape" and self.asked.choices:
            event.stop()
            self._words.display = False
            self.focus()

    def take(self, event: events.Key) -> bool:
        """Handle a key now, as it may move the focus for the next. False if it is not ours."""
        if self._taken is not None:
            return self._hunk_key(event.key)
        choices, typed = self.asked.choices, self._typed
        if event.character and event.is_printable:
            self._type(event.character)
        elif event.key == "enter" and typed in (actions := self._actions()):
            self._typed = ""
            actions[typed][1]()
        elif event.key == "enter" and choices:
            self._choose(self._picked())
        elif event.key in ("up", "down") and choices:
            step = 1 if event.key == "down" else -1
            self._highlighted = (choices.index(self._picked()) + step) % len(choices)
            self._typed = ""
        elif event.key in ("backspace", "escape") and typed:
            self._typed = ""
        else:
            return False
        self._choices.update(Group(*self._options(self.screen.focused is self)))
        return True

    def _type(self, character: str) -> None:
        if not self._typed and character in (*self._by_key(), *self._actions()):
            self._typed = character
        else:
            self._start_draft(self._typed + character)

    def _by_key(self) -> dict[str, AnswerChoice]:
        choices = self.asked.choices
        by_key = {str(number): choice for number, choice in enumerate(choices, 1)}
        return by_key | {choice.letter: choice for choice in choices if choice.letter}

    def _picked(self) -> AnswerChoice:
        return self._by_key().get(self._typed) or self.asked.choices[self._highlighted]

    def _hunk_key(self, key: str) -> bool:
        assert self._change and self._taken is not None
        if key == "escape":
            self._taken = None
        elif key == "backspace":
            del self._taken[-1:]
        elif key in ("y", "n"):
            self._taken.append(key == "y")
        else:
            return False
        if self._taken and len(self._taken) == len(hunks_of(self._change)):
            self._answer_with_hunks(self._change, self._taken)
        self._show()
        return True

    def _answer_with_hunks(self, change: Change, wanted: list[bool]) -> None:
        taken = [index for index, each in enumerate(wanted) if each]
        self._change, self._taken = replace(change, after=with_hunks(change, taken)), None
        if choice := self.asked.with_letter("y" if taken else "n"):
            words = f"Took {len(taken)} of {len(wanted)} hunks in {Path(change.path).name}."
            self._client.add(Note(words))
            self._choose(choice)

    def _actions(self) -> dict[str, tuple[str, Callable[[], None]]]:
        actions: dict[str, tuple[str, Callable[[], None]]] = {}
        if self.asked.is_form:
            actions["o"] = ("own words", self._ask_for_words)
        elif self.asked.with_letter("n"):
            actions["r"] = ("reject with a reason", self._ask_for_words)
        if self._change and len(hunks_of(self._change)) > 1:
            actions["h"] = ("pick hunks", self._pick_hunks)
        if self._change:
            actions["e"] = ("edit", self._edit)
        return actions

    def _choose(self, choice: AnswerChoice) -> None:
        self.asked.choose(choice, self._amended())
        self._answered = True

    def _amended(self) -> str | None:
        change = self._change
        return change.after if change and change != self.asked.changes[0] else None

    def _ask_for_words(self) -> None:
        self._words.display = True
        self.screen.set_focus(self._words)

    def _pick_hunks(self) -> None:
        self._taken = []
        self._show()

    def _edit(self) -> None:
        assert self._change
        try:
            text = edited(self.app, Path(self._change.path).name, self._change.after or "")
            self._change = replace(self._change, after=text)
        except (AgentError, OSError) as error:
            self._client.report(error)
        self._show()

    def _show(self) -> None:
        amended = self._change and self._change != self.asked.changes[0]
        self.border_title = single(
            (self.asked.title, "bold"), (", as amended" if amended else "", "")
        )
        self._body.update(Group(*self._subject()))
        self._choices.update(Group(*self._options(self.has_focus)))
        self.scroller.scroll_home(animate=False)

    def _show_rest(self) -> None:
        below = self.scroller.max_scroll_y - round(self.scroller.scroll_y)
        if (rest := f"↓ {below} more: PgDn" if below > 0 else "") != (self.border_subtitle or ""):
            self.border_subtitle = rest

    def _subject(self) -> Iterator[RenderableType]:
        asked = self.asked
        if self._change and self._taken is not None:
            hunks, index = hunks_of(self._change), len(self._taken)
            so_far = [("  ✓", "green") if each else ("  ✗", "red") for each in self._taken]
            marks = [(f"{mark} {n}", style) for n, (mark, style) in enumerate(so_far, 1)]
            tally = (f"  {sum(self._taken)} taken, {index - sum(self._taken)} skipped", "dim")
            yield single((f"Hunk {index + 1} of {len(hunks)}", "bold"), tally, *marks)
            yield from diff_rows(hunks[index].rows, Source(self._change.path, self._change.after))
            return
        if len(asked.title) > self.app.size.width - 10:  # The frame cuts it short.
            yield plain(asked.title, "bold")
        if asked.command:
            yield Hanging("$ ", "dim", highlighted(asked.command, "sh"))
        yield from map(Prose, asked.words)
        for change in [self._change] if self._change else asked.changes:
            yield from change_rows(change, numbered=True)

    def _options(self, focused: bool) -> Iterator[RenderableType]:
        if self._taken is not None:
            keys = {"y": "take", "n": "skip", "backspace": "back", "esc": "all hunks"}
        else:
            actions = self._actions()
            for index, choice in enumerate(self.asked.choices):
                here = focused and self._typed not in actions and choice is self._picked()
                mark = f"{'>' if here else ' '} {index + 1} {choice.letter or ' '} "
                label = plain(choice.label, "bold" if here else "" if focused else "dim")
                yield Hanging(mark, "bold cyan" if focused else "dim", label)
            keys = {key: words for key, (words, _) in actions.items()} | {"esc": "stop"}
            if self._typed:
                what = actions[self._typed][0] if self._typed in actions else self._picked().label
                keys = {"enter": f"to confirm: {one_line(what, 40)}", "esc": "back"}
        if not focused:
            keys = {"enter": "send", "esc": "back"} if self._words.display else {"tab": "to answer"}
        yield Hanging("  ", "", KeyHints(keys, wrap=False))
