"""Finds the statements that a change touched, and where each can be seen to run. Blocks.

Comments, types and layout are no part of a statement, so changing only those changes none.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from acp_server.source.syntax import parse_file, text_of
from acp_server.verify.edits import FileEdit, Side, title_of
from acp_server.verify.evidence.coverage.grammars import GRAMMARS, Grammar
from acp_server.verify.roles import language_family

if TYPE_CHECKING:
    from tree_sitter import Node

_STUB = re.compile(r"pass|\.\.\.|raise NotImplementedError\b.*", re.DOTALL)
_LAYOUT = frozenset("( ) { } , ; : -> end".split())  # noqa: SIM905
_DECORATED = ("function_definition", "class_definition")
_SHAPELESS = (
    "parenthesized_expression",
    "typed_parameter",
    "default_parameter",
    "typed_default_parameter",
)
_LAZY = ("conditional_expression", "ternary_expression", "lambda")
_BODIES = ("body", "consequence")
_NO_STATEMENTS = ("value", "parameters", "condition")  # Fields of a block, as of a `case`.


class Point(NamedTuple):
    """Where a statement starts. Lines count from 1, and columns count bytes from 0."""

    line: int
    column: int
    last_line: int


@dataclass(frozen=True)
class Statement:
    """A changed statement, part of one, or the changed head of a function or branch."""

    lines: tuple[int, ...]  # Those of its own lines that changed. A nested statement has its own.
    point: Point  # It has run if execution got here.
    entry: Point | None  # The first statement of its function.
    is_head: bool = False
    is_part: bool = False  # A side of a conditional expression, or a lambda's body.


@dataclass(eq=False)
class _Unit:
    """A statement, function or branch, with the tokens that belong to none inside it."""

    node: "Node"
    parent: "_Unit | None"
    function: "Node | None"
    words: list[str] = field(default_factory=list)
    shape: list[str] = field(default_factory=list)  # Its nodes and where each starts.
    lines: set[int] = field(default_factory=set)
    part: str = ""  # Which part of an expression it is, if it is one.

    @property
    def signature(self) -> tuple[tuple[str, ...], ...]:
        context = [self.part] if self.part else self.parent.words if self.parent else []
        return tuple(self.words), tuple(self.shape), tuple(context)


def changed_statements(edit: FileEdit, excluded: Collection[int] = ()) -> list[Statement] | None:
    """The statements to measure, in order, or None if the file's language has no known grammar.

    One that has an `excluded` line is left out, with all that it holds. Where code was only
    removed from a function, its neighbour stands for it, with no lines.
    """
    grammar = GRAMMARS.get(language_family(edit.name))
    new = _Walk.of(edit.new, grammar) if grammar else None
    if not (grammar and new):
        return None
    old = _Walk.of(edit.old, grammar)
    new_gaps = {n + 1: gap for gap in edit.gaps for n in range(gap.new_start, gap.new_end)}
    old_gaps = {n + 1: gap for gap in edit.gaps for n in range(gap.start, gap.end)}
    removed: dict[tuple[int, object], list[_Unit]] = defaultdict(list)
    for unit in old.touching(edit.old.changed) if old else ():
        removed[old_gaps[min(unit.lines & old_gaps.keys())].new_start, unit.signature].append(unit)
    found, replaced = [], set()
    for unit in new.touching(edit.new.changed):
        lines = tuple(sorted(unit.lines & new_gaps.keys()))
        place = new_gaps[lines[0]].new_start
        if alike := removed[place, unit.signature]:  # It was only indented or annotated.
            alike.pop()
        else:
            found.append((unit, lines))
            replaced.add(place)
    gone = {place: units[0] for (place, _), units in removed.items() if units}
    neighbours = (new.beside(place, unit) for place, unit in gone.items() if place not in replaced)
    found += ((unit, ()) for unit in neighbours if unit)
    return [
        Statement(lines, point, new.entry_of(unit.function), new.is_head(unit), bool(unit.part))
        for unit, lines in sorted(found, key=lambda each: each[0].node.start_byte)
        if not _is_excluded(unit, excluded) and (point := new.point_of(unit))
    ]


def _is_excluded(unit: "_Unit | None", excluded: Collection[int]) -> bool:
    while unit:
        if any(line in excluded for line in (*unit.lines, unit.node.start_point[0] + 1)):
            return True
        # What is said of an `if` or a `try` does not hold for its other branches.
        is_other_branch = unit.node.type.endswith("_clause") and unit.node.type != "case_clause"
        unit = unit.parent.parent if is_other_branch and unit.parent else unit.parent
    return False


class _Walk:
    """Splits one version of a file into units."""

    def __init__(self, root: "Node", grammar: Grammar) -> None:
        self._root = root
        self._grammar = grammar

    @classmethod
    def of(cls, side: Side, grammar: Grammar) -> "_Walk | None":
        tree = parse_file(side.name, side.text.removeprefix("\ufeff"))
        return cls(tree.root_node, grammar) if tree else None

    def touching(self, lines: Sequence[int]) -> list[_Unit]:
        """The units that have a token on one of these lines, which are in order."""
        wanted = set(lines)
        return [unit for unit in self.around(lines) if unit.lines & wanted]

    def around(self, lines: Sequence[int]) -> list[_Unit]:
        """The units that reach over one of these lines."""
        units: list[_Unit] = []
        waiting: list[tuple[Node, _Unit | None, bool]] = [(self._root, None, False)]
        while waiting:
            node, unit, is_statement = waiting.pop()
            if node.is_extra or node.type in self._grammar.types:
                continue
            is_function = node.is_named and node.type in self._grammar.functions
            if unit and unit.node.type == "decorated_definition" and node.type in _DECORATED:
                unit.node, unit.function = node, node if is_function else unit.function
            elif is_statement or is_function or self._starts_branch(node):
                if not _reaches(node, lines) or (is_statement and self._is_inert(node)):
                    continue
                unit = _Unit(node, unit, node if is_function else unit.function if unit else None)
                units.append(unit)
            elif unit and (part := _part_of_expression(node, unit)):
                units.append(unit := _Unit(node, unit, unit.function, part=part))
            if node.child_count and node.type != "string_content":
                if unit and node.type not in self._grammar.blocks and node.type not in _SHAPELESS:
                    unit.shape.append(f"{node.type} {len(unit.words)}")
                own = self._statements_in(node)
                waiting += ((child, unit, child.id in own) for child in reversed(node.children))
            elif unit and (word := text_of(node)) not in _LAYOUT:
                unit.words.append(word.replace("'", '"'))
                unit.lines.update(range(node.start_point[0] + 1, node.end_point[0] + 2))
        return units

    def beside(self, line: int, removed: _Unit) -> _Unit | None:
        """What has to run for a removal after this line to have been tested, if anything."""
        function = removed.function
        if not function or function == removed.node:
            return None
        name, column = title_of(function), removed.node.start_point[1]
        near = self.around([line, line + 1])
        inside = [unit for unit in near if unit.function and title_of(unit.function) == name]
        level = [unit for unit in inside if unit.node.start_point[1] == column]
        return next(reversed(level or [u for u in inside if u.node == u.function]), None)

    def is_head(self, unit: _Unit) -> bool:
        return unit.node.type in self._grammar.functions or unit.node.type in self._grammar.branches

    def point_of(self, unit: _Unit) -> Point | None:
        """Where a unit can be seen to run, if anywhere."""
        node, grammar = unit.node, self._grammar
        if unit.function and not self.entry_of(unit.function):
            return None
        if self.is_head(unit):
            return self.entry_of(node)
        if unit.part:
            while node.type == "parenthesized_expression":
                node = next(child for child in node.named_children if not child.is_extra)
            return _point(node)
        if not (unit.function or grammar.runs_at_top) or self._only_declares(unit):
            return None
        # A class's body may have a namespace of its own, in which a probe must look up nothing.
        while unit.parent and unit.parent.node.type == "class_definition":
            unit = unit.parent
        return _point(unit.node)

    def entry_of(self, holder: "Node | None") -> Point | None:
        """The first statement in a function or branch, unless the function is a stub."""
        if holder is None:
            return None
        body = self._body_of(holder)
        is_function = holder.type in self._grammar.functions
        if is_function and len(body) == 1 and _STUB.fullmatch(text_of(body[0])):
            return None
        return _point(body[0]) if body else None

    def _only_declares(self, unit: _Unit) -> bool:
        """Whether it is `pass`, a name with only a type, or an `export` before a function."""
        return unit.words in ([], ["pass"], ["..."], ["export"], ["export", "default"]) or (
            unit.node.child_count == 1
            and unit.node.children[0].type == "assignment"
            and not unit.node.children[0].child_by_field_name("right")
        )

    def _body_of(self, holder: "Node") -> "list[Node]":
        own = self._statements_in(holder)
        body = [child for child in holder.children if child.id in own]
        inner = (child for child in holder.named_children if child.type in self._grammar.blocks)
        if not body and (block := next(inner, None)):
            return self._body_of(block)
        body = [each for each in body if not self._is_inert(each)]
        return self._body_of(body[0]) if body and body[0].type == "statement_block" else body

    def _statements_in(self, node: "Node") -> set[int]:
        """The ids of the children that are statements, also where they stand without braces."""
        blocks = self._grammar.blocks
        if node.type in blocks:
            others = {c.id for name in _NO_STATEMENTS for c in node.children_by_field_name(name)}
            own = (c for c in node.named_children if not c.is_extra and c.id not in others)
            return {c.id for c in own if c.type != "statement_list"}
        if node.type == "else_clause":
            bare = node.named_children[-1:]
        elif node.type.endswith("_statement") or node.type in self._grammar.functions:
            bare = [c for name in _BODIES for c in node.children_by_field_name(name)]
        else:
            return set()
        return {c.id for c in bare if c.type not in blocks and not c.type.endswith("_body")}

    def _starts_branch(self, node: "Node") -> bool:
        kinds = node.type in self._grammar.branches or node.type in ("elif_clause", "elsif")
        return node.is_named and kinds

    def _is_inert(self, statement: "Node") -> bool:
        only = statement.children[0] if statement.child_count == 1 else None
        is_docstring = only and only.type in ("string", "concatenated_string")
        start = (statement.text or b"")[:80].decode(errors="replace")
        return bool(is_docstring or self._grammar.inert.match(start))


def _part_of_expression(node: "Node", unit: _Unit) -> str:
    """A name for the part of an expression that a node is, if that may be left out when it runs."""
    whole = node.parent
    if not (whole and whole.type in _LAZY and node.is_named):
        return ""
    parts = [child for child in whole.named_children if not child.is_extra]
    if whole.type == "lambda":
        # Ruby's has a block instead.
        is_lazy = node == parts[-1] and whole.children[0].type == "lambda"
    else:  # Outside functions, the side depends on the platform and not on the tests.
        is_python = any(child.type == "if" for child in whole.children)
        is_measured = unit.function and (is_python or whole.type == "ternary_expression")
        is_lazy = bool(is_measured) and node != parts[1 if is_python else 0]
    while is_lazy and whole and whole != unit.node:
        # Before Python 3.12, what is inside an f-string has no true position.
        is_lazy, whole = whole.type != "interpolation", whole.parent
    return f"part {parts.index(node)}" if is_lazy else ""


def _reaches(node: "Node", lines: Sequence[int]) -> bool:
    first = bisect_left(lines, node.start_point[0] + 1)
    return first < len(lines) and lines[first] <= node.end_point[0] + 1


def _point(node: "Node") -> Point:
    if node.type == "decorated_definition":
        node = node.child_by_field_name("definition") or node
    return Point(node.start_point[0] + 1, node.start_point[1], node.end_point[0] + 1)
