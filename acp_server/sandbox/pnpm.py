"""Gives pnpm a store that it can write.

pnpm refuses to touch a `node_modules` that was filled from another store, and the user's store is
shared with other projects, so it must not change. Something else is therefore mounted at its path:
a view of it whose writes are dropped, or else a store of the project's own.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from acp_server.core.places import within
from acp_server.sandbox import bubblewrap
from acp_server.sandbox.bounds import Bounds

_STORE = re.compile(rb"""storeDir"?: ["']?(/.*)/v\d+["']?,?\s*$""", re.MULTILINE)


def is_used(root: Path) -> bool:
    return os.path.exists(root / "pnpm-lock.yaml")


def store(
    root: Path, cache: Path, bounds: Bounds, backend: str
) -> tuple[list[bubblewrap.Mount], dict[str, str]]:
    """The mounts and the variables that let pnpm install."""
    filled_from = _store_in_use(root)
    named = filled_from or _usual_store()
    real, own = Path(os.path.realpath(named)), cache.with_name(f"{cache.name}-pnpm")
    variables = {"npm_config_cache_dir": str(cache / "pnpm"), "npm_config_store_dir": str(named)}
    if within(real, bounds.writable):
        return [], variables
    # A command can write the file that names the store, so that name may cover or reveal nothing.
    others = (*bounds.writable, *bounds.hidden)
    apart = not (within(real, others) or any(within(each, [real]) for each in others))
    if backend == "bubblewrap" and apart and "pnpm" in str(real):
        with suppress(OSError):
            own.mkdir(exist_ok=True)  # Beside the cache, where no command can put a link.
            if not filled_from:
                real.mkdir(parents=True, exist_ok=True)
            has_packages = bool(os.listdir(real)) and filled_from and not any(own.glob("*/files"))
            if has_packages and bubblewrap.can_overlay(real):
                return [(real, bubblewrap.overlay(real))], variables
            return [(real, ("--bind", str(own), str(real)))], variables
    return [], variables | {"npm_config_store_dir": str(cache / "pnpm-store")}


def _store_in_use(root: Path) -> Path | None:
    state = root / "node_modules/.modules.yaml"
    with suppress(OSError):
        if state.is_file() and (found := _STORE.search(state.read_bytes().replace(b"\0", b""))):
            return Path(os.fsdecode(found[1]))
    return None


def _usual_store() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    home = Path.home() / "Library" if sys.platform == "darwin" else data
    return Path(os.environ.get("PNPM_HOME") or Path(home, "pnpm"), "store")
