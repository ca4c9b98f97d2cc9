"""Runs one turn, from its first entry to its recorded verdict, however it ends."""

import logging
from collections.abc import Callable

import anyio

from acp_server.agent.turn import Turn
from acp_server.core.errors import AgentError, OutOfSteps, Parked, TurnStopped, UsageError
from acp_server.core.events import CallShown, VerdictShown
from acp_server.core.messages import Text, UserMessage, new_id
from acp_server.core.turns import Ending
from acp_server.core.verdict import Verdict
from acp_server.journal.entries import Queued, TurnEnded
from acp_server.journal.journal import Journal
from acp_server.session.asker import Asker
from acp_server.session.commands import TurnCommand
from acp_server.session.parts import SessionParts
from acp_server.session.recovery import NOT_REACHED, close_open_calls
from acp_server.verify.wording import verdict_message
from acp_server.workspace.workspace import Workspace

log = logging.getLogger(__name__)


class RunningTurn:
    """Runs the turn that the journal has just started or resumed."""

    def __init__(
        self,
        journal: Journal,
        user: Asker,
        workspace: Workspace,
        parts: SessionParts,
        new_turn: Callable[[], Turn],
    ) -> None:
        self.turn: Turn | None = None  # Made once all that runs before a turn has run.
        self._journal = journal
        self._user = user
        self._workspace = workspace
        self._parts = parts
        self._new_turn = new_turn
        self._scope = anyio.CancelScope()
        self._stop: Exception = TurnStopped("cancelled", "stopped by the user")
        self._working = True
        self._ended = anyio.Event()
        self._ending = Ending(None)

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    @property
    def takes_prompts(self) -> bool:
        """Whether a message queued now would still reach the model in this turn."""
        led_by_model = self._journal.history.turn.goal.command is None
        return led_by_model and self._working and not self._scope.cancel_called

    def stop(self, why: TurnStopped | None = None) -> None:
        if why and not self._scope.cancel_called:
            self._stop = why
            if isinstance(why, Parked) and self._user.asking:
                self._user.parking = why
        self._scope.cancel()

    async def ending(self) -> Ending:
        await self._ended.wait()
        return self._ending

    async def run(self) -> None:
        end: Verdict | Exception | None = None
        try:
            with self._scope:
                end = await self._work()
        except Exception as error:
            end = _sole_cause(error)
        finally:
            self._working = False
            with anyio.CancelScope(shield=True):
                await self._finish(end or self._stop)

    async def _work(self) -> Verdict:
        self._workspace.require_root()
        for prepare in self._parts.before_turn:
            await prepare()
        turn = self.turn = self._new_turn()
        if typed := turn.state.goal.command:
            command, arguments = self._parts.commands.find(typed)
            if isinstance(command, TurnCommand):
                return await command.run(turn, arguments)
            if not command:
                raise UsageError(f"The command {typed!r} no longer exists.")
            if not turn.state.requests:  # The user's own command of that name has just loaded.
                self._journal.append(Queued(UserMessage((Text(typed),))))
        return await self._parts.lead(turn)

    async def _finish(self, end: Verdict | Exception) -> None:
        try:
            self._ending = self._describe(end)
            await self._record(self._ending)
        except Exception as error:  # The journal itself has failed.
            self._ending = self._describe(error)
        finally:
            self._user.parking = None
            self._ended.set()

    def _describe(self, end: Verdict | Exception) -> Ending:
        state = self._journal.history.turn
        changed = state.changed(self._workspace.label)
        error = None
        if isinstance(end, Verdict):
            verdict = end
        elif isinstance(end, TurnStopped):
            verdict = Verdict(end.outcome, end.reason, changed)
        else:
            error = _for_people(end)
            verdict = Verdict("error", str(error), changed)
        return Ending(
            verdict,
            state.account or (state.reply.text if state.reply else ""),
            state.usage,
            question=end.question if isinstance(end, Parked) else None,
            error=error,
            refused=bool(state.reply and state.reply.finish == "refusal"),
            out_of_steps=isinstance(end, OutOfSteps),
        )

    async def _record(self, ending: Ending) -> None:
        verdict = ending.verdict
        assert verdict
        if not ending.question:
            for view in close_open_calls(self._journal, "interrupted", NOT_REACHED):
                await self._user.emit(CallShown(view))
        for wind_up in self._parts.after_turn:
            try:
                await wind_up(ending)
            except Exception:
                log.exception("A feature failed at the end of the turn")
        text = verdict_message(verdict)
        line_id = self._journal.append(TurnEnded(verdict, text, ending.question), new_id("msg"))
        log.info("Session %s: %s: %s", self._journal.header.id, verdict.outcome, verdict.reason)
        await self._user.emit(VerdictShown(line_id, verdict, text))


def _sole_cause(error: Exception) -> Exception:
    """Unwrap a group that holds one exception, as a task group raises."""
    while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


def _for_people(error: Exception) -> AgentError:
    if isinstance(error, AgentError):
        return error
    log.error("The turn failed", exc_info=error)
    if isinstance(error, OSError):
        return AgentError(f"the runtime failed: {error}")
    return AgentError(f"the runtime failed because of a bug in acp-agent: {error!r}")
