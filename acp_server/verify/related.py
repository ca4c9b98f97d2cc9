"""Finds the tests that a change affects, for suites that are too slow to run whole."""

import hashlib
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

import msgspec

from acp_server.core.messages import Data
from acp_server.verify.discovery import text_at
from acp_server.verify.reports import Suite
from acp_server.verify.roles import RUNNER_TEST_FILES
from acp_server.verify.running import typed

MAX_FILES = 300
_REMEMBERED = 24 * 3600  # Seconds, after which a slow suite gets another try.
_SOURCE = re.compile(r".*\.(py|go|[cm]?[jt]sx?|vue|svelte)")
_IMPORT = re.compile(r"\b(?:import|require|from)\b[^\n(]*(?:\([^)]*)?")
# The last part of a path. Importing `shop.cart` uses next to nothing of `shop` itself.
_IMPORTED = re.compile(r"([\w-]++)(?![./]\w)|([\w-]++)(?=\.\w+[\"'])")


class Related(Data):
    """The test files that a change affects. If there are none, the whole suite has to run."""

    direct: tuple[str, ...] = ()  # Test files that changed or mention a changed module.
    indirect: tuple[str, ...] = ()  # Those that reach one through other modules' imports.


def related_tests(
    root: Path, suite: Suite, changed: Sequence[str], also: Sequence[str], names: Iterable[str]
) -> Related:
    """Find the tests for `changed`, plus those that mention one of `also`. Blocks.

    If any changed file leads to no test, the result is empty, so that the whole suite runs.
    """
    changed, also, names = (
        [name for name in each if name.startswith(suite.name_of(""))]
        for each in (changed, also, names)
    )
    if not ((changed or also) and suite.runner in RUNNER_TEST_FILES):
        return Related()
    pattern = RUNNER_TEST_FILES[suite.runner]
    tests = {name: text_at(root / name) for name in names if pattern.fullmatch(name)}
    importers = _importers(root, names)
    direct = {test for name in also for test in _direct(name, tests)}
    indirect: set[str] = set()
    for name in changed:
        near, far = _direct(name, tests), _indirect(name, tests, importers)
        if not (near or far) or not _module(name):
            return Related()
        direct, indirect = direct | near, indirect | far
    if len(direct) > MAX_FILES:
        return Related()
    return Related(tuple(sorted(direct)), tuple(sorted(indirect - direct)))


def _direct(name: str, tests: Mapping[str, str]) -> set[str]:
    if name.endswith(".go"):
        return {test for test in tests if PurePath(test).parent == PurePath(name).parent}
    mention = re.compile(rf"(?<![^\W_]){re.escape(_module(name))}(?![^\W_])")
    return {test for test, text in tests.items() if mention.search(f"{test} {text}")}


def _indirect(name: str, tests: Mapping[str, str], importers: Mapping[str, set[str]]) -> set[str]:
    waiting, reached = [name], {name}
    while waiting:
        new = importers.get(_module(waiting.pop()), set()) - reached
        waiting += new
        reached |= new
    # These count for the tests around them, with no import.
    packages = {PurePath(each).parent for each in reached if each.endswith(".go")}
    folders = tuple(n.removesuffix("conftest.py") for n in reached if n.endswith("conftest.py"))
    around = (t for t in tests if t.startswith(folders) or PurePath(t).parent in packages)
    return {*around, *(reached & tests.keys())}


def _importers(root: Path, names: Iterable[str]) -> dict[str, set[str]]:
    """For each module's name, the files that may import it."""
    importers: dict[str, set[str]] = {}
    for name in filter(_SOURCE.fullmatch, names):
        imports = " ".join(_IMPORT.findall(text_at(root / name)))
        for word in map("".join, _IMPORTED.findall(imports)):
            importers.setdefault(word.strip("_"), set()).add(name)
    return importers


class SlowSuites:
    """Remembers which suites exceeded the time budget.

    It is a cache, so failing to save it is no error.
    """

    def __init__(self, file: Path, budget: float) -> None:
        self._file = file
        self._budget = budget

    def has(self, suite: Suite, only: tuple[str, ...] = ()) -> bool:
        return self._load().get(self._key(suite, only), 0) > time.time() - _REMEMBERED

    def add(self, suite: Suite, only: tuple[str, ...] = ()) -> None:
        with suppress(OSError):
            known = self._load() | {self._key(suite, only): time.time()}
            self._file.write_bytes(msgspec.json.encode(known))

    def _key(self, suite: Suite, only: tuple[str, ...]) -> str:
        return hashlib.sha256(ascii((typed(suite), self._budget, only)).encode()).hexdigest()

    def _load(self) -> dict[str, float]:
        with suppress(OSError, ValueError):
            return msgspec.json.decode(self._file.read_bytes(), type=dict[str, float])
        return {}


def _module(name: str) -> str:
    path = PurePath(name)
    if path.suffix == ".go":
        return path.parent.name
    return (path.parent.name if path.stem in ("__init__", "index") else "") or path.stem.strip("_")
