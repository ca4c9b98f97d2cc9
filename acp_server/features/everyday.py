"""The small commands that people know from other agents: `/clear`, `/status` and `/add-dir`."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync

from acp_server import __version__
from acp_server.core.errors import UsageError
from acp_server.core.events import CommandInfo, PlanShown
from acp_server.core.text import code, dollars, inert, literal
from acp_server.features.permissions.rules import Rules
from acp_server.features.undo.actions import Undoer
from acp_server.journal import entries
from acp_server.journal.details import AddedFolders
from acp_server.journal.journal import Journal
from acp_server.journal.past import read_past
from acp_server.journal.store import Store
from acp_server.processes.git import GitError, git
from acp_server.session.arguments import read_arguments
from acp_server.session.commands import Command
from acp_server.session.folders import added_folders, checked_folders, further_folders
from acp_server.session.options import Options


@dataclass
class Clear:
    """Starts the conversation afresh. The old one is kept as a session of its own."""

    undoer: Undoer
    store: Store
    afterwards: Callable[[], Awaitable[None]]

    def command(self) -> Command:
        info = CommandInfo("clear", "Start a fresh conversation; files stay as they are")
        return Command(info, self._clear, needs_idle=True)

    async def _clear(self, _: str) -> str:
        journal = self.undoer.change_log.journal
        turns = (await run_sync(read_past, journal)).conversation
        if not turns:
            return "The conversation is already empty."
        copy = await self.undoer.fork(self.store)
        journal.append(entries.Rewound(turns[0].id))
        await self.undoer.user.emit(PlanShown(()))
        await self.afterwards()
        return (
            "The model has forgotten the conversation, though it may stay on screen. "
            f"It is kept as session {code(copy)}. No file has changed, and /undo still works."
        )


@dataclass
class StatusCommand:
    """Answers `/status`, without asking the model's server."""

    journal: Journal
    options: Options
    rules: Rules
    further_lines: Sequence[Callable[[], str]] = ()

    def command(self) -> Command:
        info = CommandInfo("status", "Show the model, mode, folders, cost and latest verdict")
        return Command(info, self._show)

    async def _show(self, _: str) -> str:
        history, rules = self.journal.history, self.rules
        sandbox = await run_sync(rules.support)
        used, verdict = history.usage, await run_sync(latest_verdict, self.journal)
        cost = "" if used.cost is None else f", {dollars(used.cost)}"
        lines = [
            f"Session: {code(self.journal.header.id)}, acp-agent {__version__}",
            *(f"{each.name}: {code(inert(each.current))}" for each in self.options.selectors()),
            f"Sandbox: {sandbox.backend or 'none'}",
            f"Workspace: {code(inert(str(rules.root)))}{await _branch(rules.root)}",
            *(f"Also: {code(inert(folder))}" for folder in further_folders(self.journal)),
            f"Used: {used.input:,} tokens in, {used.output:,} out{cost}",
            f"Latest verdict: {literal(verdict)}",
            *filter(None, (line() for line in self.further_lines)),
        ]
        return "\n".join(f"- {line}" for line in lines)


def latest_verdict(journal: Journal) -> str:
    """The last verdict, unless the session has changed files since, as a clause. Blocks."""
    latest, unjudged = "none yet", False
    for line in journal.all_lines():
        match line.entry:
            case entries.Edited() | entries.CommandChanged(aside=False):
                latest, unjudged = "none since the last change", True
            case entries.Undone() | entries.FileUndone():
                latest, unjudged = "none since the last undo", False
            case entries.Redone() | entries.FileRedone():
                latest, unjudged = "none since the last redo", False
            case entries.TurnEnded(end, question=None) if end.checks or (unjudged and end.changed):
                latest, unjudged = f"{end.outcome.replace('_', ' ')} ({end.reason})", False
    return latest


async def _branch(root: Path) -> str:
    with suppress(GitError):
        name = (await git(root, "symbolic-ref", "--short", "HEAD")).decode(errors="replace")
        return f", on branch {code(inert(name.strip()))}"
    return ""


@dataclass
class AddFolder:
    """Answers `/add-dir`."""

    journal: Journal
    rules: Rules

    def command(self) -> Command:
        about = "Let this session work in a further folder"
        return Command(CommandInfo("add-dir", about, "[--remove] [path]"), self._change)

    async def _change(self, typed: str) -> str:
        arguments = read_arguments(typed, switches=("remove",))
        if arguments.text:
            folder, added = await run_sync(self._path, arguments.text), added_folders(self.journal)
            if "remove" not in arguments.options:
                added = (*added, *checked_folders([folder]))
            elif folder in added:
                added = tuple(each for each in added if each != folder)
            else:
                raise UsageError(f"{code(inert(folder))} was not added with /add-dir.")
            self.journal.keep(AddedFolders(tuple(dict.fromkeys(added))), lasting=True)
            self.rules.refresh()
        listed = [f"- {code(inert(each))}" for each in further_folders(self.journal)]
        if not listed:
            return "This session has no further folder. Add one with `/add-dir PATH`."
        return "\n".join(["This session may also read and edit:\n", *listed])

    def _path(self, typed: str) -> str:
        quoted = len(typed) > 2 and typed[0] == typed[-1] and typed[0] in "'\"`"
        try:
            return str(
                (self.rules.root / Path(typed[1:-1] if quoted else typed).expanduser()).resolve()
            )
        except (OSError, RuntimeError, ValueError) as error:
            raise UsageError(f"{code(inert(typed))} cannot be read as a path: {error}.") from error
