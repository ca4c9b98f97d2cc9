"""Memory across sessions, with `/memory`."""

from anyio.to_thread import run_sync

from acp_server.agent.turn import Trigger, Turn
from acp_server.core.errors import UsageError
from acp_server.core.events import CommandInfo
from acp_server.core.messages import UserMessage
from acp_server.core.text import code, fenced
from acp_server.features.memory import Memory, Scope, read_notes, save
from acp_server.session.commands import Command
from acp_server.session.session import Session

HINT = "[add|forget [--user] TEXT]"


def install(session: Session) -> None:
    def writable() -> bool:
        return session.settings.memory and session.mode() != "plan" and not session.parent

    memory = Memory(session.project, writable)
    fresh = False

    async def on_prompt(turn: Turn, _: UserMessage) -> None:
        nonlocal fresh
        fresh = False

    async def before_step(turn: Turn) -> None:
        nonlocal fresh
        if not fresh:
            fresh = True
            await memory.refresh(turn)

    async def after_compaction(turn: Turn, trigger: Trigger, summary: str) -> None:
        await memory.flush(turn, summary)
        await memory.refresh(turn, always=True)

    async def command(arguments: str) -> str:
        try:
            return await run_sync(_command, memory, arguments)
        except (OSError, ValueError) as error:
            raise UsageError(f"Memory is unchanged: {error}.") from error

    parts = session.parts
    parts.add_tools(memory)
    parts.on_prompt.append(on_prompt)
    parts.before_step.append(before_step)
    parts.sections.append(memory.section)
    parts.summary_asks.append(memory.flush_request)
    parts.after_compaction.append(after_compaction)
    session.readable += memory.files.values()
    session.commands.add(Command(CommandInfo("memory", "Show or change memory", HINT), command))


def _command(memory: Memory, arguments: str) -> str:
    verb, _, text = arguments.partition(" ")
    scope: Scope = "user" if text.split()[:1] == ["--user"] else "project"
    text = text.strip().removeprefix("--user" if scope == "user" else "").strip()
    if verb in ("add", "forget") and text:
        save(memory.files[scope], *((text, "") if verb == "add" else ("", text)))
    elif arguments:
        raise UsageError(f"Use {code(f'/memory {HINT}')}.")
    paragraphs = []
    for name, file in memory.files.items():
        notes = read_notes(file)
        paragraphs.append(f"{name.capitalize()} memory is in {code(str(file))}.")
        paragraphs.append(fenced("\n".join(notes), "markdown") if notes else "It is empty.")
    return "\n\n".join(paragraphs)
