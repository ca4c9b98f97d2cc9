"""A session's catalog of instructions, skills, hooks and servers, kept up with the disk.

Invariant: it is replaced only between turns. So the system prompt holds still, and the model cannot
take a guard out of its own way by editing the file that names it.
"""

from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from acp_server.config.extensions.catalog import Catalog, Skipped
from acp_server.config.extensions.loading import load_catalog
from acp_server.config.extensions.reading import CatalogReader
from acp_server.config.settings import Settings
from acp_server.core.effects import Read
from acp_server.core.errors import UsageError
from acp_server.policy.decisions import Policy, restricts
from acp_server.session.session import Session

# Seconds. The first request goes ahead of the watcher, and an editor settles before it is warned.
WATCH_AFTER = 1


def extensions_of(session: Session) -> "Extensions":
    """A subagent has its parent's."""
    if session.parent:
        return extensions_of(session.parent)
    return session.shared(Extensions, lambda: Extensions(session))


def withholds(policy: Policy, path: Path) -> bool:
    """Whether a rule stands between this file and the model."""
    return restricts(policy.decide("read_file", Read(path)))


class Extensions:
    def __init__(self, session: Session) -> None:
        self.current = Catalog()
        self.on_change: list[Callable[[], Awaitable[None]]] = []
        self._session = session
        self._loading = anyio.Lock()
        self._loaded_with: Settings | None = None
        self._files: dict[Path, bool] = {}  # Those met in the last load, and whether withheld.

    def reading(self) -> CatalogReader:
        session, policy = self._session, self._session.policy()
        return CatalogReader(
            session.project, session.trust.grants, lambda path: withholds(policy, path)
        )

    async def reload(self) -> None:
        async with self._loading:
            await self._load()

    async def settle(self) -> None:
        """As a turn starts, after the user's answers and the settings and rules have been read."""
        await self._follow_answers()
        # Settings that were trusted just now may name plugins, which have wants of their own.
        await self._session.trust.ask(*(want for want, _ in self.current.wants))
        await self._follow_answers()
        await self.warn(self.current.skipped)

    async def warn(self, skipped: list[Skipped]) -> None:
        for each in skipped:
            if each.broken:
                await self._session.warn_once(f"{each}.".replace("?.", "?"))

    async def keep_current(self) -> None:
        """So that the editor's list of commands is right before the next prompt."""
        changed = anyio.Event()
        await self._reload_if_idle()
        await anyio.sleep(WATCH_AFTER)
        subscription = self._session.watch(lambda _: changed.set())
        while True:
            subscription.add_tree(*self.current.watched)
            await self._session.host.watcher.catch_up()
            changed = anyio.Event()
            while self._session.running:
                await self._session.running.ending()
            await self._reload_if_idle()
            await self.warn(self.current.skipped)
            if self.current.watched <= subscription.trees:
                await changed.wait()

    async def _reload_if_idle(self) -> None:
        async with self._loading:
            try:
                if not self._session.running:
                    await self._load()
            except UsageError as error:  # The next turn meets it too, and stops.
                await self._session.warn_once(str(error))

    async def _follow_answers(self) -> None:
        session, policy = self._session, self._session.policy()
        same_trust = all(session.trust.grants(want) == was for want, was in self.current.wants)
        same_rules = all(withholds(policy, path) == was for path, was in self._files.items())
        if not (same_trust and same_rules and self._loaded_with == session.settings):
            await self.reload()

    async def _load(self) -> None:
        session, reading = self._session, self.reading()
        settings = session.settings
        catalog = await run_sync(load_catalog, reading, settings, session.mcp_servers)
        self._loaded_with, self._files = settings, reading.files
        if catalog != self.current:
            self.current, session.variables = catalog, catalog.variables
            for tell in self.on_change:
                await tell()
