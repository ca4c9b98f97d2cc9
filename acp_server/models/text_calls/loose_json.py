"""Parses the imperfect JSON that models write.

Only what has one meaning is forgiven: other quotes, bare keys, trailing commas, comments, Python's
constants, raw line ends and stray backslashes. Libraries that repair JSON also close what was left
open and guess where a string ends, which would turn half a file into a whole one.
"""

import re
from contextlib import suppress
from typing import Any

from acp_server.core.json_text import DEEPEST, parse_json
from acp_server.core.patterns import lazy_pattern

_SPACE = lazy_pattern(r"(?:\s|//[^\n]*|/\*.*?\*/)*", re.DOTALL)
_STRING = lazy_pattern(
    r'<\|"\|>(?P<verbatim>.*?)<\|"\|>'  # Gemma's quotes.
    r'|"""((?:[^\\]|\\.)*?)"""|"((?:[^"\\]++|\\.)*+)"'
    r"|'((?:[^'\\]++|\\.)*+)'",
    re.DOTALL,
)
_ESCAPE = lazy_pattern(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"} | {c: c for c in "\"'\\/"}
_NUMBER = lazy_pattern(r"-?\d{1,300}(\.\d+)?([eE][-+]?\d{1,2})?")
_WORD = lazy_pattern(r"[\w-]+")
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_FENCE = lazy_pattern(r"\A\s*```\w*\s|```\s*\Z")


class Unreadable(ValueError):
    """The text cannot be read as JSON, even leniently."""


def read_value(text: str, at: int = 0, depth: int = 0) -> tuple[Any, int]:
    """The value that starts at `at`, and where it ends. Raises `Unreadable`."""
    at = _skip(text, at)
    if text.startswith(("{", "["), at) and depth < DEEPEST:
        return _read_collection(text, at, depth + 1)
    if found := _STRING.match(text, at):
        body = found[found.lastindex or 0]
        return body if found.lastgroup else _unescaped(body), found.end()
    if found := _NUMBER.match(text, at):
        return (float if found.lastindex else int)(found[0]), found.end()
    if (found := _WORD.match(text, at)) and found[0].lower() in _CONSTANTS:
        return _CONSTANTS[found[0].lower()], found.end()
    raise Unreadable


def read_whole(text: str) -> Any:
    """The one value in this text, or None. It may be fenced, closed too often, or sent twice."""
    with suppress(ValueError):
        return parse_json(text, strict=False)
    text = _FENCE.sub("", text).strip()
    with suppress(Unreadable):
        value, end = read_value(text)
        rest = text[end:].strip()
        if not rest.strip("}] \n") or rest == text[:end]:
            return value
    return None


def _read_collection(text: str, at: int, depth: int) -> tuple[Any, int]:
    closer = "}" if text[at] == "{" else "]"
    items: list[Any] = []
    at = _skip(text, at + 1)
    while not text.startswith(closer, at):
        item, at = (_read_pair if closer == "}" else read_value)(text, at, depth)
        items.append(item)
        at = _skip(text, at)
        if text.startswith(",", at):
            at = _skip(text, at + 1)
        elif not text.startswith(closer, at):
            raise Unreadable
    return dict(items) if closer == "}" else items, at + 1


def _read_pair(text: str, at: int, depth: int) -> tuple[tuple[str, Any], int]:
    bare = _WORD.match(text, at)
    key, at = (bare[0], bare.end()) if bare else read_value(text, at, depth)
    at = _skip(text, at)
    if not isinstance(key, str) or not text.startswith(":", at):
        raise Unreadable
    value, at = read_value(text, at + 1, depth)
    return (key, value), at


def _unescaped(body: str) -> str:
    escapes = set(_ESCAPE.findall(body))
    stray = any(len(escape) == 1 and escape not in _ESCAPED for escape in escapes)
    if stray and escapes & {"b", "f"}:
        raise Unreadable  # Beside a \d, a \b may be a regex's as well as JSON's.

    def meaning(found: re.Match[str]) -> str:
        return chr(int(found[1][1:], 16)) if len(found[1]) > 1 else _ESCAPED.get(found[1], found[0])

    return _ESCAPE.sub(meaning, body).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _skip(text: str, at: int) -> int:
    found = _SPACE.match(text, at)
    return found.end() if found else at
