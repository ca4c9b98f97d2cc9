"""Reading the JSON files of other agents, as people really save them."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp_server.config.text_files import read_text
from acp_server.core.errors import UsageError
from acp_server.core.json_text import TOO_DEEP, shallow
from acp_server.core.patterns import lazy_pattern

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'  # Possessive, or each character would cost a stack frame.
_COMMENT = lazy_pattern(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = lazy_pattern(rf"({_STRING})|,(?=\s*[\]}}])")


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON file that holds an object.

    A missing or empty file is an empty object. Raises `UsageError` with name, line and cause.
    """
    return parse_json(text, str(path)) if (text := read_text(path)) else {}


def parse_json(text: str, name: str) -> dict[str, Any]:
    """Parse a JSON object, allowing comments and trailing commas."""
    try:
        value = shallow(_loaded(text))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise UsageError(f"{name}, {place}: {error.msg.removesuffix(' at')}.") from error
    except RecursionError:
        raise UsageError(f"{name}: {TOO_DEEP}.") from None
    except ValueError as error:
        raise UsageError(f"{name}: {error}.") from error
    if not isinstance(value, dict):
        raise UsageError(f"{name}, line 1: expected an object, in braces.")
    return value


def _loaded(text: str) -> Any:
    with suppress(json.JSONDecodeError):  # Most files are plain JSON, and the large ones all are.
        return json.loads(text, object_pairs_hook=_joined)
    text = without_extras(text)
    return json.loads(text, object_pairs_hook=_joined) if text.strip() else {}


def without_extras(text: str) -> str:
    return _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, re.sub(r"\r\n?", "\n", text)))


def _blank(found: re.Match[str]) -> str:
    """Replace a comment or comma with spaces, so that an error's line and column stay right."""
    return found[1] or re.sub(r"[^\n]", " ", found[0])


def _joined(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object, joining repeated rule lists.

    A second "deny" list, pasted below the first, must not silently replace it.
    """
    table: dict[str, Any] = {}
    for key, value in pairs:
        earlier = table.get(key)
        if key in ("deny", "ask") and isinstance(earlier, list) and isinstance(value, list):
            value = earlier + value
        elif key == "permissions" and isinstance(earlier, dict) and isinstance(value, dict):
            value = _joined([*earlier.items(), *value.items()])
        table[key] = value
    return table
