"""The agent's changes, as the answer to `/diff`."""

from collections.abc import Sequence

from acp_server.core.effects import Change
from acp_server.core.text import code, fenced, inert, literal
from acp_server.snapshots.changes import FileChange

ROOM = 200_000  # Characters of diff that an editor still draws quickly.
NAMED = 100


def diff_message(changes: Sequence[FileChange], unseen: str) -> str:
    blocks, others, size = [], [], 0
    for change in changes:
        diff = _diff(change) if size < ROOM else ""
        if diff and size + len(diff) <= ROOM:
            blocks.append(fenced(inert(diff), "diff"))
            size += len(diff)
        else:
            others.append(f"- {code(inert(change.name))} was {_verb(change)}")
    if others:
        more = [f"- and {len(others) - NAMED:,} more"] if len(others) > NAMED else []
        blocks.append("\n".join(["Without a diff to show:\n", *others[:NAMED], *more]))
    if unseen:
        blocks.append(f"What commands changed is not known: {literal(unseen)}.")
    return "\n\n".join(blocks) or "The agent has changed no file."


def _diff(change: FileChange) -> str:
    versions = (change.before, change.after)
    if any(each and each.text is None for each in versions):
        return ""
    before, after = (each.text if each else None for each in versions)
    return Change(change.name, before, after).diff(change.name)


def _verb(change: FileChange) -> str:
    return "created" if not change.before else "changed" if change.after else "deleted"
