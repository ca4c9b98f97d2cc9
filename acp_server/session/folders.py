"""Lets a session work in further folders beside its workspace.

They count as the workspace for permissions and the sandbox. Their settings, hooks and instructions
are not read.
"""

from collections.abc import Sequence
from pathlib import Path

from acp_server.core.errors import UsageError
from acp_server.journal.details import AddedFolders, FurtherFolders
from acp_server.journal.journal import Journal


def further_folders(journal: Journal) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*_editors_folders(journal), *added_folders(journal)]))


def added_folders(journal: Journal) -> tuple[str, ...]:
    return (journal.history.records.last(AddedFolders) or AddedFolders()).paths


def _editors_folders(journal: Journal) -> tuple[str, ...]:
    return (journal.history.records.last(FurtherFolders) or FurtherFolders()).paths


def checked_folders(paths: Sequence[str]) -> tuple[str, ...]:
    """The folders' real paths. Stored so, a link that changes later cannot open another place."""
    for path in map(Path, paths):
        if not (path.is_absolute() and path.is_dir()):
            raise UsageError(
                f"{str(path)!r} is not a folder's absolute path, so it cannot be added."
            )
    return tuple(dict.fromkeys(str(Path(path).resolve()) for path in paths))


def set_further_folders(journal: Journal, paths: Sequence[str]) -> None:
    """Replace the editor's list. It holds from the next call on, also after a resume."""
    if (folders := checked_folders(paths)) != _editors_folders(journal):
        journal.keep(FurtherFolders(folders), lasting=True)
