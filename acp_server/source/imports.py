"""Writes the import that a name needs, and puts it into a file."""

import posixpath
import re
import sys
from collections.abc import Container
from importlib import import_module
from pathlib import PurePosixPath

from acp_server.source import syntax
from acp_server.source.definitions import Definition

# Where a bare name such as `deque` is looked for. The first that has it is taken.
_COMMON = "collections collections.abc typing itertools functools dataclasses pathlib decimal math"
_GO_PACKAGES = """bufio bytes cmp context encoding/base64 encoding/hex encoding/json errors fmt
    io log maps math math/rand net/http net/url os path/filepath reflect regexp slices sort
    strconv strings sync testing time unicode unicode/utf8"""
_NODE_MODULES = {name: name for name in ("crypto", "fs", "os", "path", "util", "assert")}
_STATEMENTS = {"import_statement", "import_from_statement", "future_import_statement"}


def imports_in(language: str, source: str) -> list[tuple[str, int, int]]:
    """The file's own import statements, each with its first and last line, counted from 1."""
    return [
        (syntax.text_of(node), node.start_point[0] + 1, node.end_point[0] + 1)
        for node in syntax.parse(language, source).root_node.named_children
        if node.type in (*_STATEMENTS, "import_declaration")
        or re.match(r"(const|let|var)\b[^=]*=\s*require\(", syntax.text_of(node))
    ]


def standard_import(language: str, name: str, source: str) -> str | None:
    """The statement that gets a name from the language's own library, if that has it."""
    if language == "go":
        paths = {path.rpartition("/")[2]: path for path in _GO_PACKAGES.split()}
        return f'import "{paths[name]}"' if name in paths else None
    if language != "python":
        if name in ("test", "describe", "it"):
            return _script_import(f"{{ {name} }}", "node:test", source)
        return _script_import(name, f"node:{name}", source) if name in _NODE_MODULES else None
    if name in sys.stdlib_module_names:
        return f"import {name}"
    homes = (m for m in _COMMON.split() if len(name) > 2 and name in dir(import_module(m)))
    return next((f"from {module} import {name}" for module in homes), None)


def project_import(wanted: Definition, path: str, source: str, files: Container[str]) -> str:
    """The statement with which the file `path` gets a definition from another of the project."""
    if wanted.language == "python":
        module = module_name(wanted.path, files)
        beside = posixpath.dirname(path) == posixpath.dirname(wanted.path)
        if beside and re.search(r"^from \.", source, re.M):
            module = "." + PurePosixPath(wanted.path).stem.removeprefix("__init__")
        return f"from {module} import {wanted.name}"
    target = posixpath.relpath(wanted.path, posixpath.dirname(path) or ".")
    if wanted.language != "javascript":
        target = posixpath.splitext(target)[0] + ".js" * bool(re.search(r"""\.js['"]""", source))
    return _script_import(f"{{ {wanted.name} }}", re.sub(r"^(?!\.\./)", "./", target), source)


def module_name(path: str, files: Container[str]) -> str:
    """The name under which Python imports a file, given the project's files."""
    file = PurePosixPath(path)
    parts = [] if file.stem == "__init__" else [file.stem]
    for folder in file.parents:
        if not folder.name or f"{folder}/__init__.py" not in files:
            break
        parts.insert(0, folder.name)
    return ".".join(parts)


def with_import(language: str, source: str, statement: str) -> str:
    lines, present = source.split("\n"), imports_in(language, source)
    head, _, name = statement.partition(" import ")
    plain = re.compile(rf"{re.escape(head)} import \w+(, \w+)*")
    same = (first - 1 for _, first, _ in present if plain.fullmatch(lines[first - 1]))
    if language == "python" and (row := next(same, None)) is not None:
        names = sorted([*lines[row].partition(" import ")[2].split(", "), name])
        lines[row] = f"{head} import {', '.join(names)}"
    elif language == "go" and present and present[-1][0].endswith(")"):
        _, first, last = present[-1]
        line = "\t" + statement.removeprefix("import ")
        at = next((n for n in range(first, last - 1) if not "" < lines[n] < line), last - 1)
        lines.insert(at, line)
    elif present:
        lines.insert(
            _place_among(present, statement) if language == "python" else present[-1][2], statement
        )
    else:
        at = _after_preamble(language, source)
        gap = [""] * (
            bool(lines[at : at + 1] != [""]) + (language == "python" and _defines(lines[at:]))
        )
        lines[at:at] = [*[""] * bool(at), statement, *gap]
    return "\n".join(lines)


def _defines(lines: list[str]) -> bool:
    """Whether a function or class begins within two lines, and so needs more room above it."""
    return any(re.match(r"(async )?def |class |@", line) for line in lines[:2])


def _place_among(present: list[tuple[str, int, int]], statement: str) -> int:
    """Where an import goes in the first run of imports, in the order that isort keeps."""

    def order(text: str) -> tuple[bool, bool, bool, bool, str]:
        verb, module = text.split()[:2]
        standard = module.partition(".")[0] in sys.stdlib_module_names
        return module != "__future__", not standard, module[0] == ".", verb == "from", module

    at = present[0][1] - 1
    for text, first, last in present:
        if order(text) > order(statement) or first > at + 3:
            break
        at = last
    return at


def _after_preamble(language: str, source: str) -> int:
    """How many lines the shebang, the docstring, `use strict` or the package clause take."""
    at = int(source.startswith("#!"))
    for node in syntax.parse(language, source).root_node.named_children:
        is_text = node.type == "expression_statement" and node.children[0].type == "string"
        if is_text or node.type == "package_clause":
            return node.end_point[0] + 1
        if node.type not in ("comment", "hash_bang_line"):
            break
    return at


def _script_import(what: str, module: str, source: str) -> str:
    if re.search(r"^(import|export)\b", source, re.M):
        return f"import {what} from '{module}';"
    return f"const {what} = require('{module}');"


def bindings(source: str) -> dict[str, list[tuple[str, str]]]:
    """For each name that a Python text imports: its module, and a statement for it alone."""
    found: dict[str, list[tuple[str, str]]] = {}
    for text, _, _ in imports_in("python", source):
        plain = re.sub(r"#.*|[()\\]", " ", text)
        head, _, names = " ".join(plain.split()).partition("import ")
        for each in filter(None, map(str.strip, names.split(","))):
            module = head.split()[1] if head else each.split()[0]
            name = each.split()[-1].partition(".")[0]
            found.setdefault(name, []).append((module, f"{head}import {each}"))
    return found


def without_unused(source: str) -> str:
    """Remove the standard packages that a Go file no longer uses, which its compiler refuses."""
    for path in _GO_PACKAGES.split():
        if not re.search(rf"\b{path.rpartition('/')[2]}\.\w", source):
            source = re.sub(rf'^(import |\t)"{path}"\n', "", source, flags=re.M)
    return re.sub(r"^import \(\s*\)\n\n?", "", source, flags=re.M)
