"""Guesses fixes without a model: the small edits that real fixes often are. All of this is pure.

Each guess adds a check, a conversion or an argument, or swaps an operator or a name. None deletes a
statement, or copies an input or a result from the test: that passes tests without being a fix.
Only Python is guessed at, because only there can hundreds of edits be tried in seconds.
"""

import builtins
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from acp_server.core.messages import Data
from acp_server.features.fix.prompts import FailureShown
from acp_server.features.fix.ranking import Suspect
from acp_server.source import syntax
from acp_server.source.functions import Function
from acp_server.source.syntax import text_of

if TYPE_CHECKING:
    from tree_sitter import Node

SUSPECTS = 3
LINES = 25  # Of each suspect.
LONGEST_LINE = 200  # Characters. A longer one is data, or generated.

# The members of a group are mistaken for each other.
_GROUPS = (
    "== !=,< <= > >=,is|is not,in|not in,and or,+ -,+= -=,/ //,True False,min max,any all,"
    "strip lstrip rstrip,split rsplit,partition rpartition,find rfind,index rindex,lower upper,"
    "startswith endswith,match fullmatch search,append extend,break continue,floor ceil,keys values"
)
_ALIKE = [group.split("|" if "|" in group else " ") for group in _GROUPS.split(",")]
OLD = "\0"  # Stands for the text that an edit replaces. Source code never holds it.
_CONVERSIONS = (
    *(f"{name}({OLD})" for name in ("int", "str", "list", "tuple", "abs", "float")),
    *(f"{OLD}.{name}()" for name in ("lower", "upper", "strip", "copy")),
)
_BINDERS = ("assignment", "for_statement")
_VALUES = ("identifier", "attribute", "subscript", "call")
# What uses a value, and the field that holds it. Empty: any child.
_USERS = {
    **dict.fromkeys(("argument_list", "comparison_operator", "binary_operator"), ""),
    **dict.fromkeys(("return_statement", "interpolation", "yield"), ""),
    **dict.fromkeys(
        ("assignment", "augmented_assignment", "for_statement", "for_in_clause"), "right"
    ),
    "keyword_argument": "value",
    "subscript": "subscript",
    "attribute": "object",
}


class Guess(Data):
    """One edit: the bytes from `start` to `end` of a function's file become `text`."""

    function: Function
    start: int
    end: int
    text: str


@dataclass
class _Site:
    """A suspect function, with what the rules need to know of it."""

    node: "Node"
    nodes: list["Node"]  # On its suspect lines, the likeliest line first.
    source: str
    shown: FailureShown
    parameters: list[str]
    variables: list[str]  # With the parameters.

    def of_type(self, *types: str) -> list["Node"]:
        return [node for node in self.nodes if node.type in types]

    def variables_in(self, node: "Node") -> list[str]:
        """The variables and the attributes of `self` that a piece of code uses."""
        words = re.findall(r"(?<![\w.])(?:self\.\w+\b(?!\()|\w+)", text_of(node))
        return list(dict.fromkeys(w for w in words if w in self.variables or "." in w))


# Nodes that are each replaced, and by what.
Rewrite = tuple[Sequence["Node"], str]
Rule = Callable[[_Site], Iterable[Rewrite]]


def guesses(
    suspects: Sequence[Suspect], sources: dict[str, str], shown: FailureShown
) -> list[Guess]:
    """The likelier kinds of edit come first, each for all the suspects."""
    python = [each for each in suspects[:SUSPECTS] if each.function.language == "python"]
    sites = [(each.function, _site(each, sources[each.function.path], shown)) for each in python]
    found = (
        _guess(function, site, *rewrite)
        for rule in _RULES
        for function, site in sites
        for rewrite in rule(site)
    )
    return list({(g.function.path, g.start, g.end, g.text): g for g in found}.values())


def _site(suspect: Suspect, source: str, shown: FailureShown) -> _Site:
    function, root = suspect.function, syntax.parse("python", source).root_node
    whole = root.descendant_for_byte_range(function.start, function.end) or root
    nodes = list(syntax.walk(whole))
    lines = [line for line in suspect.lines if len(line.text) <= LONGEST_LINE][:LINES]
    ranks = {line.number - 1: rank for rank, line in enumerate(lines)}
    lists = (node for node in nodes if node.type == "parameters")
    given = (re.match(r"\w*", text_of(each)) for node in lists for each in node.named_children)
    parameters = [name[0] for name in given if name and name[0] not in ("", "self", "cls")]
    targets = (n.child_by_field_name("left") for n in nodes if n.type in _BINDERS)
    assigned = [
        word for n in targets if n for word in re.findall(r"(?:^|, )(\w+)(?=,|$)", text_of(n))
    ]
    body = whole.child_by_field_name("body") or whole
    ran = [n for n in nodes if n.start_point[0] in ranks and n.start_byte >= body.start_byte]
    ran.sort(key=lambda node: ranks[node.start_point[0]])
    return _Site(whole, ran, source, shown, parameters, list(dict.fromkeys(parameters + assigned)))


def _guess(function: Function, site: _Site, nodes: Sequence["Node"], form: str) -> Guess:
    data, at, text = site.node.text or b"", site.node.start_byte, ""
    nodes = sorted(nodes, key=lambda node: node.start_byte)
    end = nodes[0].start_byte
    for node in nodes:
        text += data[end - at : node.start_byte - at].decode() + form.replace(OLD, text_of(node))
        end = node.end_byte
    return Guess(function, nodes[0].start_byte, end, text)


def _catch(site: _Site) -> Iterator[Rewrite]:
    """Let a handler catch the error that the test ends with."""
    error = re.match(r"\w+", site.shown.failure)
    if not error or not hasattr(builtins, error[0]) or error[0] == "AssertionError":
        return
    for clause in (node for node in syntax.walk(site.node) if node.type == "except_clause"):
        caught = clause.named_children[0]
        caught = caught.named_children[0] if caught.type == "as_pattern" else caught
        if caught.type != "block":
            yield _joined(caught, error[0])


def _joined(node: "Node", entry: str) -> Rewrite:
    if node.type in ("tuple", "list", "set") and node.named_children:
        return [node.named_children[-1]], f"{OLD}, {entry}"
    return [node], f"({OLD}, {entry})"


def _pass_on(site: _Site) -> Iterator[Rewrite]:
    """Hand a parameter on to a call, under its own name."""
    for given in site.of_type("argument_list"):
        for name in (each for each in site.parameters if each not in site.variables_in(given)):
            if given.named_children:
                yield [given.named_children[-1]], f"{OLD}, {name}={name}"
            else:
                yield [given], f"({name}={name})"


def _swap(site: _Site) -> Iterator[Rewrite]:
    """Mend an operator, a well-known name, a small number or a `not`."""
    for node in site.nodes:
        text = text_of(node)
        if not node.named_children and node.type != "string_content":
            group = next((group for group in _ALIKE if text in group), [])
            yield from (([node], other) for other in group if other != text)
        if node.type == "integer" and text in ("0", "1", "2"):
            yield from (([node], str(int(text) + step)) for step in (1, -1))
        if node.type == "not_operator":
            yield [node], text_of(node.named_children[-1])


def _guard(site: _Site) -> Iterator[Rewrite]:
    """Keep an empty or missing value from a condition."""
    for condition in _conditions(site):
        old = f"({OLD})" if " or " in text_of(condition) else OLD
        for name in site.variables_in(condition):
            if name == text_of(condition):
                yield [condition], f"{name} is not None"
            elif f"not {name}" == text_of(condition):
                yield [condition], f"{name} is None"
            else:
                yield [condition], f"{name} is not None and {old}"
                yield [condition], f"{name} and {old}"
                yield [condition], f"{name} is None or {OLD}"
                yield [condition], f"not {name} or {OLD}"


def _conditions(site: _Site) -> Iterator["Node"]:
    for node in site.nodes:
        if condition := node.child_by_field_name("condition"):
            yield condition
        elif node.type == "conditional_expression":
            yield node.named_children[1]
        elif node.type == "if_clause":
            yield node.named_children[0]


def _convert(site: _Site) -> Iterator[Rewrite]:
    """Convert a value: in one place, in all of its line, or wherever the function uses it."""
    uses: dict[str, list[Node]] = {}
    for node in site.of_type(*_VALUES):
        if _is_used(node) and site.variables_in(node):
            uses.setdefault(text_of(node), []).append(node)
    for text, same in uses.items():
        rows = [list(nodes) for _, nodes in groupby(same, lambda node: node.start_point[0])]
        for nodes in (*rows, *([node] for node in same), same):
            yield from ((nodes, f) for f in _CONVERSIONS if all(_may_match(n, f) for n in nodes))
        if found := re.fullmatch(r"(?:int|str|list)\(([^(),]+)\)|(.+)\.\w+\(\)", text):
            yield from (([node], found[1] or found[2]) for node in same)


def _may_match(node: "Node", form: str) -> bool:
    """Whether a comparison could still hold. One that never does just switches its branch off."""
    if not node.parent or node.parent.type != "comparison_operator":
        return True
    texts = [text_of(each) for each in syntax.walk(node.parent) if each.type == "string_content"]
    if form.endswith((".lower()", ".upper()")):
        case = str.lower if "lower" in form else str.upper
        return bool(texts) and all(case(text) == text for text in texts)
    return form.endswith(".strip()") or (not texts and form.startswith(("int", "abs", "float")))


def _is_used(node: "Node") -> bool:
    parent = node.parent
    if not parent or parent.type not in _USERS:
        return False
    return not _USERS[parent.type] or parent.child_by_field_name(_USERS[parent.type]) == node


def _widen(site: _Site) -> Iterator[Rewrite]:
    """Add one of the test's marks to a list of characters, or a class to a list of classes."""
    marks = sorted(set(re.findall(r"[^\w\s]", site.shown.failure)))
    classes = sorted(set(re.findall(r"(?m)^class (\w+)", site.source)))[:40]
    classes += ["str", "bytes", "int", "float", "list", "tuple", "set", "frozenset", "dict"]
    for node in site.of_type("tuple", "list", "set"):
        entries = [text_of(each) for each in node.named_children]
        if entries and all(re.fullmatch(r"(['\"])\\?.\1", entry) for entry in entries):
            yield from (_joined(node, repr(mark)) for mark in marks)
        elif set(entries) & set(classes):
            yield from (_joined(node, name) for name in classes if name not in entries)
    for call in site.of_type("call"):
        if re.fullmatch(r"isinstance\([^,]+, [\w.]+\)", text_of(call)):
            tested = call.named_children[1].named_children[-1]
            yield from (_joined(tested, name) for name in classes if name != text_of(tested))


def _leave_early(site: _Site) -> Iterator[Rewrite]:
    """Return or skip before a statement that cannot take an empty or missing value."""
    returns = (node for node in syntax.walk(site.node) if node.type == "return_statement")
    known = [text_of(node) for node in returns if len(text_of(node).split()) <= 2]
    for node in site.nodes:
        if not node.parent or node.parent.type != "block" or not _begins_line(site, node):
            continue
        margin = _margin(site, node)
        step = "\t" if "\t" in margin else "    "
        head = (block := node.child_by_field_name("body")) and text_of(block)
        for name in site.variables_in(node):
            if head and name not in text_of(node).removesuffix(head):
                continue
            exits = dict.fromkeys([f"return {name}", *known, "return None", "continue"])
            for check in (f"{name} is None", f"not {name}"):
                yield from (
                    ([node], f"if {check}:\n{margin}{step}{x}\n{margin}{OLD}") for x in exits
                )


def _margin(site: _Site, node: "Node") -> str:
    row, column = node.start_point
    return site.source.split("\n", row + 1)[row][:column]


def _begins_line(site: _Site, node: "Node") -> bool:
    return _margin(site, node).isspace() and node.type not in ("comment", "function_definition")


def _other_attribute(site: _Site) -> Iterator[Rewrite]:
    """Use another of the file's attributes that begins alike, such as `is_open` for `is_new`."""
    names = sorted(set(re.findall(r"\.([a-z]+_\w+)", site.source)))
    for node in site.of_type("attribute"):
        if (own := node.child_by_field_name("attribute")) and text_of(own) in names:
            start = text_of(own).partition("_")[0] + "_"
            yield from (([own], n) for n in names if n.startswith(start) and n != text_of(own))


_RULES: tuple[Rule, ...] = (
    *(_catch, _pass_on, _guard, _widen, _convert),
    *(_swap, _leave_early, _other_attribute),
)
