"""Parses source text into syntax trees, with tree-sitter.

Each grammar is a wheel of its own, so nothing is downloaded or compiled at run time. The library
and a grammar are imported when they are first needed.
"""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import islice
from pathlib import PurePath
from typing import TYPE_CHECKING

from acp_server.core.patterns import lazy_pattern

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Tree

LARGEST = 2_000_000  # Characters worth parsing. A tree takes fifty times the memory of its text.
MOST_TOKENS = 800_000
_TOKEN = lazy_pattern(r"\w+|\S|\n")
_SUFFIXES = {
    "bash": ".sh .bash",
    "c": ".c",
    "c_sharp": ".cs",
    "cpp": ".cc .cpp .cxx .h .hh .hpp .hxx",
    "go": ".go",
    "java": ".java",
    "javascript": ".js .cjs .mjs .jsx",
    "json": ".json .jsonc",
    "lua": ".lua",
    "php": ".php",
    "python": ".py .pyi",
    "ruby": ".rb",
    "rust": ".rs",
    "tsx": ".tsx",
    "typescript": ".ts .cts .mts",
    "yaml": ".yaml .yml",
}
_LANGUAGES = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
# The wheels that hold more than one grammar.
_SHARED = {"php": "php", "tsx": "typescript", "typescript": "typescript"}


def language_of(path: str | PurePath) -> str | None:
    """The name of the grammar for this file, if we have one."""
    return _LANGUAGES.get(PurePath(path).suffix.lower())


@cache
def grammar(language: str) -> "Language":
    from tree_sitter import Language

    wheel = import_module(f"tree_sitter_{_SHARED.get(language, language)}")
    return Language(getattr(wheel, f"language_{language}" if language in _SHARED else "language")())


def parse(language: str, text: str) -> "Tree":
    """Parse source text.

    It always returns a tree, so check `root_node.has_error`. Offsets in it count bytes of UTF-8.
    """
    from tree_sitter import Parser

    # A parser must not be shared between threads, and a new one costs microseconds.
    return Parser(grammar(language)).parse(text.encode(errors="replace"))


def is_too_large(text: str) -> bool:
    """Whether its tree could take more than about 200 MB. That depends on tokens, not length."""
    return len(text) > MOST_TOKENS and any(islice(_TOKEN.finditer(text), MOST_TOKENS, None))


def parse_file(path: str | PurePath, text: str) -> "Tree | None":
    """Parse a file, unless its language is unknown or it is too large."""
    language = language_of(path)
    return parse(language, text) if language and not is_too_large(text) else None


def walk(root: "Node") -> Iterator["Node"]:
    """Every node in the order of the source, however deeply they nest."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children)


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
