"""Gives pnpm a store that it can write.

pnpm refuses to touch a `node_modules` that was filled from another store, and the user's store is
shared with other projects. So the project's own cache is mounted at the user's store's path.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

_STORE = re.compile(r"""^\s*"?storeDir"?: ["']?(/.*)/v\d+["']?,?\s*$""", re.MULTILINE)


def usual_store(root: Path) -> Path | None:
    """Where pnpm would keep this project's packages outside the sandbox. None without pnpm."""
    if not os.path.exists(root / "pnpm-lock.yaml"):
        return None
    state = root / "node_modules/.modules.yaml"
    with suppress(OSError, ValueError):
        if state.is_file() and (found := _STORE.search(state.read_text())):
            return Path(found[1])
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    home = Path.home() / "Library" if sys.platform == "darwin" else data
    store = Path(os.environ.get("PNPM_HOME") or Path(home, "pnpm"), "store")
    with suppress(OSError):
        store.mkdir(parents=True, exist_ok=True)  # A mount needs a place.
    return store
