"""Finds the functions of a source file in its syntax tree."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from acp_server.core.messages import Data
from acp_server.source import syntax

if TYPE_CHECKING:
    from tree_sitter import Node

LANGUAGES = ("python", "javascript", "typescript", "tsx", "go")
LONG = 60  # Lines. The functions inside a longer one are suspects of their own.

_NAMED = {
    "function_definition",
    "function_declaration",
    "generator_function_declaration",
    "method_definition",
    "method_declaration",
}
_UNNAMED = {"arrow_function", "function_expression", "generator_function"}
# What can give a function its name, with the field that holds the name and the function's.
_NAMING = {
    "variable_declarator": ("name", "value"),
    "pair": ("key", "value"),
    "field_definition": ("property", "value"),
    "public_field_definition": ("name", "value"),
    "assignment_expression": ("left", "right"),
}
_CLASSES = {"class_definition", "class_declaration", "abstract_class_declaration"}
_STRINGS = {"string", "template_string", "interpreted_string_literal", "raw_string_literal"}


class SourceLine(Data):
    """One line of a function, with its tokens and whether it lies in a string."""

    number: int  # In the file, from 1.
    raw: str
    text: str  # Without the function's own indentation.
    tokens: tuple[str, ...]  # Empty for a blank line, a comment or a docstring.
    in_string: bool = False  # It begins inside a string, so its indentation is content.
    in_docstring: bool = False


class Function(Data):
    """One function and its place in a source file. Decorators and `export` are not part of it."""

    path: str
    language: str
    name: str
    owner: str  # Its class, if any.
    start: int  # In bytes of UTF-8.
    end: int
    indent: str
    lines: tuple[SourceLine, ...]

    @property
    def first(self) -> int:
        return self.lines[0].number

    @property
    def last(self) -> int:
        return self.lines[-1].number

    @property
    def title(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    @property
    def shown(self) -> list[SourceLine]:
        """The function as a model sees it: without blank lines or the docstring, which it would
        spend its time copying.
        """
        return [line for line in self.lines if line.tokens or (line.text and not line.in_docstring)]

    @property
    def code(self) -> str:
        return "\n".join(line.text for line in self.shown)

    @property
    def docstring(self) -> str:
        text = "\n".join(line.text.strip() for line in self.lines if line.in_docstring)
        return text.removeprefix("r").strip("\"' \n")


def functions_in(path: str, source: str, language: str | None = None) -> list[Function]:
    """List a file's functions in source order, so a nested one follows the one that holds it."""
    language = language or syntax.language_of(path)
    if language not in LANGUAGES:
        return []
    data = source.encode(errors="replace")
    found = []
    waiting = [(syntax.parse(language, source).root_node, "")]
    while waiting:
        node, owner = waiting.pop()
        if named := as_function(node):
            found.append(_function(path, language, data, *named, receiver_of(node) or owner))
            if len(found[-1].lines) <= LONG:
                continue
        if node.type in _CLASSES and (name := node.child_by_field_name("name")):
            owner = syntax.text_of(name)
        waiting += ((child, owner) for child in reversed(node.named_children))
    return found


def holding(functions: list[Function], line: int) -> Function | None:
    return next((each for each in reversed(functions) if each.first <= line <= each.last), None)


def receiver_of(node: "Node") -> str:
    """The type to which a method of Go belongs. Empty for any other node."""
    receiver = node.child_by_field_name("receiver")
    types = (n for n in syntax.walk(receiver) if n.type == "type_identifier") if receiver else ()
    return next(map(syntax.text_of, types), "")


def as_function(node: "Node") -> tuple["Node", str] | None:
    """The node that spans a named function, and the name, if this node defines one."""
    if node.type in _NAMED and (name := node.child_by_field_name("name")):
        return node, syntax.text_of(name)
    if node.type in _NAMING:
        name, value = map(node.child_by_field_name, _NAMING[node.type])
        if name and value and value.type in _UNNAMED:
            parent = node.parent
            declared = (
                node.type == "variable_declarator" and parent and parent.named_child_count == 1
            )
            return parent if parent and declared else node, syntax.text_of(name).split(".")[-1]
    return None


def _function(
    path: str, language: str, data: bytes, node: "Node", name: str, owner: str
) -> Function:
    before = data[data.rfind(b"\n", 0, node.start_byte) + 1 : node.start_byte].decode()
    indent = before[: len(before) - len(before.lstrip())]
    lines = tuple(_lines(node, indent, _docstring_rows(node) if language == "python" else range(0)))
    return Function(path, language, name, owner, node.start_byte, node.end_byte, indent, lines)


def _lines(node: "Node", indent: str, docstring: range) -> Iterator[SourceLine]:
    tokens: dict[int, list[str]] = {}
    in_string: set[int] = set()
    waiting = [node]
    while waiting:
        part = waiting.pop()
        if part.type == "comment":
            continue
        if part.child_count and part.type not in _STRINGS:
            waiting += reversed(part.children)
            continue
        # Which quotes a string has makes no difference.
        pieces = syntax.text_of(part).replace("'", '"').split("\n")
        for row, piece in enumerate(pieces, part.start_point[0]):
            tokens.setdefault(row, []).append(piece)
        if part.type in _STRINGS:
            in_string.update(range(part.start_point[0] + 1, part.end_point[0] + 1))
    for row, raw in enumerate(syntax.text_of(node).split("\n"), node.start_point[0]):
        text = raw if row in in_string else raw.removeprefix(indent).rstrip()
        own = () if row in docstring else tuple(tokens.get(row, ()))
        yield SourceLine(row + 1, raw, text, own, row in in_string, row in docstring)


def _docstring_rows(node: "Node") -> range:
    body = node.child_by_field_name("body")
    first = body.named_children[0] if body and body.named_child_count > 1 else None
    if first and first.type == "expression_statement" and first.children[0].type == "string":
        return range(max(first.start_point[0], node.start_point[0] + 1), first.end_point[0] + 1)
    return range(0)
