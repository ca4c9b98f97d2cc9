"""The runtime's judgement of a turn. This is a public format."""

from typing import Literal

from msgspec import Struct, field

Outcome = Literal[
    "cancelled",
    "error",
    "needs_approval",
    "truncated",
    "empty",
    "degenerate",
    "incomplete",
    "no_changes",
    "failed",
    "verified",
    "unverified",
]


class Failure(Struct, frozen=True):
    """Where a test failed, as far as its runner says. `path` is relative to the workspace."""

    message: str
    path: str | None = None
    line: int | None = None


class Checks(Struct, frozen=True):
    """What the checks showed, compared with the tree as the turn found it."""

    command: str
    passed: int = 0
    failed: int = 0
    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    altered: tuple[str, ...] = ()  # Tests and test settings that the turn changed.
    scope: Literal["full", "related"] = "full"
    locations: dict[str, Failure] = field(default_factory=dict)  # Of the first failing tests.


class Lines(Struct, frozen=True):
    """A run of lines in a file as it is now, from 1. `end` is included."""

    path: str
    start: int
    end: int


class Problem(Struct, frozen=True):
    """Something wrong that the change added, found by other means than a failing test."""

    kind: Literal["build", "types", "lint", "gaming", "mutation"]
    message: str
    path: str | None = None
    line: int | None = None
    tool: str = ""  # Such as "mypy".


class Expectation(Struct, frozen=True):
    """A test that fails as it was and passes as it is, with the edit in `path` that did that."""

    test: str
    path: str
    line: int
    before: str
    after: str


class Evidence(Struct, frozen=True):
    """What shows that this change was tested, and what is missing."""

    unrun: tuple[Lines, ...] = ()  # Changed lines that no passing test ran.
    fail_without_change: tuple[str, ...] = ()  # New or changed tests that fail on the old code.
    lines_run: int = 0  # How many changed lines a passing test ran.
    unmeasured: tuple[str, ...] = ()  # Changed source files for which there is no coverage.
    uncollected: tuple[str, ...] = ()  # New tests that the suite never ran.
    edited_tests: tuple[str, ...] = ()  # Changed files of tests, their data or their settings.
    changed_expectations: tuple[Expectation, ...] = ()  # `/accept` accepts them.
    problems: tuple[Problem, ...] = ()


class ReviewFinding(Struct, frozen=True):
    """A defect that `/review` reports. It is `confirmed` only if the test for it fails."""

    path: str
    line: int
    message: str
    status: Literal["confirmed", "unconfirmed", "untested"] = "untested"
    note: str = ""  # What became of its test.
    test_code: str = ""


class Verdict(Struct, frozen=True):
    """How a turn ended. `changed` is relative to the workspace; `checks` is null if none ran."""

    outcome: Outcome
    reason: str
    changed: tuple[str, ...] = ()
    checks: Checks | None = None
    evidence: Evidence | None = None  # Null if no checks ran.
    objection: str = ""  # Why the model holds that a test is wrong or the task cannot be done.
    commits: tuple[str, ...] = ()  # Those that the turn made: a short id and the subject.
    findings: tuple[ReviewFinding, ...] | None = None  # Null unless the turn was a `/review`.
