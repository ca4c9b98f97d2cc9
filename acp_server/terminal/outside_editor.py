"""Handing a text to `$VISUAL` or `$EDITOR`."""

import os
import shlex
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from acp_server.core.errors import UsageError


def edited(app: App[Any], name: str, text: str) -> str:
    """Let the user edit `text`, blocking until the editor exits. `name` tells it the language."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="acp-agent-") as folder:
        file = Path(folder, name)
        file.write_bytes(text.encode())
        with ExitStack() as suspended:
            with suppress(SuspendNotSupported):
                suspended.enter_context(app.suspend())
            status = subprocess.call(f"{editor} {shlex.quote(str(file))}", shell=True)
        if status:
            raise UsageError(
                f"`{editor}` ended with status {status}, so its changes were not used."
            )
        return file.read_bytes().decode(errors="replace")
