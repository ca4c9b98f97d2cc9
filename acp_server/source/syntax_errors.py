"""Finds the syntax error that an edit adds to a file.

Invariant: pure, and silent when in doubt. What was wrong before the edit, such as a macro or a
template that no grammar knows, is not held against it.
"""

import ast
import json
import re
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING

from acp_server.config.json_files import without_extras
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.core.text import one_line
from acp_server.source import syntax
from acp_server.source.grammar_gaps import no_macro_explains, respelled

if TYPE_CHECKING:
    from tree_sitter import Node

_TAKES_COMMENTS = lazy_pattern(
    r"(^|/)(\.vscode|\.zed|\.devcontainer)/"
    r"|(^|/)([jt]sconfig[^/]*|\.[^/]*|deno|devcontainer|biome|turbo|appsettings[^/]*)\.json$"
)
_NEWER_PYTHON = lazy_pattern(
    r"""^\s*(type \w+|(async )?def \w+\[|class \w+\[|except\b.*,|lazy )|\b(r?[ft]|[ft]r)["']""",
    re.IGNORECASE,
)
_BRANCHES = lazy_pattern(
    r"^[ \t]*#[ \t]*(el|if(?!ndef))", re.MULTILINE
)  # Brackets need not pair up.
_WARNINGS = threading.Lock()  # The filter is shared by all threads.


class SyntaxProblem(Data):
    """A syntax error and its line."""

    line: int
    message: str
    certain: bool = True  # From the format's own parser, not from a grammar that approximates it.


def added_error(path: str, before: str | None, after: str) -> SyntaxProblem | None:
    before, after = (before or "").removeprefix("\ufeff"), after.removeprefix("\ufeff")
    if not after.strip() or max(len(before), len(after)) > syntax.LARGEST:
        return None
    language = syntax.language_of(path)
    if language == "python" and (comment := _comment_made_division(before, after)):
        return comment
    try:
        check = _own_parser(path)
        problem = check(after) if check else None
        if check and not (problem and before.strip() and check(before)):
            too_new = problem and language == "python" and _is_newer_python(after, problem)
            return None if too_new else problem
    except (RecursionError, MemoryError):  # Nested too deeply for the parser to say.
        return None
    if not language or language in ("json", "yaml"):  # What their parsers reject is a dialect.
        return None
    return _added_by_grammar(language, before, after)


def _own_parser(path: str) -> Callable[[str], SyntaxProblem | None] | None:
    suffix = PurePath(path).suffix.lower()
    return _jsonc if suffix == ".json" and _TAKES_COMMENTS.search(path) else _PARSERS.get(suffix)


def _python(text: str) -> SyntaxProblem | None:
    try:
        with _WARNINGS, warnings.catch_warnings(action="ignore"):
            # A whole compilation also finds a `return` that has slipped out of its function.
            compile(text, "<edit>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        return SyntaxProblem(error.lineno or 1, error.msg)
    except ValueError as error:
        return SyntaxProblem(1, str(error))
    return None


def _is_newer_python(text: str, problem: SyntaxProblem) -> bool:
    """Whether the error may be syntax from a newer Python.

    The project's Python may be newer than the one that we run on.
    """
    line = text.split("\n")[problem.line - 1 : problem.line]
    if "indent" in problem.message or not any(map(_NEWER_PYTHON.search, line)):
        return False
    return not syntax.parse("python", text).root_node.has_error


def _comment_made_division(before: str, after: str) -> SyntaxProblem | None:
    """Detect a Python comment written with `//`.

    `x = 1  # seconds` still parses with `//` for its `#`.
    """
    old, new = set(before.split("\n")), after.split("\n")
    swapped = {
        number
        for number, line in enumerate(new)
        if "//" in line and line not in old and line.replace("//", "#", 1) in old
    }
    for node in syntax.walk(syntax.parse("python", after).root_node) if swapped else ():
        if node.type == "//" and node.start_point[0] in swapped:
            return SyntaxProblem(node.start_point[0] + 1, "invalid syntax: a comment starts with #")
    return None


def _json(text: str) -> SyntaxProblem | None:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        return SyntaxProblem(error.lineno, error.msg)
    return None


def _jsonc(text: str) -> SyntaxProblem | None:
    text = without_extras(text)
    return _json(text) if text.strip() else None


def _json_lines(text: str) -> SyntaxProblem | None:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and (problem := _json(line)):
            return SyntaxProblem(number, problem.message)
    return None


def _toml(text: str) -> SyntaxProblem | None:
    import tomllib

    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message, _, place = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", place)
        return SyntaxProblem(int(line[1]) if line else text.rstrip().count("\n") + 1, message)
    return None


def _yaml(text: str) -> SyntaxProblem | None:
    import yaml

    if re.search(r"(?<!\$)\{\{|\{%", text):  # A template, which is YAML only once filled in.
        return None
    try:
        for _ in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        return SyntaxProblem(line, error.problem or "invalid YAML")
    except (yaml.YAMLError, ValueError) as error:
        return SyntaxProblem(1, one_line(str(error)))
    return None


def _xml(text: str) -> SyntaxProblem | None:
    from xml.parsers import expat

    try:
        expat.ParserCreate("utf-8").Parse(text.encode(errors="replace"), True)
    except expat.ExpatError as error:
        return SyntaxProblem(error.lineno, expat.ErrorString(error.code))
    return None


_PARSERS = {
    ".py": _python,
    ".pyi": _python,
    ".json": _json,
    ".ipynb": _json,
    ".jsonc": _jsonc,
    ".jsonl": _json_lines,
    ".toml": _toml,
    ".yaml": _yaml,
    ".yml": _yaml,
    ".xml": _xml,
    ".svg": _xml,
    ".csproj": _xml,
}


def _added_by_grammar(language: str, before: str, after: str) -> SyntaxProblem | None:
    found = _grammar_errors(language, after)
    if not found:
        return None
    known = Counter(map(_described, _grammar_errors(language, before)))
    # The grammar knows no preprocessor, and fails on many sound files that rely on it.
    # So a file with `#if` is checked only if it parsed before.
    if language in ("c", "cpp"):
        branches = (known or not before) and _BRANCHES.search(after)
        rows = [node.start_point[0] for node in found if _described(node) not in known]
        if branches or not no_macro_explains(after, rows):
            return None
    # Recovery moves old errors about when the text near them changes, so they are counted.
    if len(found) <= known.total():
        return None
    added = next((node for node in found if _described(node) not in known), found[-1])
    return SyntaxProblem(added.start_point[0] + 1, _described(added), certain=False)


def _grammar_errors(language: str, text: str) -> list["Node"]:
    found = list(_errors(syntax.parse(language, text).root_node))
    if found and (known := respelled(language, text)) != text:
        return min(found, list(_errors(syntax.parse(language, known).root_node)), key=len)
    return found


def _errors(root: "Node") -> Iterator["Node"]:
    """The innermost error nodes, which are nearest to their cause."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        broken = [child for child in node.children if child.has_error or child.is_error]
        if not broken and (node.has_error or node.is_error):
            yield node
        waiting += reversed(broken)


def _described(node: "Node") -> str:
    if node.is_missing:
        return f"missing {node.type}"
    return f"cannot parse: {one_line(syntax.text_of(node), 60)}"
