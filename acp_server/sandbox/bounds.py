"""Describes what one command may touch, in terms that every backend can enforce."""

from pathlib import Path

from acp_server.core.messages import Data


class Bounds(Data):
    """The places that a command may write, only read, or not see.

    All else can be read but not written. Paths are real; the deepest one that applies wins.
    """

    temp: Path
    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()  # Read-only, also within what is writable or hidden.
    hidden: tuple[Path, ...] = ()
    network: bool = False
