"""Detects changes that may stop tests from running, even though no test file was edited. Blocks.

Invariant: a sign only triggers a comparison with the old code, so a false one only costs time.
"""

import re
from collections.abc import Iterable, Sequence

from acp_server.snapshots.changes import FileChange
from acp_server.source.syntax import text_of
from acp_server.verify.edits import FileEdit, texts
from acp_server.verify.roles import is_test, language_family
from acp_server.verify.sources import Sources, mentioning

# A line that may make tests from data, or only on some condition.
_GENERATES = re.compile(
    r"^\s*(?:@.*(?:parametri[sz]e|parameterized|params\s*=|skip)|.*\.(?:each|forEach|runIf|skipIf)\b"
    r"|pytestmark\b).*(?:\n\s+(?!def |async )\S.*){0,3}|^(?:for|if|while|\w+ *=|(?:const|let) ).*"
    r"|^\s*for .*\n.*\b(?:it|test|describe|t\.Run|setattr)\(",
    re.MULTILINE,
)
# These decide which Rust modules are compiled, and so which tests.
_RUST_MODULES = re.compile(r"\bmod \w+")
_RUST_GATES = re.compile(
    r"#!?\[(?:cfg(?!\(test\))|path).*|^(?:members|exclude|default) *=[^\]]*", re.MULTILINE
)
_EXITS = re.compile(r"\b(_?[Ee]xit!?|quit|SystemExit|SkipTest|skip|skipTest|execv\w*)\b")


def may_lose_any_test(changes: Iterable[FileChange]) -> bool:
    """Whether the changes could have removed tests that nothing leads us to."""
    return any(map(_may_unhook, changes))


def made_from_changed_code(changes: Sequence[FileChange], sources: Sources) -> list[str]:
    """The test files whose tests may be made from something that the changes altered."""
    words = {word for change in changes if change.before for word in _altered_names(change)}
    near = mentioning(sources.tests, words)
    generating = {name: "\n".join(_GENERATES.findall(sources.tests[name])) for name in near}
    return mentioning({name: _without_imports(text) for name, text in generating.items()}, words)


def new_exits(changes: Iterable[FileChange]) -> list[str]:
    """The source files that gained a way to end the process, or to skip a test."""
    sources = (c for c in changes if language_family(c.name) or c.name.endswith(".sh"))
    counts = {
        c.name: [len(_EXITS.findall(text)) for text in texts(c)]
        for c in sources
        if not is_test(c.name)
    }
    return [name for name, (before, after) in counts.items() if after > before]


def _altered_names(change: FileChange) -> set[str]:
    """What the changed top-level statements define or, for a data file, its name."""
    if not language_family(change.name):
        return {change.name.rpartition("/")[2]}
    edit = FileEdit(change)
    names = set(edit.definitions())
    for side in (edit.old, edit.new):
        outermost = (nodes[-1] for nodes in map(side.enclosing, side.changed) if nodes)
        for node in {node.start_byte: node for node in outermost}.values():
            names.update(re.findall(r"\A[^=\n(]*?(\w+)\s*(?::[^=\n]*)?=", text_of(node)))
    return names


def _without_imports(text: str) -> str:
    return re.sub(r".*\b(require\(|import\b).*", "", text)


def _may_unhook(change: FileChange) -> bool:
    if change.name.endswith((".rs", "Cargo.toml")):
        before, after = texts(change)
        if set(_RUST_MODULES.findall(before)) - set(_RUST_MODULES.findall(after)):
            return True
        if _RUST_GATES.findall(before) != _RUST_GATES.findall(after):
            return True
    # Tests are often made from a folder of samples. A go.mod takes its folder out of `./...`.
    return not change.after or (change.name.endswith("go.mod") and not change.before)
