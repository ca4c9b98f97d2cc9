"""Finds the lines that a change touched, and the definitions that they lie in. Blocks."""

import re
from typing import TYPE_CHECKING

from acp_server.core.diffs import Gap, gaps
from acp_server.snapshots.changes import FileChange
from acp_server.source.syntax import parse_file, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_DEFINITIONS = ("_definition", "_declaration", "_item", "method")
_DECLARES_TEST = re.compile(r"(it|test|describe|suite|context)(\.\w+)*")


class Side:
    """One version of a changed file, with the lines that the other version lacks."""

    def __init__(self, name: str, lines: list[str], changed: list[int]) -> None:
        self.name = name
        self.lines = lines
        self.text = "\n".join(lines)
        self.changed = changed  # From 1.
        self._root: Node | None = None

    @property
    def changed_text(self) -> str:
        return "\n".join(self.lines[number - 1] for number in self.changed)

    def enclosing(self, number: int) -> "list[Node]":
        """The syntax nodes at the start of a line, innermost first and without the whole file."""
        if self._root is None and (tree := parse_file(self.name, self.text)):
            self._root = tree.root_node
        line = self.lines[number - 1]
        start = (number - 1, len(line) - len(line.lstrip()))
        end = (start[0], start[1] + 1)
        node = self._root.descendant_for_point_range(start, end) if self._root else None
        nodes = []
        while node and node.parent:
            nodes.append(node)
            node = node.parent
        return nodes

    def definition_at(self, number: int) -> "tuple[str, Node] | None":
        """The innermost function, class or titled test around a line, and its name."""
        titled = ((title_of(node), node) for node in self.enclosing(number))
        return next((each for each in titled if each[0]), None)


class Edit:
    """A changed file, line by line. A binary or absent version counts as empty."""

    def __init__(self, change: FileChange) -> None:
        self.name = change.name
        old, new = (text.split("\n") if text else [] for text in texts(change))
        self.gaps: list[Gap] = gaps(old, new)
        removed = [n + 1 for gap in self.gaps for n in range(gap.start, gap.end)]
        added = [n + 1 for gap in self.gaps for n in range(gap.new_start, gap.new_end)]
        self.old, self.new = Side(self.name, old, removed), Side(self.name, new, added)

    def owners(self) -> dict[int, str]:
        """For each added line, the name of the function or class that holds it."""
        found = ((number, self.new.definition_at(number)) for number in self.new.changed)
        return {number: each[0] for number, each in found if each}

    def definitions(self) -> list[str]:
        """The names of the functions and classes that were changed."""
        lines = ((s, n) for s in (self.new, self.old) for n in s.changed if s.lines[n - 1].strip())
        found = (side.definition_at(number) for side, number in lines)
        return list(dict.fromkeys(each[0] for each in found if each))


def texts(change: FileChange) -> list[str]:
    """The file's text before and after."""
    return [(version and version.text) or "" for version in (change.before, change.after)]


def title_of(node: "Node") -> str:
    """The name that a node defines, or the title of the test that it declares."""
    if node.type == "decorated_definition":
        node = node.child_by_field_name("definition") or node
    name = node.child_by_field_name("name")
    if name and node.type.endswith(_DEFINITIONS):
        return text_of(name)
    call = node.children[0] if node.type == "expression_statement" else node
    if call.type != "call_expression":
        return ""
    function, arguments = map(call.child_by_field_name, ("function", "arguments"))
    if not (function and arguments and function.end_byte - function.start_byte < 40):
        return ""
    title = arguments.named_children[0] if arguments.named_child_count > 1 else None
    is_titled = title and "string" in title.type and _DECLARES_TEST.fullmatch(text_of(function))
    return text_of(title)[1:-1] if title and is_titled else ""
