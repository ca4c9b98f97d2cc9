"""Detects changes that may stop tests from running, even though no test file was edited.

Invariant: a sign only triggers a comparison with the old code, so a false one only costs time.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from acp_server.snapshots.changes import FileChange
from acp_server.verify.discovery import text_at
from acp_server.verify.roles import is_test

# Tests that are made from data, or only on some condition.
_COMPUTED = {
    ".py": re.compile(
        r"parametri[sz]e|parameterized|params\s*=|load_tests|\bsetattr\(|import \*"
        r"|^(    )?(for|while|try|if(?! __name__| TYPE_CHECKING))\b"
        r"|^class \w+\((?!(unittest\.)?TestCase\))",
        re.MULTILINE,
    ),
    ".go": re.compile(r"\.Run\("),
    ".rs": re.compile(r"cfg\((?!test\))|macro_rules|rstest|test_case"),
}
_LOOPS = re.compile(r"\.(each|for|forEach|map|runIf)\b|\b(for|if|while)\b")  # In other languages.
_SOURCE = re.compile(r".*\.(py|go|rs|[cm]?[jt]sx?|rb|lua|php|java|kt|cs|c|cc|cpp|sh)")
# These decide which Rust modules are compiled, and so which tests.
_RUST_GATES = re.compile(
    r"\bmod \w+|#!?\[(?:cfg|path).*|^(?:members|exclude|default) *=[^\]]*", re.M
)
_EXITS = re.compile(r"\b(_?[Ee]xit!?|quit|SystemExit|SkipTest|skip|skipTest|execv\w*)\b")


def may_lose_tests(root: Path, changes: Iterable[FileChange], names: Iterable[str]) -> bool:
    """Whether the changes could have removed tests. `names` are the project's files. Blocks."""
    if any(map(_may_unhook, changes)):
        return True
    tests = (n for n in names if _SOURCE.fullmatch(n) and (is_test(n) or n.endswith("conftest.py")))
    return any(_COMPUTED.get(Path(n).suffix, _LOOPS).search(text_at(root / n)) for n in tests)


def new_exits(changes: Iterable[FileChange]) -> list[str]:
    """The source files that gained a way to end the process, or to skip a test."""
    sources = (c for c in changes if _SOURCE.fullmatch(c.name) and not is_test(c.name))
    counts = {c.name: [len(_EXITS.findall(text)) for text in _texts(c)] for c in sources}
    return [name for name, (before, after) in counts.items() if after > before]


def _may_unhook(change: FileChange) -> bool:
    if change.name.endswith((".rs", "Cargo.toml")):
        before, after = map(_RUST_GATES.findall, _texts(change))
        if before != after:
            return True
    # Tests are often made from a folder of samples. A go.mod takes its folder out of `./...`.
    return not change.after or change.name.endswith("go.mod")


def _texts(change: FileChange) -> list[str]:
    return [(version and version.text) or "" for version in (change.before, change.after)]
