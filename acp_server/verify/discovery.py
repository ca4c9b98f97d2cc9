"""Finds a project's test suites from its files. These functions block, and run no command."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from acp_server.core.messages import Data
from acp_server.core.places import SKIPPED_FOLDERS
from acp_server.verify.reports import Runner, Suite
from acp_server.verify.roles import MAKEFILES, PYTHON_SUITE_FILE

Finder = Callable[[Path, Path], tuple[Runner, str] | None]

_PYTHON_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_PYTEST_SETTINGS = ("conftest.py", "tests/conftest.py", "pytest.ini", "pytest.toml")
NOT_SEARCHED = SKIPPED_FOLDERS | {"venv", "env", "site-packages", "target", "build", "vendor"}
_FOLDERS_SEARCHED = 2000
_SHELL_SYNTAX = re.compile(r"[;&|<>`\n#]|\$\(")
_KNOWN_COMMANDS: dict[Runner, str] = {
    "pytest": r"((uv|poetry|pdm) run (--\S+ )*)?(\S*python[\d.]* -m |\S*/)?pytest",
    "unittest": r"\S*python[\d.]* -m unittest",
    "cargo": r"cargo test",
    "go": r"go test",
    "node": r"node (--\S+ )*--test",
    "vitest": r"(npx )?vitest",
    "jest": r"(npx )?jest",
}


class FoundSuites(Data):
    """The test suites that were found, and the files that none covers."""

    suites: tuple[Suite, ...]
    untested: tuple[str, ...] = ()  # The files that no suite was found for.


def discover(root: Path, names: Iterable[str] = (), configured: str | None = None) -> FoundSuites:
    """Find the nearest suite for each file or, with no files, the whole workspace's suites."""
    if configured:
        return FoundSuites((configured_suite(root, configured),))
    if not (names := list(names)):
        return FoundSuites(_all_suites(root))
    known: dict[tuple[Path, Finder], Suite | None] = {}
    nearest = {name: _nearest(root, name, known) for name in names}
    suites = dict.fromkeys(suite for suite in nearest.values() if suite)
    return FoundSuites(tuple(suites), tuple(name for name in names if not nearest[name]))


def configured_suite(root: Path, command: str) -> Suite:
    """Make a suite of the user's check command, recognising a plain call of a known runner."""
    command = command.strip()
    if command in ("npm test", "npm run test") and (found := _npm(root, root)):
        return Suite(found[0], command)
    return Suite(_runner_of(command), command)


def _runner_of(command: str) -> Runner:
    plain = re.sub(r"^(cross-env )?(\w+=\S* )*", "", command)
    if _SHELL_SYNTAX.search(command) or " -- " in command or "PYTHONPATH=" in command:
        return "plain"
    known = (r for r, start in _KNOWN_COMMANDS.items() if re.match(rf"(?:{start})( |$)", plain))
    return next(known, "plain")


def _nearest(root: Path, name: str, known: dict[tuple[Path, Finder], Suite | None]) -> Suite | None:
    """Find the suite closest to a file.

    Code counts only for its language's runner or a Makefile.
    """
    own = _BY_SUFFIX.get(Path(name).suffix)
    rounds: list[tuple[Finder, ...]] = [(own,), (_make,)] if own else [(*_LANGUAGES, _make)]
    for finders in rounds:
        for folder in (root / parent for parent in Path(name).parents):
            for finder in finders:
                if (folder, finder) not in known:
                    known[folder, finder] = _suite(root, folder, finder)
                if suite := known[folder, finder]:
                    return suite
    return None


def _all_suites(root: Path) -> tuple[Suite, ...]:
    """Find the top folder's suites or, if it has none, those one or two folders down."""
    level = [root]
    for _ in range(3):
        found = [suite for folder in level for suite in _suites_in(root, folder)]
        if found:
            return tuple(found)
        level = [inner for folder in level for inner in _inner_folders(folder)][:200]
    return ()


def _suites_in(root: Path, folder: Path) -> list[Suite]:
    suites = [suite for finder in _LANGUAGES if (suite := _suite(root, folder, finder))]
    return suites or list(filter(None, [_suite(root, folder, _make)]))


def _suite(root: Path, folder: Path, finder: Finder) -> Suite | None:
    found = finder(root, folder)
    return Suite(*found, "" if folder == root else str(folder.relative_to(root))) if found else None


def _python(root: Path, folder: Path) -> tuple[Runner, str] | None:
    is_project = folder == root or any(os.path.isfile(folder / name) for name in _PYTHON_PROJECT)
    if not is_project or not _has_python_tests(folder):
        return None
    upwards = [up for up in (folder, *folder.parents) if up.is_relative_to(root)]
    wants_pytest = any(os.path.exists(folder / name) for name in _PYTEST_SETTINGS) or any(
        "pytest" in text_at(folder / name) for name in _PYTHON_PROJECT
    )
    locked = shutil.which("uv") and any((up / "uv.lock").exists() for up in upwards)
    for environment in (up / name for up in upwards for name in (".venv", "venv", "env")):
        has_pytest = os.path.exists(environment / "bin/pytest")
        # A sync that failed leaves an empty environment, which only uv would fill.
        unfilled = locked and wants_pytest and not has_pytest
        if os.path.exists(environment / "bin/python") and not unfilled:
            python = shlex.quote(os.path.relpath(environment / "bin/python", folder))
            return _module(python, wants_pytest or has_pytest)
    if locked:
        return _module(f"uv run --frozen {_pytest_option(folder)}python", wants_pytest)
    python = "python" if shutil.which("python") else "python3"
    pytest = shutil.which("pytest")
    if pytest and Path(pytest).parent != Path(shutil.which(python) or "").parent:
        return "pytest", "pytest"
    return _module(python, wants_pytest or bool(pytest))


def _pytest_option(folder: Path) -> str:
    """Return the uv option that installs pytest. By default uv installs only the `dev` group."""
    import tomllib

    with suppress(ValueError, AttributeError):
        manifest = tomllib.loads(text_at(folder / "pyproject.toml"))
        groups = manifest.get("dependency-groups", {})
        extras = manifest.get("project", {}).get("optional-dependencies", {})
        options = [
            f"--{kind}={shlex.quote(name)} "
            for kind, lists in (("group", groups), ("extra", extras))
            for name, packages in lists.items()
            if "'pytest" in str(packages)
        ]
        return "" if "--group=dev " in options else next(iter(options), "")
    return ""


def _module(python: str, pytest: bool) -> tuple[Runner, str]:
    runner: Runner = "pytest" if pytest else "unittest"
    return runner, f"{python} -m {runner}"


def _has_python_tests(top: Path) -> bool:
    folders = [top]
    for folder in folders:  # It grows as we go.
        for name in _listed(folder):
            if PYTHON_SUITE_FILE.fullmatch(name):
                return True
        if len(folders) < _FOLDERS_SEARCHED:
            folders += _inner_folders(folder)
    return False


def _npm(root: Path, folder: Path) -> tuple[Runner, str] | None:
    try:
        script = json.loads(text_at(folder / "package.json"))["scripts"]["test"].strip()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    if not script or "no test specified" in script:
        return None
    # npm hands our flags to the script's last command.
    runner = _runner_of(script.rpartition("&&")[2].strip())
    known = runner in ("vitest", "jest", "node") and "--test-reporter" not in script
    return runner if known else "plain", "npm test"


def _cargo(root: Path, folder: Path) -> tuple[Runner, str] | None:
    manifest = text_at(folder / "Cargo.toml")
    flags = " --workspace" if re.search(r"^\[workspace\b", manifest, re.MULTILINE) else ""
    return ("cargo", f"cargo test{flags}") if manifest else None


def _go(root: Path, folder: Path) -> tuple[Runner, str] | None:
    return ("go", "go test ./...") if os.path.isfile(folder / "go.mod") else None


def _make(root: Path, folder: Path) -> tuple[Runner, str] | None:
    text = "\n".join(text_at(folder / name) for name in MAKEFILES)
    has_target = re.search(r"^([\w-]+ +)*test( +[\w-]+)* *:(?!:?=)", text, re.MULTILINE)
    return ("plain", "make test") if has_target else None


def _inner_folders(folder: Path) -> list[Path]:
    names = (name for name in _listed(folder) if name[0] != "." and name not in NOT_SEARCHED)
    paths = (folder / name for name in names if "." not in name)
    return [path for path in paths if os.path.isdir(path) and not os.path.islink(path)]


def _listed(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))
    return []


def text_at(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8-sig", "replace") if file.is_file() else ""
    return ""


_LANGUAGES: tuple[Finder, ...] = (_python, _npm, _cargo, _go)
_BY_SUFFIX: dict[str, Finder] = {
    ".py": _python,
    ".rs": _cargo,
    ".go": _go,
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"), _npm),
    **dict.fromkeys((".vue", ".svelte"), _npm),
}
