"""Makes a version of a changed file in which all that the change gives or does is wrong. Blocks.

Values keep their type where they can, so a test that only looks at the type does not notice.

Invariant: any test that checks an effect of the change fails on this version. Where that cannot
be arranged, no version is made.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from acp_server.source.syntax import parse_file, text_of, walk
from acp_server.verify.edits import FileEdit
from acp_server.verify.evidence.coverage.grammars import GRAMMARS
from acp_server.verify.roles import language_family

if TYPE_CHECKING:
    from tree_sitter import Node

# What gives nothing was called for its effect. It raises, which any test notices. An empty list
# becomes an empty iterator, which passes only a test whose assertions are in a loop over it.
_WRONG_VALUE = {
    "python": "(lambda v: 1 / 0 if v is None else (not v) if isinstance(v, bool)"
    " else -v - 7 if isinstance(v, (int, float)) else '?' if isinstance(v, str)"
    " else b'?' if isinstance(v, bytes) else ([] if v else iter(())) if isinstance(v, list)"
    " else object())((",
    "javascript": "((v) => v == null ? v.none : typeof v === 'boolean' ? !v"
    " : typeof v === 'number' ? -v - 7 : typeof v === 'string' ? '?'"
    " : Array.isArray(v) ? (v.length ? [] : v.values())"
    " : v.then ? v.then(() => Object()) : Object())((",
}
_WRONG_IN_GO = {"bool": ("!(", ")"), "string": ('"?" + (', ")[:0]")}
_GO_NUMBER = re.compile(r"u?int\d*|float\d+|byte|rune")
_SKIPPED = {
    "python": ("0 and (", ")"),
    "javascript": ("0 && (", ")"),
    "go": ("_ = func() { ", " }"),
}
_ASSIGNMENTS = re.compile(
    r"(augmented_)?assignment(_expression|_statement)?|(inc|dec)_statement|update_expression"
    r"|short_var_declaration|variable_declarator|var_spec"
)
_CALLS = ("call", "call_expression", "await", "await_expression")


class WrongVersion(NamedTuple):
    """A file's text with wrong results, and the first line that has one."""

    data: bytes
    line: int


class Unspoilable(Exception):
    """The change has an effect that we cannot make wrong."""


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def wrong_version(edit: FileEdit) -> WrongVersion | None:
    """None if no changed line of a function has a result. Raises `Unspoilable`."""
    language, changed = language_family(edit.name), set(edit.new.changed)
    tree = parse_file(edit.name, edit.new.text) if language in _SKIPPED else None
    if not tree:
        raise Unspoilable
    splices: list[_Splice] = []
    returning, computing = set(), set()
    for node in walk(tree.root_node):
        rows = range(node.start_point.row + 1, node.end_point.row + 2)
        if changed.isdisjoint(rows) or not (function := _function_of(node, language)):
            continue
        if values := _returned(node, function):
            returning.add(function.id)
            splices += _wrong_values(values, function, language)
        elif _sets_local(node):
            computing.add(function.id)
        else:
            splices += _without_effect(node, language)
    if computing - returning:  # What it computes comes out through lines that did not change.
        raise Unspoilable
    data = edit.new.text.encode()
    for start, end, text in sorted(splices, reverse=True):
        data = data[:start] + text.encode() + data[end:]
    return WrongVersion(data, data.count(b"\n", 0, min(splices).start) + 1) if splices else None


def _function_of(node: "Node", language: str) -> "Node | None":
    holder = node.parent
    while holder and holder.type not in GRAMMARS[language].functions:
        holder = holder.parent
    return holder


def _returned(node: "Node", function: "Node") -> "list[Node]":
    if function.type == "arrow_function" and node == function.child_by_field_name("body"):
        return [] if node.type == "statement_block" else [node]
    gives = node.is_named and node.type in ("return_statement", "yield", "yield_expression")
    return [each for each in node.named_children if not each.is_extra] if gives else []


def _wrong_values(values: "list[Node]", function: "Node", language: str) -> Iterator[_Splice]:
    if language != "go":
        yield from _around(values[0], _WRONG_VALUE[language], "))")
        return
    values, types = values[0].named_children, list(_result_types(function))
    if len(values) != len(types):
        raise Unspoilable
    for value, name in zip(values, types, strict=True):
        if name in _WRONG_IN_GO or _GO_NUMBER.fullmatch(name):
            yield from _around(value, *_WRONG_IN_GO.get(name, ("(", ")*2 + 7")))
        elif value.type != "nil":
            raise Unspoilable


def _result_types(function: "Node") -> Iterator[str]:
    result = function.child_by_field_name("result")
    if result and result.type != "parameter_list":
        yield text_of(result)
        return
    for each in result.named_children if result else ():
        name = text_of(each.child_by_field_name("type") or each)
        yield from [name] * (len(each.children_by_field_name("name")) or 1)


def _sets_local(node: "Node") -> bool:
    if not _ASSIGNMENTS.fullmatch(node.type):
        return False
    return not re.search(r"^\*|\w[.\[]", text_of(node.named_children[0]))


def _without_effect(node: "Node", language: str) -> Iterator[_Splice]:
    """Undo a statement that raises, calls something, or stores in an object."""
    is_statement = node.parent and node.parent.type == "expression_statement"
    value = node.child_by_field_name("right")
    if node.type == "raise_statement":
        yield _Splice(node.start_byte, node.end_byte, "pass")
    elif node.type == "throw_statement":
        yield _Splice(node.start_byte, node.start_byte + len("throw"), "void")
    elif _ASSIGNMENTS.fullmatch(node.type) and value and language != "go":
        yield from _around(value, _WRONG_VALUE[language], "))")
    elif (node.type in _CALLS and is_statement) or _ASSIGNMENTS.fullmatch(node.type):
        yield from _around(node, *_SKIPPED[language])


def _around(node: "Node", before: str, after: str) -> Iterator[_Splice]:
    yield _Splice(node.start_byte, node.start_byte, before)
    yield _Splice(node.end_byte, node.end_byte, after)
