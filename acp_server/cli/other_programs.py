"""Changes another program's settings file, after showing the change and asking."""

import sys
from collections.abc import Callable
from pathlib import Path

from acp_server.core.effects import Change
from acp_server.core.text import inert
from acp_server.workspace import disk
from acp_server.workspace.encoding import Document

NAME = "acp-agent"
DECLINED = 1
NOBODY_TO_ASK = 3  # As for a parked turn.


def add_to_settings(path: Path, edit: Callable[[str, str], str], yes: bool, done: str) -> int:
    """Apply `edit`, which takes the file's text and name, and return the exit code."""
    path = path.expanduser().resolve()  # So that a link into a dotfiles repository stays a link.
    file = disk.load(path)
    before = file.text if file else ""
    after = edit(before, str(path))
    if after == before:
        print(f"{path} has {NAME} already.")
        return 0
    disk.check_writable(path)
    print(inert(Change(str(path), file.text if file else None, after).diff(str(path).lstrip("/"))))
    if not yes and not sys.stdin.isatty():
        print("Nothing was changed: there is no terminal to ask on. Add --yes to write this.")
        return NOBODY_TO_ASK
    if not yes and not _agrees():
        print("Nothing was changed.")
        return DECLINED
    disk.store(path, (file or Document()).encode(after), file.data if file else None)
    print(f"Done. {done}")
    return 0


def own_command() -> list[str]:
    """Return the command that starts this program, by its full path.

    A program that is started from the desktop may not have this shell's PATH.
    """
    script = Path(sys.argv[0])
    if script.name in (NAME, "acp-server"):
        return [str(script.absolute())]
    return [sys.executable, "-P", "-m", "acp_server"]


def _agrees() -> bool:
    try:
        return input("Write this? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
