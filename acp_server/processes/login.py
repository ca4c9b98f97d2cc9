"""Adds the login shell's PATH to ours, which an editor started from the desktop does not have."""

import os
import re
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress

from anyio.to_thread import run_sync

PATIENCE = 5  # Seconds for the shell's start-up files.
_MARK = "ACP_AGENT_LOGIN"
_asking: list[threading.Thread] = []


def start_asking() -> None:
    """Ask the login shell in the background. Under a terminal, our PATH already comes from it."""
    shell = os.environ.get("SHELL")
    if shell and os.environ.get("TERM", "dumb") == "dumb" and _MARK not in os.environ:
        _asking.append(threading.Thread(target=_adopt, args=[shell], daemon=True))
        _asking[0].start()


async def path_is_ready() -> None:
    """Wait for the login shell's answer. Call it before starting a program of the user's."""
    if _asking and _asking[0].is_alive():
        await run_sync(_asking[0].join, abandon_on_cancel=True)


def _adopt(shell: str) -> None:
    found = re.search(rf"{_MARK}\n(.+)\n", _ask(shell))
    theirs = found[1].split(os.pathsep) if found else []
    # What only we have was put there on purpose, by the editor or its settings.
    ours = [each for each in os.environ.get("PATH", "").split(os.pathsep) if each not in theirs]
    if theirs:
        merged = [*ours, *filter(os.path.isabs, theirs)]
        os.environ["PATH"] = os.pathsep.join(dict.fromkeys(filter(None, merged)))


def _ask(shell: str) -> str:
    # Interactive too, since nvm and its like set themselves up in `.bashrc`.
    argv = [shell, "-i", "-l", "-c", f"echo; echo {_MARK}; printenv PATH"]
    with suppress(OSError), tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=output,  # Unlike a pipe, a daemon that the shell starts cannot hold us up.
            stderr=subprocess.DEVNULL,
            cwd=os.path.expanduser("~"),
            env=os.environ | {_MARK: "1"},
            start_new_session=True,
        ) as process:
            try:
                process.wait(PATIENCE)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        return os.fsdecode(output.read())
    return ""
