"""`@file` and `/command` in a prompt: completing them, and attaching the files."""

import heapq
import mimetypes
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from acp_server.acp.rpc import Json

OFFERED = 50
_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Suggestion(NamedTuple):
    """One completion for a file or command."""

    typed: str  # What it replaces, just before the cursor.
    text: str
    about: str = ""


def suggest(before_cursor: str, commands: Iterable[Json], files: Sequence[str]) -> list[Suggestion]:
    if found := re.fullmatch(r"/([\w:.-]*)", before_cursor):
        about = {command["name"]: command["description"] for command in commands}
        return [Suggestion(found[0], f"/{name}", about[name]) for name in best(found[1], about)]
    if found := re.search(r"(?<!\S)@(\S*)\Z", before_cursor):
        quoted = (f'"{name}"' if " " in name else name for name in best(found[1], files))
        return [Suggestion(found[0], f"@{name}") for name in quoted]
    return []


def best(wanted: str, names: Iterable[str]) -> list[str]:
    """Rank names that start with `wanted` first, then those that contain it, then fuzzy matches."""
    wanted = wanted.lower()
    scattered = re.compile("".join(f"[^{c}]*+{c}" for c in map(re.escape, wanted)))

    def rank(name: str) -> tuple[bool, bool, bool, int, str]:
        low = name.lower()
        starts = low.startswith(wanted) or low.rpartition("/")[2].startswith(wanted)
        return low != wanted, not starts, wanted not in low, low.count("/"), low

    return heapq.nsmallest(OFFERED, (n for n in names if scattered.match(n.lower())), key=rank)


def prompt_blocks(text: str, cwd: Path) -> list[Json]:
    """Turn a prompt into ACP blocks, attaching the files that it mentions.

    A mention that is not a file, such as a decorator, stays plain text.
    """
    mentioned = dict.fromkeys(quoted or bare for quoted, bare in _MENTION.findall(text))
    attached = (
        _attachment(name, cwd) or _attachment(name.rstrip(".,;:!?)"), cwd) for name in mentioned
    )
    return [{"type": "text", "text": text}, *filter(None, attached)]


def _attachment(mention: str, cwd: Path) -> Json | None:
    name, mark, lines = mention.partition("#L")
    path = cwd / os.path.expanduser(name)
    if not os.path.isfile(path):
        return None
    kind = mimetypes.guess_type(path.name)[0]
    if kind in _IMAGES:
        return {"type": "image", "mimeType": kind, "data": b64encode(path.read_bytes()).decode()}
    return {"type": "resource_link", "uri": path.as_uri() + mark + lines, "name": mention}
