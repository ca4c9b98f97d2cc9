"""Tells what a project's owner has in their terminal: its programs, managers and check command."""

import os
from pathlib import Path

from msgspec import field

from acp_server.core.messages import Data
from acp_server.verify.discovery.files import has, upwards
from acp_server.verify.discovery.javascript import package_manager
from acp_server.verify.discovery.python_environments import python_environment, python_manager
from acp_server.verify.discovery.search import discover

_MANAGERS = {
    "Cargo.toml": "cargo",
    "go.mod": "go",
    "Gemfile": "bundle",
    "composer.json": "composer",
}


class ProjectEnvironment(Data):
    """What a shell needs in order to work in a project as its owner does."""

    path: tuple[Path, ...] = ()  # Folders of programs, to go first on PATH.
    variables: dict[str, str] = field(default_factory=dict)
    package_managers: tuple[str, ...] = ()
    check: str = ""  # The command that runs the tests, as typed in the workspace.


def project_programs(root: Path, folder: Path) -> tuple[tuple[Path, ...], dict[str, str]]:
    """The folders of programs and the variables for work in `folder`, the nearest first."""
    ups, variables = upwards(root, folder), {}
    path = [up / name for up in ups for name in ("node_modules/.bin", "vendor/bin")]
    if python := python_environment(root, folder):
        path.insert(0, python / "bin")
        variables["CONDA_PREFIX" if has(python, "conda-meta") else "VIRTUAL_ENV"] = str(python)
    return tuple(filter(os.path.isdir, path)), variables


def project_environment(root: Path, configured: str | None = None) -> ProjectEnvironment:
    """Find the environment of the project at `root`. `configured` is the user's check command."""
    path, variables = project_programs(root, root)
    managers = [python_manager(root, root)]
    managers += [package_manager(root, root)] if has(root, "package.json") else []
    managers += [tool for name, tool in _MANAGERS.items() if has(root, name)]
    commands = [suite.typed for suite in discover(root, configured=configured).suites]
    several = len(commands) > 1
    return ProjectEnvironment(
        path,
        variables,
        tuple(filter(None, managers)),
        "; ".join(f"({each})" if several and "cd " in each else each for each in commands),
    )
