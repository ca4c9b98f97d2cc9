"""Compares two versions of a file by syntax, to tell whether its code or its tests changed.

Invariant: a test counts as unaltered only if it still begins with everything that it did before. A
file that we cannot parse has changed if its text has.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING

from acp_server.source.syntax import LARGEST, language_of, parse, text_of, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_IMPORTS = ("import_", "future_import_", "use_declaration", "preproc_include", "using_directive")
_GROUPS = ("class_definition", "class_declaration", "mod_item")
_GROUP_CALL = re.compile(r"(describe|suite|context)\s*\(")
_BLOCKS = ("block", "statement_block", "statement_list", "declaration_list", "class_body")
_DIRECTIVE = re.compile(r"//go:|// ?\+build|#!|.*@(jest|vitest)-environment|// Output:")
# Appended to a test, these could still turn its failure into something else.
_ESCAPES = re.compile(r"skip|xfail|\bonly\b|\btodo\b|\byield\b|exit\b", re.IGNORECASE)
# Kinds of file that we have no grammar for, but whose line comments we know.
_WITH_COMMENTS = (
    *(".toml", ".ini", ".cfg", ".sql", ".kt", ".swift", ".scala", ".dart", ".zig", ".ex", ".hs"),
    *(".pl", ".r", ".jl", ".vue", ".svelte", ".scss", ".cmake", "Makefile", "Dockerfile"),
)
_LINE_COMMENT = re.compile(r"\s*(#|//|--|;)(\s|$)")
_EXAMPLES = {
    "python": re.compile(r"^[ \t]*>>> .*(?:\n(?![ \t]*(?:>>> |\"\"\"|'''|$)).*)*", re.MULTILINE),
    "rust": re.compile(r"^\s*//[/!] ```.*?^\s*//[/!] ```", re.MULTILINE | re.DOTALL),
}

Unit = tuple[str, "list[Node]"]  # A test, a helper or any other statement, with its name.


def same_meaning(name: str, before: str | None, after: str | None) -> bool:
    """Whether only comments, docstrings or layout differ."""
    language = language_of(name)
    if before is None or after is None or before == after:
        return False  # Binary, or it is the mode or the encoding that changed.
    if language is None:
        return name.endswith(_WITH_COMMENTS) and _same_but_comments(before, after)
    if max(len(before), len(after)) > LARGEST:
        return _same_but_comments(before, after)
    old, new = parse(language, before).root_node, parse(language, after).root_node
    if (old.type, old.has_error) != (new.type, new.has_error):
        return False
    parts = _parts(old), _parts(new)
    return len(parts[0]) == len(parts[1]) and all(map(_same_shape, *parts))


def examples_changed(name: str, before: str, after: str) -> bool:
    pattern = _EXAMPLES.get(language_of(name) or "python")  # Text files hold Python's.
    if not (pattern and (">>> " in before or "```" in before)):
        return False
    old, new = (Counter(" ".join(e.split()) for e in pattern.findall(t)) for t in (before, after))
    return bool(old - new)


def altered_tests(name: str, before: str | None, after: str | None) -> list[str]:
    """The tests and helpers of this file that were changed, removed or defined a second time."""
    language = language_of(name)
    if language is None or before is None or not after:
        return [name] if before != "" else []
    old, new = (list(_units(parse(language, text).root_node, name)) for text in (before, after))
    return _altered(old, new)


def inline_tests_differ(before: str, after: str) -> bool:
    old, new = ([list(map(_shape, nodes)) for _, nodes in _inline("", t)] for t in (before, after))
    return old != new


def altered_inline_tests(name: str, before: str, after: str) -> list[str]:
    return _altered(_inline(name, before), _inline(name, after))


def adds_only_fixtures(before: str, after: str) -> bool:
    """Whether a conftest.py only gained fixtures.

    Anything else can change how every test is run and reported.
    """
    old, new = (list(_units(parse("python", text).root_node, "")) for text in (before, after))
    known = [list(map(_shape, nodes)) for _, nodes in old]
    added = (text_of(nodes[0]) for _, nodes in new if list(map(_shape, nodes)) not in known)
    fixtures = all(re.match(r"@(\w+\.)?fixture", text) and "autouse" not in text for text in added)
    return fixtures and not _altered(old, new)


def _altered(old: list[Unit], new: list[Unit]) -> list[str]:
    waiting: dict[str, list[list[Node]]] = {}
    for name, nodes in new:
        waiting.setdefault(name, []).append(nodes)
    altered = []
    for name, nodes in old:
        match = next((each for each in waiting.get(name, ()) if _all_extend(nodes, each)), None)
        if match is None:
            altered.append(name)
        else:
            waiting[name].remove(match)
    # In Python, a second definition takes the place of the first.
    defined = {name for name, nodes in old if nodes[-1].type.endswith("_definition")}
    return list(dict.fromkeys(altered + [name for name in sorted(defined) if waiting.get(name)]))


def _units(parent: "Node", prefix: str) -> Iterator[Unit]:
    attributes: list[Node] = []  # Rust's stand beside the item that they belong to.
    for node in _parts(parent):
        if not node.is_named or node.type.startswith(_IMPORTS) or _is_require(node):
            continue
        if node.type == "attribute_item":
            attributes.append(node)
            continue
        title = _title(node)
        name = f"{prefix}::{title}" if title else prefix
        if body := _group_body(node):
            yield name, [*attributes, *_all_but(node, body)]
            yield from _units(body, name)
        else:
            yield name, [*attributes, node]
        attributes = []


def _inline(name: str, text: str) -> list[Unit]:
    """List a Rust file's items that are marked as tests, or are inside a module that is."""
    units = list(_units(parse("rust", text).root_node, name))
    marked = [
        unit
        for unit, nodes in units
        if any(n.type == "attribute_item" and re.search(r"\btest\b", text_of(n)) for n in nodes)
    ]
    return [unit for unit in units if any(f"{unit[0]}::".startswith(f"{m}::") for m in marked)]


def _group_body(node: "Node") -> "Node | None":
    """The inside of a class, a module or a `describe`, where tests can be added."""
    inner = node.child_by_field_name("definition") or node
    if inner.type in _GROUPS:
        return inner.child_by_field_name("body")
    if node.type == "expression_statement" and _GROUP_CALL.match(text_of(node)):
        return next((each for each in walk(node) if each.type == "statement_block"), None)
    return None


def _all_but(node: "Node", body: "Node") -> Iterator["Node"]:
    for part in _parts(node):
        if not part.start_byte <= body.start_byte < part.end_byte:
            yield part
        elif part != body:
            yield from _all_but(part, body)


def _title(node: "Node") -> str:
    inner = node.child_by_field_name("definition") or node
    if name := inner.child_by_field_name("name"):
        return text_of(name)
    found = re.match(r"""(?:await )?[\w.]+\s*\(\s*(["'`])(.*?)\1""", text_of(node))
    return found[2] if found else ""


def _is_require(node: "Node") -> bool:
    return bool(re.fullmatch(r"(const|let|var) [^=]+= require\([^()]*\);?", text_of(node)))


def _all_extend(old: "list[Node]", new: "list[Node]") -> bool:
    return len(old) == len(new) and all(map(_extends, old, new))


def _extends(old: "Node", new: "Node") -> bool:
    """Whether `new` is `old`, perhaps with more statements at its end or more rows of cases."""
    if _same_shape(old, new):
        return True
    if old.type != new.type or _is_text(old):
        return False
    before, after = _parts(old), _parts(new)
    if _is_body(old) or _is_table(old):
        before, after = ([part for part in parts if part.is_named] for parts in (before, after))
        added, after = after[len(before) :], after[: len(before)]
        if any(_ESCAPES.search(text_of(part)) for part in added):
            return False
    return _all_extend(before, after)


def _is_body(node: "Node") -> bool:
    """Whether the node is a test's body, to which statements may safely be added.

    Helpers and fixtures do not count: their last statement runs before the assertions.
    """
    owner = node.parent
    if node.type not in _BLOCKS or owner is None:
        return False
    if owner.type == "block":  # Go's statements have a node of their own.
        return _is_body(owner)
    if owner.type in ("arrow_function", "function_expression"):
        call = owner.parent and owner.parent.parent
        return bool(call and re.match(r"(it|test)\s*\(", text_of(call)))
    marked = owner.prev_named_sibling and text_of(owner.prev_named_sibling) == "#[test]"
    return bool(marked) or (owner.type not in _GROUPS and _title(owner).lower().startswith("test"))


def _is_table(node: "Node") -> bool:
    """Whether the node holds the rows of `parametrize`, `test.each` or a table-driven Go test."""
    parent = node.parent
    if node.type == "literal_value" and parent:
        return bool(re.match(r"(\[\]|map\[string\])struct", text_of(parent)))
    if node.type not in ("list", "array") or not (parent and parent.parent):
        return False
    function = parent.parent.child_by_field_name("function")
    return bool(function and text_of(function).endswith((".parametrize", ".each")))


def _parts(node: "Node") -> "list[Node]":
    return [child for child in node.children if not _is_noise(child)]


def _is_noise(node: "Node") -> bool:
    if "comment" in node.type:
        return not _DIRECTIVE.match(text_of(node))
    if node.type == "expression_statement" and node.child_count == 1:
        return node.children[0].type == "string" and text_of(node).lstrip("r")[0] in "'\""
    return node.type == "line_continuation"


def _same_shape(old: "Node", new: "Node") -> bool:
    """Whether two nodes are the same code. Untouched nodes, the usual case, are not walked."""
    untouched = (old.type, old.start_point[1], old.text) == (new.type, new.start_point[1], new.text)
    return untouched or _shape(old) == _shape(new)


def _shape(root: "Node") -> list[str]:
    """The tree as a flat list, which differs exactly if the code does."""
    shape: list[str] = []
    waiting: list[Node | None] = [root]
    while waiting:
        node = waiting.pop()
        if node is None:
            shape.append(")")
        elif _is_text(node):
            shape.append(text_of(node))
        else:
            shape.append(f"({node.type}")
            waiting += [None, *reversed(_parts(node))]
    return shape


def _is_text(node: "Node") -> bool:
    """Whether to compare the node as text.

    Some grammars give no node to a string's plain characters.
    """
    return node.child_count == 0 or any(w in node.type for w in ("string", "scalar", "heredoc"))


def _same_but_comments(before: str, after: str) -> bool:
    return all(old == new for old, new in zip_longest(_uncommented(before), _uncommented(after)))


def _uncommented(text: str) -> Iterator[str]:
    lines = (line.rstrip() for line in text.split("\n"))
    return (line for line in lines if line and not _LINE_COMMENT.match(line))
