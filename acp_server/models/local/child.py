"""Starts one of this package's scripts in a child process."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from acp_server.processes.running import Launch


def python_launch(script: str, *arguments: str, files: dict[str, bytes] | None = None) -> Launch:
    """Describe how to start a script of this package. -P keeps this folder, and the user's, off the
    import path.
    """
    argv = (sys.executable, "-P", "-u", str(Path(__file__).with_name(f"{script}.py")), *arguments)
    return Launch(argv, Path("/"), dict(os.environ), files or {})


def last_words(output: Iterable[str], lines: int) -> str:
    return " ".join("".join(output).strip().splitlines()[-lines:]) or "it gave no reason"
