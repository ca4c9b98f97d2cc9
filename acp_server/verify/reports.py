"""The types for a test suite and the results of running it.

A test's name is `FILE::NAME`, with the file relative to the workspace. For cargo and go the first
part is the crate or package. A file that cannot be loaded counts as one failed test of its name.

Invariant: a test has the same name in every run, and shares it with no other test.
"""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern

Runner = Literal[
    "pytest", "unittest", "vitest", "jest", "mocha", "ava", "node", "bun", "cargo", "go",
    "ruby", "phpunit", "ctest", "maven", "gradle", "dotnet", "plain",
]  # fmt: skip
Status = Literal["passed", "skipped", "failed"]
_MILDEST_FIRST: tuple[Status, ...] = ("passed", "skipped", "failed")
# An object's address, as Python, Go and Java print it, and a mock's number.
_ADDRESS = lazy_pattern(
    r"(?<=at 0x)[0-9a-fA-F]+|(?<=\b0x)c0[0-9a-f]{8}\b|(?<=\w@)[0-9a-f]{7,8}\b|(?<= id=')\d+"
)
# What may be drawn anew for each run: a time, a port, a temporary name, a long number or key.
_DRAWN = lazy_pattern(
    r"\d\d:\d\d(:\d\d)?|(?<=:)\d{5}\b|\btmp[\w.]{6,}|[\d.]{7,}|(?=[a-f-]{0,12}\d)[0-9a-f-]{8,}"
)


class Suite(Data):
    """A command that runs tests, and the folder to run it in."""

    runner: Runner
    command: str  # As a user would type it in `folder`.
    folder: str = ""  # Relative to the workspace.
    path: tuple[str, ...] = ()  # Folders of programs that go first on PATH, from `folder`.
    test_step: str = ""  # The part of the command that runs tests, if it follows a lint or a build.
    rest_lints: bool = False  # Whether all its other parts only lint, so that tests need none.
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
        stable = file + separator + _ADDRESS.sub("…", title) if title else file
        seen[stable] += 1
        name = f"{stable} #{seen[stable]}" if seen[stable] > 1 else stable
        tests[name] = result.status
        if result.status == "failed":
            details[name] = result.detail
    return Report(tests, details, complete)


def aligned(report: Report, other: Report) -> Report:
    """Give a report's tests the names that they have in `other`, where those vary between runs.

    Tests are matched in order, if as many are gone as are new and only a drawn value differs.
    """
    gone: dict[str, list[str]] = defaultdict(list)
    new: dict[str, list[str]] = defaultdict(list)
    for names, one, another in ((gone, report, other), (new, other, report)):
        for name in one.tests:
            if name not in another.tests:
                names[_DRAWN.sub("…", name)].append(name)
    renamed = {
        old: now
        for shape, olds in gone.items()
        if len(olds) == len(new[shape])
        for old, now in zip(olds, new[shape], strict=True)
    }
    return replace(
        report,
        tests={renamed.get(name, name): status for name, status in report.tests.items()},
        details={renamed.get(name, name): text for name, text in report.details.items()},
    )


def worst_of_each(results: Iterable[Result]) -> list[Result]:
    """Merge the results that one test gave in parts, such as its set-up, subtests or assertions."""
    worst: dict[str, Result] = {}
    for result in results:
        known = worst.get(result.name, result)
        worst[result.name] = max(known, result, key=lambda r: _MILDEST_FIRST.index(r.status))
    return list(worst.values())


def as_runner_knows(name: str) -> str:
    """The start of a test's name, up to what may be different in the next run."""
    start, bracket, case = re.sub(r" #\d+$", "", name).partition("…")[0].partition("[")
    return start + bracket + _DRAWN.sub("…", case).partition("…")[0]


def selects(selector: str, name: str) -> bool:
    """Whether `selector` is the test's name, its file, or consecutive whole parts of its name."""
    return any(
        f"{start}{selector}{end}" in f"::{name}::"
        for start in ("::", "/")
        for end in ("::", "[", "/")
        # A folder is only named from the top: `calc` does not select src/calc/test_a.py::test_b.
        if (start, end) != ("/", "/")
    )
