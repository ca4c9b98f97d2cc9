"""Notes each edit in a file beside the journal, until the journal has recorded it.

Invariant: no file is changed before its old text is stored. A crash or a full disk between the
write and its entry would otherwise leave a change that no verdict names and no undo takes back.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from acp_server.core.messages import Data, new_id
from acp_server.journal import codec
from acp_server.journal.entries import VERSION, Edited
from acp_server.journal.journal import Journal, unwritable


class PendingEdit(Data):
    """An edit that is about to be written."""

    version: int
    session: str
    pid: int  # Names the process's draft of the file.
    edit: Edited


def intend(journal: Journal, edit: Edited) -> Path:
    """Write the note for an edit, and return its path.

    Delete the note once the edit is recorded, or known not to have happened.
    """
    header = journal.header
    # After a crash, it is a subagent's parent that is loaded. Its folder holds `subagents/ID`.
    folder = journal.folder.parents[1] if header.parent else journal.folder
    note = folder / f"{new_id('intent')}.json"
    try:
        note.write_bytes(codec.encode(PendingEdit(VERSION, header.id, os.getpid(), edit)))
    except OSError as error:
        note.unlink(missing_ok=True)
        raise unwritable(journal.path, error) from error
    return note


def unsettled(journal: Journal) -> Iterator[PendingEdit]:
    """Yield the edits whose notes a crash left behind, deleting each note after its turn.

    An incomplete note is skipped: the crash came before its edit was written.
    """
    for note in journal.folder.glob("intent_*.json"):
        intent = None
        with suppress(ValueError):
            intent = codec.decode(note.read_bytes(), PendingEdit)
        if intent:
            yield intent
        note.unlink()
