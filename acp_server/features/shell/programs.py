"""Puts the project's own programs, such as those in `.venv/bin`, on a command's PATH.

This is done by the command's shell, not in its environment: the sandbox makes the folders of that
PATH read-only, and a package manager has to write to these.
"""

import os
import shlex
import time
from functools import lru_cache
from pathlib import Path

from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.policy.shell import analyse, is_read_only
from acp_server.policy.shell.wrappers import unwrapped
from acp_server.verify.discovery.environment import project_programs

_RUNS_PROJECT_CODE = lazy_pattern(r"python[\d.]*|pip3?|pytest|tsc")
_FRESH_FOR = 10  # Seconds until we look again for an environment that is kept elsewhere.


class ProgramLines(Data):
    """Shell lines to run before and after the variables that earlier commands have set."""

    before: str = ""
    after: str = ""


def program_lines(root: Path, folder: Path, command: str, may_shadow: bool) -> ProgramLines:
    """Set up the environment that is nearest to `folder`.

    Commands can write there, so a `git` in it must not pose as the system's outside the sandbox.
    Without `may_shadow` it comes last, unless the command is there to run the project's code.
    """
    folder = folder if folder.is_relative_to(root) and folder.is_dir() else root
    changed = tuple(_changed(at / name) for at in (root, folder) for name in ("", "node_modules"))
    first, last = _lines(root, folder, (changed, time.monotonic() // _FRESH_FOR))
    return ProgramLines(first if may_shadow or _runs_project_code(command) else "", last)


@lru_cache(maxsize=16)
def _lines(root: Path, folder: Path, _version: object) -> tuple[str, str]:
    path, variables = project_programs(root, folder)
    if not path:
        return "", ""
    joined = shlex.quote(os.pathsep.join(map(str, path)))
    exports = "".join(f"export {name}={shlex.quote(value)}; " for name, value in variables.items())
    last = f'[[ $PATH == *{joined}* ]] || PATH="$PATH":{joined}'
    return f'{exports}PATH={joined}:"$PATH"', last


def _changed(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


def _runs_project_code(command: str) -> bool:
    names = (unwrapped(part)[0].text for part in analyse(command).commands if part.words)
    return any(map(_RUNS_PROJECT_CODE.fullmatch, names)) and not is_read_only(command)
