"""Works out, before any test runs, what the changes are and which suites check them. Blocks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.core.files import blob_id
from acp_server.core.messages import Data
from acp_server.core.text import first_few
from acp_server.snapshots.changes import FileChange
from acp_server.snapshots.versions import Version
from acp_server.verify.discovery import discover
from acp_server.verify.edits import texts
from acp_server.verify.expectations import read_only_by_tests
from acp_server.verify.expected import RequestedTests
from acp_server.verify.reports import Suite
from acp_server.verify.rewrites import split_inline_tests
from acp_server.verify.roles import Roles, is_prose, roles_of
from acp_server.verify.scripts import commands_of
from acp_server.verify.sources import Sources

if TYPE_CHECKING:
    from acp_server.verify.evidence.analysers import Analyser


class Accepted(Data, tag="tests_accepted"):
    """Journal record: the changes to tests that the user has accepted."""

    files: dict[str, str]  # The content of each, as a digest.
    lost: tuple[str, ...] = ()
    time: float = 0


@dataclass
class Subject:
    """The changes that a verdict is wanted on, and what is asked of them."""

    changes: Sequence[FileChange]
    requested: RequestedTests = field(default_factory=RequestedTests)
    own: Sequence[FileChange] | None = None  # This turn's, if `changes` has earlier ones too.
    doubts: Sequence[str] = ()
    accepted: Accepted = field(default_factory=lambda: Accepted({}))
    accept_all: bool = False  # The user accepts whatever was done to the tests.
    asked: bool = False  # The user wants the checks run, even if nothing has changed.
    deep: bool = False  # Also try mutations.


@dataclass
class CheckPlan:
    """What is known before any test runs."""

    changed: tuple[str, ...]  # As the verdict names them.
    changes: Sequence[FileChange]
    roles: Roles
    suites: Sequence[Suite]
    sources: Sources
    requested: RequestedTests
    accepted: Collection[str] = ()  # Files.
    accepted_losses: Sequence[str] | None = ()  # None for all.
    deep: bool = False
    doubts: list[str] = field(default_factory=list)
    analysers: "Sequence[Analyser]" = ()
    unchecked: list[str] = field(default_factory=list)  # What could not be checked, and why.

    def among(self, names: Collection[str]) -> list[FileChange]:
        return [change for change in self.changes if change.name in names]

    def of_tests(self, accepted_too: bool = True) -> list[FileChange]:
        """The changes to tests alone. Taking them back leaves the new code with the old tests."""
        found = self.among(self.roles.tests)
        for change in self.among(self.roles.inline_tests):
            before, after = texts(change)
            found += [_mixed(change, code=after, tests=before)] if change.after else []
        return [change for change in found if accepted_too or change.name not in self.accepted]

    def of_code(self) -> list[FileChange]:
        """The changes to all else. Taking them back leaves the old code with the new tests."""
        return [
            _mixed(change, *texts(change))
            if change.name in self.roles.inline_tests and change.before
            else change
            for change in self.among(self.roles.product)
        ]


def plan_checks(
    root: Path, names: Sequence[str], subject: Subject, check: str | None, changed: tuple[str, ...]
) -> CheckPlan:
    """`names` are all of the project's files, and `check` is the command that the user set."""
    changes, sources = subject.changes, Sources(root, names)
    tested = [c.name for c in changes if not is_prose(c) and not c.name.startswith("/")]
    files = [n for n in subject.requested.files if ".." not in n and not n.startswith("/")]
    found = discover(root, [*tested, *files] if tested else (), check)
    roles = roles_of(changes, [text for each in found.suites for text in commands_of(root, each)])
    plan = CheckPlan(changed, changes, roles, found.suites, sources, subject.requested)
    plan.deep, plan.doubts = subject.deep, list(subject.doubts)
    prose = [change for change in changes if change.name not in (*roles.code, *roles.comments)]
    for name in read_only_by_tests([*plan.among(roles.product), *prose], sources):
        roles.product = [each for each in roles.product if each != name]
        roles.code += [] if name in roles.code else [name]
        roles.tests.append(name)
    known, every = subject.accepted.files, subject.accept_all
    plan.accepted = {c.name for c in changes if every or known.get(c.name) == digest(c)}
    plan.accepted_losses = None if every else subject.accepted.lost

    own = roles if subject.own is None else roles_of(subject.own)
    untested = [name for name in roles.code if name in found.untested or name.startswith("/")]
    if changed and not own.code:
        plan.doubts.insert(0, f"only {'comments' if own.comments else 'docs'} changed")
    elif untested and found.suites:
        plan.doubts.insert(0, f"no tests found for {first_few(untested)}")
    return plan


def digest(change: FileChange) -> str:
    return blob_id(change.after.data) if change.after else ""


def _mixed(change: FileChange, code: str, tests: str) -> FileChange:
    """A change that began with one version's code and another's inline tests."""
    text = f"{split_inline_tests(code)[0]}\n{split_inline_tests(tests)[1]}\n"
    return FileChange(change.name, Version(text.encode(errors="replace")), change.after)
