"""Reads a project's files and folders. What is missing or damaged reads as empty."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp_server.core.places import SKIPPED_FOLDERS

NOT_SEARCHED = SKIPPED_FOLDERS | {"venv", "env", "site-packages", "target", "build", "vendor"}
_FOLDERS_SEARCHED = 2000


def text_at(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8-sig", "replace") if file.is_file() else ""
    return ""


def table_at(file: Path, *keys: str) -> dict[str, Any]:
    """Read a JSON or TOML file, and return the table that `keys` lead to."""
    import tomllib

    with suppress(ValueError, RecursionError):
        parse = json.loads if file.suffix == ".json" else tomllib.loads
        return table_in(parse(text_at(file)), *keys)
    return {}


def table_in(value: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def has(folder: Path, *names: str) -> bool:
    """Whether the folder holds any of these."""
    return any(os.path.exists(folder / name) for name in names)


def listed(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))
    return []


def inner_folders(folder: Path) -> list[Path]:
    names = (name for name in listed(folder) if name[0] != "." and name not in NOT_SEARCHED)
    paths = (folder / name for name in names if "." not in name)
    return [path for path in paths if os.path.isdir(path) and not os.path.islink(path)]


def folders_below(top: Path) -> Iterator[Path]:
    """The folder and those in it, nearest first, up to a limit."""
    folders = [top]
    for folder in folders:  # It grows as we go.
        yield folder
        if len(folders) < _FOLDERS_SEARCHED:
            folders += inner_folders(folder)


def upwards(root: Path, folder: Path) -> list[Path]:
    """The folder, and those above it as far as the root."""
    return [up for up in (folder, *folder.parents) if up.is_relative_to(root)]
