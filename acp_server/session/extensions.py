"""A session's catalog of instructions, skills, hooks and servers, reloaded as files change.

Invariant: it is replaced only between turns. So the system prompt holds still, and the model cannot
take a guard out of its own way by editing the file that names it.
"""

import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.config.extensions.catalog import Skipped
from acp_server.config.extensions.loading import load_catalog
from acp_server.config.extensions.reading import CatalogReader
from acp_server.config.settings import Settings
from acp_server.core.effects import Read
from acp_server.core.errors import UsageError
from acp_server.policy.decisions import Policy, restricts
from acp_server.processes.running import Launch
from acp_server.session.asker import Asker
from acp_server.session.options import Options
from acp_server.session.project import Project
from acp_server.session.turns import RunningTurn
from acp_server.tools.call import Call
from acp_server.tools.runtime import Launcher
from acp_server.workspace.watcher import Watcher

# Seconds. The first request goes ahead of the watcher, and an editor settles before it is warned.
WATCH_AFTER = 1


def withholds(policy: Policy, path: Path) -> bool:
    """Whether a rule hides this file from the model."""
    return restricts(policy.decide("read_file", Read(path)))


def with_plugin_programs(launcher: Launcher, project: Project) -> Launcher:
    """Add plugins' programs to the PATH: last, so that none can pose as one that a rule allows."""

    def launch(call: Call, command: str) -> Launch:
        plain = launcher(call, command)
        if not (folders := project.extensions.programs):
            return plain
        path = os.pathsep.join([plain.env.get("PATH", os.defpath), *map(str, folders)])
        return replace(plain, env=plain.env | {"PATH": path})

    return launch


class ExtensionLoader:
    """Reads the project's extensions into `project.extensions`, and again when they change."""

    def __init__(
        self,
        project: Project,
        user: Asker,
        options: Options,
        policy: Callable[[], Policy],
        running: Callable[[], RunningTurn | None],
        watcher: Watcher,
        editor_servers: Sequence[dict[str, Any]],
        on_change: Sequence[Callable[[], Awaitable[None]]],
    ) -> None:
        self._project = project
        self._user = user
        self._options = options
        self._policy = policy
        self._running = running
        self._watcher = watcher
        self._editor_servers = editor_servers
        self._on_change = on_change
        self._loading = anyio.Lock()
        self._loaded_with: Settings | None = None
        self._files: dict[Path, bool] = {}  # Those met in the last load, and whether withheld.

    @property
    def between_turns(self) -> bool:
        return not self._running()

    def reader(self) -> CatalogReader:
        project, policy = self._project, self._policy()
        return CatalogReader(project.root, project.trust.grants, partial(withholds, policy))

    async def reload(self) -> None:
        async with self._loading:
            await self._load()

    async def ask_for_trust(self) -> None:
        """Ask, in one question, about all that the project newly wants; then read the settings."""
        await self.reload()
        await self._project.trust.ask(*self._project.trust_requests())
        await self._options.reload_settings()

    async def settle(self) -> None:
        """Load what the user's answers, the settings and the rules now allow, as a turn starts."""
        await self._follow_answers()
        # Settings that were trusted just now may name plugins, which have requests of their own.
        await self._project.trust.ask(*(request for request, _ in self._project.extensions.wants))
        await self._follow_answers()
        await self.warn(self._project.extensions.skipped)

    async def warn(self, skipped: list[Skipped]) -> None:
        for each in skipped:
            if each.broken:
                await self._user.warn_once(f"{each}.".replace("?.", "?"))

    async def keep_current(self) -> None:
        """Reload when files change, so that the editor's commands are right before a prompt."""
        project, changed = self._project, anyio.Event()
        await self.reload_if_idle()
        await anyio.sleep(WATCH_AFTER)
        with closing(self._watcher.subscribe(lambda _: changed.set())) as subscription:
            while True:
                subscription.add_tree(*project.extensions.watched)
                await subscription.catch_up()
                changed = anyio.Event()
                while running := self._running():
                    await running.ending()
                await self.reload_if_idle()
                await self.warn(project.extensions.skipped)
                if project.extensions.watched <= subscription.trees:
                    await changed.wait()

    async def reload_if_idle(self) -> None:
        async with self._loading:
            try:
                if self.between_turns:
                    await self._load()
            except UsageError as error:  # The next turn meets it too, and stops.
                await self._user.warn_once(str(error))

    async def _follow_answers(self) -> None:
        project, policy = self._project, self._policy()
        answers = project.extensions.wants
        same_trust = all(project.trust.grants(request) == was for request, was in answers)
        same_rules = all(withholds(policy, path) == was for path, was in self._files.items())
        if not (same_trust and same_rules and self._loaded_with == project.settings):
            await self.reload()

    async def _load(self) -> None:
        reader, settings = self.reader(), self._project.settings
        catalog = await run_sync(load_catalog, reader, settings, self._editor_servers)
        self._loaded_with, self._files = settings, reader.files
        if catalog != self._project.extensions:
            self._project.extensions = catalog
            for tell in self._on_change:
                await tell()
