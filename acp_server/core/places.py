"""Fast comparisons of absolute, normalised paths.

Paths are compared as strings: pathlib takes twenty times as long, which slows every tool call.
"""

from collections.abc import Iterable
from pathlib import Path

# Large, and never the user's own work. Each walk of a project adds the names that it needs.
SKIPPED_FOLDERS = frozenset({".git", ".venv", "node_modules"})


def holds(folder: Path, path: Path | str) -> bool:
    """Whether the path is the folder, or is beneath it."""
    return f"{path}/".startswith(str(folder).rstrip("/") + "/")


def within(path: Path, folders: Iterable[Path]) -> bool:
    return any(holds(folder, path) for folder in folders)


def beneath(path: Path, folders: Iterable[Path]) -> bool:
    """Whether the path is inside one of the folders, and is not that folder itself."""
    return any(holds(folder, path) and str(folder) != str(path) for folder in folders)
