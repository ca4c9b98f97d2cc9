"""Reads what a project leaves out of its own coverage: files, and marked lines. Blocks."""

import configparser
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from acp_server.verify.discovery import text_at
from acp_server.verify.edits import FileEdit, texts
from acp_server.verify.plan import CheckPlan
from acp_server.verify.roles import language_family

_FOR_TYPES = r"^\s*if (\w+\.)?TYPE_CHECKING:|^\s*@(\w+\.)?overload\b"
_PRAGMA = r"#\s*(?i:pragma[:\s]?\s*no\s*cover)"
# The lines that the covdefaults plugin leaves out.
_COVDEFAULTS = (
    r"^\s*(raise (AssertionError|NotImplementedError)\b|raise$|return NotImplemented\b)",
    r"^if __name__ == ['\"]__main__['\"]:$|# pragma: \S+ (no )?cover\b",
)
_IGNORE = r"(?:istanbul|[cv]8|node:coverage) "
_NEXT = re.compile(rf"{_IGNORE}ignore (?:next|if)\b")
_WHOLE_FILE = re.compile(rf"{_IGNORE}ignore file\b")
_REGION = re.compile(rf"{_IGNORE}(?:ignore st(?:art|op)|(?:dis|en)able)|:nocov:|LCOV_EXCL_ST")
_MARKER = re.compile(rf"{_PRAGMA}|{_IGNORE}(?:ignore|disable)|:nocov:|LCOV_EXCL_")
# Programs that build or document a project. No suite is expected to run them.
_TOOLING = re.compile(
    r"(.*/)?(docs?/(\w+/)?conf\.py|[^/]*\.config\.[cm]?[jt]s|\.\w+rc\.[cm]?js|[Gg]\w+file\.js)"
    r"|setup\.py"
)


class Exclusions:
    """The project's exclusions as they were before the change, which cannot excuse itself."""

    def __init__(self, root: Path, plan: CheckPlan) -> None:
        self._root = root
        self._plan = plan
        self._earlier = {change.name: texts(change)[0] for change in plan.changes}

    def omits(self, edit: FileEdit) -> bool:
        if _TOOLING.fullmatch(edit.name) or _WHOLE_FILE.search(edit.old.text):
            return True
        for folder in PurePath(edit.name).parents:
            local = str(PurePath(edit.name).relative_to(folder))
            is_python = language_family(edit.name) == "python"
            patterns = self._setting(folder, "omit") if is_python else self._nyc_excludes(folder)
            if any(fnmatch(path, each) for each in patterns for path in (local, f"./{local}")):
                return True
        return False

    def lines(self, edit: FileEdit) -> set[int]:
        """The lines whose statements are left out."""
        lines, changed = edit.new.lines, set(edit.new.changed)
        added = {n for n in changed if _MARKER.search(lines[n - 1])}
        if added and not self._uses_markers:
            lines = [_MARKER.sub("", line) for line in lines]
        found = set(_marked(lines))
        if language_family(edit.name) == "python":
            for pattern in self._patterns(edit.name):
                with suppress(re.error):
                    search = re.compile(pattern).search
                    found.update(n for n, line in enumerate(lines, 1) if search(line))
        return found

    @cached_property
    def _uses_markers(self) -> bool:
        product = self._plan.sources.product
        return any(_MARKER.search(self._earlier.get(name, text)) for name, text in product.items())

    def _patterns(self, name: str) -> Iterator[str]:
        yield from (_FOR_TYPES, _PRAGMA)
        for folder in PurePath(name).parents:
            yield from self._setting(folder, "exclude_lines")
            yield from self._setting(folder, "exclude_also")
            yield from _COVDEFAULTS if "covdefaults" in self._setting(folder, "plugins") else ()

    def _setting(self, folder: PurePath, key: str) -> list[str]:
        """A list among the settings of coverage.py in this folder."""
        found: list[str] = []
        for name in (".coveragerc", "setup.cfg", "tox.ini", "pyproject.toml"):
            with suppress(ValueError, AttributeError, TypeError, configparser.Error):
                for section in _sections(name, self._text(folder / name)):
                    value = section.get(key, [])
                    separator = r"\n" if key.startswith("exclude") else r"[\n,]"
                    items = re.split(separator, value) if isinstance(value, str) else value
                    found += filter(None, (item.strip() for item in items))
        return found

    def _nyc_excludes(self, folder: PurePath) -> list[str]:
        found: list[str] = []
        for name in (".nycrc", ".nycrc.json", ".c8rc", ".c8rc.json", "package.json"):
            with suppress(ValueError, AttributeError, TypeError):
                settings = json.loads(self._text(folder / name))
                if name == "package.json":
                    settings = settings.get("nyc") or settings.get("c8")
                globs = settings.get("exclude", [])
                for glob in [globs] if isinstance(globs, str) else globs:
                    found += [glob, glob.replace("**/", ""), f"{glob.rstrip('/')}/*"]
        return found

    def _text(self, path: PurePath) -> str:
        name = str(path)
        text = self._earlier[name] if name in self._earlier else text_at(self._root / name)
        return text.removeprefix("\ufeff")


def _sections(name: str, text: str) -> list[Any]:
    if name.endswith(".toml"):
        settings = tomllib.loads(text).get("tool", {}).get("coverage", {})
        return [settings.get(part, {}) for part in ("run", "report")]
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    names = r"(coverage:)?(run|report)" if name == ".coveragerc" else r"coverage:(run|report)"
    return [parser[section] for section in parser if re.fullmatch(names, section)]


def _marked(lines: list[str]) -> Iterator[int]:
    """The lines that comments leave out, for the coverage tools of JavaScript, Ruby and C."""
    in_region = False
    for number, line in enumerate(lines, 1):
        in_region ^= bool(_REGION.search(line))
        if in_region or "LCOV_EXCL_LINE" in line:
            yield number
        elif _NEXT.search(line):
            stands_alone = re.fullmatch(r"\s*(//.*|/\*[^/]*\*/\s*)", line)
            yield number + 1 if stands_alone else number
