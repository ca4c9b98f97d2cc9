"""Lists a source file's definitions, from its syntax tree."""

from pathlib import PurePath
from typing import TYPE_CHECKING

from acp_server.core.messages import Data
from acp_server.core.text import one_line
from acp_server.source.syntax import parse_file, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# The grammars' names for definitions. They differ, but no name means something else in another.
_FUNCTIONS = frozenset(
    """function_definition function_declaration generator_function_declaration function_item
    function_signature function_signature_item method_definition method_declaration method_elem
    method_signature abstract_method_signature constructor_declaration property_declaration method
    singleton_method macro_definition""".split()  # noqa: SIM905
)
_TYPES = frozenset(
    """class_definition class_declaration abstract_class_declaration interface_declaration
    enum_declaration struct_declaration record_declaration trait_declaration namespace_declaration
    namespace_definition internal_module type_alias_declaration type_alias_statement type_spec
    type_definition struct_item enum_item union_item trait_item impl_item mod_item type_item
    const_item static_item""".split()  # noqa: SIM905
)
_TYPES_IF_WITH_BODY = {"class_specifier", "struct_specifier", "enum_specifier", "union_specifier"}
_TYPES_IF_NAMED = {"class", "module"}  # Ruby's. Python's root is a `module` too.
_BINDINGS = {"variable_declarator", "public_field_definition", "field_definition"}
_FUNCTION_VALUES = {"arrow_function", "function_expression"}


class Symbol(Data):
    """One definition in an outline, such as a class or a function."""

    depth: int
    first_line: int
    last_line: int
    header: str


def outline(path: PurePath, text: str) -> list[Symbol] | None:
    """List the definitions in source order, without those inside functions.

    Returns None for an unknown language, or a text too large to parse.
    """
    if not (tree := parse_file(path, text)):
        return None
    symbols = []
    waiting = [(tree.root_node, 0)]
    while waiting:
        node, depth = waiting.pop()
        is_function = _is_function(node)
        if is_function or _is_type(node):
            lines = node.start_point[0] + 1, node.end_point[0] + 1
            symbols.append(Symbol(depth, *lines, _header(node)))
            depth += 1
        if not is_function:
            waiting += ((child, depth) for child in reversed(node.named_children))
    return symbols


def _is_function(node: "Node") -> bool:
    if node.type in _BINDINGS:
        value = node.child_by_field_name("value")
        return value is not None and value.type in _FUNCTION_VALUES
    if node.type in ("declaration", "field_declaration"):  # A prototype, in C and C++.
        declarator = node.child_by_field_name("declarator")
        return declarator is not None and declarator.type == "function_declarator"
    return node.type in _FUNCTIONS


def _is_type(node: "Node") -> bool:
    if node.type in _TYPES_IF_WITH_BODY:
        return node.child_by_field_name("body") is not None
    if node.type in _TYPES_IF_NAMED:
        return node.child_by_field_name("name") is not None
    return node.type in _TYPES


def _header(node: "Node") -> str:
    owner = node.child_by_field_name("value") if node.type in _BINDINGS else node
    body = owner.child_by_field_name("body") if owner else None
    if body is None:
        return one_line(text_of(node).partition("\n")[0].rstrip(" {;"), 160)
    comments = [child.start_byte for child in node.children if child.type == "comment"]
    size = min([body.start_byte, *comments]) - node.start_byte
    return one_line((node.text or b"")[:size].decode(errors="replace").rstrip().rstrip(":"), 160)
