"""Variables in an MCP server's settings: `${NAME}` in its forms, and Cursor's `envFile`."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from acp_server.config.extensions.reading import CatalogReader
from acp_server.config.mcp import McpServerSettings
from acp_server.config.text_files import read_text
from acp_server.core.errors import UsageError
from acp_server.core.patterns import lazy_pattern
from acp_server.core.repository import owning_folder

_VARIABLE = lazy_pattern(r"\$\{(?:env:)?([\w/]+)(?::-([^}]*))?\}")
_ASSIGNMENT = lazy_pattern(r"^\s*(?:export\s+)?(\w+)\s*=\s*(?:\"(.*)\"|'(.*)'|(.*?))\s*(?: #.*)?$")


def known_variables(reader: CatalogReader, project: Path) -> dict[str, str]:
    environment = os.environ | reader.catalog.variables
    places = dict.fromkeys(("workspaceFolder", "CLAUDE_PROJECT_DIR"), str(project))
    cursors = {"userHome": str(Path.home()), "workspaceFolderBasename": project.name}
    return environment | places | cursors | dict.fromkeys(("pathSeparator", "/"), os.sep)


def _expand(text: str, variables: Mapping[str, str], unset: set[str]) -> str:
    """Replace the variables in a text.

    An unset variable without a default stays as written, and is added to `unset`.
    """

    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is not None:
            return variables.get(name) or default
        if name not in variables:
            unset.add(name)
        return variables.get(name, found[0])

    return _VARIABLE.sub(value, text)


def expanded(
    settings: McpServerSettings, variables: Mapping[str, str], unset: set[str]
) -> McpServerSettings:
    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: walk(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [walk(each) for each in value]
        return _expand(value, variables, unset) if isinstance(value, str) else value

    return msgspec.convert(walk(msgspec.to_builtins(settings)), McpServerSettings)


def with_env_file(
    reader: CatalogReader, settings: McpServerSettings, name: Any, source: Path | str
) -> McpServerSettings:
    if not isinstance(name, str):
        return settings
    folder = owning_folder(reader.project, Path(source))
    path = folder / os.path.expanduser(_expand(name, known_variables(reader, folder), set()))
    with suppress(UsageError):
        if os.path.isfile(path):
            found = filter(None, map(_ASSIGNMENT.match, read_text(path).splitlines()))
            values = {each[1]: each[2] or each[3] or each[4] or "" for each in found}
            return replace(settings, env=values | settings.env)
    reader.reject(source, "envFile", f"cannot read the `envFile` {path}")
    return settings
