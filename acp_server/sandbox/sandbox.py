"""Runs one workspace's commands in the sandbox. It needs no session."""

import os
import socket
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from msgspec.structs import replace

from acp_server.config import paths
from acp_server.config.grants import project_id
from acp_server.config.settings import SandboxSettings
from acp_server.core.errors import ToolError
from acp_server.core.places import within
from acp_server.processes.limits import ProcessLimits
from acp_server.processes.running import Launch, shell_launch
from acp_server.sandbox import bubblewrap, places, pnpm, user_setup
from acp_server.sandbox.bounds import Bounds
from acp_server.sandbox.loopback import Loopback
from acp_server.sandbox.repository import GitFolders
from acp_server.sandbox.support import CONFINE, Support, sandbox_support

if TYPE_CHECKING:
    from acp_server.snapshots.trial import Trial


class Sandbox:
    """One workspace's sandbox. Its commands share a temp folder until it is closed."""

    def __init__(self, root: Path, settings: SandboxSettings, project: Path | None = None) -> None:
        """`project` is what `root` is a copy of, if it is one. The two share build caches."""
        self.root = root.resolve()
        self.settings = settings
        self._project = project or root
        self._temp: tempfile.TemporaryDirectory[str] | None = None
        self._loopback = Loopback()
        self.proxy_variables: dict[str, str] = {}  # For commands on the shared loopback.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def temp_folders(self) -> list[Path]:
        """The temp folder, if it has been made."""
        return [self._temp_path] if self._temp else []

    @property
    def support(self) -> Support:
        return sandbox_support(self.settings.backend)

    def listen(self, port: int) -> socket.socket | None:
        """Listen on the loopback that commands share from now on. This blocks.

        None if there can be no such loopback, or the port is taken.
        """

        def bind(made: socket.socket) -> None:
            made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            made.bind(("127.0.0.1", port))
            made.listen(512)

        return self._socket(bind)

    def connect(self, port: int) -> socket.socket | None:
        """Connect to a server that a command has started, if one is on this port. This blocks."""
        return self._socket(lambda made: made.connect(("127.0.0.1", port)))

    def close(self) -> None:
        self._loopback.close()
        if self._temp:
            self._temp.cleanup()
            self._temp = None

    def launch(
        self,
        command: str,
        env: dict[str, str],
        *,
        trial: "Trial | None" = None,
        read_only: bool = False,
        repository: GitFolders | None = None,
        writable: Sequence[Path] = (),
        readable: Sequence[Path] = (),
        protected: Sequence[Path] = (),
        hidden: Sequence[Path] = (),
    ) -> Launch:
        """How to start a shell command inside. Raises `ToolError` if there is no sandbox here.

        `repository` can be written too, but for its settings and hooks. With `read_only`, only the
        caches and the trial can be.
        """
        backend = self.support.backend
        if not backend:
            raise ToolError("unsupported", self.support.describe())
        cache = paths.cache_dir().resolve() / "builds" / project_id(self._project)
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        own = [trial.folder if trial else self.root]
        own += [repository.top, repository.common] if repository else []
        own += [*writable, *self.extras("writable")]
        opened = _real([cache, *((own[:1] if trial else []) if read_only else own)])
        covered = _real([*self.hidden(), *hidden, *(_copies(hidden, trial) if trial else ())])
        shown = [path for path in readable if path.resolve() == path] + self.extras("readable")
        if trial or read_only:
            shown += [self.root, *([trial.home] if trial else [])]
        else:
            # The repository chooses where these lead, so they may take away but never reveal.
            programs = places.programs_within(self.root, env)
            guarded = _real([*self._protected(repository), *programs, *protected])
            shown += (
                p for p in guarded if within(p, opened) and not _is_covered(p, covered, opened)
            )
        user_setup.share_pre_commit_hooks(env, cache)
        npm = self._npm_settings(env, cache, hidden)
        shown += map(Path, npm.values())  # Our own folders may be hidden.
        bounds = Bounds(self.temp_folder(), opened, _real(shown), covered, self.settings.network)
        temp = bubblewrap.TEMP if backend == "bubblewrap" else bounds.temp
        env = places.sandbox_environment(env, temp, cache) | npm
        env |= {} if trial else self.proxy_variables
        installs = not (trial or read_only) and pnpm.is_used(self.root)
        swapped, variables = pnpm.store(self.root, cache, bounds, backend) if installs else ([], {})
        launch = shell_launch(command, self.root, env | variables)
        launch = replace(launch, limits=self._limits(), confined=True)
        if backend == "bubblewrap" and trial and trial.mounted:
            return _in_mounted_trial(launch, bounds, trial)
        if backend == "bubblewrap" and not trial:
            return bubblewrap.confine(launch, bounds, swapped, self._loopback.entry)
        confine = CONFINE[backend]
        if trial and trial.mounted:  # The settings chose another backend, yet mounts work.
            bounds = replace(bounds, writable=(*bounds.writable, self.root))
            return trial.enter(confine(launch, bounds))
        return confine(trial.enter(launch) if trial else launch, bounds)

    def hidden(self) -> list[Path]:
        """The paths that commands cannot see.

        A key store becomes visible if the settings name it as readable or writable.
        """
        shown = {*self.extras("readable"), *self.extras("writable")}
        found = [p for p in places.secret_places() if not shown or p.resolve() not in shown]
        roots = (self.root, self._project)  # An isolated subagent sees both.
        found += (at / os.path.expanduser(name) for name in self.settings.hidden for at in roots)
        return list(dict.fromkeys([*found, *_real(found)]))

    def extras(self, kind: Literal["readable", "writable"]) -> list[Path]:
        return places.granted_places(self.root, getattr(self.settings, kind))

    def _npm_settings(
        self, env: dict[str, str], cache: Path, denied: Sequence[Path]
    ) -> dict[str, str]:
        shown = {*self.extras("readable"), *self.extras("writable")}
        if (Path.home() / ".npmrc").resolve() in shown:
            return {}
        chosen = (self.root / os.path.expanduser(name) for name in self.settings.hidden)
        copy = cache.with_name(f"{cache.name}-npmrc")
        return user_setup.npm_settings(env, copy, _real([*chosen, *denied]))

    def _socket(self, prepare: Callable[[socket.socket], None]) -> socket.socket | None:
        backend = self.support.backend
        made = self._loopback.socket() if backend == "bubblewrap" else None
        made = socket.socket() if backend == "seatbelt" else made  # It has the machine's loopback.
        if made:
            try:
                prepare(made)
                return made
            except OSError:
                made.close()
        return None

    def _protected(self, repository: GitFolders | None) -> list[Path]:
        found = places.protected_places(self.root)
        if not repository:
            return found
        found += [*places.protected_places(repository.top), *repository.steering()]
        return [path for path in found if path.resolve() not in (repository.own, repository.common)]

    def temp_folder(self) -> Path:
        if not self._temp or not os.path.isdir(self._temp.name):  # Systems sweep old ones.
            self._temp = tempfile.TemporaryDirectory(prefix="acp-", ignore_cleanup_errors=True)
            self._temp_path = Path(self._temp.name).resolve()
        return self._temp_path

    def _limits(self) -> ProcessLimits:
        installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
        return ProcessLimits(
            self.settings.max_processes, self.settings.max_memory_mb or installed * 3 // 4
        )


def _in_mounted_trial(launch: Launch, bounds: Bounds, trial: "Trial") -> Launch:
    """Adapt the sandbox to a mounted trial tree.

    What is hidden in the workspace is hidden in both of the places that show its files.
    """
    inside = [path for path in bounds.hidden if trial.root in path.parents]
    names = [path.relative_to(trial.root) for path in inside]
    copied = [trial.root / name for name in names if _is_own(trial.folder / name)]
    elsewhere = [path for path in bounds.hidden if path not in inside]
    writable = tuple(path for path in bounds.writable if not path.is_relative_to(trial.root))
    bounds = replace(bounds, writable=writable, hidden=(*elsewhere, *copied))
    origin, tree = trial.mounts()[:3], trial.mounts()[3:]
    seen = Path(origin[2])
    covers = [(seen / name, bubblewrap.cover(trial.root / name, seen / name)) for name in names]
    return bubblewrap.confine(launch, bounds, [(seen, origin), (trial.root, tree), *covers])


def _copies(hidden: Iterable[Path], trial: "Trial") -> list[Path]:
    return [trial.folder / p.relative_to(trial.root) for p in hidden if trial.root in p.parents]


def _is_covered(path: Path, covered: Sequence[Path], opened: Sequence[Path]) -> bool:
    return next(up for up in (path, *path.parents) if up in covered or up in opened) in covered


def _is_own(path: Path) -> bool:
    return path.exists() and path.resolve() == path


def _real(places: Iterable[Path]) -> tuple[Path, ...]:
    present = (path for path in dict.fromkeys(places) if os.access(path, os.F_OK))
    return tuple({Path(os.path.realpath(path)): None for path in present})
