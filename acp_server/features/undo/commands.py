"""`/undo`, `/redo`, `/rewind` and `/fork`, and pruning the snapshots behind them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import cast

from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from acp_server.core.errors import UsageError
from acp_server.core.events import CommandInfo, PlanShown
from acp_server.core.text import code
from acp_server.features.undo.actions import Part, Undoer
from acp_server.features.undo.files import OnConflict
from acp_server.journal.store import Store
from acp_server.session.commands import Command
from acp_server.session.project import Project
from acp_server.snapshots.pruning import prune

_PARTS = ("both", "files", "conversation")
_ANSWERS = ("ask", "keep", "overwrite")
_REWIND = "`/rewind NUMBER`, with `files` or `conversation` after it to rewind only that"


@dataclass
class UndoCommands:
    """Reads the arguments of the slash commands, and leaves the work to `Undoer`."""

    undoer: Undoer
    store: Store
    project: Project
    tasks: TaskGroup

    def commands(self) -> list[Command]:
        rewind = CommandInfo("rewind", "Go back to before a turn", "[turn] [files|conversation]")
        fork = CommandInfo("fork", "Copy this session, or its part before a turn", "[turn]")
        offered = (
            (CommandInfo("undo", "Undo the last turn's file changes", "[path]"), self._undo),
            (CommandInfo("redo", "Bring back what was last undone"), self._redo),
            (rewind, self._rewind),
            (fork, self._fork),
        )
        return [Command(info, run, needs_idle=True) for info, run in offered]

    async def start_pruning(self) -> None:
        limits = self.project.settings.undo
        self.tasks.start_soon(run_sync, prune, limits.days, limits.megabytes)

    async def _undo(self, typed: str) -> str:
        path, _, last = typed.strip().rpartition(" ")
        path, answer = (path.strip(), last) if last in _ANSWERS else (typed.strip(), "ask")
        if not path:
            return await self.undoer.undo(cast(OnConflict, answer))
        quoted = len(path) > 2 and path[0] == path[-1] and path[0] in "'\"`"
        path = path[1:-1] if quoted else path
        if path.startswith("@") and not (self.undoer.change_log.workspace.root / path).exists():
            path = path[1:]  # As editors write a mention.
        return await self.undoer.undo_file(path, cast(OnConflict, answer))

    async def _redo(self, typed: str) -> str:
        return await self.undoer.redo(_on_conflict(typed.split(), "`/redo`"))

    async def _rewind(self, typed: str) -> str:
        undoer, journal = self.undoer, self.undoer.change_log.journal
        if not typed:
            return f"{await undoer.turns()}\n\nTo go back to before a turn, use {_REWIND}."
        number, *words = typed.split()
        part = cast(Part, words.pop(0) if words and words[0] in _PARTS else "both")
        todos = journal.history.todos
        said = await undoer.rewind(_number(number, _REWIND), part, _on_conflict(words, _REWIND))
        if journal.history.todos != todos:
            await undoer.user.emit(PlanShown(journal.history.todos))
        return said

    async def _fork(self, typed: str) -> str:
        number = _number(typed, "`/fork` or `/fork NUMBER`") if typed else None
        copy = await self.undoer.fork(self.store, number)
        return (
            f"Forked as session {code(copy)}. Open it from your editor's list of sessions, or with "
            f"{code(f'acp-agent resume {copy} PROMPT')}. You are still in the original, and both "
            "work on the same files."
        )


def _on_conflict(words: Collection[str], usage: str) -> OnConflict:
    answer = " ".join(words) or "ask"
    if answer not in _ANSWERS:
        raise UsageError(
            f"Use {usage}. Add `keep` or `overwrite` to resolve conflicts without asking."
        )
    return cast(OnConflict, answer)


def _number(word: str, usage: str) -> int:
    if not (word.isdecimal() and len(word) < 10):
        raise UsageError(f"Use {usage}. `/rewind` alone lists the turns.")
    return int(word)
