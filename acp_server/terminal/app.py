"""The terminal interface's main screen."""

import asyncio
import logging
import signal
from collections.abc import Awaitable
from time import monotonic
from typing import ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from acp_server.acp.rpc import RpcError
from acp_server.config import paths
from acp_server.core.errors import AgentError
from acp_server.terminal.client import Client
from acp_server.terminal.commands import TerminalCommands
from acp_server.terminal.composer import Composer
from acp_server.terminal.conversation import Note
from acp_server.terminal.history import PromptHistory
from acp_server.terminal.markup import plain, single
from acp_server.terminal.mentions import Suggestion, suggest
from acp_server.terminal.outside_editor import edited
from acp_server.terminal.question_panel import QuestionPanel
from acp_server.terminal.review_screen import ReviewScreen
from acp_server.terminal.status import plan_view, status_line
from acp_server.terminal.transcript import TranscriptView
from acp_server.workspace.listing import find_files

log = logging.getLogger(__name__)

FRAME = 0.03  # Seconds between redraws, at least.
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
NEXT_MODE = {"ask": "auto", "auto": "plan"}  # `full` is never one stray key away.
LEAVING, EDITING = "ctrl+c again to leave", "esc again to edit an earlier prompt"
KEEPS_HINT = {LEAVING: "ctrl+c", EDITING: "escape"}


class TerminalApp(App[None]):
    """Lays out the widgets, redraws them as the client changes, and handles the global keys."""

    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    VERTICAL_BREAKPOINTS = [(0, "-short"), (20, "-tall")]  # noqa: RUF012
    AUTO_FOCUS = "Composer, Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop"),
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("ctrl+d", "leave", priority=True),
        Binding("ctrl+x", "undo", priority=True),
        Binding("ctrl+z", "suspend_process", priority=True),
        Binding("ctrl+o", "unfold"),
        Binding("ctrl+t", "review"),
        Binding("ctrl+r", "search_history"),
        Binding("ctrl+g", "write_outside"),
        Binding("shift+tab", "next_mode", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("ctrl+home", "jump(False)", priority=True),
        Binding("ctrl+end", "jump(True)", priority=True),
    ]
    # Seconds for which a question is on screen, with no key pressed, before it takes the focus.
    quiet = 0.6
    # Seconds with no key pressed, after which a question or the end of a turn rings the bell.
    away = 10.0

    def __init__(self, client: Client, first: str = "") -> None:
        """`first` is submitted at once, as if typed."""
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self.client = client
        self.transcript = TranscriptView(client)
        self.composer = Composer(PromptHistory(client.cwd), self._suggest)
        self.panel: QuestionPanel | None = None
        self._first = first
        self._slash = TerminalCommands(self, client, self.composer)
        self._plan, self._activity = Static(id="plan"), Static(id="activity")
        self._status = Static(id="status")
        self._files: list[str] = []
        self._files_are_stale = True
        self._frame_is_due = False
        self._frame_cost = 0.0
        self._quiet_since: float | None = None  # Set while a question waits for the focus.
        self._busy_since: float | None = None
        self._last_key = monotonic()
        self._hint = ""

    def compose(self) -> ComposeResult:
        yield from (self.transcript, self._plan, self._activity)
        yield from (self.composer.menu, self.composer, self._status)

    def on_mount(self) -> None:
        self.client.on_change = self._changed
        self._ticker = self.set_interval(0.1, self._tick, pause=True)
        self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))
        if not self.is_headless:  # Dying at once would leave the terminal in raw mode.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._terminated)
        self._redraw()
        if self._first:
            self._start(self._slash.submit(self._first))

    def on_unmount(self) -> None:
        self.client.on_change = lambda: None
        self._keep_unsent()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self._last_key = monotonic()
            self._quiet_since = self._quiet_since and self._last_key
            if self._hint and getattr(event, "key", "") != KEEPS_HINT.get(self._hint):
                self._say("")
            if self.panel and self.focused is self.panel:
                if isinstance(event, events.Paste):
                    self._start_draft("")
                elif self.panel.take(event):
                    return
        await super().on_event(event)

    def on_composer_sent(self, message: Composer.Sent) -> None:
        self.transcript.jump(to_end=True)
        self._files_are_stale = True
        self._quiet_since = monotonic() if self.panel else None  # It gets the focus back.
        self._start(self._slash.submit(message.text))

    def on_text_selected(self) -> None:
        if text := self.screen.get_selected_text():
            self.copy_to_clipboard(text)
            self._say("copied")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Whether an action applies now. If not, its key goes to the widget that has the focus."""
        if len(self.screen_stack) > 1:
            return action in ("interrupt", "suspend_process", "quit")
        blank = self.focused in (self.composer, self.panel) and not self.composer.text
        if action == "undo":
            return blank and not self.client.busy and bool(self.client.conversation.undoable)
        return blank if action == "leave" else True

    def action_stop(self) -> None:
        if self.client.busy:
            self._start(self.client.cancel())
        elif self._hint == EDITING:
            self._say("")
            self._start(self._slash.edit_earlier())
        elif not self.composer.text:
            self._say(EDITING)

    def action_interrupt(self) -> None:
        if len(self.screen_stack) > 1:
            self.screen.dismiss(None)
        elif self.composer.text:
            self.composer.discard()
        elif self._hint == LEAVING:
            self.exit()
        else:
            if self.client.busy:
                self.action_stop()
            self._say(LEAVING)

    async def action_leave(self) -> None:
        await self.action_quit()

    async def action_quit(self) -> None:
        await self.client.park()
        self.exit()

    def action_undo(self) -> None:
        self.post_message(Composer.Sent("/undo"))

    def action_review(self) -> None:
        self._start(self._slash.review())

    def action_search_history(self) -> None:
        self.screen.set_focus(self.composer)
        self._start(self._slash.search_history())

    def action_unfold(self) -> None:
        self.transcript.toggle_all()

    def action_write_outside(self) -> None:
        try:
            self.composer.put(edited(self, "prompt.md", self.composer.draft).rstrip())
        except (AgentError, OSError) as error:
            self.client.report(error)

    def action_next_mode(self) -> None:
        mode = NEXT_MODE.get(self.client.conversation.picked("mode"), "ask")
        self._start(self.client.pick("mode", mode))

    def action_page(self, by: int) -> None:
        if self.panel and self.panel.has_focus_within and self.panel.scroller.max_scroll_y:
            scroller = self.panel.scroller
            scroller.scroll_relative(y=by * max(scroller.size.height - 1, 1), animate=False)
        else:
            self.transcript.move(by * max(self.transcript.size.height - 2, 1))

    def action_jump(self, to_end: bool) -> None:
        self.transcript.jump(to_end)

    def _terminated(self) -> None:
        self.call_later(self.action_quit)

    def _start_draft(self, typed: str) -> None:
        self.screen.set_focus(self.composer)
        self.composer.insert(typed)

    def _fatal_error(self) -> None:
        """Report a crash in one line. Textual would print a traceback with every local variable."""
        log.error("The interface failed", exc_info=self._exception)
        self.panic(plain(_bug(self._exception)))

    def _start(self, work: Awaitable[None]) -> None:
        async def reported() -> None:
            try:
                await work
            except (AgentError, RpcError, OSError) as error:
                self.client.report(error)
            except Exception as error:
                log.exception("The interface failed")
                self.client.add(Note(_bug(error), "error"))

        self.run_worker(reported())

    def _suggest(self, before_cursor: str) -> list[Suggestion]:
        if "@" in before_cursor and self._files_are_stale:
            self._files_are_stale = False
            self._start(self._list_files())
        return suggest(before_cursor, self._slash.listing(), self._files)

    async def _list_files(self) -> None:
        self._files = await find_files(self.client.cwd)
        self.composer.offer()

    def _say(self, hint: str) -> None:
        self._hint = hint
        self._changed()

    def _changed(self) -> None:
        """Updates are drawn in batches, and less often when drawing is slow."""
        if not self._frame_is_due:
            self._frame_is_due = True
            # By way of a message: a timer cannot be made in the client's tasks.
            self.call_later(self.set_timer, max(FRAME, 2 * self._frame_cost), self._redraw)

    def _redraw(self) -> None:
        self._frame_is_due, began = False, monotonic()
        client, conversation = self.client, self.client.conversation
        if self._busy_since and not client.busy:
            self._ring()
        self._busy_since = (self._busy_since or began) if client.busy else None
        (self._ticker.resume if client.busy else self._ticker.pause)()
        self._show_question()
        unfinished = any(todo["status"] != "completed" for todo in conversation.plan)
        self._plan.display = unfinished and not self.panel
        if self._plan.display:
            self._plan.update(plan_view(conversation.plan))
        self.transcript.redraw()
        place = "" if self.transcript.following else "↓ ctrl+end"
        self._status.update(status_line(conversation, self._hint or place), layout=False)
        self.composer.offer()
        self._tick()
        self._frame_cost = monotonic() - began

    def _show_question(self) -> None:
        asked = next(iter(self.client.questions), None)
        if self.panel and self.panel.asked is not asked:
            self.composer.screen.set_focus(self.composer)
            self._keep_unsent()
            self.panel.remove()
            self.panel = self._quiet_since = None
        if asked and not self.panel:
            self.panel = QuestionPanel(asked, self.client, self._start_draft)
            self.composer.screen.mount(self.panel, after=self._activity)
            self._quiet_since = monotonic()
            self._ring()
            if isinstance(self.screen, ReviewScreen):  # It would hide the question.
                self.screen.dismiss()

    def _keep_unsent(self) -> None:
        for text in self.panel.unsent() if self.panel else ():
            self.composer.prompts.add(text)
            self.client.add(Note("What you wrote for that question is kept. Press Up to get it."))

    def _ring(self) -> None:
        if monotonic() - self._last_key >= self.away:
            self.bell()

    def _tick(self) -> None:
        now = monotonic()
        line = single()
        if self._busy_since:
            seconds = now - self._busy_since
            spinner = SPINNER[int(seconds * 10) % len(SPINNER)]
            line = single((f"{spinner} Working ", "cyan"), (f"{seconds:.0f}s · esc stops", "dim"))
        self._activity.update(line, layout=False)
        self._activity.display = not self.panel
        self.composer.placeholder = self._invitation()
        if self.panel:
            self.panel.fit(self.size.height - self.composer.outer_size.height - 1)
        # Someone with a draft may only have paused, so they have to move the focus themselves.
        waited = self._quiet_since and now - self._quiet_since >= self.quiet
        if self.panel and waited and not self.composer.text and self.screen is self.panel.screen:
            self._quiet_since = None
            self.panel.focus()

    def _invitation(self) -> str:
        if self.panel and self.panel.has_focus_within:
            return "Tab to write here"
        return "Add to the running turn" if self.client.busy else "What shall we do?"


def _bug(error: Exception | None) -> str:
    return f"A bug in acp-agent: {error!r} (details in {paths.log_file()})"
