"""The answer to `/diff`: the list of changed files, then their diffs."""

from collections.abc import Sequence

from acp_server.core.effects import Change
from acp_server.core.review import ReviewFile
from acp_server.core.text import code, count, fenced, inert, literal

ROOM = 200_000  # Characters of diff that an editor still draws quickly.
NAMED = 100


def diff_message(files: Sequence[ReviewFile], unseen: str) -> str:
    blocks = [_listing(files), *_diffs(files)] if files else []
    if unseen:
        blocks.append(f"What commands changed is not known: {literal(unseen)}.")
    return "\n\n".join(blocks) or "The agent has changed no file."


def _listing(files: Sequence[ReviewFile]) -> str:
    rows = [f"- {code(inert(file.name))}: {file.status}, {_totals([file])}" for file in files]
    more = [f"- and {len(rows) - NAMED:,} more"] if len(rows) > NAMED else []
    return "\n".join([f"{count(len(files), 'file')}, {_totals(files)}\n", *rows[:NAMED], *more])


def _totals(files: Sequence[ReviewFile]) -> str:
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    return f"+{added:,} -{removed:,}" if added or removed else "no lines to show"


def _diffs(files: Sequence[ReviewFile]) -> list[str]:
    blocks, room, too_long = [], ROOM, 0
    for file in (file for file in files if file.hunks):
        diff = Change(file.path, file.before, file.after).diff(file.name)
        if len(diff) <= room:
            blocks.append(fenced(inert(diff), "diff"))
            room -= len(diff)
        else:
            too_long += 1
    return [*blocks, f"Too long to show here: {count(too_long, 'diff')}."] if too_long else blocks
