"""The hooks at a session's start and end, and around prompts, stops and compaction."""

from contextlib import suppress

import anyio

from acp_server.agent.turn import Trigger, Turn
from acp_server.core.agents import OUR_AGENTS, AgentDefinition
from acp_server.core.errors import TurnStopped
from acp_server.core.events import Notice
from acp_server.core.messages import UserMessage
from acp_server.core.text import one_line
from acp_server.features.hooks.replies import Reply
from acp_server.features.hooks.running import Hooks, HookStopped, Json
from acp_server.journal.entries import Nudged, Withdrawn
from acp_server.processes.running import Launch
from acp_server.tools.call import Call
from acp_server.tools.runtime import Launcher

MOST_CONTINUATIONS = 8
_GATE = "stop_hook"


class TurnHooks:
    """Runs the hooks for every event that is not about a tool call."""

    def __init__(self, hooks: Hooks, exports: str) -> None:
        self.exports = exports  # What SessionStart hooks left for later commands.
        self._hooks = hooks
        self._started = False

    def with_exports(self, launcher: Launcher) -> Launcher:
        """Start each command after the lines that SessionStart hooks left for it."""

        def launch(call: Call, command: str) -> Launch:
            return launcher(call, f"{self.exports}\n{command}" if self.exports else command)

        return launch

    async def start(self) -> None:
        """Run the start hooks.

        This waits for the first turn, when it is known which are trusted.
        """
        hooks = self._hooks
        if self._started:
            return
        if not hooks.agent:
            await self._session_start("resume" if hooks.journal.history.messages else "startup")
            hooks.tasks.start_soon(self._await_end)
        elif not hooks.journal.history.messages:
            await self._inform("SubagentStart", {}, *_names(hooks.agent))
        self._started = True

    async def on_prompt(self, turn: Turn, message: UserMessage) -> None:
        if self._hooks.agent:
            return
        replies = await self._hooks.fire("UserPromptSubmit", {"prompt": message.text})
        if reason := _objection(replies) or _stop_reason(turn):
            turn.journal.append(Withdrawn())
            raise TurnStopped("incomplete", f"a hook blocked the prompt: {one_line(reason, 500)}")
        for reply in replies:
            self._hooks.tell("UserPromptSubmit", reply.context)

    async def obey_stop(self, turn: Turn) -> None:
        if reason := _stop_reason(turn):
            raise TurnStopped("incomplete", f"a hook ended the turn: {one_line(reason, 500)}")

    async def on_stop(self, turn: Turn) -> Nudged | None:
        agent, times = self._hooks.agent, turn.state.nudges[_GATE]
        said = turn.state.reply.text if turn.state.reply else ""
        facts: Json = {"stop_hook_active": times > 0, "last_assistant_message": said}
        if agent:
            facts["agent_transcript_path"] = str(turn.journal.path)
        event = "SubagentStop" if agent else "Stop"
        replies = await self._hooks.fire(event, facts, _names(agent) if agent else None)
        await self.obey_stop(turn)
        if not (reason := _objection(replies)):
            return None
        if times >= MOST_CONTINUATIONS:
            problem = f"a {event} hook still objects after {times} tries"
            raise TurnStopped("incomplete", f"{problem}: {one_line(reason, 500)}")
        await turn.user.emit(Notice(f"A {event} hook sent the model back: {one_line(reason, 300)}"))
        return Nudged(_GATE, f"The user's {event} hook says that you are not done:\n{reason}")

    async def before_compaction(self, turn: Turn, trigger: Trigger, focus: str) -> str | None:
        facts = {"trigger": trigger, "custom_instructions": focus}
        return _objection(await self._hooks.fire("PreCompact", facts, [trigger])) or None

    async def after_compaction(self, turn: Turn, trigger: Trigger, summary: str) -> None:
        await self._inform("PostCompact", {"trigger": trigger, "compact_summary": summary}, trigger)
        if not self._hooks.agent:
            await self._session_start("compact")

    async def after_clear(self) -> None:
        if self._started:
            await self._session_start("clear")

    async def _session_start(self, source: str) -> None:
        await self._inform("SessionStart", {"source": source}, source)
        with suppress(FileNotFoundError):
            self.exports = self._hooks.env_file.read_text(errors="replace")

    async def _inform(self, event: str, facts: Json, *names: str) -> None:
        """Run the hooks of an event that cannot be blocked."""
        for reply in await self._hooks.fire(event, facts, names):
            self._hooks.tell(event, reply.context)
            if reply.block:
                await self._hooks.user.emit(Notice(f"{event} hook: {reply.block}", "warning"))

    async def _await_end(self) -> None:
        try:
            await anyio.sleep_forever()
        finally:
            with anyio.move_on_after(60, shield=True):
                await self._hooks.fire("SessionEnd", {"reason": "other"}, ["other"])


def _names(agent: AgentDefinition) -> list[str]:
    return [agent.name, *(theirs for theirs, ours in OUR_AGENTS.items() if ours == agent.name)]


def _objection(replies: list[Reply]) -> str:
    return "\n".join(reply.block for reply in replies if reply.block)


def _stop_reason(turn: Turn) -> str:
    stopped = turn.state.records.last(HookStopped)
    return stopped.reason if stopped else ""
