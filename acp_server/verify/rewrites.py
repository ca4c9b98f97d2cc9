"""Compares two versions of a file by syntax, to tell whether its meaning changed.

Invariant: a file that we cannot parse has changed if its text has.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING

from acp_server.core.patterns import lazy_pattern
from acp_server.source.syntax import LARGEST, language_of, parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_DIRECTIVE = lazy_pattern(r"//go:|// ?\+build|#!|.*@(jest|vitest)-environment|// Output:")
# Kinds of file that we have no grammar for, but whose line comments we know.
_WITH_COMMENTS = (
    *(".toml", ".ini", ".cfg", ".sql", ".kt", ".swift", ".scala", ".dart", ".zig", ".ex", ".hs"),
    *(".pl", ".r", ".jl", ".vue", ".svelte", ".scss", ".cmake", "Makefile", "Dockerfile"),
)
_LINE_COMMENT = lazy_pattern(r"\s*(#|//|--|;)(\s|$)")
_EXAMPLES = {
    "python": lazy_pattern(r"^[ \t]*>>> .*(?:\n(?![ \t]*(?:>>> |\"\"\"|'''|$)).*)*", re.MULTILINE),
    "rust": lazy_pattern(r"^\s*//[/!] ```.*?^\s*//[/!] ```", re.MULTILINE | re.DOTALL),
}
_RUST_TEST = lazy_pattern(r"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b)")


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


def split_inline_tests(text: str) -> tuple[str, str]:
    """Split a Rust file into its code and its top-level items that are marked as tests."""
    if not _RUST_TEST.search(text):
        return text, ""
    data, code, tests = text.encode(errors="replace"), b"", b""
    start, marked = 0, False
    for node in parse("rust", text).root_node.children:
        if node.type == "attribute_item":
            marked = marked or bool(_RUST_TEST.match(text_of(node)))
        elif "comment" not in node.type:
            item = data[start : node.end_byte]
            code, tests = (code, tests + item) if marked else (code + item, tests)
            start, marked = node.end_byte, False
    return (code + data[start:]).decode(), tests.decode()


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
