"""Recognises the test runner in a check command that the user wrote."""

import re
from pathlib import Path

from msgspec.structs import replace

from acp_server.core.patterns import lazy_pattern
from acp_server.verify.discovery import javascript
from acp_server.verify.reports import Runner, Suite

_SHELL_SYNTAX = lazy_pattern(r"[;&|<>`\n#]|\$\(")
_PACKAGE_SCRIPT = lazy_pattern(r"(?:npm|pnpm|yarn|bun(?= run))(?: run)? ([\w:.-]+)")
_PYTHON = r"((uv|poetry|pdm|pipenv|hatch) run (--\S+ )*)?"
# The commands to which a runner's flags can be added.
_KNOWN_COMMANDS: dict[Runner, str] = {
    "pytest": rf"{_PYTHON}(\S*python[\d.]* -m |\S*/)?pytest",
    "unittest": rf"{_PYTHON}\S*python[\d.]* (-m unittest|(-m django|\S*manage\.py) test)",
    "cargo": r"cargo test",
    "go": r"go test",
    "ruby": r"(bundle exec )?(rspec|rake)",
    "phpunit": r"(\S*/)?(phpunit|pest)",
    "maven": r"mvn|\./mvnw",
    "gradle": r"gradle|\./gradlew",
    "dotnet": r"dotnet test",
}


def configured_suite(root: Path, command: str) -> Suite:
    """Make a suite of the user's check command."""
    command = command.strip()
    called = _PACKAGE_SCRIPT.fullmatch(command)
    if called and called[1] in javascript.scripts_in(root):
        return replace(javascript.behind_script(root, called[1], command), configured=True)
    return Suite(_runner_of(command), command, configured=True)


def _runner_of(command: str) -> Runner:
    if _SHELL_SYNTAX.search(command) or " -- " in command:
        return "plain"
    plain = re.sub(r"^(cross-env )?(\w+=\S* )*", "", command)
    known = (r for r, start in _KNOWN_COMMANDS.items() if re.match(rf"(?:{start})( |$)", plain))
    return next(known, None) or javascript.runner_in(plain) or "plain"
