"""Finds the names that a source file uses and does not define."""

import builtins
import re
import symtable
import warnings
from typing import TYPE_CHECKING

from acp_server.source import syntax

if TYPE_CHECKING:
    from tree_sitter import Node

_PYTHON_OWN = {*dir(builtins), "__file__", "__path__", "__class__"}
SCRIPT_GLOBALS = frozenset(
    """AbortController Array ArrayBuffer BigInt Boolean Buffer DataView Date Error Function Infinity
    Intl JSON Map Math NaN Number Object Promise Proxy RangeError ReferenceError Reflect RegExp Set
    String Symbol SyntaxError TextDecoder TextEncoder TypeError URL URLSearchParams Uint8Array
    WeakMap WeakSet __dirname __filename afterEach arguments atob beforeEach btoa clearInterval
    clearTimeout console decodeURI decodeURIComponent document encodeURI encodeURIComponent exports
    fetch globalThis isFinite isNaN localStorage module navigator parseFloat parseInt performance
    process queueMicrotask require setInterval setTimeout structuredClone window""".split()  # noqa: SIM905
)
# A name inside one of these is being defined.
_PATTERNS = {
    *("formal_parameters", "required_parameter", "optional_parameter", "rest_pattern"),
    *("array_pattern", "pair_pattern", "import_clause", "import_specifier", "namespace_import"),
    *("parameter_declaration", "variadic_parameter_declaration", "type_parameter"),
}
_BINDERS = {"for_in_statement", "assignment_pattern", "short_var_declaration", "range_clause"}


def undefined_names(path: str, source: str) -> set[str]:
    """In Go these are only the names before a dot, since a package spans several files."""
    language = syntax.language_of(path)
    if language == "python":
        return _in_python(source)
    if not language:
        return set()
    nodes = list(syntax.walk(syntax.parse(language, source).root_node))
    names = [node for node in nodes if node.type in ("identifier", "package_identifier")]
    bound = {syntax.text_of(node) for node in names if _binds(node)}
    bound |= {syntax.text_of(n) for n in nodes if n.type.endswith("identifier_pattern")}
    if language != "go":
        bound |= {syntax.text_of(node) for node in nodes if node.type == "type_identifier"}
        return set(map(syntax.text_of, names)) - bound - SCRIPT_GLOBALS
    paths = (syntax.text_of(node) for node in nodes if node.type == "import_spec")
    bound |= {word for each in paths for word in re.findall(r"\w+", each)}
    dotted = (node for node in names if node.next_sibling and node.next_sibling.type == ".")
    return set(map(syntax.text_of, dotted)) - bound


def _in_python(source: str) -> set[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = symtable.symtable(source, "<sample>", "exec")
    except (SyntaxError, ValueError, RecursionError):
        return set()
    used, bound, waiting = set[str](), set[str](), [module]
    while waiting:
        table = waiting.pop()
        waiting += table.get_children()
        for symbol in table.get_symbols():
            # Python 3.11 takes any scope that is named `top` for the module.
            if table is module or (symbol.is_global() and not symbol.is_local()):
                defined = symbol.is_assigned() or symbol.is_imported()
                (bound if defined else used).add(symbol.get_name())
    return used - bound - _PYTHON_OWN


def _binds(node: "Node") -> bool:
    parent = node.parent
    if parent and parent.type == "expression_list":
        node, parent = parent, parent.parent
    if not parent:
        return False
    if parent.type in _BINDERS:
        return parent.child_by_field_name("left") == node
    if parent.type == "qualified_type":
        return False
    named = (*parent.children_by_field_name("name"), parent.child_by_field_name("parameter"))
    return node in named or (
        parent.type in _PATTERNS and parent.child_by_field_name("value") != node
    )
