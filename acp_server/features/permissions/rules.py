"""Turns a session's mode, rule files and saved answers into the policy that decides each call."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.core.effects import Mode, Run
from acp_server.core.errors import UsageError
from acp_server.core.events import Notice
from acp_server.core.turns import Ending
from acp_server.features.permissions import rulebook
from acp_server.features.permissions.held import held_rules, hold
from acp_server.journal.journal import Journal
from acp_server.policy.files import FilePolicy
from acp_server.policy.offers import Offer
from acp_server.policy.policy import RulePolicy
from acp_server.sandbox import Sandbox, Support
from acp_server.sandbox.places import protected_places
from acp_server.session.asker import Asker
from acp_server.session.folders import further_folders
from acp_server.session.project import Project
from acp_server.tools.call import Call, CallHook, Running
from acp_server.tools.tool import Output, Proposal

_STILL_HOLD = (
    "These rules left their file while a command ran: {}. They still hold in this session, "
    "but not in a new one. Bring the file back, or lift one with `/permissions revoke RULE`."
)

_WAYS_OUT = ("Unsandboxed", "Network", "Git")


class Rules(CallHook):
    """Keeps the policy current. The files are read for each call, so a new rule holds at once."""

    def __init__(
        self,
        project: Project,
        root: Path,
        journals: Sequence[Journal],
        mode: Callable[[], Mode],
        user: Asker,
    ) -> None:
        """`root` is the workspace. `journals` are the session's own and, after it, its parent's."""
        self.root = root
        self._project = project
        self._journals = journals
        self._mode = mode
        self._user = user
        self._sandbox = Sandbox(root, project.settings.sandbox, project.root)
        self._policy: RulePolicy | None = None

    @cached_property
    def book(self) -> rulebook.Rulebook:
        return rulebook.Rulebook(self._project, self.root, self._journals)

    @property
    def sandbox(self) -> Sandbox:
        self._sandbox.settings = self._project.settings.sandbox
        return self._sandbox

    def support(self) -> Support:
        """Which sandbox confines commands in the present mode, if any does."""
        return Support(None) if self._mode() == "full" else self.sandbox.support

    def refresh(self) -> None:
        vars(self).pop("book", None)
        self._policy = None

    def policy(self) -> RulePolicy:
        if not self._policy or self._policy.files.mode != self._mode():
            sandbox = self.sandbox
            files = FilePolicy(
                self._mode(),
                self.root,
                self.book.rules,
                [*self.book.directories, *sandbox.extras("writable"), *sandbox.temp_folders],
                [*self._project.readable, *sandbox.extras("readable")],
                sandbox.hidden(),
                [Path(os.path.realpath(place)) for place in protected_places(self.root)],
                anchor=self.book.saved_anchor,
            )
            saves = not self._project.locks.managed_rules_only
            self._policy = RulePolicy(files, self.support, saves)
        return self._policy

    def section(self, _: Turn) -> str:
        """Tell the model of the folders that the user has added to the session."""
        folders = further_folders(self._journals[-1])
        return f"The workspace also includes: {', '.join(folders)}" if folders else ""

    def is_sealed(self) -> bool:
        """Whether a command that runs unasked reaches only the workspace and its caches."""
        settings = self._project.settings.sandbox
        let_out = any(r.action == "allow" and r.tool in _WAYS_OUT for r in self.book.rules)
        online = settings.network or settings.allow_hosts
        opened = online or settings.writable or self.book.directories
        return self.support().backend is not None and not (let_out or opened)

    def save(self, offer: Offer) -> None:
        rulebook.save(self._project.root, self._journals[-1], offer)
        self.refresh()

    def revoke(self, texts: set[str]) -> None:
        rulebook.revoke(self._project.root, self._journals[-1], texts)
        self.refresh()

    async def before_turn(self) -> None:
        self.refresh()
        is_subagent = len(self._journals) > 1
        for warning in () if is_subagent else self.book.warnings:
            await self._user.warn_once(warning)

    async def before(self, call: Call) -> None:
        self.refresh()
        for run in _runs(call):
            await run_sync(self.policy().reach, run)

    async def around(self, call: Call, run: Running) -> Output | Proposal:
        """Hold on to the deny and ask rules that a command removes, until they are back."""
        journal = self._journals[-1]
        if not _runs(call) or not (before := [*held_rules(journal), *self.book.restrictions]):
            return await run()
        try:
            return await run()
        finally:
            self.refresh()
            with suppress(UsageError):  # A file that it broke stops the next call.
                gone = [rule for rule in before if rule not in self.book.restrictions]
                new = [rule.text for rule in gone if rule not in held_rules(journal)]
                hold(journal, gone)
                self.refresh()
                if new:
                    await self._user.emit(Notice(_STILL_HOLD.format(", ".join(new)), "warning"))

    def release(self, text: str) -> None:
        """Stop holding a rule that a command removed from its file."""
        journal = self._journals[-1]
        hold(journal, (rule for rule in held_rules(journal) if rule.text != text))

    async def after_turn(self, _: Ending) -> None:
        self.refresh()


def _runs(call: Call) -> list[Run]:
    return [effect for effect in call.intent.effects if isinstance(effect, Run)]
