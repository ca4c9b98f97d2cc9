"""Lists one-line defects that can be put into source code, such as `<` for `<=`.

Defects are chosen by a rule that does not depend on what any agent can fix: list every change in
MUTATIONS that fits a line inside a function, shuffle the list with the seed, and take the first
ones that make a test fail, one for each function.
"""

import ast
from collections.abc import Iterator

from acp_server.core.messages import Data
from acp_server.source import syntax

MUTATIONS = {
    "==": "!=",
    "!=": "==",
    "===": "!==",
    "!==": "===",
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "is": "is not",
    "is not": "is",
    "in": "not in",
    "not in": "in",
    "and": "or",
    "or": "and",
    "&&": "||",
    "||": "&&",
    "+": "-",
    "-": "+",
    "+=": "-=",
    "-=": "+=",
    "not": "",
    "True": "False",
    "False": "True",
    "0": "1",
    "1": "2",
}
_OTHER_LANGUAGES = ("javascript", "typescript", "tsx", "go", "rust")

Place = tuple[str, int, int, int]  # A function, a line, and two columns in bytes.


class Mutation(Data):
    """A one-line defect: the line as it is (`good`), and as changed (`bad`)."""

    path: str
    function: str
    line: int
    good: str
    bad: str


def mutations_of(path: str, source: bytes) -> Iterator[Mutation]:
    """Yields a file's possible mutations: none if it does not parse, or is not UTF-8."""
    language, lines = syntax.language_of(path), source.split(b"\n")
    try:
        text = source.decode()
        places = list(_in_python(text)) if language == "python" else []
    except (SyntaxError, ValueError, RecursionError):
        return
    if language in _OTHER_LANGUAGES:
        places = list(_in_tree(language, text))
    for function, number, start, end in places:
        line = lines[number - 1]
        gap = line[start:end].decode(errors="replace")
        if (old := gap.strip(" ()")) in MUTATIONS:
            new = gap.replace(old, MUTATIONS[old])
            new = new if MUTATIONS[old] else new.replace(" ", "")
            bad = line[:start].decode() + new + line[end:].decode()
            yield Mutation(path, function, number, line.decode(), bad)


def _in_tree(language: str, text: str) -> Iterator[Place]:
    for node in syntax.walk(syntax.parse(language, text).root_node):
        operator = (
            node.child_by_field_name("operator") if node.type == "binary_expression" else None
        )
        if not operator or syntax.text_of(operator) == "in":
            continue
        holder = node.parent
        while holder and not ("function" in holder.type or "method" in holder.type):
            holder = holder.parent
        if holder:
            (row, start), (_, end) = operator.start_point, operator.end_point
            yield f"line {holder.start_point[0] + 1}", row + 1, start, end


def _in_python(text: str) -> Iterator[Place]:
    for function in _functions(ast.parse(text)):
        nodes = (node for statement in function.body for node in ast.walk(statement))
        yield from ((function.name, *place) for place in map(_operator, nodes) if place)


def _functions(node: ast.AST) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    """Yields the functions that are not inside another function."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield child
        else:
            yield from _functions(child)


def _operator(node: ast.AST) -> tuple[int, int, int] | None:
    """The line and the columns of the node's operator, or of a constant."""
    match node:
        case ast.Constant() if node.lineno == node.end_lineno:
            return node.lineno, node.col_offset, node.end_col_offset or 0
        case ast.UnaryOp(op=ast.Not(), operand=right) if node.lineno == right.lineno:
            return node.lineno, node.col_offset, right.col_offset
        case (
            ast.Compare(left=left, comparators=[right, *_])
            | ast.BoolOp(values=[left, right, *_])
            | ast.BinOp(left=left, right=right)
            | ast.AugAssign(target=left, value=right)
        ) if left.end_lineno == right.lineno:
            return right.lineno, left.end_col_offset or 0, right.col_offset
    return None
