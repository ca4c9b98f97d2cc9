"""Reads the project's source files, to see which of them mention a name. Blocks."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from acp_server.verify.discovery import text_at
from acp_server.verify.roles import is_test, language_family


class Sources:
    """The texts of a project's tests and of its other code, each read when first needed."""

    def __init__(self, root: Path, names: Iterable[str]) -> None:
        self._root = root
        self.names = [name for name in names if language_family(name)]

    @cached_property
    def tests(self) -> dict[str, str]:
        return {name: text_at(self._root / name) for name in self.names if is_test(name)}

    @cached_property
    def product(self) -> dict[str, str]:
        return {name: text_at(self._root / name) for name in self.names if not is_test(name)}


def mentioning(files: Mapping[str, str], words: Iterable[str]) -> list[str]:
    """The files that hold one of the words, whole."""
    words = [word for word in words if word]
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)")
    near = (name for name, text in files.items() if any(word in text for word in words))
    return [name for name in near if pattern.search(files[name])]
