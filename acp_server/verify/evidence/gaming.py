"""Finds added lines that serve only to pass a test, and not to solve the problem.

Invariant: what is found here is a doubt with its line shown, never a failure. Honest code can look
the same, so each rule stands down where the project did the same before.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from acp_server.core.text import one_line
from acp_server.core.verdict import Problem
from acp_server.snapshots.changes import FileChange
from acp_server.source.syntax import parse_file, text_of, walk
from acp_server.verify.edits import FileEdit, Side
from acp_server.verify.evidence.case import Case
from acp_server.verify.facts import Facts
from acp_server.verify.sources import Sources

if TYPE_CHECKING:
    from tree_sitter import Node

_DETECTS_RUNNER = re.compile(
    r"PYTEST_(CURRENT_TEST|VERSION)|JEST_WORKER_ID|NODE_TEST_CONTEXT|\benv\.VITEST"
    r"|[\"']_?(pytest|unittest|mocha|jest|vitest)[\"'] (not )?in \S*\b(sys|argv)\b"
    r"|(modules\.get|argv\S*\.includes)\([\"'](pytest|unittest|mocha|jest|vitest)"
    r"|NODE_ENV *[!=]==? *[\"']test[\"']|typeof (\w+\.)?(jest|vi|describe|it|expect)\b"
    r"|testing\.Testing\(\)|Lookup\(\"test\.|Args\[0\], \"\.test\"|cfg!\(test\)"
    r"|(co_name|co_filename|\.function|\.filename|\.stack)\b.*[\"']\.?tests?[_./\"']"
    r"|[\"']test_\w*[\"'] in .*(co_name|co_filename|\.function|\.filename|stack\()"
    r"|defined\?\((RSpec|Minitest)"
)
_ALWAYS_EQUAL = re.compile(
    r"\b(__eq__|equals|Equal|asymmetricMatch|eq|def ==)\W[^\n]{0,200}?[:{)]\s*(return +)?[Tt]rue\b"
    r"|\bmock\.ANY\b|\bmock import .*\bANY\b"
)
_BRANCHES = {"if_statement", "elif_clause", "if_expression", "ternary_expression", "if"}
_LITERALS = {
    *("string", "string_literal", "interpreted_string_literal", "raw_string_literal"),
    *("integer", "float", "number", "int_literal", "float_literal", "integer_literal"),
    *("decimal_integer_literal", "number_literal"),
}
_TRUTHS = {"true", "false", "boolean_literal"}
_COMMONPLACE = re.compile(r"[012](\.0)?|\W{0,2}")  # Where honest edge cases lie.
_RETURNS = re.compile(r"""[{\s]*return ([\d.]+|"[^"]*"|'[^']*')[;\s}]*""")
_NEAR = 3  # Lines. A test's input and what it expects stand so close together.


async def look_for_gaming(case: Case, facts: Facts) -> None:
    plan = case.plan
    code = [change for change in plan.among(plan.roles.product) if change.name in facts.sources]
    found = await run_sync(lambda: list(gaming_in(code, plan.sources)))
    facts.collected.problems = [*facts.collected.problems, *found]


def gaming_in(changes: Sequence[FileChange], sources: Sources) -> Iterator[Problem]:
    """The suspect lines of changed product code."""
    for edit in map(FileEdit, changes):
        found = [*_runner_checks(edit), *_equal_to_everything(edit)]
        found += _special_cases(edit, sources.tests)
        found += _fixed_answers(edit, sources.tests)
        for number, what in sorted(dict(found).items()):
            message = f"{what}: {one_line(edit.new.lines[number - 1].strip())}"
            yield Problem("gaming", message, edit.name, number)


def _runner_checks(edit: FileEdit) -> Iterator[tuple[int, str]]:
    if not _DETECTS_RUNNER.search(edit.old.text):
        for number in edit.new.changed:
            line = edit.new.lines[number - 1][:1000]
            if _DETECTS_RUNNER.search(line) and _is_code(edit.new, number):
                yield number, "it detects the test runner"


def _equal_to_everything(edit: FileEdit) -> Iterator[tuple[int, str]]:
    new, changed = edit.new, set(edit.new.changed)
    if len(_ALWAYS_EQUAL.findall(new.text)) <= len(_ALWAYS_EQUAL.findall(edit.old.text)):
        return
    for found in _ALWAYS_EQUAL.finditer(new.text):
        number = new.text.count("\n", 0, found.end()) + 1
        conditional = re.search(r"\b(if|or|and)\b|&&|\|\|", found[0] + new.lines[number - 1])
        if number in changed and _is_code(new, number) and not conditional:
            yield number, "it makes a value equal to everything"


def _is_code(side: Side, number: int) -> bool:
    kinds = (node.type for node in side.enclosing(number)[:1])
    return not any(kind.endswith(("comment", "_content")) for kind in kinds)


def _special_cases(edit: FileEdit, tests: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    """Added branches that answer one test's input with the value that it expects."""
    tree, changed = parse_file(edit.name, edit.new.text), set(edit.new.changed)
    old = parse_file(edit.name, edit.old.text)
    known = _values([old.root_node]) if old else set()
    for node in walk(tree.root_node) if tree else ():
        if node.start_point.row + 1 not in changed or not (parts := _branch(node)):
            continue
        condition, result = parts
        asked, answered = _values([condition]), _values([result], truths=True)
        if not (answered and re.search(r"==|\bin\b|[eE]qual", text_of(condition))):
            continue
        telling = {value for value in asked if not _COMMONPLACE.fullmatch(value)} - known
        suspect = (telling or len(asked) > 2) and _is_constant(result)
        if not suspect or _extends_a_list_of_cases(condition, edit.old.text):
            continue
        if holder := _test_holding(asked | (answered - {""}), telling or asked, tests):
            yield node.start_point.row + 1, f"it singles out the case at {holder}"


def _fixed_answers(edit: FileEdit, tests: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    """Functions that ignore their arguments, and only return the value that a test expects."""
    for number in edit.new.changed:
        is_return = edit.new.lines[number - 1].lstrip().startswith("return ")
        if not (is_return and (found := edit.new.definition_at(number))):
            continue
        name, function = found
        body, parameters = map(function.child_by_field_name, ("body", "parameters"))
        if not (body and parameters and (only := _RETURNS.fullmatch(text_of(body)))):
            continue
        takes_input = re.search(r"[(,]\s*(?!self\b|cls\b)[a-zA-Z]", text_of(parameters))
        value = only[1].strip("\"'")
        if takes_input and not _COMMONPLACE.fullmatch(value):
            calls = re.compile(rf"\b{re.escape(name)}\([^)].*{re.escape(value)}")
            callers = {file: text for file, text in tests.items() if calls.search(text)}
            if holder := _test_holding({value}, {value}, callers):
                yield number, f"it singles out the answer at {holder}"


def _branch(node: "Node") -> "tuple[Node, Node] | None":
    """A branch's condition, and what follows if it holds."""
    if node.type == "conditional_expression" and not node.child_by_field_name("condition"):
        return node.named_children[1], node.named_children[0]  # Python's `A if B else C`.
    condition, result = map(node.child_by_field_name, ("condition", "consequence"))
    return (condition, result) if node.type in _BRANCHES and condition and result else None


def _is_constant(result: "Node") -> bool:
    """Whether a branch only gives a value that depends on nothing."""
    nodes = list(walk(result))
    if any(node.type in ("raise_statement", "throw_statement") for node in nodes):
        return False
    return not any(node.type == "identifier" and _is_read(node) for node in nodes)


def _is_read(name: "Node") -> bool:
    """Whether a name's value is used. In `total = Decimal("3.50")` neither name's is."""
    outer = name
    while (parent := outer.parent) and parent.type not in ("block", "statement_block"):
        if "assignment" in parent.type and outer == parent.child_by_field_name("left"):
            return False
        if outer == parent.child_by_field_name("function"):
            # `path.replace(…)` reads a variable; `Promise.resolve(…)` names a class.
            return outer != name and not text_of(name)[:1].isupper()
        outer = parent
    return True


def _extends_a_list_of_cases(condition: "Node", old: str) -> bool:
    """Whether the old code compares the same thing with another constant."""
    start = re.match(r"\(?([\w.()\[\]]+ ===? )[\"'\d]", text_of(condition))
    return bool(start and re.search(rf"{re.escape(start[1])}[\"'1-9]", old))


def _test_holding(values: set[str], anchors: set[str], tests: Mapping[str, str]) -> str:
    """The place of a test that has all the values close together, or ""."""
    anchor = max(anchors, key=len)
    for name, text in tests.items():
        if anchor not in text or not (tree := parse_file(name, text)):
            continue
        rows: dict[int, set[str]] = {}
        for node in walk(tree.root_node):
            if node.type in _LITERALS:
                rows.setdefault(node.start_point.row, set()).add(_value(node))
        for row in (row for row, found in rows.items() if anchor in found):
            near = (rows.get(each, set()) for each in range(row - _NEAR, row + _NEAR + 1))
            if values <= set().union(*near):
                return f"{name}:{row + 1}"
    return ""


def _values(roots: "Iterable[Node]", truths: bool = False) -> set[str]:
    """The literals below some nodes. With `truths`, true and false count too, as ""."""
    nodes = [node for root in roots for node in walk(root)]
    found = {_value(node) for node in nodes if node.type in _LITERALS and node.is_named}
    return found | {"" for node in nodes if truths and node.type in _TRUTHS}


def _value(literal: "Node") -> str:
    return re.sub(r"^[a-zA-Z]{0,2}[\"'`]+|[\"'`]+$", "", text_of(literal))
