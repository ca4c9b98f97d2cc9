"""Renames a function, class or value in a file, by its syntax tree.

It knows no types. So it leaves a use alone where the name may mean something else, and the tests
have the last word.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from acp_server.source import syntax
from acp_server.source.definitions import Definition, definitions_in

if TYPE_CHECKING:
    from tree_sitter import Node

_ACCESSES = {"attribute", "member_expression", "selector_expression", "qualified_type"}
_IMPORT = r"\b(?:import|export|require)\b"
_BUILT_IN = {name for kind in (dict, list, set, str) for name in dir(kind)} | {"push", "map", "has"}


def renamed(path: str, source: str, old: Definition, new: str, unique: bool) -> str:
    """The file with `old` under its new name. `unique`: no other definition has that name."""
    tree = syntax.parse_file(path, source)
    if not tree or old.name not in source:
        return source
    spelt = (n for n in syntax.walk(tree.root_node) if n.text == old.name.encode())
    leaves = [node for node in spelt if not node.child_count]
    uses = (
        _of_member(path, leaves, old, unique)
        if old.owner
        else _of_global(path, source, leaves, old)
    )
    data = source.encode(errors="replace")
    for node in reversed(list(uses)):
        data = data[: node.start_byte] + new.encode() + data[node.end_byte :]
    # Examples in docstrings are run as tests.
    call = rf"^(\s*(?:>>>|\.\.\.) .*?)\b{re.escape(old.name)}\b"
    return re.sub(call, rf"\g<1>{new}", data.decode(), flags=re.M) if unique else data.decode()


def mentions(source: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w$]){re.escape(name)}(?![\w$])", source))


def _of_member(path: str, leaves: list["Node"], old: Definition, unique: bool) -> Iterator["Node"]:
    for node in leaves:
        inside = path == old.path and _class_of(node) in (old.owner, "")
        if (receiver := _receiver(node)) is None:
            if path == old.path and _is_name_of(node, old):
                yield node
        elif (
            (unique and old.name not in _BUILT_IN)
            or receiver == old.owner
            or (inside and receiver in ("self", "cls", "this"))
        ):
            yield node


def _of_global(path: str, source: str, leaves: list["Node"], old: Definition) -> Iterator["Node"]:
    home = PurePosixPath(old.path)
    same_package = old.language == "go" and PurePosixPath(path).parent == home.parent
    has_own = any(d.name == old.name and not d.owner for d in definitions_in(path, source))
    imported = "import *" in source or any(re.search(_IMPORT, _statement(n)) for n in leaves)
    visible = path == old.path or (not has_own and (same_package or imported))
    modules = {home.stem, *home.parts[:-1], *(["exports"] if visible else [])}
    for node in leaves:
        if (receiver := _receiver(node)) is not None:
            if receiver in modules:
                yield node
        elif visible and node.type == "string_content":
            if _statement(node).startswith("__all__"):
                yield node
        elif visible and "identifier" in node.type and not _means_another(node):
            yield node


def _receiver(node: "Node") -> str | None:
    """For the `b` of `x.a.b`, the word `a`. None for a name that follows no dot."""
    parent = node.parent
    if parent and parent.type in _ACCESSES and parent.named_children[0] != node:
        return syntax.text_of(parent.named_children[0]).rpartition(".")[2]
    return None


def _is_name_of(node: "Node", old: Definition) -> bool:
    parent = node.parent
    names = parent and (parent.child_by_field_name("name"), parent.child_by_field_name("left"))
    return node in (names or ()) and old.first <= node.start_point[0] + 1 <= old.last


def _means_another(node: "Node") -> bool:
    """Whether it is a key, a keyword argument, a method's name or some function's parameter."""
    parent = node.parent
    if node.type in ("property_identifier", "field_identifier") or not parent:
        return True
    if parent.child_by_field_name("name") == node:
        return parent.type == "keyword_argument" or bool(parent.parent and _class_of(parent))
    for outer in _ancestors(node):
        given = outer.child_by_field_name("parameters")
        for each in given.named_children if given else ():
            if re.match(rf"\W*{re.escape(syntax.text_of(node))}\b", syntax.text_of(each)):
                return True
    return False


def _class_of(node: "Node") -> str:
    classes = (n for n in _ancestors(node) if n.type in ("class_definition", "class_declaration"))
    name = next((each.child_by_field_name("name") for each in classes), None)
    return syntax.text_of(name) if name else ""


def _statement(node: "Node") -> str:
    """The start of the innermost statement or declaration that holds the node."""
    holders = (n for n in _ancestors(node) if n.type.endswith(("_statement", "_declaration")))
    return syntax.text_of(next(holders, node))[:2000]


def _ancestors(node: "Node") -> Iterator["Node"]:
    while node.parent:
        node = node.parent
        yield node
