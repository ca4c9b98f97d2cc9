"""The types for a test suite and the results of running it.

A test's name is `FILE::NAME`, with the file relative to the workspace. For cargo and go the first
part is the crate or package. A file that cannot be loaded counts as one failed test of its name.

Invariant: a test has the same name in every run, and shares it with no other test.
"""

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from msgspec import field

from acp_server.core.messages import Data

Runner = Literal[
    "pytest", "unittest", "vitest", "jest", "mocha", "ava", "node", "bun", "cargo", "go",
    "ruby", "phpunit", "ctest", "maven", "gradle", "dotnet", "plain",
]  # fmt: skip
Status = Literal["passed", "skipped", "failed"]
_MILDEST_FIRST: tuple[Status, ...] = ("passed", "skipped", "failed")
# What differs from run to run: an object's address, a mock's number, a temporary folder.
_UNSTABLE = re.compile(
    r"(?<=at 0x)[0-9a-fA-F]+|(?<=\b0x)(?:[57][0-9a-f]{11}|c0[0-9a-f]{8})\b|(?<= id=')\d+"
    r"|(?<=/tmp/)[\w.-]+|(?<=/var/folders/)[\w/+-]+/T/[\w.-]+|(?<=\w@)[0-9a-f]{7,8}\b"
)


class Suite(Data):
    """A command that runs tests, and the folder to run it in."""

    runner: Runner
    command: str  # As a user would type it in `folder`.
    folder: str = ""  # Relative to the workspace.
    path: tuple[str, ...] = ()  # Folders of programs that go first on PATH, from `folder`.
    test_step: str = ""  # The part of the command that runs tests, if it follows a lint or a build.
    configured: bool = False  # Whether the user chose the command.

    @property
    def typed(self) -> str:
        """The command, as a user would type it in the workspace."""
        return f"cd {shlex.quote(self.folder)} && {self.command}" if self.folder else self.command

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
    doubt: str = ""  # Why a pass shows nothing, as a clause.
    error: str = ""  # The line of output that best says why no test ran, or the run ended early.
    hindrance: str = ""  # How our sandbox or trial tree got in the way, and the cure, as a clause.
    attachments: dict[str, str] = field(default_factory=dict)  # The files left in `$ACP_KEEP`.

    def named(self, status: Status) -> list[str]:
        return [name for name, each in self.tests.items() if each == status]

    @property
    def passed(self) -> bool:
        """Whether some test passed, none failed, and the run reached its end."""
        return self.complete and bool(self.named("passed")) and not self.named("failed")


def report_of(results: Iterable[Result], complete: bool) -> Report:
    """Build a report, with names that are stable and distinct. A repeated name gets ` #2`."""
    tests: dict[str, Status] = {}
    details: dict[str, str] = {}
    seen: Counter[str] = Counter()
    for result in results:
        file, separator, title = result.name.partition("::")
        stable = file + separator + _UNSTABLE.sub("…", title) if title else file
        seen[stable] += 1
        name = f"{stable} #{seen[stable]}" if seen[stable] > 1 else stable
        tests[name] = result.status
        if result.status == "failed":
            details[name] = result.detail
    return Report(tests, details, complete)


def worst_of_each(results: Iterable[Result]) -> list[Result]:
    """Merge the results that one test gave in parts, such as its set-up, subtests or assertions."""
    worst: dict[str, Result] = {}
    for result in results:
        known = worst.get(result.name, result)
        worst[result.name] = max(known, result, key=lambda r: _MILDEST_FIRST.index(r.status))
    return list(worst.values())


def as_runner_knows(name: str) -> str:
    """The start of a test's name, up to what `report_of` may have changed."""
    return re.sub(r" #\d+$", "", name).partition("…")[0]


def selects(selector: str, name: str) -> bool:
    """Whether `selector` is the test's name, its file, or consecutive whole parts of its name."""
    return any(
        f"{start}{selector}{end}" in f"::{name}::"
        for start in ("::", "/")
        for end in ("::", "[", "/")
        # A folder is only named from the top: `calc` does not select src/calc/test_a.py::test_b.
        if (start, end) != ("/", "/")
    )
