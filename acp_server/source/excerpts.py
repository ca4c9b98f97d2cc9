"""Shortens a long function to the statements that matter, and keeps it valid code.

A model rewrites the excerpt as if it were the whole function, and the rest stays as it is.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from acp_server.source import syntax
from acp_server.source.definitions import Definition

if TYPE_CHECKING:
    from tree_sitter import Node

_BLOCKS = {"block", "statement_block", "statement_list"}
SLACK = 2.5  # An excerpt may lack what the change needs, so it must save much.


def rows_left_out(function: Definition, relevance: Callable[[str], float], room: int) -> set[int]:
    """The rows of `function.text`, from 0, to leave out so that about `room` characters remain.

    The least relevant statements go first. Nothing goes if none is relevant at all.
    """
    lines = function.text.split("\n")
    shown = set(function.code.split("\n"))
    sizes = [len(line.strip()) + 2 if line in shown else 0 for line in lines]
    if sum(sizes) <= SLACK * room or not (body := _body(function)):
        return set()
    found = list(_statements(body, lambda rows: sum(sizes[row] for row in rows) > room))
    merits = [relevance(line) if size else 0 for line, size in zip(lines, sizes, strict=True)]
    if not (best := max(merits[1:])):
        return set()
    centre = merits.index(best, 1)

    def worth(rows: range) -> float:
        distance = min(abs(row - centre) for row in rows)
        return max(merits[row] for row in rows) / best + 1 / (2 + distance)

    hidden: set[int] = set()
    for rows, block in sorted(found, key=lambda each: (worth(each[0]), len(each[0]))):
        if sum(size for row, size in enumerate(sizes) if row not in hidden) <= room:
            break
        leaves_one = any(other != rows and other[0] not in hidden for other in block)
        if leaves_one and centre not in rows and rows[-1] < len(lines) - 2:
            hidden.update(rows)
    return hidden


def _body(function: Definition) -> "Node | None":
    text = function.text
    if function.owner and function.language not in ("python", "go"):
        text = f"class _ {{{text}}}"  # A method of JavaScript is no program by itself.
    nodes = syntax.walk(syntax.parse(function.language, text).root_node)
    return next((node for node in nodes if node.type in _BLOCKS), None)


def _statements(
    block: "Node", is_long: Callable[[range], bool]
) -> Iterator[tuple[range, list[range]]]:
    """The rows of each statement that can go, with those of all in its block.

    Only a long statement is opened. Shown a part of a short one, a model writes the rest again.
    """
    nodes = [each for each in block.named_children if _is_code(each)]
    spans = [range(each.start_point[0], each.end_point[0] + 1) for each in nodes]
    opening = block.prev_sibling.end_point[0] if block.prev_sibling else -1
    for node, rows in zip(nodes, spans, strict=True):
        shared = any(other is not rows and {other[0], other[-1]} & {*rows} for other in spans)
        if not shared and rows[0] != opening:
            yield rows, spans
        if is_long(rows) or node.type in _BLOCKS:
            for inner in _outermost_blocks(node):
                yield from _statements(inner, is_long)


def _outermost_blocks(node: "Node") -> Iterator["Node"]:
    waiting = [node]
    while waiting:
        if (part := waiting.pop()).type in _BLOCKS:
            yield part
        else:
            waiting += part.named_children


def _is_code(node: "Node") -> bool:
    is_text = node.type == "expression_statement" and node.children[0].type == "string"
    return node.type != "comment" and not is_text
