"""Gives a new file the line ends that `.gitattributes` or `.editorconfig` ask for."""

import tempfile
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.effects import Change
from acp_server.processes.git import GitError, fields, run_git
from acp_server.workspace.encoding import to_lf

_ENDS = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}


async def with_projects_line_ends(change: Change) -> Change:
    """The change, restyled if it creates a file. Git's word wins, as it would at a checkout."""
    if change.before is not None or change.after is None or change.moved_from:
        return change
    path = Path(change.path)
    name = await _from_git(path) or await run_sync(_from_editorconfig, path)
    if name not in _ENDS:
        return change
    return replace(change, after=to_lf(change.after).replace("\n", _ENDS[name]))


async def _from_git(path: Path) -> str | None:
    """The file's `eol` attribute, or "binary" if its line ends are not to be touched."""
    tops = [folder for folder in path.parents if (folder / ".git").exists()]
    with_rules = [folder for folder in path.parents if (folder / ".gitattributes").is_file()]
    if not (tops or with_rules):
        return None
    top = tops[0] if tops else with_rules[-1]
    question = ("check-attr", "-z", "text", "eol", "--", str(path.relative_to(top)))
    with suppress(GitError), tempfile.TemporaryDirectory() as stand_in:
        # Git answers only inside a repository, so a plain folder is lent an empty one.
        lent = {} if tops else {"GIT_DIR": stand_in, "GIT_WORK_TREE": str(top)}
        if lent:
            await run_git(top, ("init", "--bare", "--template=", stand_in))
        text, eol = fields(await run_git(top, question, env=lent))[2::3]
        return "binary" if text == "unset" else eol if eol in _ENDS else None
    return None


def _from_editorconfig(path: Path) -> str | None:
    if not any((folder / ".editorconfig").is_file() for folder in path.parents):
        return None
    import editorconfig

    with suppress(editorconfig.EditorConfigError, UnicodeError, OSError):
        return editorconfig.get_properties(str(path)).get("end_of_line")
    return None
