"""Stores a large content as its difference from a similar one, which is stored whole.

A difference is `like `, the other's name, a line end, and the deflated changes. Deflated data
never starts like that. It never builds on another difference, so reading takes two files at most.
"""

import zlib

import msgspec

from acp_server.core.diffs import gaps

_MARK = b"like "
_SIZES = range(50_000, 5_000_000)  # Bytes. Less is not worth it, and more would slow a snapshot.
_MOST_LINES = 100_000
HEAD = 80  # Bytes that are enough for `base_of`.


def family(data: bytes) -> str | None:
    """A name that a text most likely keeps through small edits: its lines' highest checksum."""
    if len(data) not in _SIZES or data.count(b"\n") > _MOST_LINES or b"\0" in data[:8000]:
        return None
    highest = max(map(zlib.crc32, data.split(b"\n")))
    return f"like-{highest:08x}"


def difference(data: bytes, base: bytes, name: str) -> bytes | None:
    """The stored form of `data`, given the content called `name`. None if it saves too little."""
    old, new = base.split(b"\n"), data.split(b"\n")
    changes = msgspec.msgpack.encode([(*gap[:2], new[gap[2] : gap[3]]) for gap in gaps(old, new)])
    if len(changes) > len(data) // 10:
        return None
    return _MARK + name.encode() + b"\n" + zlib.compress(changes)


def base_of(stored: bytes) -> str | None:
    """The name of the content that a stored one builds on, if it is a difference."""
    name = stored[len(_MARK) : HEAD].partition(b"\n")[0]
    return name.decode() if stored.startswith(_MARK) and name.isalnum() else None


def restored(stored: bytes, base: bytes) -> bytes:
    """Raises `zlib.error` if the difference is damaged."""
    old, at = base.split(b"\n"), 0
    lines: list[bytes] = []
    for start, end, added in msgspec.msgpack.decode(zlib.decompress(stored.partition(b"\n")[2])):
        lines += (*old[at:start], *added)
        at = end
    return b"\n".join([*lines, *old[at:]])
