"""A project's own `config.toml` files: where they are, and the request to trust one."""

import json
import os
import re
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

from acp_server.config import paths
from acp_server.config.grants import TrustRequest
from acp_server.core.patterns import lazy_pattern
from acp_server.core.repository import project_folders

_SANDBOX_PATHS = ("writable", "readable", "hidden")
_SECRET = lazy_pattern(r"(^|\.)api_key$")


def project_files(folder: Path) -> list[Path]:
    """The settings files of the folder and of those above it in its project, nearest first."""
    files = map(paths.project_config_file, project_folders(folder))
    return [file for file in files if file != paths.user_config_file()]


def inherited(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The valid settings of `folder`, as they apply in a workspace beneath it.

    Their paths still start at `folder`. Its `check` is left out: that tests another workspace.
    """

    def placed(name: str) -> str:
        return os.path.normpath(folder / os.path.expanduser(name))

    table = deepcopy(table)
    table.pop("check", None)
    sandbox = table.get("sandbox", {})
    for owner, key in [(table, "plugins"), *((sandbox, key) for key in _SANDBOX_PATHS)]:
        if key in owner:
            owner[key] = list(map(placed, owner[key]))
    for server in table.get("mcp_servers", {}).values():
        server["cwd"] = placed(server.get("cwd", ""))
    return table


def settings_want(file: Path, table: dict[str, Any]) -> TrustRequest:
    """The request to trust a project's settings. Deny and ask rules only restrict, so need none."""
    wanted = {key: value for key, value in _flat(table) if not _only_restricts(key)}
    lines = (
        f"{key} = "
        + ("(hidden)" if _SECRET.search(key) else json.dumps(v, ensure_ascii=False, default=str))
        for key, v in wanted.items()
    )
    return TrustRequest("settings", file, tuple(lines), wanted)


def _only_restricts(key: str) -> bool:
    return key in ("version", "permissions.deny", "permissions.ask")


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        # Quoted as in TOML, or one key could pose as another and hide it from the prompt.
        key = prefix + (name if re.fullmatch(r"[\w-]+", name) else json.dumps(name))
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{key}.")
        elif value != {} or key != "permissions":
            yield key, value
