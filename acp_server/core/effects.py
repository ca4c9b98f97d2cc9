"""What an action would do to the world. Policy rules on these, whichever tool asks."""

from pathlib import Path
from typing import Literal

from acp_server.core.diffs import unified
from acp_server.core.messages import Data

Mode = Literal["plan", "ask", "auto", "full"]


class _OnFile(Data):
    path: Path  # Real and absolute.
    link: Path | None = None  # As it was named, if a symbolic link led elsewhere.

    @property
    def names(self) -> tuple[Path, ...]:
        return (self.path, self.link) if self.link else (self.path,)


class Read(_OnFile):
    """Reading a file or folder."""


class Write(_OnFile):
    """Creating, changing or deleting a file."""


class Run(Data):
    """Running a shell command."""

    command: str
    unsandboxed: bool = False
    folder: Path | None = None  # Where it starts, if not in the workspace's top folder.
    in_copy: bool = False  # It runs in a copy of the workspace, which is then thrown away.


class Fetch(Data):
    """Requesting a URL."""

    url: str


class Use(Data):
    """A call to an outside tool, whose effects we cannot see."""

    tool: str


class Start(Data):
    """Starting a subagent or a skill, whose own calls are decided one by one."""

    names: tuple[str, ...]  # All that a rule may call it. A hook is given the first.


Effect = Read | Write | Run | Fetch | Use | Start


class Change(Data):
    """One file's whole text, with LF line ends, before and after. None: it does not exist."""

    path: str  # Absolute.
    before: str | None
    after: str | None
    moved_from: str | None = None  # The file whose encoding, line ends and mode a new one takes.
    executable: bool = False  # Of a new file.

    def diff(self, label: str) -> str:
        return unified(
            split_lines(self.before or ""),
            split_lines(self.after or ""),
            "/dev/null" if self.before is None else f"a/{label}",
            "/dev/null" if self.after is None else f"b/{label}",
        )


class Amended(Data, tag="amended"):
    """An edit into which the user typed before accepting it, and the model's own text for it."""

    call_id: str
    path: str
    proposed: str | None


def split_lines(text: str) -> list[str]:
    """Split after each LF. `str.splitlines` also splits at form feeds, which editors do not."""
    *lines, last = text.split("\n")
    return [line + "\n" for line in lines] + ([last] if last else [])
