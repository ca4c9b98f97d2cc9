"""The variables under `env` in Claude Code's settings."""

import json
import re
from collections.abc import Sequence

from acp_server.config.claude import Layer
from acp_server.config.extensions.reading import USER, CatalogReader, table
from acp_server.config.grants import TrustRequest
from acp_server.core.patterns import lazy_pattern

_SECRET = lazy_pattern(
    r"(?i).*(key|token|secret|password|passwd|credentials?|authorization|cookie)"
)


def read_variables(reader: CatalogReader, layers: Sequence[Layer]) -> None:
    """Read each file's variables.

    A project's variables need trust: `PATH` or `BASH_ENV` decides what every command runs.
    """
    for layer in reversed(layers):
        given, variables = layer.data.get("env"), {}
        if given and not isinstance(given, dict):
            reader.reject(layer.path, "env", "`env` must map names to text")
        for name, value in table(given).items():
            text = value if isinstance(value, str) else json.dumps(value)
            if isinstance(value, dict | list) or not _can_be_set(name, text):
                reader.reject(layer.path, name, f"the variable {name!r} cannot be set to that")
            elif value is not None:
                variables[name] = text
        lines = tuple(shown(name, value) for name, value in variables.items())
        owner = reader.of_project if layer.from_project else USER
        if reader.granted(owner, TrustRequest("variables", layer.path, lines, variables)):
            reader.catalog.variables |= variables


def shown(name: str, value: str) -> str:
    """A variable as the trust prompt shows it.

    A secret's value is hidden, unless it refers to one of the user's own variables.
    """
    return f"{name}={'...' if _SECRET.fullmatch(name) and '${' not in value else value}"


def _can_be_set(name: str, text: str) -> bool:
    return bool(name) and "=" not in name and not re.search("[\0\ud800-\udfff]", name + text)
