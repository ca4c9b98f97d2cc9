"""Runs git with a repository's hooks and filters turned off.

Invariant: a repository's settings make us run nothing: no hook, filter, file monitor, diff driver
or transport. Variables such as `GIT_INDEX_FILE` in our own environment are not passed on.
"""

import os
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import anyio

from acp_server.core.errors import AgentError
from acp_server.core.text import one_line

_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "gc.auto": "0",
    "maintenance.auto": "false",
    "commit.gpgSign": "false",
    "log.showSignature": "false",
    "submodule.recurse": "false",
}
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "",  # A partial clone would fetch what it lacks.
    "GIT_OPTIONAL_LOCKS": "0",  # `status` would rewrite the user's index.
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--ignore-submodules=all")
# A submodule has filters of its own, which we have not looked up.
_FLAGS = {
    "diff": _PLAIN_DIFF,
    "log": _PLAIN_DIFF,
    "show": _PLAIN_DIFF,
    "status": ("--ignore-submodules=all",),
}
_READS_NO_FILES = ("config", "rev-parse", "ls-tree")


class GitError(AgentError):
    """git is missing, or failed."""


async def git(
    cwd: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """Run git in a repository that may be untrusted, and return its output."""
    settings = {} if arguments[0] in _READS_NO_FILES else await without_filters(cwd, env)
    return await run_git(cwd, arguments, stdin, env, settings)


async def head_commit(root: Path) -> str:
    """The id of the commit that is checked out, or "" if there is none."""
    with suppress(GitError):
        return (await git(root, "rev-parse", "--verify", "HEAD")).decode().strip()
    return ""


async def run_git(
    cwd: Path,
    arguments: Iterable[str],
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    settings: Mapping[str, str] | None = None,
) -> bytes:
    """Run git without first looking for filters.

    Use it only on a git directory whose settings we wrote.
    """
    name, *rest = arguments
    try:
        done = await anyio.run_process(
            safe_command([name, *rest]),
            input=stdin or None,
            stdin=None if stdin else subprocess.DEVNULL,
            cwd=cwd,
            env=safe_environment(settings or {}) | dict(env or {}),
            check=False,
            start_new_session=True,  # Ctrl-C in a terminal is for us to handle.
        )
    except (OSError, ExceptionGroup, anyio.BrokenResourceError) as error:
        raise GitError(f"git could not be run: {error}") from error
    if done.returncode:
        raise GitError(f"git {name} failed: {one_line(done.stderr.decode(errors='replace'), 300)}")
    return done.stdout


def safe_command(arguments: Iterable[str]) -> list[str]:
    """Returns git's command line, with hooks, the file monitor and diff drivers off."""
    name, *rest = arguments
    # A git before 2.31 reads no settings from variables, so the ones that always matter are flags.
    flags = [word for key, value in _SETTINGS.items() for word in ("-c", f"{key}={value}")]
    return ["git", *flags, name, *_FLAGS.get(name, ()), *rest]


def safe_environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Returns git's whole environment, which carries `settings` and turns transports off."""
    return _inherited() | _VARIABLES | _as_variables(settings)


def fields(output: bytes) -> list[str]:
    """Split the output of a git command run with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def joined(names: Iterable[str]) -> bytes:
    """Join names as input for a git command run with `-z`."""
    return os.fsencode("".join(f"{name}\0" for name in names))


async def without_filters(cwd: Path, env: Mapping[str, str] | None = None) -> dict[str, str]:
    """The settings that turn off git's filters.

    Git has no switch for all of them, so each one that is defined is emptied.
    """
    names = fields(await run_git(cwd, ("config", "--list", "--name-only", "-z"), env=env))
    drivers = {name.rpartition(".")[0] for name in names if name.startswith("filter.")}
    emptied = {"clean": "", "smudge": "", "process": "", "required": "false"}
    return {f"{driver}.{key}": value for driver in drivers for key, value in emptied.items()}


def _inherited() -> dict[str, str]:
    kept = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH")
    return {k: v for k, v in os.environ.items() if k in kept or not k.startswith("GIT_")}


def _as_variables(settings: Mapping[str, str]) -> dict[str, str]:
    """Express git settings as environment variables.

    Unlike `-c`, this form takes a name with `=` in it.
    """
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
