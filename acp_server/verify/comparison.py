"""Compares two runs of the same tests."""

import re
from collections.abc import Collection, Iterable

from acp_server.core.messages import Data
from acp_server.core.text import one_line
from acp_server.core.verdict import Failure
from acp_server.verify.reports import Report, aligned


class Comparison(Data):
    """The tests' names, grouped by how their results changed between two runs."""

    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    new_failing: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()  # They ran before, and are now gone or skipped.


def compare(before: Report, after: Report, flaky: Collection[str] = ()) -> Comparison:
    """Compare two runs. A failed "test" that names a file or package stands for all its tests."""
    before = aligned(before, after)
    failed_before, failed_now = set(before.named("failed")), set(after.named("failed"))
    passed = after.named("passed")
    hidden = [n for n in before.named("passed") if n not in after.tests and _within(n, failed_now)]
    covered = {parent for name in hidden for parent in _parents(name)}
    failing = [name for name in after.named("failed") if name not in flaky and name not in covered]
    broken = [name for name in failing if before.tests.get(name) == "passed"]
    old = [
        name
        for name in failing
        if name not in broken
        and (name in failed_before or _within(name, failed_before) or not before.complete)
    ]
    fixed = [name for name in passed if name in failed_before or _within(name, failed_before)]
    loaded = {parent for name in after.tests for parent in _parents(name)}
    lost = [
        name
        for name, status in before.tests.items()
        if status != "skipped"
        and after.tests.get(name, "skipped") == "skipped"
        and name not in loaded
        and not _within(name, failed_now)
    ]
    return Comparison(
        fixed=tuple(fixed),
        broken=(*broken, *hidden),
        new_failing=tuple(name for name in failing if name not in broken and name not in old),
        still_failing=tuple(old),
        lost=tuple(lost) if after.complete else (),
    )


def fail_differently(before: Report | None, after: Report) -> list[str]:
    """List the tests that fail in both runs, with another error now."""
    if not before:
        return []
    both = (name for name in after.named("failed") if before.tests.get(name) == "failed")
    return [name for name in both if _gist(before, name) != _gist(after, name)]


def fails_in(report: Report, name: str) -> bool:
    """Whether the test failed, or the file or package that holds it did."""
    if name in report.tests:
        return report.tests[name] == "failed"
    return any(report.tests.get(parent) == "failed" for parent in _parents(name))


def now_passing(earlier: Report, after: Report) -> list[str]:
    """List the tests, files and packages that failed in `earlier`, and pass in `after`."""
    passed = after.named("passed")
    passing = {*passed, *(parent for name in passed for parent in _parents(name))}
    return [name for name in earlier.named("failed") if name in passing]


def merged(reports: Iterable[Report]) -> Report:
    """Several suites' reports as one."""
    reports = list(reports)
    worst = min(reports, key=lambda report: (report.complete, report.passed))
    tallies = [report.tally for report in reports if report.tally is not None]
    return Report(
        {name: status for report in reports for name, status in report.tests.items()},
        {name: detail for report in reports for name, detail in report.details.items()},
        complete=worst.complete,
        timed_out=any(report.timed_out for report in reports),
        exit_code=worst.exit_code,
        output=worst.output,
        seconds=sum(report.seconds for report in reports),
        opaque=any(report.opaque for report in reports),
        tally=sum(tallies) if tallies else None,
        doubt=next((report.doubt for report in reports if report.doubt), ""),
        error=worst.error,
        hindrance=next((report.hindrance for report in reports if report.hindrance), ""),
    )


def failure_of(name: str, report: Report) -> Failure:
    detail = detail_of(name, report)
    file = name.partition("::")[0]
    if re.search(r"\.(py|[cm]?[jt]sx?)$", file):
        lines = re.findall(rf"{re.escape(file.rpartition('/')[2])}(?::|\", line )(\d+)", detail)
        return Failure(headline(detail), file, int(lines[0]) if lines else None)
    place = re.search(r"panicked at ([^\s:/][^\s:]*):(\d+)", detail)
    return Failure(headline(detail), *((place[1], int(place[2])) if place else ()))


def failed_a_comparison(name: str, report: Report) -> bool:
    """Whether a test failed on a wrong value, and not on a crash or a missing name."""
    said = headline(detail_of(name, report))
    is_crash = re.match(r"(?!Assertion)\w+(Error|Exception)\b|panic", said)
    return not is_crash and bool(re.search(r"(?i)==|equal|\b(expected|want|not raise)\b", said))


def detail_of(name: str, report: Report) -> str:
    return next(filter(None, map(report.details.get, (name, *_parents(name)))), "")


def headline(detail: str) -> str:
    """The line that says most about a failure."""
    for pattern in (r"^E +(\S.*)", r"^(\w*(?:Error|Exception)\b.*)", r"panicked at .*\n(.*)"):
        if found := re.search(pattern, detail, re.MULTILINE):
            return one_line(found[1], 200)
    lines = (line for line in detail.split("\n") if line.strip() and not line.startswith("==="))
    return one_line(next(lines, ""), 200)


def _gist(report: Report, name: str) -> str:
    """Return a failure's headline without the paths, addresses and times that vary between runs."""
    return re.sub(r"\S*[/\d]\S*", "", headline(report.details.get(name, "")))[:60]


def _parents(name: str) -> list[str]:
    parts = name.split("::")
    return ["::".join(parts[:end]) for end in range(1, len(parts))]


def _within(name: str, groups: Collection[str]) -> bool:
    return any(parent in groups for parent in _parents(name))
