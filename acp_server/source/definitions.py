"""Finds what a source file defines: its functions, classes, tables and constants."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from acp_server.core.messages import Data
from acp_server.source import syntax
from acp_server.source.functions import LANGUAGES, as_function, receiver_of

if TYPE_CHECKING:
    from tree_sitter import Node

MAKERS = ("__init__", "constructor")
_CLASSES = {"class_definition", "class_declaration", "abstract_class_declaration"}
_TYPES = {"interface_declaration", "type_alias_declaration", "enum_declaration"}
# Nodes that only add decorators, `export` or a semicolon to a definition.
_WRAPPERS = {"decorated_definition", "export_statement", "expression_statement"}
_DECLARATIONS = {
    *("lexical_declaration", "variable_declaration"),
    *("var_declaration", "const_declaration", "type_declaration"),
}
_DECLARED = {"variable_declarator", "var_spec", "const_spec", "type_spec"}


class Definition(Data):
    """One function, class or value of a module or of a class, with its decorators or `export`."""

    path: str
    language: str
    kind: str  # "function", "class" or "value".
    name: str
    owner: str  # Its class, if any.
    first: int  # Lines, from 1.
    last: int
    indent: str
    text: str  # Without `indent`.
    code: str  # The same without its docstring and blank lines, as a model is shown it.
    doc: str  # Its docstring, or the comment above it.

    @property
    def title(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    @property
    def header(self) -> str:
        """Its start up to the body, on one line, without decorators."""
        lines = [line.strip() for line in self.code.split("\n") if not line.startswith("@")]
        ends = (n for n, line in enumerate(lines, 1) if re.search(r"[:{]\s*(#.*)?$", line))
        return " ".join(lines[: 1 if self.kind == "value" else next(ends, 1)])

    @property
    def summary(self) -> str:
        """The first paragraph of its documentation, on one line."""
        return " ".join(re.split(r"\n\s*(?:\n|[:@>])", self.doc.strip())[0].split())


def definitions_in(path: str, source: str) -> list[Definition]:
    """List a file's definitions in source order, without those inside a named function."""
    language = syntax.language_of(path)
    if language not in LANGUAGES:
        return []
    lines = source.split("\n")
    found = []
    for node, kind, name, owner in _walk(syntax.parse(language, source).root_node):
        outer = _outermost(node)
        rows = range(outer.start_point[0], outer.end_point[0] + 1)
        indent = lines[rows[0]][: len(lines[rows[0]]) - len(lines[rows[0]].lstrip())]
        docstring = _docstring(node) if language == "python" else None
        skipped = range(docstring.start_point[0], docstring.end_point[0] + 1) if docstring else ()
        kept = (row for row in rows if row == rows[0] or row not in skipped)
        text = "\n".join(lines[row].removeprefix(indent) for row in rows)
        code = "\n".join(lines[row].removeprefix(indent) for row in kept if lines[row].strip())
        doc = syntax.text_of(docstring).lstrip("ru").strip("\"'") if docstring else _comment(outer)
        place = rows[0] + 1, rows[-1] + 1, indent
        found.append(Definition(path, language, kind, name, owner, *place, text, code, doc))
    return found


def _walk(root: "Node") -> Iterator[tuple["Node", str, str, str]]:
    waiting = [(root, "")]
    while waiting:
        node, owner = waiting.pop()
        if function := as_function(node):
            yield function[0], "function", function[1], receiver_of(node) or owner
            continue
        if node.type in _CLASSES and (name := node.child_by_field_name("name")):
            yield node, "class", syntax.text_of(name), owner
            owner = syntax.text_of(name)
        elif name := _value_name(node):
            yield (
                node,
                "class" if node.type == "type_spec" else "value",
                syntax.text_of(name),
                owner,
            )
            continue
        waiting += ((child, owner) for child in reversed(node.named_children))


def _value_name(node: "Node") -> "Node | None":
    if node.type in _TYPES:
        return node.child_by_field_name("name")
    if node.type not in (*_DECLARED, "assignment"):
        return None
    name = node.child_by_field_name("left" if node.type == "assignment" else "name")
    return name if name and name.type in ("identifier", "type_identifier") else None


def _outermost(node: "Node") -> "Node":
    while (parent := node.parent) and (
        parent.type in _WRAPPERS or (parent.type in _DECLARATIONS and parent.named_child_count == 1)
    ):
        node = parent
    return node


def _docstring(node: "Node") -> "Node | None":
    body = node.child_by_field_name("body")
    first = body.named_children[0] if body and body.named_child_count else None
    is_text = first and first.type == "expression_statement" and first.children[0].type == "string"
    return first if is_text else None


def _comment(node: "Node") -> str:
    """The comment above a definition, without its markers. One blank line may lie between."""
    lines: list[str] = []
    while (above := node.prev_named_sibling) and above.type == "comment":
        if node.start_point[0] - above.end_point[0] > (1 if lines else 2):
            break
        lines[:0], node = syntax.text_of(above).split("\n"), above
    return "\n".join(line.strip().strip("/*#:").strip() for line in lines).strip()
