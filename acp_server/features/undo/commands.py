"""`/undo`, `/redo`, `/rewind` and `/fork`, and pruning the snapshots behind them."""

from collections.abc import Collection
from typing import cast

from anyio.to_thread import run_sync

from acp_server.core.errors import UsageError
from acp_server.core.events import CommandInfo, PlanShown
from acp_server.core.text import code
from acp_server.features.undo.actions import Part, Undoer
from acp_server.features.undo.files import OnConflict
from acp_server.features.verdict.commands import ledger_of
from acp_server.session.commands import Command
from acp_server.session.session import Session
from acp_server.snapshots.pruning import prune

_PARTS = ("both", "files", "conversation")
_ANSWERS = ("ask", "keep", "overwrite")
_REWIND = "`/rewind NUMBER`, with `files` or `conversation` after it for only that"


def undoer_of(session: Session) -> Undoer:
    return Undoer(ledger_of(session), session.user)


def install(session: Session) -> None:
    undoer = undoer_of(session)

    async def undo(typed: str) -> str:
        return await undoer.undo(_on_conflict(typed.split(), "`/undo`"))

    async def redo(typed: str) -> str:
        return await undoer.redo(_on_conflict(typed.split(), "`/redo`"))

    async def rewind(typed: str) -> str:
        if not typed:
            return f"{await undoer.turns()}\n\nTo go back to before a turn, use {_REWIND}."
        number, *words = typed.split()
        part = cast(Part, words.pop(0) if words and words[0] in _PARTS else "both")
        todos = session.history.todos
        said = await undoer.rewind(_number(number, _REWIND), part, _on_conflict(words, _REWIND))
        if session.history.todos != todos:
            await session.user.emit(PlanShown(session.history.todos))
        return said

    async def fork(typed: str) -> str:
        number = _number(typed, "`/fork` or `/fork NUMBER`") if typed else None
        copy = await undoer.fork(session.host.store, number)
        return (
            f"Forked as session {code(copy)}. Open it from your editor's list of sessions, or with "
            f"{code(f'acp-agent resume {copy} PROMPT')}. You are still in the original, and both "
            "work on the same files."
        )

    async def start_pruning() -> None:
        limits = session.settings.undo
        session.tasks.start_soon(run_sync, prune, limits.days, limits.megabytes)

    session.before_turn.append(start_pruning)
    for info, run in (
        (CommandInfo("undo", "Take back the files that the last turn changed"), undo),
        (CommandInfo("redo", "Bring back what was last undone"), redo),
        (CommandInfo("rewind", "Go back to before a turn", "[turn] [files|conversation]"), rewind),
        (CommandInfo("fork", "Copy this session, or its part before a turn", "[turn]"), fork),
    ):
        session.commands.add(Command(info, run, needs_idle=True))


def _on_conflict(words: Collection[str], usage: str) -> OnConflict:
    answer = " ".join(words) or "ask"
    if answer not in _ANSWERS:
        raise UsageError(f"Use {usage}. Add `keep` or `overwrite` to settle conflicts unasked.")
    return cast(OnConflict, answer)


def _number(word: str, usage: str) -> int:
    if not (word.isdecimal() and len(word) < 10):
        raise UsageError(f"Use {usage}. `/rewind` alone lists the turns.")
    return int(word)
