"""The one path that every call takes: validate, hooks, policy, ask, run, clip, record.

Invariant: a call ends with a recorded result, unless a question stops the turn. Then it stays
open in the journal, to be made again from the start when the turn is resumed.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

import anyio
from msgspec.structs import replace

from acp_server.core.effects import Run, Write
from acp_server.core.errors import AgentError, Refused, ToolError, TurnStopped
from acp_server.core.events import CallShown
from acp_server.core.frontend import User
from acp_server.core.json_text import parse_json
from acp_server.core.messages import CallStatus, ToolCall, ToolResult
from acp_server.core.model import ToolSpec
from acp_server.core.views import CallView
from acp_server.journal.entries import CallEnded
from acp_server.journal.journal import Journal
from acp_server.processes.running import Launch
from acp_server.tools.call import Call, CallHook, Running
from acp_server.tools.capture import Capture
from acp_server.tools.counting import QuestionCount
from acp_server.tools.live import LiveOutput
from acp_server.tools.permissions import Permissions
from acp_server.tools.proposals import apply_proposal
from acp_server.tools.tool import Intent, Output, Proposal, Tool
from acp_server.tools.unknown_arguments import unknown_arguments
from acp_server.workspace.workspace import Workspace

log = logging.getLogger(__name__)

Launcher = Callable[[Call, str], Launch]


@dataclass
class ToolRuntime:
    """Runs tool calls and records their results."""

    tools: Mapping[str, Tool[Any]]
    hooks: Sequence[CallHook]
    permissions: Permissions
    launcher: Launcher
    workspace: Workspace
    journal: Journal
    user: User
    room: int = 8000  # Characters of one result; set to suit the model's window.
    questions: QuestionCount = field(init=False)

    def __post_init__(self) -> None:
        self._count_anew()

    def specs(self) -> tuple[ToolSpec, ...]:
        """The tools that the model is told of."""
        policy = self.permissions.policy()
        usable = (tool for tool in self.tools.values() if not policy.hides(tool.name, tool.kind))
        return tuple(tool.spec for tool in usable if tool.offered())

    async def run_all(self, calls: Sequence[ToolCall]) -> None:
        """Run a reply's calls in order. Consecutive calls that only read run at the same time."""
        self._count_anew()
        for parallel, neighbours in groupby(calls, lambda call: self._is_parallel(call.name)):
            batch = list(neighbours)
            if parallel and len(batch) > 1:
                await self._run_together(batch)
            else:
                for call in batch:
                    await self._run_unless_stopped(call)

    async def run(self, asked: ToolCall) -> ToolResult:
        """Make a call that the model asked for."""
        try:
            tool = self._find(asked.name)
            args = self._parse(tool, asked)
        except ToolError as error:
            return await self.end_unrun(asked, "error", _error_text(error))
        return await self.perform(tool, args, asked.id)

    async def perform(self, tool: Tool[Any], args: Any, call_id: str) -> ToolResult:
        """Run a call with parsed arguments.

        The runtime's own calls use this too; their `call_id` must be the same on resume.
        """
        try:
            call = self._begin(tool, args, call_id)
        except ToolError as error:
            asked = ToolCall(call_id, tool.name, "")
            return await self.end_unrun(asked, "error", _error_text(error))
        try:
            result = await self._attempt(call)
            for hook in self.hooks:
                result = await hook.after(call, result) or result
        except anyio.get_cancelled_exc_class():
            call.capture.add_line("Interrupted: the turn was stopped before this call ended.")
            with anyio.CancelScope(shield=True):
                await self._record(call, _result(call, "interrupted"))
            raise
        return await self._record(call, result)

    async def end_unrun(
        self, asked: ToolCall, status: CallStatus, text: str, title: str = ""
    ) -> ToolResult:
        ended = unrun(asked, status, text, title)
        self.journal.append(ended)
        await self.user.emit(CallShown(ended.view))
        return ended.result

    async def _run_unless_stopped(self, asked: ToolCall) -> None:
        """Run a call unless it may rely on a refused one, as `rm` does on the `cp` before it."""
        for earlier in self.journal.history.results_before(asked.id):
            if earlier.status == "rejected":
                why = f"the user rejected the {earlier.name} call before it"
            elif earlier.status == "denied" and self._may_rely_on(asked, earlier):
                why = f"the {earlier.name} call before it was denied"
            else:
                continue
            text = f"Not run, because {why}. Call it again if it still makes sense."
            intent = self._intent(asked)
            await self.end_unrun(asked, "interrupted", text, intent.title if intent else "")
            return
        await self.run(asked)

    def _may_rely_on(self, asked: ToolCall, denied: ToolResult) -> bool:
        """Whether both calls change things. One that is denied itself gets its own reason."""
        if self._is_parallel(asked.name) or self._is_parallel(denied.name):
            return False
        effects = (self._intent(asked) or Intent("")).effects
        return bool(effects) and not self.permissions.denies(asked.name, effects)

    def _count_anew(self) -> None:
        self.questions = QuestionCount(lambda: self.journal.history.open_calls, self._forecast)

    def _forecast(self, asked: ToolCall) -> int:
        intent = self._intent(asked)
        return self.permissions.forecast(asked.name, intent.effects) if intent else 0

    def _intent(self, asked: ToolCall) -> Intent | None:
        """What a call would do, or None if it is bound to fail."""
        try:
            tool = self._find(asked.name)
            return tool.intent(self._parse(tool, asked), self.workspace)
        except ToolError:
            return None

    def _is_parallel(self, name: str) -> bool:
        return name in self.tools and self.tools[name].parallel

    async def _run_together(self, calls: Sequence[ToolCall]) -> None:
        """Run calls at the same time. One call's unanswered question does not cancel the others."""
        failures: list[Exception] = []

        async def run(call: ToolCall) -> None:
            try:
                await self._run_unless_stopped(call)
            except Exception as failure:
                failures.append(failure)

        async with anyio.create_task_group() as group:
            for call in calls:
                group.start_soon(run, call)
        if failures:
            raise failures[0]

    def _find(self, name: str) -> Tool[Any]:
        if name not in self.tools:
            names = ", ".join(spec.name for spec in self.specs())
            raise ToolError("not_found", f"There is no tool {name!r}. Use one of: {names}.")
        return self.tools[name]

    def _parse(self, tool: Tool[Any], asked: ToolCall) -> Any:
        given = _arguments(tool, asked.arguments)
        if names := unknown_arguments(given, tool.arguments, self.workspace.root):
            listed = " or ".join(map(repr, names))
            raise tool.bad_arguments(f"Nothing was done: there is no argument {listed}")
        return tool.parse(given)

    def _begin(self, tool: Tool[Any], args: Any, call_id: str) -> Call:
        intent = tool.intent(args, self.workspace)
        view = CallView(call_id, tool.name, intent.title, tool.kind)
        capture = Capture(self.room, self.journal.folder / "output" / f"{call_id}.txt")
        call = Call(self, tool, args, intent, view, capture, LiveOutput(self.user, call_id))
        call.view = _declared(call)
        return call

    async def _attempt(self, call: Call) -> ToolResult:
        try:
            return await self._carry_out(call)
        except Refused as refusal:
            call.capture.add_line(str(refusal))
            return _result(call, refusal.status)
        except ToolError as error:
            call.capture.add_line(_error_text(_without_unread_text(call, error)))
        except (AgentError, TurnStopped):
            raise
        except OSError as error:
            call.capture.add_line(_error_text(ToolError("failed", str(error))))
        except Exception as error:
            log.exception("%s failed", call.tool.name)
            call.capture.add_line(f"Error (internal): {call.tool.name} hit a bug: {error!r}")
        return _result(call, "error")

    async def _carry_out(self, call: Call) -> ToolResult:
        self.workspace.require_root()
        await call.show()
        for hook in self.hooks:
            args = call.args
            await hook.before(call)
            if call.args is not args:  # Permission is for the call as it will really run.
                call.intent = call.tool.intent(call.args, self.workspace)
                call.view = _declared(call)
        await self.permissions.authorize(call)
        if not any(isinstance(effect, Write) for effect in call.intent.effects):
            await call.show(status="in_progress")

        run: Running = partial(_run_in_time, call)
        for hook in reversed(self.hooks):
            run = partial(hook.around, call, run)
        done = await run()

        if isinstance(done, Proposal):
            return _result(call, await apply_proposal(call, done))
        call.capture.add_line(done.text)
        call.view = replace(call.view, exit_code=done.exit_code)
        return replace(_result(call, "error" if done.failed else "ok"), images=done.images)

    async def _record(self, call: Call, result: ToolResult) -> ToolResult:
        shown = "\n".join([result.text, *call.notes])
        result = replace(result, text="\n".join([result.text, *_corrections(call), *call.notes]))
        status = "completed" if result.status == "ok" else "failed"
        partly = status == "failed" and bool(call.applied)
        view = replace(call.view, status=status, text=shown, partly_applied=partly)
        self.journal.append(CallEnded(result, replace(view, changes=()) if call.applied else view))
        with anyio.CancelScope(shield=True):
            await call.live.finish()
            await self.user.emit(CallShown(replace(view, changes=(*call.applied,) or view.changes)))
        return result


def unrun(asked: ToolCall, status: CallStatus, text: str, title: str = "") -> CallEnded:
    """The journal entry for a call that ended before it could declare its effects."""
    view = CallView(asked.id, asked.name, title or asked.name, "other", "failed", text=text)
    return CallEnded(ToolResult(asked.id, asked.name, text, status), view)


def _arguments(tool: Tool[Any], text: str) -> dict[str, Any]:
    try:
        raw = parse_json(text.strip() or "{}", strict=False)
    except ValueError as error:
        raise tool.bad_arguments(f"The arguments are not valid JSON: {error}") from error
    if not isinstance(raw, dict):
        raise tool.bad_arguments("The arguments must be a JSON object")
    return raw


def _declared(call: Call) -> CallView:
    intent = call.intent
    command = next((effect.command for effect in intent.effects if isinstance(effect, Run)), None)
    view = replace(call.view, title=intent.title, locations=intent.locations, command=command)
    return replace(view, text=intent.details)


async def _run_in_time(call: Call) -> Output | Proposal:
    with anyio.move_on_after(call.tool.timeout):
        return await call.tool.run(call.args, call)
    raise ToolError("timeout", f"Stopped after {call.tool.timeout:g} s. Ask for less at once.")


def _without_unread_text(call: Call, error: ToolError) -> ToolError:
    """Remove the file's text from a failed edit's error, unless the model may read that file."""
    files = [effect.path for effect in call.intent.effects if isinstance(effect, Write)]
    if error.kind in ("no_match", "ambiguous") and not all(map(call.reads_freely, files)):
        return ToolError(error.kind, "The edit does not fit the file. Read the file first.")
    return error


def _error_text(error: ToolError) -> str:
    return f"Error ({error.kind}): {error}"


def _result(call: Call, status: CallStatus) -> ToolResult:
    return ToolResult(call.id, call.tool.name, call.capture.text() or "(no output)", status)


def _corrections(call: Call) -> list[str]:
    diffs = "".join(call.corrections)
    if len(diffs) > call.room:
        diffs = f"{diffs[: call.room]}\n[The rest is left out. Read the file again.]"
    return [f"From your version to the file as it is now:\n{diffs}"] if diffs else []
