"""Finds the type checkers and linters that a project has both configured and installed. Blocks.

Invariant: no command here rewrites a file. A project's own script might, so it runs in a copy.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.verify.discovery.environment import project_programs
from acp_server.verify.discovery.files import has, listed, table_at, text_at, upwards
from acp_server.verify.discovery.hints import ci_lines
from acp_server.verify.discovery.javascript import script_command, scripts_in
from acp_server.verify.reports import Suite
from acp_server.verify.roles import is_test

_PYTHON = (".py", ".pyi")
_JAVASCRIPT = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".vue", ".svelte")
_TYPE_SCRIPTS = ("typecheck", "type-check", "check-types", "check:types", "test:types", "types")
_MYPY_TARGETS = lazy_pattern(r"^(files|packages|modules) *=", re.MULTILINE)


class Analyser(Data):
    """One run of a type checker or linter."""

    tool: str
    kind: Literal["types", "lint"]
    suite: Suite  # The command that is asked about, and where it runs.
    targets: tuple[str, ...] = ()  # Files or folders, from that place. With none, it checks all.
    flags: str = ""  # Shell words that only shape its output.
    in_copy: bool = False


def find_analysers(root: Path, changed: Sequence[str]) -> list[Analyser]:
    """The analysers for the changed files, each in the nearest folder that configures it.

    A tool gives its choices best first: the project's script comes before a command of our own.
    """
    finders = (
        (_PYTHON, (_mypy, _pyright, _ruff, _flake8)),
        (_JAVASCRIPT, (_typescript, _eslint, _biome)),
        ((".go",), (_go_vet,)),
        ((".rs",), (_clippy,)),
    )
    found: list[Analyser] = []
    for suffixes, tools in finders:
        names = [name for name in changed if name.endswith(suffixes) and name[0] != "/"]
        folders = {up for name in names for up in upwards(root, (root / name).parent)}
        for tool in tools:
            left = [root / name for name in names]
            for folder in sorted(folders, key=lambda each: (-len(each.parts), each)):
                own = [str(path.relative_to(folder)) for path in left if folder in path.parents]
                if own and (analyser := next(tool(_Place(root, folder, own)), None)):
                    found.append(analyser)
                    left = [path for path in left if folder not in path.parents]
    return list(dict.fromkeys(found))


class _Place(Data):
    """A folder that may configure a tool, with the changed files below it."""

    root: Path
    folder: Path
    files: list[str]

    def installed(
        self,
        kind: Literal["types", "lint"],
        command: str,
        targets: Sequence[str] = (),
        flags: str = "",
        tool: str = "",
    ) -> Iterator[Analyser]:
        """The analyser for a command, if its program is there."""
        program, path = shlex.split(command)[0], project_programs(self.root, self.folder)[0]
        search = os.pathsep.join([*map(str, path), os.environ.get("PATH", "")])
        if shutil.which(program, path=search):
            folder = str(self.folder.relative_to(self.root)).removesuffix(".")
            suite = Suite("plain", command, folder, tuple(map(str, path)))
            yield Analyser(tool or program, kind, suite, tuple(targets), flags)

    def script(self, kind: Literal["types", "lint"], *names: str) -> Iterator[Analyser]:
        scripts = scripts_in(self.folder)
        for name in names:
            if name in scripts and not re.search(r"--watch\b|tsc .*-w\b", scripts[name]):
                command = script_command(self.root, self.folder, name)
                found = self.installed(kind, command, tool=command)
                yield from (replace(analyser, in_copy=True) for analyser in found)

    def python_settings(self, tool: str, *own_files: str) -> str | None:
        """The names that a Python tool's settings set, a line each. None if it has no settings."""
        if own := next((name for name in own_files if has(self.folder, name)), ""):
            return text_at(self.folder / own)
        tools = table_at(self.folder / "pyproject.toml", "tool")
        if isinstance(tools.get(tool), dict):
            return "\n".join(f"{key} =" for key in tools[tool])
        shared = (text_at(self.folder / name) for name in ("setup.cfg", "tox.ini"))
        return next((text for text in shared if f"[{tool}]" in text.splitlines()), None)


def _mypy(place: _Place) -> Iterator[Analyser]:
    if (settings := place.python_settings("mypy", "mypy.ini", ".mypy.ini")) is None:
        return
    # Whole packages, since a changed signature breaks callers. Few projects check their tests.
    product = (name for name in place.files if not is_test(name))
    packages = sorted({_top_package(place.folder, name) for name in product})
    if _MYPY_TARGETS.search(settings):
        yield from place.installed("types", "mypy", flags="--no-pretty")
    elif packages:
        yield from place.installed("types", "mypy", packages, "--no-pretty")


def _top_package(folder: Path, name: str) -> str:
    path = Path(name)
    while path.parent.name and has(folder / path.parent, "__init__.py"):
        path = path.parent
    return str(path)


def _pyright(place: _Place) -> Iterator[Analyser]:
    if place.python_settings("pyright", "pyrightconfig.json") is not None:
        yield from place.installed("types", "pyright")


def _ruff(place: _Place) -> Iterator[Analyser]:
    if place.python_settings("ruff", "ruff.toml", ".ruff.toml") is not None:
        flags = "--no-fix-only --no-cache --force-exclude --output-format pylint"
        yield from place.installed("lint", "ruff check --no-fix", place.files, flags)


def _flake8(place: _Place) -> Iterator[Analyser]:
    if place.python_settings("flake8", ".flake8") is not None:
        yield from place.installed("lint", "flake8", place.files, "--format default")


def _typescript(place: _Place) -> Iterator[Analyser]:
    yield from place.script("types", *_TYPE_SCRIPTS)
    if has(place.folder, "tsconfig.json") and _is_dependency(place, "tsc"):
        flags = '--pretty false --incremental --tsBuildInfoFile "$ACP_TMP/tsc"'
        yield from place.installed("types", "tsc --noEmit", flags=flags)


def _eslint(place: _Place) -> Iterator[Analyser]:
    yield from place.script("lint", "lint")
    names = listed(place.folder)
    eslint = any(name.startswith(("eslint.config.", ".eslintrc")) for name in names)
    if eslint or table_at(place.folder / "package.json", "eslintConfig"):
        yield from place.installed("lint", "eslint", place.files, "--quiet --format stylish")


def _biome(place: _Place) -> Iterator[Analyser]:
    yield from place.script("lint", "lint")
    if has(place.folder, "biome.json", "biome.jsonc"):
        flags = "--no-errors-on-unmatched --max-diagnostics=none --diagnostic-level=error"
        yield from place.installed("lint", "biome lint", place.files, flags)


def _is_dependency(place: _Place, program: str) -> bool:
    """Whether the project has its own copy. Another version of a compiler finds other faults."""
    return any(has(up, f"node_modules/.bin/{program}") for up in upwards(place.root, place.folder))


def _go_vet(place: _Place) -> Iterator[Analyser]:
    if has(place.folder, "go.mod"):
        packages = sorted({os.path.dirname(name) or "." for name in place.files})
        yield from place.installed("lint", "go vet", packages, tool="go vet")


def _clippy(place: _Place) -> Iterator[Analyser]:
    configured = (
        has(place.folder, "clippy.toml", ".clippy.toml")
        or "lints.clippy" in text_at(place.folder / "Cargo.toml")
        or (place.folder == place.root and ci_lines(place.root, place.folder, r"cargo .*clippy"))
    )
    if configured and has(place.folder, "Cargo.toml"):
        flags = "--workspace --message-format short"
        yield from place.installed("lint", "cargo clippy", flags=flags, tool="clippy")
