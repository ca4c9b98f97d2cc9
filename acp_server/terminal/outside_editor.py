"""Opens a text or a file in `$VISUAL` or `$EDITOR`."""

import os
import shlex
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from acp_server.core.errors import UsageError

_TAKE_A_LINE = {"vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "kak", "hx"}


def edited(app: App[Any], name: str, text: str) -> str:
    """Let the user edit `text`, blocking until the editor exits. `name` tells it the language."""
    with tempfile.TemporaryDirectory(prefix="acp-agent-") as folder:
        file = Path(folder, name)
        file.write_bytes(text.encode())
        if failure := _run(app, str(file)):
            raise UsageError(f"{failure}, so its changes were not used.")
        return file.read_bytes().decode(errors="replace")


def open_at(app: App[Any], path: str, line: int) -> None:
    """Open a file, at `line` if the editor is known to take `+LINE`. Blocks until it exits."""
    known = Path(_editor().partition(" ")[0]).name in _TAKE_A_LINE
    if failure := _run(app, *([f"+{line}"] if known else []), path):
        raise UsageError(f"{failure}.")


def _editor() -> str:
    return os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"


def _run(app: App[Any], *arguments: str) -> str:
    """Give the terminal to the editor. Return what went wrong, if anything did."""
    with ExitStack() as suspended:
        with suppress(SuspendNotSupported):
            suspended.enter_context(app.suspend())
        status = subprocess.call(f"{_editor()} {shlex.join(arguments)}", shell=True)
    return f"`{_editor()}` ended with status {status}" if status else ""
