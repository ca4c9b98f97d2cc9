"""A session: one conversation in one workspace.

A prompt becomes a slash command's answer, a new turn, or a message to the turn that is running.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup, TaskStatus
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.effects import Mode
from acp_server.core.errors import AgentError, Parked, UsageError
from acp_server.core.events import AgentSaid, CallShown, TitleShown, VerdictShown
from acp_server.core.messages import Text, UserMessage, new_id
from acp_server.core.questions import FOLLOWS, Answer, Question
from acp_server.core.turns import Ending, Goal
from acp_server.core.verdict import Verdict
from acp_server.journal import entries
from acp_server.journal.history import History
from acp_server.journal.journal import Journal
from acp_server.session.asker import Asker
from acp_server.session.attachments import with_linked_text
from acp_server.session.commands import Command, TurnCommand
from acp_server.session.model_choice import SessionModel
from acp_server.session.options import Options
from acp_server.session.parts import SessionParts
from acp_server.session.project import Project
from acp_server.session.recovery import NEVER_ANSWERED, close_open_calls, end_crashed_turn
from acp_server.session.turns import RunningTurn
from acp_server.tools.runtime import ToolRuntime
from acp_server.verify.wording import verdict_message
from acp_server.workspace.workspace import Workspace

log = logging.getLogger(__name__)


class Session:
    """Takes prompts, and runs one turn at a time."""

    tasks: TaskGroup  # Cancelled when the session closes.
    parts: SessionParts  # There once the session is `ready`.

    def __init__(
        self,
        journal: Journal,
        user: Asker,
        workspace: Workspace,
        project: Project,
        options: Options,
        model: SessionModel,
    ) -> None:
        self.journal = journal
        self.user = user
        self.workspace = workspace
        self.project = project
        self.options = options
        self.model = model
        self._latest: RunningTurn | None = None
        self._starting = anyio.Lock()  # Held while a turn starts, or a command needs none to.
        self._waiting: set[anyio.CancelScope] = set()  # Prompts that no turn has taken yet.
        # A turn resumed without an answer, its question, and how many answers it had by then.
        self._asked_again: tuple[RunningTurn, Question, int] | None = None
        self._wired = anyio.Event()
        self._broken: Exception | None = None
        self._closed = anyio.Event()

    @property
    def id(self) -> str:
        return self.journal.header.id

    @property
    def history(self) -> History:
        return self.journal.history

    @property
    def running(self) -> RunningTurn | None:
        return self._latest if self._latest and not self._latest.has_ended else None

    def mode(self) -> Mode:
        return self.options.mode()

    async def live(
        self, wire: Callable[[], Awaitable[SessionParts]], *, task_status: TaskStatus[None]
    ) -> None:
        """Own the session's tasks until it is closed. It opens without waiting for `wire`."""
        try:
            async with anyio.create_task_group() as self.tasks:
                task_status.started()
                self._take_up(await wire())
                await anyio.sleep_forever()
        except Exception as error:
            log.exception("A task of session %s failed", self.id)
            self._broken = error
        finally:
            self.journal.close()
            self._wired.set()
            self._closed.set()

    async def ready(self) -> None:
        """Wait until the session has its parts."""
        await self._wired.wait()
        if self._closed.is_set():
            why = f" because of a bug in acp-agent ({self._broken!r})" if self._broken else ""
            raise AgentError(f"This session has closed{why}. Load it again.")

    async def prompt(self, message: UserMessage, goal: Goal | None = None) -> Ending:
        taken: RunningTurn | Ending | None = None
        with anyio.CancelScope() as scope:
            self._waiting.add(scope)
            try:
                taken = await self._take(message, goal or Goal())
            finally:
                self._waiting.discard(scope)
        if taken is None:
            verdict = Verdict("cancelled", "stopped by the user")
            await self.user.emit(VerdictShown(new_id("msg"), verdict, verdict_message(verdict)))
            return Ending(verdict)
        return await taken.ending() if isinstance(taken, RunningTurn) else taken

    async def resume(self, answer: Answer | None = None) -> Ending:
        """Go on with the parked turn. With no answer, its question is asked again."""
        await self.ready()
        async with self._starting:
            turn = self.history.turn
            question = turn.parked
            if not question:
                raise UsageError(f"Session {self.id} has no question waiting for an answer.")
            self.journal.append(entries.TurnResumed())
            if answer:
                self.journal.append(entries.Answered(question.key, answer))
            running = self._run()
            self._asked_again = None if answer else (running, question, len(turn.answers))
        return await running.ending()

    @asynccontextmanager
    async def between_turns(self) -> AsyncIterator[None]:
        """Hold back the next turn. Fails if one is running, or if a question gets no answer."""
        await self.ready()
        async with self._starting:
            if self.running:
                raise UsageError("A turn is running. Stop it or let it end, then try again.")
            try:
                yield
            except Parked as parked:
                raise AgentError(f"Not done: {parked.reason}.") from parked

    def cancel(self) -> None:
        for scope in self._waiting:
            scope.cancel()
        if self.running:
            self.running.stop()

    async def stop(self) -> None:
        """Cancel, and wait for the turn's verdict."""
        self.cancel()
        await self._idle()

    async def close(self, park: str | None = None) -> None:
        """Close the session. With `park` as the reason, an open question can be answered later."""
        if park and self.running and self.user.asking:
            self.running.stop(Parked(self.user.asking, park))
        await self.stop()
        self.tasks.cancel_scope.cancel()
        await self._closed.wait()

    def new_turn(self) -> Turn:
        parts, journal, user, workspace = self.parts, self.journal, self.user, self.workspace
        permissions, settings = parts.permissions, self.project.settings
        tools = ToolRuntime(
            parts.tools, parts.call_hooks, permissions, parts.launcher, workspace, journal, user
        )
        return Turn(journal, user, workspace, settings, parts, tools, self.mode, self.model.open)

    async def preview_turn(self) -> Turn:
        """A turn that is connected to the model but not run, for a slash command to look at."""
        turn = self.new_turn()
        await turn.connect()
        return turn

    def _take_up(self, parts: SessionParts) -> None:
        self.parts = parts
        self.options.feature_selectors = parts.selectors
        self.model.wrappers = parts.model_wrappers
        for work in parts.background:
            self.tasks.start_soon(work)
        self._wired.set()

    async def _take(self, message: UserMessage, goal: Goal) -> RunningTurn | Ending:
        await self.ready()
        if not self.running:
            end_crashed_turn(self.journal, self.workspace)
        if correction := await self.parts.commands.correction(message.text):
            return replace(await self._show_aside(message.text, correction), mistyped=True)
        command, arguments = self.parts.commands.find(message.text)
        if isinstance(command, TurnCommand):
            return await self._start(None, replace(goal, command=message.text.strip()))
        if command:
            answer = await self._answer(command, arguments)
            if isinstance(answer, str):
                return await self._show_aside(message.text, answer)
            attached = (part for part in message.parts if not isinstance(part, Text))
            message = replace(answer, parts=(*answer.parts, *attached))
        for prepare in self.parts.before_prompt:
            prepare()
        policy = self.parts.permissions.policy()
        message = await with_linked_text(message, self.workspace, policy, self.user)
        return await self._start(message, goal)

    async def _answer(self, command: Command, arguments: str) -> str | UserMessage:
        try:
            if not command.needs_idle:
                return await command.run(arguments)
            async with self._starting:
                await self._idle()
                return await command.run(arguments)
        except Parked as parked:
            return f"Not done: {parked.reason}. Run the command again to answer."
        except AgentError as error:
            return str(error)

    async def _show_aside(self, said: str, answer: str) -> Ending:
        message_id = self.journal.append(entries.Aside(said, answer), new_id("msg"))
        await self.user.emit(AgentSaid(message_id, answer))
        return Ending(None, answer)

    async def _start(self, message: UserMessage | None, goal: Goal) -> RunningTurn:
        journal = self.journal
        async with self._starting:
            self._park_again()
            if message and self.running and self.running.takes_prompts:
                journal.append(entries.Queued(message), new_id("msg"))
                return self.running
            await self._idle()
            if message and (asked := self.history.turn.parked) and asked.open_ended:
                journal.append(entries.TurnResumed())
                journal.append(entries.Answered(asked.key, Answer(FOLLOWS)))
                journal.append(entries.Queued(message), new_id("msg"))
                return self._run()
            untitled = not self.history.title
            abandoned = close_open_calls(journal, "unanswered", NEVER_ANSWERED)
            journal.append(entries.TurnStarted(goal))
            if message:
                journal.append(entries.Queued(message), new_id("msg"))
            running = self._run()
        with anyio.CancelScope(shield=True):  # From here on, cancelling is the turn's business.
            for view in abandoned:
                await self.user.emit(CallShown(view))
            if untitled:
                await self.user.emit(TitleShown(self.history.title))
        return running

    def _park_again(self) -> None:
        """Park a waiting question when a new prompt comes, which answers it or moves on."""
        asking, running = self.user.asking, self.running
        if running and asking and asking.open_ended:
            running.stop(Parked(asking, "your message is used as the answer"))
        if self._asked_again:
            running, question, answers = self._asked_again
            if len(self.history.turn.answers) == answers:
                running.stop(Parked(question, "a new prompt came instead"))
            self._asked_again = None

    def _run(self) -> RunningTurn:
        running = RunningTurn(self.journal, self.user, self.workspace, self.parts, self.new_turn)
        self._latest = running
        self.tasks.start_soon(running.run)
        return running

    async def _idle(self) -> None:
        if self.running:
            await self.running.ending()
