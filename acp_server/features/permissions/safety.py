"""Puts the rules and the sandbox around a session's calls."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from acp_server.core.effects import Run
from acp_server.core.events import Notice
from acp_server.core.messages import ToolResult
from acp_server.features.permissions import rulebook
from acp_server.policy.covering import denied_paths
from acp_server.policy.files import FilePolicy
from acp_server.policy.offers import Offer
from acp_server.policy.policy import RulePolicy
from acp_server.policy.rules import Rule
from acp_server.policy.shell import analyse, is_read_only
from acp_server.policy.shell.read_only import reads_only_what_it_names
from acp_server.processes.running import Launch
from acp_server.sandbox import Sandbox, Support
from acp_server.sandbox.blame import blame, note_for_model, note_for_user
from acp_server.sandbox.places import PROTECTED, protected_places
from acp_server.tools.call import Call, CallHook, Running
from acp_server.tools.tool import Output, Proposal

if TYPE_CHECKING:
    from acp_server.session.session import Session


class Safety(CallHook):
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._unconfined = session.launcher
        self._sandbox = Sandbox(session.workspace.root, session.settings.sandbox, session.project)
        self._policy: RulePolicy | None = None
        self._unreadable: list[Path] = []
        self._unwritable: list[Path] = []

    @cached_property
    def book(self) -> rulebook.Rulebook:
        return rulebook.Rulebook(self._session)

    @property
    def sandbox(self) -> Sandbox:
        self._sandbox.settings = self._session.settings.sandbox
        return self._sandbox

    def refresh(self) -> None:
        """The files are read again for each call, so a new deny rule holds at once."""
        vars(self).pop("book", None)
        self._policy = None

    def policy(self) -> RulePolicy:
        session = self._session
        if not self._policy or self._policy.files.mode != session.mode():
            root, sandbox = session.workspace.root, self.sandbox
            files = FilePolicy(
                session.mode(),
                root,
                self.book.rules,
                [*self.book.directories, *sandbox.extras("writable")],
                [*session.readable, *sandbox.extras("readable")],
                sandbox.hidden(),
                [Path(os.path.realpath(place)) for place in protected_places(root)],
            )
            self._policy = RulePolicy(files, self._support)
        return self._policy

    def is_sealed(self) -> bool:
        """Whether a command that runs unasked reaches only the workspace and its caches."""
        settings = self._session.settings.sandbox
        let_out = any(r.action == "allow" and r.tool == "Unsandboxed" for r in self.book.rules)
        opened = settings.network or settings.writable or self.book.directories
        return self._support().backend is not None and not (let_out or opened)

    def save(self, offer: Offer) -> None:
        rulebook.save(self._session, offer)
        self.refresh()

    def launch(self, call: Call, command: str) -> Launch:
        if not self._confines(call):
            return self._unconfined(call, command)
        session = self._session
        return self.sandbox.launch(
            command,
            session.environment(),
            trial=call.trial,
            read_only=session.mode() == "plan" or all(map(is_read_only, _commands(call) or ["-"])),
            writable=self.book.directories,
            readable=[*session.readable, *({session.project} - {session.workspace.root})],
            protected=self._unwritable,
            hidden=self._unreadable,
        )

    async def before(self, call: Call) -> None:
        self.refresh()
        if commands := _commands(call):  # The first time, both take a moment.
            await run_sync(lambda: (self._support(), analyse(commands[0])))

    async def around(self, call: Call, run: Running) -> Output | Proposal:
        if not (_commands(call) and self._confines(call)):
            return await run()
        if self._support().gaps:
            await self._session.warn_once(self._support().describe())
        # `git diff` fails on a covered file that is tracked, such as `.env.example`.
        plain = all(map(reads_only_what_it_names, _commands(call)))
        if not plain and any(rule.action == "deny" for rule in self.book.rules):
            await run_sync(self._find_denied, self.book.rules)
        else:
            self._unreadable = self._unwritable = []
        if _in_background(call):  # It may be a server for later commands.
            await run_sync(self.sandbox.share_loopback)
        before = _protected_entries(call.workspace.root)
        done = await run()
        if made := sorted(name for name, _ in _protected_entries(call.workspace.root) - before):
            text = f"{', '.join(made)} appeared while a command ran in the sandbox."
            advice = "Git, an editor or an agent may run what it names: look before you use them."
            await call.user.emit(Notice(f"{text} {advice}", "warning"))
        return done

    async def after(self, call: Call, result: ToolResult) -> None:
        if call.view.exit_code is None or _in_background(call):  # A task tells of its own end.
            return
        confined = _commands(call) and self._confines(call)
        if confined and (why := blame(result.text, result.status != "ok")):
            call.notes.append(note_for_model(why, may_leave=self._session.mode() != "plan"))
            await call.user.emit(Notice(note_for_user(why, call.view.title)))

    def _find_denied(self, rules: Sequence[Rule]) -> None:
        project, root = self._session.project, self._session.workspace.root

        def with_copies(paths: list[Path]) -> list[Path]:  # For an isolated subagent.
            return paths + [root / p.relative_to(project) for p in paths if project in p.parents]

        self._unreadable = with_copies(denied_paths(rules, "Read"))
        self._unwritable = with_copies(denied_paths(rules, "Edit"))

    def _support(self) -> Support:
        return Support(None) if self._session.mode() == "full" else self.sandbox.support

    def _confines(self, call: Call) -> bool:
        return not call.unsandboxed and self._support().backend is not None


def _commands(call: Call) -> list[str]:
    return [effect.command for effect in call.intent.effects if isinstance(effect, Run)]


def _in_background(call: Call) -> bool:
    return bool(getattr(call.args, "background", False))


def _protected_entries(root: Path) -> set[tuple[str, int]]:
    """A mount can guard neither a name that is still free nor a link, so those are watched."""
    try:
        with os.scandir(root) as entries:
            return {
                (e.name, e.is_symlink() and hash(os.readlink(e)))
                for e in entries
                if e.name in PROTECTED
            }
    except OSError:
        return set()
