"""Classifies files as documentation, code, tests or test settings.

Invariant: when in doubt, a change counts as a change to the tests. At worst, that costs a run of
the tests as they were.
"""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Any

from acp_server.core.patterns import lazy_pattern
from acp_server.snapshots.changes import FileChange
from acp_server.verify import rewrites
from acp_server.verify.reports import Runner

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")

# A file name that shows a project to have Python tests. It is strict: `testing.py` does not count.
PYTHON_SUITE_FILE = lazy_pattern(r"(test_.*|.*_test|tests?)\.py")
_PYTHON = lazy_pattern(r"(.*/)?(test[^/]*|[^/]*_test)\.py")
_JAVASCRIPT = lazy_pattern(r"(.*[._-](test|spec)|(.*/)?__tests__/.*)\.[cm]?[jt]sx?")
# The paths that each runner may collect tests from, for the runners that can run selected files.
RUNNER_TEST_FILES: dict[Runner, re.Pattern[str]] = {
    "pytest": _PYTHON,
    "unittest": _PYTHON,
    "jest": _JAVASCRIPT,
    "vitest": _JAVASCRIPT,
    "go": lazy_pattern(r".*_test\.go"),
}

_DOCS = lazy_pattern(
    r"(.*/)?((README|LICEN[CS]E|NOTICE|COPYING|AUTHORS|CHANGE(S|LOG))(\.txt)?|.*\.(mdx?|rst|adoc))"
    r"|(.*/)?docs?/.*\.(txt|png|jpe?g|gif|svg|webp|pdf)",
    re.IGNORECASE,
)
_TESTS = lazy_pattern(
    r"(.*/)?(tests?|__tests__|spec|test[_-]?data|__snapshots__|__mocks__|__fixtures__)/.*"
    r"|(.*/)?(fixtures|goldens?)/.*|.*\.golden|(.*/)?conftest\.py"
    r"|(.*/)?\w+(?<!la)tests?\.(c|cc|cpp|cxx)"
    r"|(.*/)?(test[_-][^/]*|[^/]*[._-](test|spec)\.\w+|tests?\.\w+|[^/]*Tests?\.\w+|[^/]*\.snap)",
    re.DOTALL,
)
_SETTINGS = lazy_pattern(
    r"(.*/)?(\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc|\.npmrc|\.mocharc.*"
    # These take the place of the runner, or run before it.
    r"|(pytest|unittest|sitecustomize|usercustomize)(/__(init|main)__)?\.py"
    r"|(jest|vitest|vite)\.(config|setup|workspace)\..*|setupTests\..*"
    r"|\.cargo/config(\.toml)?|\.acp-agent/config\.toml)"
)
_LEFTOVERS = lazy_pattern(r".*(\.(log|out|bak|orig|rej|tmp)|~)")
_NOTES = lazy_pattern(r"(?!.*(requirements|constraints|CMakeLists)).*\.txt")
_FAMILIES = {
    "python": ".py",
    "javascript": ".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte",
    "go": ".go",
    "rust": ".rs",
    "c": ".c .h .cc .cpp .cxx .hh .hpp .hxx",
    "java": ".java .kt .scala .groovy",
    "dotnet": ".cs .fs",
    "ruby": ".rb",
    "php": ".php",
    "lua": ".lua",
    "swift": ".swift",
    "dart": ".dart",
    "elixir": ".ex .exs",
    "haskell": ".hs",
    "zig": ".zig",
}
_FAMILY_OF = {suffix: name for name, suffixes in _FAMILIES.items() for suffix in suffixes.split()}


@dataclass
class Roles:
    """The changed files, grouped by what they mean for the checks."""

    code: list[str] = field(default_factory=list)  # Files whose meaning changed, tests too.
    comments: list[str] = field(default_factory=list)  # Only comments or layout changed.
    product: list[str] = field(default_factory=list)  # Of `code`: what the tests are about.
    tests: list[str] = field(default_factory=list)  # Of `code`: tests, their data and settings.
    settings: list[str] = field(default_factory=list)  # Of `tests`: what can affect any test.
    inline_tests: list[str] = field(default_factory=list)  # Source files whose own tests changed.
    examples: list[str] = field(default_factory=list)  # Files with altered doctests.


def language_family(name: str) -> str:
    """The group of languages that one test runner can run this file with, or "" if it is data."""
    return _FAMILY_OF.get(PurePath(name).suffix, "")


def is_test(name: str) -> bool:
    """Whether the file is a test, or data for one, in any language."""
    return bool(_TESTS.fullmatch(name))


def steers_tests(name: str) -> bool:
    """Whether a runner would load a file of this name as a test, or as its settings."""
    # Not JavaScript's tests: where git ignores those, a compiler has written them.
    loaded = re.search(r"(^|/)(conftest|test_\w*|\w*_test)\.(py|go)$|\.(test|spec)\.tsx?$", name)
    return bool(loaded or _SETTINGS.fullmatch(name))


def is_prose(change: FileChange) -> bool:
    """Whether the file is documentation, a log, a backup or a new note, which fixes nothing."""
    name = change.name
    noted = not change.before and _NOTES.fullmatch(name)
    return _is_docs(name) or bool((noted or _LEFTOVERS.fullmatch(name)) and not is_test(name))


def _is_docs(name: str) -> bool:
    # Under `tests`, a Markdown file may be an expected output.
    return bool(_DOCS.fullmatch(name)) and (not is_test(name) or "README" in name)


def roles_of(changes: Iterable[FileChange], commands: Collection[str] = ()) -> Roles:
    """Classify changed files. A script that one of the check `commands` names is a test setting."""
    words = {PurePath(word).name for c in commands for word in re.findall(r"[\w./-]+", c)}
    words.update(MAKEFILES if "make" in words else ())
    roles = Roles()
    for change in changes:
        name = change.name
        before, after = (v.text if v else "" for v in (change.before, change.after))
        if before and rewrites.examples_changed(name, before, after or ""):
            roles.examples.append(name)
        if is_prose(change):
            continue
        if _means_nothing(change, before, after):
            roles.comments.append(name)
            continue
        roles.code.append(name)
        if _is_setting(name, before, after, words):
            roles.tests.append(name)
            roles.settings.append(name)
        elif is_test(name):
            roles.tests.append(name)
        elif name.endswith(".rs"):
            old, new = (rewrites.split_inline_tests(text or "") for text in (before, after))
            code, tests = (
                a != b and not rewrites.same_meaning(name, a, b)
                for a, b in zip(old, new, strict=True)
            )
            roles.inline_tests += [name] if tests else []
            roles.product += [name] if code or not tests else []
        else:
            roles.product.append(name)
    return roles


def _means_nothing(change: FileChange, before: str | None, after: str | None) -> bool:
    if change.before and change.after:
        return rewrites.same_meaning(change.name, before, after)
    # Some files count by being there, even if they are empty.
    marker = change.name.endswith(("__init__.py", "conftest.py")) or _SETTINGS.fullmatch(
        change.name
    )
    empty = before == after == "" or rewrites.same_meaning(change.name, before, after)
    return empty and not marker and not is_test(change.name)


def _is_setting(name: str, before: str | None, after: str | None, words: set[str]) -> bool:
    file = PurePath(name).name
    if file == "conftest.py":
        return True
    if section := _SECTIONS.get(file):
        try:
            return bool(section(before or "") != section(after or ""))
        except (ValueError, AttributeError, TypeError, configparser.Error):
            return True
    # What a command hands to pytest is code or tests. A shell script can only be told by its name.
    handed = (is_test(name) and not name.endswith(".sh")) or (
        "pytest" in words and name[-3:] == ".py"
    )
    return (file in words and not handed) or bool(_SETTINGS.fullmatch(name))


def _pyproject(text: str) -> object:
    tools = tomllib.loads(text).get("tool", {})
    return [tools.get(name) for name in ("pytest", "coverage", "tox")]


def _setup_cfg(text: str) -> object:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser if re.search("pytest|coverage|tox", name)}


def _package_json(text: str) -> object:
    manifest = json.loads(text or "{}")
    used = _scripts_reached(manifest.get("scripts", {}))
    return used, [manifest.get(name) for name in ("jest", "mocha", "ava", "vitest")]


def _scripts_reached(scripts: dict[str, str]) -> dict[str, str]:
    """The test scripts, and all that they call, by name or by a pattern such as `test:*`."""
    reached: dict[str, str] = {}
    words = ["test"] if "test" in scripts else ["test*", "spec"]
    for word in words:  # It grows as we go.
        for name, script in scripts.items():
            called = any(fnmatchcase(name, f"{when}{word}") for when in ("", "pre", "post"))
            if called and name not in reached:
                reached[name] = script
                words += re.findall(r"(?<![\w./*-])\w[\w:.*-]*", script.replace("npm:", ""))
    return reached


def _cargo_toml(text: str) -> object:
    manifest = tomllib.loads(text)
    targets: list[dict[str, Any]] = [manifest.get(name, {}) for name in ("package", "lib")]
    targets += manifest.get("bin", [])
    switches = ("autotests", "test", "doctest", "harness")
    set_ones = [(key, target[key]) for target in targets for key in switches if key in target]
    return set_ones, manifest.get("test"), manifest.get("profile", {}).get("test")


# Files of which only a part is about tests.
_SECTIONS: dict[str, Callable[[str], object]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "package.json": _package_json,
    "Cargo.toml": _cargo_toml,
}
