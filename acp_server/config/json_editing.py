"""Setting one value in a JSON file that a person keeps, with its comments and layout.

Invariant: pure functions, on text that `parse_json` accepts. Text outside the value is kept.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from acp_server.config.json_files import parse_json
from acp_server.core.messages import Data

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:[^"\\]|\\.)*"|[{}\[\],:]|[^\s{}\[\],:/]+)', re.DOTALL)
_REST_OF_LINE = re.compile(r"[ \t]*(?://[^\n]*)?(?=\n)")


class _Member(Data):
    name: str
    start: int  # Of the value.
    end: int


def with_value(text: str, keys: Sequence[str], value: Any) -> str:
    """Return the JSON text with the value at `keys` set.

    Objects on the way are added where missing. `text` has LF line ends.
    """
    opening = next(_tokens(text, 0), None)
    if opening is None:
        return with_value((text.rstrip() + "\n{}\n").lstrip(), keys, value)
    return _set_in(text, opening.start(), keys, value)


def _set_in(text: str, brace: int, keys: Sequence[str], value: Any) -> str:
    members = list(_members(text, brace))
    # Of two with one name, the last counts.
    member = next((each for each in reversed(members) if each.name == keys[0]), None)
    if member and keys[1:] and text[member.start] == "{":
        return _set_in(text, member.start, keys[1:], value)
    for key in reversed(keys[1:]):
        value = {key: value}
    if member is None:
        return _add_first(text, brace, keys[0], value, alone=not members)
    if parse_json(f'{{"": {text[member.start : member.end]}}}', keys[0]) == {"": value}:
        return text
    written = _written(value, _indent_at(text, member.start), _step(text))
    return text[: member.start] + written + text[member.end :]


def _add_first(text: str, brace: int, name: str, value: Any, alone: bool) -> str:
    """Add a member at the top of an object, where no existing line needs a new comma."""
    outer, step = _indent_at(text, brace), _step(text)
    line = f"\n{outer}{step}{json.dumps(name)}: {_written(value, outer + step, step)}"
    line += "" if alone else ","
    if rest := _REST_OF_LINE.match(text, brace + 1):
        return text[: rest.end()] + line + text[rest.end() :]
    below = outer if alone else outer + step
    return f"{text[: brace + 1]}{line}\n{below}{text[brace + 1 :].lstrip(' ')}"


def _written(value: Any, indent: str, step: str) -> str:
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + step
    lines = [f"{inner}{json.dumps(k)}: {_written(v, inner, step)}" for k, v in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _members(text: str, brace: int) -> Iterator[_Member]:
    depth = 0
    own: list[re.Match[str]] = []  # A name, a colon, then the value's tokens.
    for token in _tokens(text, brace + 1):
        if depth == 0 and token[0] in ",}":
            if own:
                yield _Member(json.loads(own[0][0]), own[2].start(), own[-1].end())
            if token[0] == "}":
                return
            own = []
        else:
            own.append(token)
            depth += (token[0] in "{[") - (token[0] in "}]")


def _tokens(text: str, start: int) -> Iterator[re.Match[str]]:
    return (found for found in _TOKEN.finditer(text, start) if found[1])


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def _step(text: str) -> str:
    found = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return found[1] if found else "  "
