"""Finds the lines that a change touched, and the definitions that they lie in. Blocks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from acp_server.core.diffs import Gap, gaps
from acp_server.core.patterns import lazy_pattern
from acp_server.snapshots.changes import FileChange
from acp_server.source.syntax import parse_file, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_DEFINITIONS = ("_definition", "_declaration", "_item", "method")
_DECLARES_TEST = lazy_pattern(r"(it|test|describe|suite|context)(\.\w+)*")
_DECLARES_EXAMPLE = lazy_pattern(r"""(?:it|specify|describe|context)[ (](["'])(.*?)\1""")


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
        nodes = self.enclosing(number)
        marked = next((node for node in nodes if node.type == "attribute_item"), None)
        while marked and marked.type == "attribute_item":  # In Rust it stands beside its item.
            marked = marked.next_named_sibling
        titled = ((title_of(node), node) for node in filter(None, [marked, *nodes]))
        return next((each for each in titled if each[0]), None)


class FileEdit:
    """A changed file, line by line. A binary or absent version counts as empty."""

    def __init__(self, change: FileChange) -> None:
        self.name = change.name
        old, new = (text.split("\n") if text else [] for text in texts(change))
        self.gaps: list[Gap] = list(_from_paragraph_starts(gaps(old, new), new))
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


def _from_paragraph_starts(found: list[Gap], new: list[str]) -> Iterator[Gap]:
    """Move each insertion up to a blank line, where that describes the same edit.

    Otherwise a new test would seem to take the decorator of the test that follows it.
    """
    floor = 0
    for gap in found:
        up, room = 0, gap.new_start - floor if gap.start == gap.end else 0
        while up < room and (above := new[gap.new_start - up - 1]).strip():
            if above != new[gap.new_end - up - 1]:
                up = 0
                break
            up += 1
        up = up if up < room or not floor else 0
        floor = gap.new_end
        yield Gap(gap.start - up, gap.end - up, gap.new_start - up, gap.new_end - up)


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
    if node.type == "call" and node.child_by_field_name("block"):  # RSpec's `it "adds" do`.
        declared = _DECLARES_EXAMPLE.match(text_of(node))
        return declared[2] if declared else ""
    call = node.children[0] if node.type == "expression_statement" else node
    if call.type != "call_expression":
        return ""
    function, arguments = map(call.child_by_field_name, ("function", "arguments"))
    if not (function and arguments and function.end_byte - function.start_byte < 40):
        return ""
    title = arguments.named_children[0] if arguments.named_child_count > 1 else None
    is_titled = title and "string" in title.type and _DECLARES_TEST.fullmatch(text_of(function))
    return text_of(title)[1:-1] if title and is_titled else ""
