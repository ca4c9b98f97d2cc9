"""The types for a test suite and the results of running it.

A test's name is `FILE::NAME`, with the file relative to the workspace. For cargo and go the first
part is the crate or package. A file that cannot be loaded counts as one failed test of its name.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import field

from acp_server.core.messages import Data

Runner = Literal["pytest", "unittest", "vitest", "jest", "node", "cargo", "go", "plain"]
Status = Literal["passed", "skipped", "failed"]
_MILDEST_FIRST: tuple[Status, ...] = ("passed", "skipped", "failed")


class Suite(Data):
    """A command that runs tests, and the folder to run it in."""

    runner: Runner
    command: str  # As a user would type it in `folder`.
    folder: str = ""  # Relative to the workspace.

    def name_of(self, local: str) -> str:
        """A name relative to the suite's folder, as one relative to the workspace."""
        return f"{self.folder}/{local}" if self.folder else local

    def local(self, name: str) -> str:
        return name.removeprefix(f"{self.folder}/") if self.folder else name


class Result(Data):
    """The result of one test."""

    name: str
    status: Status
    detail: str = ""  # Why it failed, as the runner prints it.


class Report(Data):
    """The results of one run of a suite."""

    tests: dict[str, Status] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)  # Of the failed ones.
    complete: bool = False  # Whether the tests ran to their end.
    timed_out: bool = False
    exit_code: int = 0
    output: str = ""  # Its end.
    seconds: float = 0
    opaque: bool = False  # Whether the command is the one test, since it reports no others.
    tally: int | None = None  # How many tests such a command says that it ran.

    def named(self, status: Status) -> list[str]:
        return [name for name, each in self.tests.items() if each == status]

    @property
    def passed(self) -> bool:
        """Whether some test passed, none failed, and the run reached its end."""
        return self.complete and bool(self.named("passed")) and not self.named("failed")


def report_of(results: Iterable[Result], complete: bool) -> Report:
    """Build a report. Of several results under one name, the worst counts."""
    tests: dict[str, Status] = {}
    details: dict[str, str] = {}
    for result in results:
        known = tests.get(result.name, "passed")
        tests[result.name] = max(known, result.status, key=_MILDEST_FIRST.index)
        if result.status == "failed":
            details[result.name] = details.get(result.name) or result.detail
    return Report(tests, details, complete)


def selects(selector: str, name: str) -> bool:
    """Whether `selector` is the test's name, its file, or consecutive whole parts of its name."""
    return any(
        f"{start}{selector}{end}" in f"::{name}::"
        for start in ("::", "/")
        for end in ("::", "[", "/")
        # A folder is only named from the top: `calc` does not select src/calc/test_a.py::test_b.
        if (start, end) != ("/", "/")
    )
