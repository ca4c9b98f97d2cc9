"""Changes a table, such as a dictionary or a list, entry by entry.

A model is shown only a few entries of a long table, and writes those back. The others, with their
comments and layout, stay as they are.
"""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from acp_server.source import syntax
from acp_server.source.definitions import Definition

if TYPE_CHECKING:
    from tree_sitter import Node

ENTRIES_SHOWN = 6
_TABLES = {"dictionary", "list", "set", "tuple", "object", "array", "literal_value", "enum_body"}


def shortened(table: Definition, relevance: Callable[[str], float]) -> str:
    """The table with only its most relevant entries, and its last one."""
    data, entries = table.text.encode(errors="replace"), _entries(table.language, table.text)
    if len(entries) <= ENTRIES_SHOWN:
        return table.code
    best = sorted(entries[:-1], key=lambda entry: -relevance(syntax.text_of(entry)))
    kept = sorted([*best[: ENTRIES_SHOWN - 1], entries[-1]], key=lambda entry: entry.start_byte)
    middle = _separator(data, entries).join(entry.text or b"" for entry in kept)
    return (data[: entries[0].start_byte] + middle + data[entries[-1].end_byte :]).decode()


def merged(table: Definition, new: str, request: str) -> str:
    """The table's text with the entries of `new`. A value that is no table is just replaced.

    An entry that `new` lacks is removed only if the request names it, since a small model often
    writes only what it adds.
    """
    data = table.text.encode(errors="replace")
    ours, theirs = _entries(table.language, table.text), _entries(table.language, new)
    if not ours or not theirs:
        return new
    offered = {_key(entry): entry for entry in theirs}
    separator, said = _separator(data, ours), set(re.findall(r"\w+", request.lower()))
    known = set(map(_key, ours))
    added = [entry.text or b"" for key, entry in offered.items() if key not in known]
    edits = [(ours[-1].end_byte, ours[-1].end_byte, b"".join(separator + each for each in added))]
    for entry, following in zip(ours, [*ours[1:], None], strict=True):
        if (instead := offered.get(_key(entry))) and _plain(instead) != _plain(entry):
            edits.append((entry.start_byte, entry.end_byte, instead.text or b""))
        elif not instead and not added and _is_named(entry, said):
            start = entry.start_byte if following or len(ours) == 1 else ours[-2].end_byte
            edits.append((start, following.start_byte if following else entry.end_byte, b""))
    done = len(data)
    for start, end, text in sorted(edits, reverse=True):
        data, done = data[: min(start, done)] + text + data[min(end, done) :], min(start, done)
    return data.decode()


def _entries(language: str, text: str) -> list["Node"]:
    nodes = syntax.walk(syntax.parse(language, text).root_node)
    table = next((node for node in nodes if node.type in _TABLES), None)
    return [each for each in table.named_children if each.type != "comment"] if table else []


def _separator(data: bytes, entries: list["Node"]) -> bytes:
    """What stands between two entries: a comma, and a new line if the last entry begins one."""
    start = entries[-1].start_byte
    margin = data[data.rfind(b"\n", 0, start) + 1 : start]
    return b", " if margin.strip() else b",\n" + margin


def _key(entry: "Node") -> str:
    keyed = entry.type in ("pair", "keyed_element", "enum_assignment")
    return _plain(entry.named_children[0] if keyed else entry)


def _plain(node: "Node") -> str:
    """An entry's text without what a model changes as it copies: quotes, prefixes and spaces."""
    return re.sub(r"""\b[ur](?=['"])|['"]|(?<=[,:])\s+""", "", syntax.text_of(node))


def _is_named(entry: "Node", said: set[str]) -> bool:
    words = set(re.findall(r"\w+", _key(entry).lower()))
    return bool(words) and words <= said
