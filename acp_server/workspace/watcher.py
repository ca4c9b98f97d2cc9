"""Reports changes on disk, with one watchfiles watcher for the whole process.

Invariant: only the folders that somebody asked about are watched, and none recursively, so the
size of a project costs nothing. Nothing is imported or started before the first path is added.
News may come late, twice or (on a network drive) never: it is a reason to look, not a fact.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import anyio
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

log = logging.getLogger(__name__)

PACE = 0.25  # Seconds between deliveries, so that a burst of changes comes as one.
TREE_FOLDERS = 200  # Watched beneath one tree.


class Subscription:
    """The files and folders that one listener watches.

    `on_change` gets the paths that changed. It must be quick: note them, and act later.
    """

    def __init__(self, watcher: "Watcher", on_change: Callable[[set[Path]], None]) -> None:
        self._watcher = watcher
        self._on_change = on_change
        self.files: set[Path] = set()
        self.trees: set[Path] = set()

    def add(self, *files: Path) -> None:
        """Watch these absolute paths, which need not exist yet."""
        self.files.update(files)
        self._watcher.widen({file.parent for file in files})

    def add_tree(self, *folders: Path) -> None:
        """Watch all beneath these small folders, which need not exist yet."""
        self.trees.update(folders)
        self._watcher.widen(set(folders))

    async def catch_up(self) -> None:
        await self._watcher.catch_up()

    def close(self) -> None:
        self._watcher.drop(self)

    def deliver(self, changed: set[Path], new_folders: set[Path]) -> None:
        """Pass on the changes that concern this subscription.

        The files in a folder that was just created or removed count as changed, since they get no
        event of their own.
        """
        mine = changed & self.files
        mine |= {path for path in changed if not self.trees.isdisjoint((path, *path.parents))}
        if new_folders:
            mine |= {p for p in self.files | self.trees if not new_folders.isdisjoint(p.parents)}
        if mine:
            self._on_change(mine)


class Watcher:
    """Watches the folders that all subscriptions need, and tells each one of its changes."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._subscriptions: list[Subscription] = []
        self._folders: set[Path] = set()
        self._watch = _FolderWatch(set())
        self._outdated = False
        self._started = False
        self._lock = anyio.Lock()

    def subscribe(self, on_change: Callable[[set[Path]], None]) -> Subscription:
        self._subscriptions.append(Subscription(self, on_change))
        return self._subscriptions[-1]

    def drop(self, subscription: Subscription) -> None:
        self._subscriptions.remove(subscription)
        self._outdated = True

    def widen(self, folders: set[Path]) -> None:
        self._outdated |= not folders <= self._folders
        if not self._started:
            self._started = True
            self._tasks.start_soon(self._run)

    async def catch_up(self) -> None:
        """Deliver the changes so far, and start watching every path that was added."""
        if not self._started:
            return
        with anyio.CancelScope(shield=True):  # Or news that was taken would be lost.
            async with self._lock:
                watched = self._folders
                changed = await (self._renew() if self._outdated else run_sync(self._watch.drain))
                folders = {path for path in changed if path in watched or path.is_dir()}
                if folders or self._outdated or self._watch.broken:
                    changed |= await self._renew()
                for subscription in self._subscriptions:
                    subscription.deliver(changed, folders)

    async def _run(self) -> None:
        try:
            while True:
                await self.catch_up()
                await anyio.sleep(PACE)
        finally:
            self._watch = _FolderWatch(set())

    async def _renew(self) -> set[Path]:
        """Replace the watch, whose folders are fixed, with a new one.

        Returns the old one's last changes.
        """
        self._outdated = False
        parents = {file.parent for each in self._subscriptions for file in each.files}
        trees = {tree for each in self._subscriptions for tree in each.trees}
        self._folders = await run_sync(_existing_folders, parents, trees)
        old, self._watch = self._watch, await run_sync(_FolderWatch, self._folders)
        return await run_sync(old.drain)


def _existing_folders(parents: Iterable[Path], trees: Iterable[Path]) -> set[Path]:
    """The folders to watch. For a missing folder, that is the nearest existing one above it."""
    folders = set(parents)
    for tree in trees:
        beneath = (Path(place) for place, _, _ in os.walk(tree, followlinks=True))
        folders.update([tree.parent, *islice(beneath, TREE_FOLDERS)])
    return {next(filter(os.path.isdir, (folder, *folder.parents))) for folder in folders}


class _FolderWatch:
    """Collects the changes in a fixed set of folders. Creating and draining it block briefly."""

    def __init__(self, folders: set[Path]) -> None:
        names = [name for name in map(str, folders) if name.isprintable()]
        self._batches = _batches(names) if names else iter(())
        self._early: set[Path] = set()
        self._early = self.drain()  # watchfiles starts to watch only at the first `next`.
        # Set when an error ends a running watch. One that cannot even start is not retried.
        self.broken = False

    def drain(self) -> set[Path]:
        """The paths that have changed since the last call."""
        changed, self._early = self._early, set()
        try:
            changed.update(Path(name) for _, name in next(self._batches, ()))
        except (OSError, RuntimeError) as error:  # Such as the system's limit on watches.
            log.warning("Cannot watch for changes: %s", error)
            self.broken = True
        return changed


def _batches(folders: list[str]) -> Iterator[Iterable[tuple[object, str]]]:
    """Each `next` returns within about a millisecond, with or without changes."""
    from watchfiles import watch

    logging.getLogger("watchfiles").setLevel(logging.WARNING)  # Or it logs every batch.
    return watch(
        *folders,
        watch_filter=None,
        debounce=1,
        step=1,
        rust_timeout=1,
        yield_on_timeout=True,
        debug=False,
        force_polling=False,
        recursive=False,
        ignore_permission_denied=True,
    )
