"""Reads the commands that a project's CI runs, for what no manifest says about its tests.

Invariant: a hint never leaves tests out. A change to a CI file could otherwise hide a failure.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from acp_server.core.patterns import lazy_pattern
from acp_server.verify.discovery.files import listed, table_at, text_at

_CI_FILES = (".gitlab-ci.yml", ".circleci/config.yml", ".travis.yml", "azure-pipelines.yml")
_TOX_DEFAULTS = lazy_pattern(r"^\[testenv\]\s*$(.*?)(?=^\[|\Z)", re.MULTILINE | re.DOTALL)
_LEAD = lazy_pattern(r"^\s*(- +)?((run|script|command):|commands *=)?\s*")
_LONGEST = 1000  # Characters. No command that we can use is longer.


def ci_lines(root: Path, folder: Path, pattern: str) -> list[str]:
    """The commands that match, from tox's settings or else from the CI files."""
    for text in (_tox(folder), "\n".join(map(text_at, _ci_files(root)))):
        lines = (_LEAD.sub("", line) for line in re.sub(r"\\\n\s*", "", text).splitlines())
        commands = (line for line in lines if not re.match(r"#|[\w-]+:( |$)", line))
        if found := [line for line in commands if re.search(pattern, line[:_LONGEST])]:
            return found
    return []


def agreed_flags(lines: list[str], pattern: str) -> str:
    """The flags that match and that every line has, each after a space.

    A flag that only some jobs pass may need what only they install.
    """
    flags = [re.findall(rf"(?<= )(?:{pattern})(?= |$)", line) for line in lines]
    agreed = (flag for flag in (flags[0] if flags else ()) if all(flag in each for each in flags))
    return "".join(f" {flag}" for flag in dict.fromkeys(agreed))


def _ci_files(root: Path) -> Iterator[Path]:
    workflows = root / ".github/workflows"
    yield from (workflows / name for name in listed(workflows))
    yield from (root / name for name in _CI_FILES)


def _tox(folder: Path) -> str:
    if section := _TOX_DEFAULTS.search(text_at(folder / "tox.ini")):
        # What follows `deps` names packages, such as pytest, and is no command.
        return re.sub(r"(?m)^deps *=.*(\n[ \t].*)*", "", section[1])
    settings = table_at(folder / "tox.toml", "env_run_base") or table_at(
        folder / "pyproject.toml", "tool", "tox", "env_run_base"
    )
    commands = settings.get("commands")
    lists = (each for each in commands if isinstance(each, list)) if type(commands) is list else ()
    return "\n".join(" ".join(word for word in each if isinstance(word, str)) for each in lists)
