"""Runs the hooks of one event, side by side, and tells the user what went wrong."""

import json
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
import httpx
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.config.extensions.catalog import Hook
from acp_server.config.extensions.reading import with_variables
from acp_server.core.agents import AgentDefinition
from acp_server.core.effects import Mode
from acp_server.core.errors import AgentError
from acp_server.core.events import Notice
from acp_server.core.messages import Data, UserMessage
from acp_server.core.model import Request
from acp_server.core.repository import owning_folder
from acp_server.core.text import one_line
from acp_server.features.hooks.replies import Reply, matches, read_reply
from acp_server.features.mcp.servers import McpServers
from acp_server.features.skills.tool import SkillUsed
from acp_server.journal.entries import Queued
from acp_server.journal.journal import Journal
from acp_server.models.network import certificates, proxy_url
from acp_server.processes.login import path_is_ready
from acp_server.processes.running import Launch, ask_process, shell_launch
from acp_server.session.asker import Asker
from acp_server.session.project import Project
from acp_server.workspace.workspace import Workspace

Json = dict[str, Any]

_TIMEOUTS = {"UserPromptSubmit": 30, "SessionEnd": 1.5}  # Seconds; otherwise 600.
_MODES = {"plan": "plan", "ask": "default", "auto": "acceptEdits", "full": "bypassPermissions"}
_JUDGE = 'You judge a condition. Answer only {"ok": true} or {"ok": false, "reason": "why"}.'


class HookStopped(Data, tag="hook_stopped"):
    """A hook said not to continue. The turn ends before its next step."""

    reason: str


@dataclass
class Hooks:
    """Runs the user's hooks for one session."""

    project: Project
    workspace: Workspace
    journals: Sequence[Journal]  # The session's own and, after it, its parent's.
    user: Asker
    tasks: TaskGroup
    mode: Callable[[], Mode]
    agent: AgentDefinition | None  # Set in a subagent.
    mcp_servers: McpServers
    any_turn: Callable[[], Turn]  # For a hook that asks the model.
    recording: Callable[[], AbstractAsyncContextManager[object]]  # Of what its program changes.

    @property
    def journal(self) -> Journal:
        return self.journals[0]

    @property
    def env_file(self) -> Path:
        return self.journal.folder / "hook-environment.sh"

    def of(self, event: str) -> list[Hook]:
        """The hooks for an event: a skill's once it is used, and an agent's inside that agent."""
        hooks = [hook for hook in self.project.extensions.hooks if hook.event == event]
        agents = ("", self.agent.name if self.agent else "")
        used = (u.name for each in self.journals for u in each.history.records.all(SkillUsed))
        skills = {"", *used} if hooks else ()
        return [hook for hook in hooks if hook.agent in agents and hook.skill in skills]

    async def fire(
        self,
        event: str,
        facts: Json,
        names: Collection[str] | None = None,
        holds: Callable[[str], bool] = lambda rule: False,
    ) -> list[Reply]:
        """Run an event's hooks, and return their replies in the hooks' order.

        `names` are checked against each matcher, and `holds` evaluates each `if`.
        """
        chosen: dict[str, Hook] = {}
        for hook in self.of(event):
            if matches(hook.matcher, names) and (not hook.condition or holds(hook.condition)):
                same_work = replace(hook, source=Path(), matcher="", condition="", timeout=None)
                chosen.setdefault(repr(same_work), hook)
        if not chosen:
            return []
        given = self._common(event) | facts
        replies: dict[str, Reply] = {}

        async def collect(key: str) -> None:
            replies[key] = await self._run(chosen[key], given)

        async with self._recorded(chosen.values()), anyio.create_task_group() as group:
            for key, hook in chosen.items():
                if hook.background and event != "SessionEnd":
                    self.tasks.start_soon(self._run_unawaited, hook, given)
                else:
                    group.start_soon(collect, key)
        ordered = [replies[key] for key in chosen if key in replies]
        for reply in ordered:
            if reply.stop is not None:
                self.journal.keep(HookStopped(reply.stop or "it gave no reason"))
        return ordered

    def tell(self, event: str, text: str) -> None:
        message = UserMessage.from_runtime(f"From the user's {event} hook:\n{text}")
        if text and message not in self.journal.history.queued:
            self.journal.append(Queued(message))

    def _common(self, event: str) -> Json:
        top = self.journals[-1]
        common = {
            "session_id": top.header.id,
            "transcript_path": str(top.path),
            "cwd": str(self.workspace.root),
            "hook_event_name": event,
            "permission_mode": _MODES[self.mode()],
            "prompt_id": top.history.turn.id,
        }
        if self.agent:
            common |= {"agent_id": self.journal.header.id, "agent_type": self.agent.claude_name}
        return common

    async def _run_unawaited(self, hook: Hook, given: Json) -> None:
        async with self._recorded([hook]):
            self.tell(hook.event, (await self._run(hook, given)).context)

    def _recorded(self, hooks: Collection[Hook]) -> AbstractAsyncContextManager[object]:
        writes = any(hook.type in ("command", "mcp_tool") for hook in hooks)
        return self.recording() if writes else nullcontext()

    async def _run(self, hook: Hook, given: Json) -> Reply:
        if hook.type == "broken":
            return Reply(
                permission="ask", reason=f"A guard in {hook.source} is broken: {hook.action}"
            )
        timeout = hook.timeout or _TIMEOUTS.get(hook.event, 600)
        reply = Reply(failure=f"it timed out after {timeout:g} s")
        try:
            with anyio.move_on_after(timeout):
                reply = read_reply(hook.event, *await self._ask(hook, given))
        except (AgentError, OSError, ValueError, httpx.HTTPError, httpx.InvalidURL) as error:
            reply = Reply(failure=str(error) or type(error).__name__)
        name = f"The {hook.event} hook `{one_line(hook.action, 100)}`"
        if reply.failure:
            problem = f"{name}, from {hook.source}, failed: {one_line(reply.failure, 500)}"
            await self.user.emit(Notice(problem, "warning"))
        if reply.message:
            await self.user.emit(Notice(reply.message))
        return replace(reply, block=f"{name} gave no reason") if reply.block == "" else reply

    async def _ask(self, hook: Hook, given: Json) -> tuple[int, str, str]:
        """Run a hook of any type, and answer as a command would: exit code, stdout and stderr."""
        if hook.type == "http":
            return await _post(hook, given)
        if hook.type == "prompt":
            return await self._judge(hook, given)
        if hook.type == "mcp_tool":
            output = await self.mcp_servers.call(hook.action, _filled(hook.input, given))
            return (1, "", output.text) if output.failed else (0, output.text, "")
        stdin = json.dumps(given, ensure_ascii=False, separators=(",", ":")) + "\n"
        await path_is_ready()
        with self.workspace.running_command():  # It may be a formatter.
            ended, out, err = await ask_process(self._launch(hook), stdin.encode(errors="replace"))
        return ended.code, out, err

    def _launch(self, hook: Hook) -> Launch:
        owner = owning_folder(self.project.root, hook.source)
        cwd = self.workspace.root if owner == self.project.root else owner
        variables = hook.variables | {"CLAUDE_PROJECT_DIR": str(owner)}
        if data := variables.get("CLAUDE_PLUGIN_DATA"):
            os.makedirs(data, exist_ok=True)
        if hook.event == "SessionStart":
            variables["CLAUDE_ENV_FILE"] = str(self.env_file)
        environment = self.project.environment() | variables
        if hook.args is None:
            return shell_launch(hook.action, cwd, environment)
        words = tuple(with_variables(word, variables) for word in (hook.action, *hook.args))
        return Launch(words, cwd, environment)

    async def _judge(self, hook: Hook, given: Json) -> tuple[int, str, str]:
        prompt = hook.action if "$ARGUMENTS" in hook.action else f"{hook.action}\n\n$ARGUMENTS"
        question = UserMessage.from_runtime(prompt.replace("$ARGUMENTS", json.dumps(given)))
        turn = self.any_turn()
        await turn.connect()

        async def unheard(_: object) -> None:
            pass

        text = (await turn.model.reply(Request(_JUDGE, (question,), purpose="hook"), unheard)).text
        with suppress(ValueError):
            verdict = json.loads(text[text.index("{") : text.rindex("}") + 1])
            if isinstance(verdict.get("ok"), bool):
                return (0, "", "") if verdict["ok"] else (2, "", str(verdict.get("reason", "")))
        return 1, "", f"the model gave no verdict: {text}"


async def _post(hook: Hook, given: Json) -> tuple[int, str, str]:
    def variable(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return os.environ.get(name, "") if name in hook.allowed_variables else ""

    headers = {k: re.sub(r"\$\{(\w+)\}|\$(\w+)", variable, v) for k, v in hook.headers.items()}
    verify, proxy = await run_sync(certificates), proxy_url(hook.action)
    async with httpx.AsyncClient(
        verify=verify, proxy=proxy, trust_env=False, timeout=None
    ) as client:
        response = await client.post(hook.action, json=given, headers=headers)
    return (
        (0, response.text, "") if response.is_success else (1, "", f"HTTP {response.status_code}")
    )


def _filled(value: Any, given: Json) -> Any:
    """Replace references such as `${tool_input.file_path}` with parts of the hook's input."""

    def part(found: re.Match[str]) -> str:
        here: Any = given
        for key in found[1].split("."):
            here = here.get(key, "") if isinstance(here, dict) else ""
        return here if isinstance(here, str) else json.dumps(here)

    if isinstance(value, dict):
        return {key: _filled(each, given) for key, each in value.items()}
    return re.sub(r"\$\{([\w.]+)\}", part, value) if isinstance(value, str) else value
