"""Finds a Python project's test command: pytest, Django's or unittest."""

import os
import shlex
import shutil
from pathlib import Path

from acp_server.verify.discovery.files import folders_below, has, listed, table_at, text_at
from acp_server.verify.discovery.hints import agreed_flags, ci_lines
from acp_server.verify.discovery.python_environments import python_environment, python_manager
from acp_server.verify.reports import Suite
from acp_server.verify.roles import PYTHON_SUITE_FILE

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "manage.py")
_PYTEST_SETTINGS = ("conftest.py", "tests/conftest.py", "pytest.ini", "pytest.toml")
_PYTEST_FLAGS = r"--ds[= ][\w.]+|--(?:import|asyncio)-mode[= ]\w+|--benchmark-disable"
_DJANGO_SCRIPTS = ("runtests.py", "tests/runtests.py", "manage.py", "tests/manage.py")
_DJANGO_SETTINGS = ("tests/settings.py", "tests/test_settings.py", "test_settings.py")


def find(root: Path, folder: Path) -> Suite | None:
    if not (folder == root or has(folder, *MANIFESTS)) or not _has_tests(folder):
        return None
    in_ci = ci_lines(root, folder, r"(^|-m |run )pytest( |$)")
    wants_pytest = has(folder, *_PYTEST_SETTINGS) or any(
        "pytest" in text_at(folder / name) for name in MANIFESTS
    )
    wants_pytest |= bool(in_ci) and folder == root
    environment = python_environment(root, folder)
    python, has_pytest = _interpreter(root, folder, environment, wants_pytest)
    programs = (_as_typed(root, folder, environment / "bin"),) if environment else ()
    if not wants_pytest and (django := _django(root, folder)):
        return Suite("unittest", f"{python} {django}", path=programs)
    if not (wants_pytest or has_pytest):
        return Suite("unittest", f"{python} -m unittest", path=programs)
    pytest = f"{python} -m pytest"
    if python in ("python", "python3") and _installed_apart("pytest", python):
        pytest = "pytest"
    return Suite("pytest", pytest + agreed_flags(in_ci, _PYTEST_FLAGS), path=programs)


def _interpreter(
    root: Path, folder: Path, environment: Path | None, wants_pytest: bool
) -> tuple[str, bool]:
    """The words that start the project's Python, and whether it is known to have pytest."""
    manager = python_manager(root, folder)
    manager = manager if manager in ("uv", "poetry", "pdm") and shutil.which(manager) else ""
    has_pytest = bool(environment and has(environment, "bin/pytest"))
    # A sync that failed leaves an empty environment, which only uv would fill.
    if environment and not (manager == "uv" and wants_pytest and not has_pytest):
        python = shlex.quote(_as_typed(root, folder, environment / "bin/python"))
        sources = "PYTHONPATH=src " if _holds_a_copy(environment, folder / "src") else ""
        return sources + python, has_pytest
    if manager == "uv":
        return f"uv run --frozen {_uv_option(folder)}python", False
    if manager:
        return f"{manager} run python", False
    return "python" if shutil.which("python") else "python3", bool(shutil.which("pytest"))


def _as_typed(root: Path, folder: Path, path: Path) -> str:
    return os.path.relpath(path, folder) if path.is_relative_to(root) else str(path)


def _holds_a_copy(environment: Path, sources: Path) -> bool:
    """Whether the project is installed as a copy, as tox does. Tests would then miss a change."""
    names = [name for name in listed(sources) if name != "__pycache__"]
    return any(
        has(packages, f"{name}/__init__.py", *([name] if name.endswith(".py") else []))
        for packages in environment.glob("lib/*/site-packages")
        for name in names
    )


def _installed_apart(program: str, python: str) -> bool:
    found = shutil.which(program)
    return bool(found and Path(found).parent != Path(shutil.which(python) or "").parent)


def _django(root: Path, folder: Path) -> str:
    """The arguments with which Python runs a Django project's tests, if this is one."""
    in_ci = ci_lines(root, folder, r"(django(-admin)?|manage\.py) test\b")
    settings = agreed_flags(in_ci, r"--settings[= ][\w.]+")
    for script in _DJANGO_SCRIPTS:
        if "django" in text_at(folder / script).lower():
            return f"{script} test --noinput{settings}" if "manage" in script else script
    for name in () if settings else _DJANGO_SETTINGS:
        if "INSTALLED_APPS" in text_at(folder / name):
            settings = f" --settings={name.removesuffix('.py').replace('/', '.')}"
            break
    return f"-m django test --noinput{settings}" if settings else ""


def _uv_option(folder: Path) -> str:
    """Return the uv option that installs pytest. By default uv installs only the `dev` group."""
    manifest = folder / "pyproject.toml"
    groups = table_at(manifest, "dependency-groups")
    extras = table_at(manifest, "project", "optional-dependencies")
    options = [
        f"--{kind}={shlex.quote(name)} "
        for kind, lists in (("group", groups), ("extra", extras))
        for name, packages in lists.items()
        if "'pytest" in str(packages)
    ]
    return "" if "--group=dev " in options else next(iter(options), "")


def _has_tests(top: Path) -> bool:
    names = (name for folder in folders_below(top) for name in listed(folder))
    return any(map(PYTHON_SUITE_FILE.fullmatch, names))
