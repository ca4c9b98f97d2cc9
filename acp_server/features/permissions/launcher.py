"""Starts commands inside the sandbox, and explains a failure that the sandbox caused."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from acp_server.core.effects import Mode, Run
from acp_server.core.events import Notice
from acp_server.core.messages import ToolResult
from acp_server.features.permissions.rules import Rules
from acp_server.policy.covering import denied_paths
from acp_server.policy.rules import Rule
from acp_server.policy.shell import analyse, is_read_only
from acp_server.policy.shell.git import writes_repository
from acp_server.policy.shell.git_reach import needs_tracked_files, tracked_files
from acp_server.policy.shell.read_only import reads_only_what_it_names
from acp_server.processes.login import path_is_ready
from acp_server.processes.running import Launch, shell_launch
from acp_server.sandbox.blame import blame, note_for_model, note_for_user
from acp_server.sandbox.places import PROTECTED
from acp_server.sandbox.repository import GitFolders, repository_of
from acp_server.session.asker import Asker
from acp_server.session.project import Project
from acp_server.tools.call import Call, CallHook, Running
from acp_server.tools.tool import Output, Proposal


class SandboxLauncher(CallHook):
    """Confines each command as the mode and the rules say."""

    def __init__(
        self, project: Project, rules: Rules, mode: Callable[[], Mode], user: Asker
    ) -> None:
        self._project = project
        self._rules = rules
        self._mode = mode
        self._user = user
        self._unreadable: list[Path] = []
        self._unwritable: list[Path] = []

    def launch(self, call: Call, command: str) -> Launch:
        project, rules = self._project, self._rules
        if not self._confines(call):
            plain = shell_launch(command, rules.root, project.environment())
            return call.trial.enter(plain) if call.trial else plain
        return rules.sandbox.launch(
            command,
            project.environment(),
            trial=call.trial,
            read_only=self._mode() == "plan" or all(map(is_read_only, _commands(call) or ["-"])),
            repository=self._repository(call),
            writable=rules.book.directories,
            readable=[*project.readable, *({project.root} - {rules.root})],
            protected=self._unwritable,
            hidden=self._unreadable,
        )

    def is_complete(self) -> bool:
        """Whether the sandbox here can also hide files inside the workspace."""
        return self._rules.support().backend == "bubblewrap"

    def for_reading(self, command: str, env: dict[str, str]) -> Launch:
        """How to start a helper that may only read the workspace. This blocks."""
        hidden = denied_paths(self._rules.book.rules, "Read")
        env = self._project.environment() | env
        return self._rules.sandbox.launch(command, env, read_only=True, hidden=hidden)

    def scratch(self) -> Path | None:
        """The folder that commands see as /tmp, if it is not the machine's."""
        private = self._rules.support().backend == "bubblewrap"
        return self._rules.sandbox.temp_folder() if private else None

    async def close_with_session(self) -> None:
        with self._rules.sandbox:
            await anyio.sleep_forever()

    async def before(self, call: Call) -> None:
        if commands := _commands(call):  # The first time, these take a moment.
            await path_is_ready()
            await run_sync(lambda: (self._rules.support(), analyse(commands[0])))

    async def around(self, call: Call, run: Running) -> Output | Proposal:
        if not (_commands(call) and self._confines(call)):
            return await run()
        if self._rules.support().gaps:
            await self._user.warn_once(self._rules.support().describe())
        # `git diff` fails on a covered file that is tracked, such as `.env.example`.
        plain = all(map(reads_only_what_it_names, _commands(call)))
        if not plain and any(rule.action == "deny" for rule in self._rules.book.rules):
            await run_sync(self._find_denied, self._rules.book.rules)
            if self._unreadable and all(map(needs_tracked_files, _commands(call))):
                in_git = await run_sync(tracked_files, self._rules.root)
                self._unwritable += (path for path in self._unreadable if path in in_git)
                self._unreadable = [path for path in self._unreadable if path not in in_git]
        else:
            self._unreadable = self._unwritable = []
        before = _protected_entries(call.workspace.root)
        with ExitStack() as stack:
            repository = self._repository(call)
            undone = stack.enter_context(repository.guarded()) if repository else []
            done = await run()
        if undone:
            text = f"A command may not change {', '.join(map(str, undone))}, so that was undone."
            call.notes.append(f"[{text}]")
            await call.user.emit(Notice(text, "warning"))
        if made := sorted(name for name, _ in _protected_entries(call.workspace.root) - before):
            text = f"{', '.join(made)} appeared while a command ran in the sandbox."
            advice = (
                "Git, an editor or an agent may run what it names: check it before you use them."
            )
            await call.user.emit(Notice(f"{text} {advice}", "warning"))
        return done

    async def after(self, call: Call, result: ToolResult) -> None:
        if call.view.exit_code is None or _in_background(call):  # A task tells of its own end.
            return
        confined = _commands(call) and self._confines(call)
        if confined and (why := blame(result.text, result.status != "ok")):
            call.notes.append(note_for_model(why, may_leave=self._mode() != "plan"))
            await call.user.emit(Notice(note_for_user(why, call.view.title)))

    def _find_denied(self, rules: Sequence[Rule]) -> None:
        project, root = self._project.root, self._rules.root

        def with_copies(paths: list[Path]) -> list[Path]:  # For an isolated subagent.
            return paths + [root / p.relative_to(project) for p in paths if project in p.parents]

        self._unreadable = with_copies(denied_paths(rules, "Read"))
        self._unwritable = with_copies(denied_paths(rules, "Edit"))

    def _repository(self, call: Call) -> GitFolders | None:
        """The repository that this call may write. The policy has allowed its git commands."""
        if call.trial or self._mode() == "plan" or not any(map(writes_repository, _commands(call))):
            return None
        return repository_of(self._rules.root)

    def _confines(self, call: Call) -> bool:
        return not call.unsandboxed and self._rules.support().backend is not None


def _commands(call: Call) -> list[str]:
    return [effect.command for effect in call.intent.effects if isinstance(effect, Run)]


def _in_background(call: Call) -> bool:
    return bool(getattr(call.args, "background", False))


def _protected_entries(root: Path) -> set[tuple[str, int]]:
    """List the protected names in the root, to notice new ones.

    A mount can guard neither a link nor a name that is not yet in use.
    """
    try:
        with os.scandir(root) as entries:
            return {
                (e.name, e.is_symlink() and hash(os.readlink(e)))
                for e in entries
                if e.name in PROTECTED
            }
    except OSError:
        return set()
