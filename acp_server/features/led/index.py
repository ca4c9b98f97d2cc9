"""The project's source files and what they define, as far as the model may read them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.core.effects import Read
from acp_server.core.errors import ToolError
from acp_server.policy.decisions import Allow
from acp_server.source import syntax
from acp_server.source.definitions import Definition, definitions_in
from acp_server.source.functions import LANGUAGES
from acp_server.verify.roles import is_test
from acp_server.workspace.encoding import decode
from acp_server.workspace.listing import find_files

MOST_FILES = 2000
LARGEST_FILE = 300_000


@dataclass
class Index:
    """Source texts by path, which is relative to the workspace."""

    texts: dict[str, str]
    files: set[str] = field(default_factory=set)  # All the project's, of any kind.
    unread: list[str] = field(default_factory=list)  # Source files beyond the limits or the rules.
    name: str = ""  # What users call a JavaScript package in their code, as in `ms("1h")`.

    def of(self, path: str) -> list[Definition]:
        return _definitions(path, self.texts.get(path, ""))

    @property
    def definitions(self) -> list[Definition]:
        """Those outside the tests."""
        return [each for path in self.texts if not is_test(path) for each in self.of(path)]

    def members(self, home: Definition) -> list[Definition]:
        return [each for each in self.of(home.path) if each.owner == home.name]

    def lineage(self, owner: str) -> list[Definition]:
        """The class with this name, and then those of its bases that the project defines."""
        classes = {each.name: each for each in self.definitions if each.kind == "class"}
        line = [classes[owner]] if owner in classes else []
        for each in line:
            bases = dict.fromkeys(re.findall(r"[\w$]+", each.header))
            line += (classes[b] for b in bases if b in classes and classes[b] not in line)
        return line

    def inherited(self, owner: str) -> list[Definition]:
        """The members of a class, and then those of its bases."""
        definitions = self.definitions
        return [d for home in self.lineage(owner) for d in definitions if d.owner == home.name]

    def find(self, path: str, title: str) -> Definition | None:
        """Of several with one title, as with overloads, the longest."""
        same = (each for each in self.of(path) if each.title == title)
        return max(same, key=lambda each: len(each.code), default=None)

    def tests_of(self, names: Iterable[str]) -> list[str]:
        """The test files that use any of these names, the one with most uses first."""
        pattern = re.compile("|".join(rf"\b{re.escape(name)}\b" for name in names) or "(?!)")
        uses = {p: len(pattern.findall(text)) for p, text in self.texts.items() if is_test(p)}
        return sorted((path for path in uses if uses[path]), key=lambda path: -uses[path])

    async def refresh(self, turn: Turn, paths: Iterable[str]) -> None:
        """Read files again as the editor has them, with what the user has not saved."""
        for path in set(paths) & self.texts.keys():
            with suppress(ToolError):
                self.texts[path] = await turn.workspace.read(turn.workspace.root / path) or ""


async def read_index(turn: Turn, request: str) -> Index:
    """In a project of many files, those whose names the request uses are read first."""
    root, policy = turn.workspace.root, turn.tools.permissions.policy()
    files = await find_files(root)
    sources = [name for name in files if syntax.language_of(name) in LANGUAGES]
    said = set(re.findall(r"\w+", request.lower()))
    sources.sort(key=lambda name: (Path(name).stem.lower() not in said, name.count("/")))

    def may_read(name: str) -> bool:
        return isinstance(policy.decide("read_file", Read(root / name)), Allow)

    def read() -> Index:
        index = Index({}, set(files))
        if may_read("package.json"):
            found = re.search(r'"name"\s*:\s*"(?:@.*?/)?(.*?)"', _text(root / "package.json") or "")
            index.name = re.sub(r"-(.)", lambda m: m[1].upper(), found[1]) if found else ""
        for name in sources:
            allowed = len(index.texts) < MOST_FILES and may_read(name)
            if allowed and (text := _text(root / name)) is not None:
                index.texts[name] = text
                index.of(name)  # Parsed here, off the event loop.
            else:
                index.unread.append(name)
        return index

    return await run_sync(read)


def _text(path: Path) -> str | None:
    with suppress(OSError):
        if not path.is_symlink() and path.is_file() and path.stat().st_size < LARGEST_FILE:
            document = decode(path.read_bytes())
            return document.text if document else None
    return None


_definitions = lru_cache(maxsize=2 * MOST_FILES)(definitions_in)
