"""Tells the model about the place where it works: the project, the sandbox and the verdict.

Invariant: the facts are gathered once and journalled, so the prompt's prefix stays the same for a
whole session, also after a restart. A small window gets none of this.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.config.settings import Backend
from acp_server.core.effects import Mode
from acp_server.core.messages import Data
from acp_server.core.repository import project_root
from acp_server.core.text import first_few, inert, one_line
from acp_server.features.permissions.rules import Rules
from acp_server.journal.journal import Journal
from acp_server.processes.git import GitError, fields, git
from acp_server.session.project import Project
from acp_server.verify.discovery import project_environment

PATIENCE = 0.5  # Seconds that a first request waits for the facts, as in a huge repository.
NAMED = 6

SANDBOX = (
    "Commands run in a sandbox. They can write the workspace and {temp}, and use git. {network} "
    "Keys are hidden; leave git's config and hooks alone. "
    "For more, set unsandboxed=true: the user is asked."
)
PROXY = (
    "They reach each other's servers on localhost, and the network through a proxy that asks the "
    "user about new hosts, so install packages as usual."
)
PLANNING = "The project's test command still runs, in a copy that is thrown away."
VERDICT = (
    "When you stop, the runtime runs the tests. A change is verified if nothing broke, tests run "
    "the changed lines, and a new test fails without it. So add tests, and keep the old ones."
)


class Briefed(Data, tag="briefed"):
    """Journal record: what the model is told of the project."""

    facts: tuple[str, ...] = ()


class Briefing:
    """Gathers the facts while the session opens, and writes the prompt's paragraph."""

    def __init__(
        self, project: Project, rules: Rules, journal: Journal, mode: Callable[[], Mode]
    ) -> None:
        self._project = project
        self._rules = rules
        self._journal = journal
        self._mode = mode
        self._facts = {"git": "", "project": ""}
        self._gathered = anyio.Event()

    async def gather(self) -> None:
        async def look_at_git() -> None:
            self._facts["git"] = await _about_git(self._rules.root)

        if not self._briefed():
            async with anyio.create_task_group() as group:
                group.start_soon(look_at_git)
                with suppress(OSError):
                    self._facts["project"] = await run_sync(self._about_project)
        self._gathered.set()

    async def before_step(self, turn: Turn) -> None:
        if turn.small_window or self._briefed():
            return
        with anyio.move_on_after(PATIENCE):
            await self._gathered.wait()
        # Only now is it known which of the project's settings are trusted.
        settings, folders = self._project.settings, list(map(str, self._rules.book.directories))
        facts = [
            *self._facts.values(),
            f"The check command: `{_short(settings.check)}`." if settings.check else "",
            f"You may also work in {first_few(folders, NAMED)}." if folders else "",
        ]
        self._journal.keep(Briefed(tuple(filter(None, facts))), lasting=True)

    def section(self, turn: Turn) -> str:
        if turn.small_window:
            return ""
        settings, mode = self._project.settings, self._mode()
        lines = list((self._briefed() or Briefed()).facts)
        if backend := self._rules.support().backend:
            sandbox = about_sandbox(backend, settings.sandbox.network)
            lines.append(PLANNING if mode == "plan" else sandbox)
        if mode != "plan" and settings.checks.run != "off":
            lines.append(VERDICT)
        return "\n".join(lines)

    def _briefed(self) -> Briefed | None:
        return self._journal.history.records.last(Briefed)

    def _about_project(self) -> str:
        root, configured = self._rules.root, self._project.settings.check
        found, said = project_environment(root, configured), []
        if found.package_managers:
            said.append(f"Packages are managed with {', '.join(found.package_managers)}.")
        if names := [str(p.relative_to(root) if root in p.parents else p) for p in found.path]:
            said.append(f"Already on PATH: {', '.join(map(_short, names))}.")
        if found.check and not configured:
            said.append(f"Tests run with `{_short(found.check)}`.")
        return " ".join(said)


def about_sandbox(backend: Backend, open_network: bool) -> str:
    closed = "They have no network, not even localhost." if backend == "landlock" else PROXY
    return SANDBOX.format(
        temp="a private /tmp" if backend == "bubblewrap" else "$TMPDIR",
        network="The network is open." if open_network else closed,
    )


async def _about_git(root: Path) -> str:
    if not (project_root(root) / ".git").exists():
        return "This is not a git repository."
    try:
        status = await git(root, "status", "--porcelain", "--branch", "--no-renames", "-z", ".")
    except GitError:
        return ""
    head, *entries = fields(status)
    branch = _short(head.removeprefix("## ").removeprefix("No commits yet on ").partition("...")[0])
    names = [_short(entry[3:], 50) for entry in entries]
    dirty = f"the user's uncommitted files: {first_few(names, NAMED)}" if names else "no changes"
    return f"Git, when the session began: branch {branch}; {dirty}."


def _short(text: str, limit: int = 120) -> str:
    return one_line(inert(text), limit)
