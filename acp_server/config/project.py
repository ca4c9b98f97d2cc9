"""Builds the request to trust a project's own `config.toml`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acp_server.config.grants import TrustRequest

_SECRET = re.compile(r"(^|\.)api_key$")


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
