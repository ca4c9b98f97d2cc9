"""Runs one turn of an agent over ACP, acting as an editor whose user allows everything."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio

from acp_server import __version__
from acp_server.acp import rpc
from acp_server.acp.client import spawn_agent
from acp_server.acp.rpc import RpcConnection, RpcError
from acp_server.evaluation.results import TranscriptEntry
from acp_server.models.wire import dig
from acp_server.processes.running import Launch, last_words

START_PATIENCE = 300  # Seconds. Starting is not counted in a run's time.
KEPT = 200_000  # Characters of one entry.


@dataclass
class AgentRun:
    """What happened in one turn, as the agent reported it."""

    entries: list[TranscriptEntry] = field(default_factory=list)
    agent: str = ""
    stop: str = ""  # ACP's stop reason.
    verdict: str | None = None
    why: str = ""  # The verdict's reason.
    error: str = ""
    cut: str = ""  # Why we ended it.
    unanswered: bool = False
    seconds: float = 0


class ApprovingClient:
    """An ACP client that allows every call, and records the agent's updates as a transcript."""

    def __init__(self, turn: AgentRun) -> None:
        self._turn = turn
        self._calls: dict[str, tuple[int, dict[str, Any]]] = {}

    async def handle(self, method: str, params: Any) -> Any:
        if method == "session/request_permission":
            return self._allow(params)
        if method != "session/update":
            raise RpcError(rpc.METHOD_NOT_FOUND, f"There is no method {method!r}.")
        update = dig(params, "update")
        match dig(update, "sessionUpdate"):
            case "agent_message_chunk":
                self._append(TranscriptEntry("agent", _text(dig(update, "content"))))
            case "agent_thought_chunk":
                self._append(TranscriptEntry("thought", _text(dig(update, "content"))))
            case "tool_call" | "tool_call_update":
                self._show_call(update)
        return None

    def _allow(self, params: Any) -> Any:
        options = dig(params, "options")
        title = _clean(dig(params, "toolCall", "title") or "a call")
        for kind in ("allow_once", "allow_always"):
            for option in options if isinstance(options, list) else ():
                if dig(option, "kind") == kind:
                    self._turn.entries.append(TranscriptEntry("permission", f"Allowed: {title}"))
                    return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
        self._turn.unanswered = True
        self._turn.entries.append(
            TranscriptEntry("permission", f"Cancelled, as it had no option to allow: {title}")
        )
        return {"outcome": {"outcome": "cancelled"}}

    def _append(self, entry: TranscriptEntry) -> None:
        entries = self._turn.entries
        if entries[-1].kind == entry.kind:
            entries[-1] = TranscriptEntry(entry.kind, (entries[-1].text + entry.text)[:KEPT])
        else:
            entries.append(entry)

    def _show_call(self, update: dict[str, Any]) -> None:
        entries, name = self._turn.entries, str(update.get("toolCallId"))
        place, call = self._calls.setdefault(name, (len(entries), {}))
        call |= {key: value for key, value in update.items() if value is not None}
        heading = f"{call.get('title', 'A call')} ({call.get('status', 'pending')})"
        if "status" not in update:  # What a call shows as it runs is replaced when it ends.
            call["progress"] = _text(update.get("content"))
        shown = max(_text(call.get("content")), call.get("progress", ""), key=len)
        text = _clean(f"{heading}\n{shown}").strip()
        entries[place : place + 1] = [TranscriptEntry("tool", text[:KEPT])]


async def drive(
    launch: Launch, cwd: Path, prompt: str, seconds: float, stop: anyio.Event
) -> AgentRun:
    """Starts the agent and sends it one prompt. Stops it after `seconds`, or when `stop` is set."""
    turn = AgentRun([TranscriptEntry("prompt", prompt)])
    with tempfile.TemporaryFile() as log:
        async with spawn_agent(launch, ApprovingClient(turn).handle, log.fileno()) as agent:
            try:
                with anyio.fail_after(START_PATIENCE):
                    session = await _open(agent, cwd, turn)
                await _prompt(agent, session, prompt, turn, seconds, stop)
            except RpcError as error:
                turn.error = _clean(error)
            except TimeoutError:
                turn.error = f"The agent opened no session in {START_PATIENCE} seconds."
        if said := last_words(log.fileno()):
            turn.entries.append(TranscriptEntry("log", said))
            turn.error += f": {said}" if turn.error == "the connection closed" else ""
    return turn


async def _open(agent: RpcConnection, cwd: Path, turn: AgentRun) -> Any:
    info = {"name": "acp-agent eval", "version": __version__}
    hello = {"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": info}
    about = dig(await agent.request("initialize", hello), "agentInfo")
    turn.agent = _clean(f"{dig(about, 'name') or ''} {dig(about, 'version') or ''}").strip()
    opened = await agent.request("session/new", {"cwd": str(cwd), "mcpServers": []})
    return dig(opened, "sessionId")


async def _prompt(
    agent: RpcConnection,
    session: Any,
    prompt: str,
    turn: AgentRun,
    seconds: float,
    stop: anyio.Event,
) -> None:
    started, result = anyio.current_time(), None
    async with anyio.create_task_group() as tasks:

        async def cut_short() -> None:
            turn_cut = f"the limit of {seconds:g} seconds was reached"
            with suppress(TimeoutError), anyio.fail_after(seconds):
                await stop.wait()
                turn_cut = "the limit of steps was reached"
            turn.cut = turn_cut
            tasks.cancel_scope.cancel()

        tasks.start_soon(cut_short)
        try:
            params = {"sessionId": session, "prompt": [{"type": "text", "text": prompt}]}
            result = await agent.request("session/prompt", params)
        except RpcError as error:
            turn.error, result = _clean(error), {"_meta": error.data}
        tasks.cancel_scope.cancel()
    await anyio.lowlevel.checkpoint()  # Updates that came with the answer are still to be handled.
    turn.seconds = anyio.current_time() - started
    turn.stop = _clean(dig(result, "stopReason") or "")
    if verdict := dig(result, "_meta", "acp-agent/verdict"):
        turn.verdict, turn.why = _clean(dig(verdict, "outcome")), _clean(dig(verdict, "reason"))


def _text(content: Any) -> str:
    """Returns the text of a content block, of a tool call's content, or of a list of those."""
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    if dig(content, "type") == "diff":
        return _clean(f"[An edit of {dig(content, 'path')}]")
    if inner := dig(content, "content"):
        return _text(inner)
    return _clean(dig(content, "text") or "")


def _clean(value: object) -> str:
    """Returns text that UTF-8 can encode. JSON may hold half a surrogate pair, which it cannot."""
    return str(value).encode(errors="replace").decode()
