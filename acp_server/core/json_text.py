"""JSON to and from outside: an editor, a model server, a model or a test runner.

Invariant: whatever `parse_json` returns can be stored and sent on. Python's own parser takes
numbers that JSON cannot spell, and nesting that overflows the stack of whoever writes it next.
"""

import json
import math
from typing import Any, TypeVar

import msgspec

from acp_server.core.text import one_line

DEEPEST = 100
TOO_DEEP = f"it is nested more than {DEEPEST} levels deep"

Parsed = TypeVar("Parsed")


def parse_json(text: str | bytes, strict: bool = True) -> Any:
    """Parse JSON from outside.

    Raises `ValueError`. Unless `strict`, a string may hold raw line ends and tabs.
    """
    try:
        value = json.loads(text, strict=strict, parse_constant=_finite, parse_float=_finite)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    return shallow(value)


def shallow(value: Parsed) -> Parsed:
    """Return the value, or raise `ValueError` if it is nested too deeply. Works for any format."""
    level: list[Any] = [value]
    for _ in range(DEEPEST + 1):
        # Each one once, since YAML can put a list inside itself.
        containers = {id(each): each for each in level if isinstance(each, dict | list)}.values()
        if not containers:
            return value
        level = [item for c in containers for item in (c.values() if isinstance(c, dict) else c)]
    raise ValueError(TOO_DEEP)


def schema_problem(value: Any, schema: dict[str, Any]) -> tuple[str, str] | None:
    """Check a value against a JSON Schema. Return the main problem's JSON path and message.

    A `$ref` is never fetched: one that the schema does not define raises `Unresolvable`.
    """
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry

    error = best_match(validator_for(schema)(schema, registry=Registry()).iter_errors(value))
    return (error.json_path, one_line(error.message, 300)) if error else None


def sendable(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        # A file name that is not UTF-8 leaves half a surrogate pair. It becomes "?", since strict
        # parsers refuse a whole message that escapes one.
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a number that JSON can hold")
    return number
