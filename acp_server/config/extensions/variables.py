"""The variables under `env` in Claude Code's settings."""

import json
import re
from collections.abc import Sequence

from acp_server.config.claude import Layer
from acp_server.config.extensions.reading import USER, CatalogReader, table
from acp_server.config.grants import TrustRequest

_SECRET = re.compile(r"(?i).*(key|token|secret|password|passwd|credentials?|authorization|cookie)")


def read_variables(reading: CatalogReader, layers: Sequence[Layer]) -> None:
    """A project's need trust: `PATH` or `BASH_ENV` decides what every command runs."""
    for layer in reversed(layers):
        given, variables = layer.data.get("env"), {}
        if given and not isinstance(given, dict):
            reading.reject(layer.path, "env", "`env` must map names to text")
        for name, value in table(given).items():
            text = value if isinstance(value, str) else json.dumps(value)
            if isinstance(value, dict | list) or not _can_be_set(name, text):
                reading.reject(layer.path, name, f"the variable {name!r} cannot be set to that")
            elif value is not None:
                variables[name] = text
        lines = tuple(shown(name, value) for name, value in variables.items())
        owner = reading.of_project if layer.from_project else USER
        if reading.granted(owner, TrustRequest("variables", layer.path, lines, variables)):
            reading.catalog.variables |= variables


def shown(name: str, value: str) -> str:
    """For the trust prompt. A secret is left out, unless it would take one of the user's."""
    return f"{name}={'...' if _SECRET.fullmatch(name) and '${' not in value else value}"


def _can_be_set(name: str, text: str) -> bool:
    return bool(name) and "=" not in name and not re.search("[\0\ud800-\udfff]", name + text)
