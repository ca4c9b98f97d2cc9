"""Finds what changed between two surveys.

Invariant: a file counts as made or deleted only if it came or went on the disk. One that merely
came into git's sight, or left it, has not changed.
"""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.files import Difference, Entry
from acp_server.core.messages import Data
from acp_server.snapshots import Snapshots, ignoring
from acp_server.snapshots.blobs import behind_link
from acp_server.snapshots.surveys import Survey, folders_of
from acp_server.snapshots.walking import USUAL_MODES

_TICK = 0.02  # Seconds by which file times may lag the clock.


class SurveyChanges(Data):
    """The changes between two surveys."""

    files: list[Difference]
    visible: set[str]  # Those of them whose content git saw change, or only their permissions.
    strangers: set[str]  # New files with old times, which may have been moved in from anywhere.
    folders: dict[str, int]  # Those that are gone, with their permissions.
    removed: list[str]  # Folders that are gone, and whose files were not known.


async def compare(snapshots: Snapshots, before: Survey, after: Survey) -> SurveyChanges:
    """Compare two surveys of a workspace, the second just taken. Raises `Unavailable`."""
    seen = await snapshots.differences(before.snapshot, after.snapshot)
    old, new = {d.path: d.before for d in seen}, {d.path: d.after for d in seen}
    others = (_unequal(before.loose, after.loose) | _unequal(before.modes, after.modes)) - {*old}
    # A file that is loose on either side, and was in neither snapshot's changes, is in neither.
    held = others - before.loose.keys() - after.loose.keys()
    same = await snapshots.entries(before.snapshot, held) if held else {}
    pairs = {name: (old[name], new[name]) for name in old}
    pairs |= {name: (same.get(name), same.get(name)) for name in others}
    if not pairs and (before.folders, before.unlisted) == (after.folders, after.unlisted):
        return SurveyChanges([], set(), set(), {}, [])
    return await run_sync(_compare, snapshots.root, before, after, pairs)


def _compare(
    root: Path, before: Survey, after: Survey, held: Mapping[str, tuple[Entry | None, Entry | None]]
) -> SurveyChanges:
    unread = {*before.generated, *before.unlisted}
    sides = ((n, _entry(before, n, old), _entry(after, n, new)) for n, (old, new) in held.items())
    found = [Difference(*each) for each in sorted(sides) if each[1] != each[2]]
    found = [d for d in found if _is_real(root, d, before, after, unread, bool(held[d.path][1]))]
    gone = before.folders.keys() - after.folders.keys()
    found = _without_histories(_as_moved(found, after), gone)
    earlier = {each.before.content for each in found if each.before}
    made = (d.path for d in found if not d.before and d.after and d.after.content not in earlier)
    # gzip and its like give the new file the old one's time.
    stems = {n for d in found if not d.after for n in (d.path, os.path.splitext(d.path)[0])}
    made = (name for name in made if not stems & {name, os.path.splitext(name)[0]})
    return SurveyChanges(
        found,
        {each.path for each in found if any(held[each.path])},
        {name for name in made if _times(root / name)[0] < before.time - 2},
        {name: before.folders[name] for name in sorted(gone) if not os.path.isdir(root / name)},
        [name for name in before.unlisted if not os.path.lexists(root / name)],
    )


def filled_folders(root: Path, before: Survey, after: Survey, files: list[Difference]) -> set[str]:
    """The folders that were empty before these files came. Blocks."""
    made = {each.path for each in files if not each.before}
    new, filled = made | (after.folders.keys() - before.folders.keys()), set()
    for name in folders_of(made) & before.folders.keys():
        with suppress(OSError), os.scandir(root / name) as inside:
            if all(f"{name}/{each.name}" in new for each in inside):
                filled.add(name)
    return filled


def _unequal(one: Mapping[str, object], other: Mapping[str, object]) -> set[str]:
    if one == other:
        return set()
    return {name for name in one.keys() | other.keys() if one.get(name) != other.get(name)}


def _entry(survey: Survey, name: str, held: Entry | None) -> Entry | None:
    if name in survey.loose:
        return survey.loose[name].entry
    if held and held.kind in USUAL_MODES:
        return replace(held, mode=survey.modes.get(name, USUAL_MODES[held.kind]))
    return held


def _is_real(
    root: Path, change: Difference, before: Survey, after: Survey, unread: set[str], visible: bool
) -> bool:
    """Whether the file changed, and not only what the surveys know of it."""
    name = change.path
    if not change.after:
        return not os.path.isfile(root / name) or behind_link(root / name)
    if change.before:
        old, new = before.loose.get(name), after.loose.get(name)
        left_out = "left_out" in (change.before.kind, change.after.kind)
        return not (left_out and old and new and old.stand_in == new.stand_in)
    unknown = ignoring.is_cache(os.path.basename(name)) or unread & folders_of([name])
    if unknown or (not visible and "" in unread and "/" not in name):
        return visible and _times(root / name)[1] > before.time - _TICK
    return True


def _as_moved(found: list[Difference], after: Survey) -> list[Difference]:
    """Give a moved file that was left out the same entry at both ends, so that it can go back."""
    gone = {each.before for each in found if not each.after}

    def marked(change: Difference) -> Difference:
        file = after.loose.get(change.path)
        return replace(change, after=file.stand_in) if file and file.stand_in in gone else change

    return list(map(marked, found))


def _without_histories(found: list[Difference], folders_gone: set[str]) -> list[Difference]:
    """Leave out what happened inside repositories, unless one was deleted, gutted or moved.

    Undo does not take back commits.
    """
    heads = [each for each in found if f"/{each.path}".endswith("/.git/HEAD")]
    gone = {each.before for each in heads if not each.after}
    whole = {d.path for d in heads if not d.after or (not d.before and d.after in gone)}
    gutted = (name for name in folders_gone if name.endswith(("/.git/objects", "/.git/refs")))
    whole |= {f"{os.path.dirname(name)}/HEAD" for name in gutted}
    return [each for each in found if _counts(each.path, whole)]


def _counts(name: str, heads: Collection[str]) -> bool:
    above, inside, _ = name.partition("/.git/")
    return not inside or f"{above}/.git/HEAD" in heads


def _times(path: Path) -> tuple[float, float]:
    try:
        status = path.lstat()
    except OSError:
        return float("inf"), float("inf")
    return status.st_mtime, status.st_ctime
