"""Finds the Python environment that a project's owner made, wherever their tool keeps it."""

import base64
import hashlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from acp_server.verify.discovery.files import has, listed, table_at, text_at, upwards

_IN_PROJECT = (".venv", "venv", "env", ".env", ".conda", ".pixi/envs/default")
_MANAGERS = {
    "uv.lock": "uv",
    "poetry.lock": "poetry",
    "pdm.lock": "pdm",
    "Pipfile": "pipenv",
    "pixi.lock": "pixi",
    "hatch.toml": "hatch",
    "environment.yml": "conda",
    "environment.yaml": "conda",
}


def python_environment(root: Path, folder: Path) -> Path | None:
    """The environment for the project in `folder`. One that has pytest is preferred."""
    finders = (_in_project, _pdm, _poetry, _pipenv, _hatch, _conda)
    ups = upwards(root, folder)
    found = [each for up in ups for finder in finders for each in finder(up)]
    if not os.environ.get("VIRTUAL_ENV"):  # One that the owner activated goes before tox's.
        found += (each for up in ups for each in _tox(up))
    usable = [each for each in found if has(each, "bin/python")]
    return next((each for each in usable if has(each, "bin/pytest")), next(iter(usable), None))


def python_manager(root: Path, folder: Path) -> str:
    """The tool that installs the project's packages, if its files name one."""
    for up in upwards(root, folder):
        if found := next((tool for name, tool in _MANAGERS.items() if has(up, name)), ""):
            return found
    return "hatch" if table_at(folder / "pyproject.toml", "tool", "hatch", "envs") else ""


def _in_project(folder: Path) -> Iterator[Path]:
    return (folder / name for name in _IN_PROJECT)


def _pdm(folder: Path) -> Iterator[Path]:
    if python := text_at(folder / ".pdm-python").strip():
        environment = (folder / python).parent.parent
        yield from [environment] if has(environment, "pyvenv.cfg", "conda-meta") else []


def _poetry(folder: Path) -> Iterator[Path]:
    cache = _user_folder("POETRY_CACHE_DIR", "XDG_CACHE_HOME", ".cache", "Caches", "pypoetry")
    home = Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or cache / "virtualenvs")
    names = [name for name in listed(home) if f"-{_digest(folder)}-py" in name]
    for name in reversed(names):
        stem, _, version = name.rpartition("-py")
        if table_at(home / "envs.toml", stem).get("minor", version) == version:
            yield home / name


def _pipenv(folder: Path) -> Iterator[Path]:
    home = Path(os.environ.get("WORKON_HOME") or Path.home() / ".local/share/virtualenvs")
    for name in listed(home) if has(folder, "Pipfile") else ():
        if text_at(home / name / ".project").strip() == str(folder):
            yield home / name


def _hatch(folder: Path) -> Iterator[Path]:
    data = _user_folder(
        "HATCH_DATA_DIR", "XDG_DATA_HOME", ".local/share", "Application Support", "hatch"
    )
    for project in listed(data / "env/virtual"):
        home = data / "env/virtual" / project / _digest(folder)
        names = sorted(listed(home), key=lambda name: "test" not in name)
        yield from (home / name for name in names if "test" in name or name == project)


def _conda(folder: Path) -> Iterator[Path]:
    settings = text_at(folder / "environment.yml") or text_at(folder / "environment.yaml")
    if named := re.search(r"^name: *[\"']?([\w.-]+)", settings, re.MULTILINE):
        known = text_at(Path.home() / ".conda/environments.txt").splitlines()
        yield from (Path(line) for line in known if Path(line).name == named[1])


def _tox(folder: Path) -> Iterator[Path]:
    for home in (folder / ".tox", folder / ".nox"):
        yield from (home / n for n in reversed(listed(home)) if re.match(r"py\d*\b|3\.|test", n))


def _digest(folder: Path) -> str:
    """The part of an environment's name by which poetry and hatch tell projects apart."""
    digest = hashlib.sha256(os.fsencode(os.path.realpath(folder))).digest()
    return base64.urlsafe_b64encode(digest).decode()[:8]


def _user_folder(variable: str, xdg: str, usual: str, on_mac: str, tool: str) -> Path:
    if chosen := os.environ.get(variable):
        return Path(chosen)
    if sys.platform == "darwin":
        return Path.home() / "Library" / on_mac / tool
    return Path(os.environ.get(xdg) or Path.home() / usual) / tool
