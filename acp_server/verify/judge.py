"""Turns test results and other evidence into a verdict.

Invariant: `verified` is what remains when no failure and no doubt applies. A new kind of doubt is
a line in `_doubts`, and can only take a `verified` away.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from acp_server.core.text import count, first_few
from acp_server.core.verdict import Checks, Verdict
from acp_server.verify.comparison import Comparison, compare, disagreements, failure_of
from acp_server.verify.expected import RequestedTests, unmet
from acp_server.verify.reports import Report

LOCATIONS_GIVEN = 50


@dataclass
class Evidence:
    """Everything that a verdict is based on: the changes, the test runs and any doubts."""

    changed: tuple[str, ...]
    command: str
    after: Report
    before: Report | None = None  # The baseline, if one was needed and could be had.
    control: Report | None = None  # In a trial: the turn's code, with the tests as they were.
    no_baseline: str = ""  # Why one that was needed could not be had.
    related: bool = False  # Whether only related tests ran.
    requested: RequestedTests = field(default_factory=RequestedTests)
    flaky: Sequence[str] = ()
    altered: Sequence[str] = ()
    vanished: Sequence[str] = ()  # Lost tests that a listing found, where no baseline did.
    doubts: Sequence[str] = ()  # From the changes alone, such as "only comments changed".

    @property
    def comparison(self) -> Comparison:
        seen = compare(self.before, self.after, self.flaky) if self.before else Comparison()
        return replace(seen, lost=tuple(dict.fromkeys([*seen.lost, *self.vanished])))

    @property
    def missed(self) -> list[str]:
        found = unmet(self.requested, self.after, self.before)
        return [name for name in found if name not in self.flaky]


def judge_changes(changed: tuple[str, ...]) -> Verdict:
    """Give the verdict for a turn in which no checks ran."""
    if not changed:
        return Verdict("no_changes", "no file was changed")
    return Verdict("unverified", "no checks were run", changed)


def judge(evidence: Evidence) -> Verdict:
    seen = evidence.comparison
    checks = _checks(evidence, seen)
    if failures := list(_failures(evidence, seen)):
        return Verdict("failed", "; ".join(failures), evidence.changed, checks)
    if doubts := list(_doubts(evidence, seen)):
        opening = ["nothing broke"] if _nothing_broke(evidence) else []
        return Verdict("unverified", "; ".join(opening + doubts), evidence.changed, checks)
    return Verdict("verified", _success(evidence, seen), evidence.changed, checks)


def altered_clause(names: Sequence[str]) -> str:
    return f"tests or their settings were changed: {first_few(names)}"


def _nothing_broke(evidence: Evidence) -> bool:
    """Whether the results show that no test broke.

    A command that names no tests and failed before too may now fail for more reasons.
    """
    after, before = evidence.after, evidence.before
    compared = before and before.complete and after.complete and not after.opaque
    return after.passed or bool(compared and after.tests)


def _failures(evidence: Evidence, seen: Comparison) -> Iterator[str]:
    after, before = evidence.after, evidence.before
    if seen.broken:
        tests = count(len(seen.broken), "test")
        yield f"{tests} that passed before now {_verb(seen.broken, 'fail')}"
    if seen.new_failing:
        yield f"{count(len(seen.new_failing), 'new test')} {_verb(seen.new_failing, 'fail')}"
    if not after.complete and before and before.complete and before.tests:
        yield f"the checks no longer finish ({_why_incomplete(after)})"
    elif missed := [n for n in evidence.missed if n not in (*seen.broken, *seen.new_failing)]:
        verb = "do" if missed[1:] else "does"
        yield f"{first_few(missed, 1)} must pass, and {verb} not"


def _doubts(evidence: Evidence, seen: Comparison) -> Iterator[str]:
    after = evidence.after
    yield from evidence.doubts
    if not after.complete:
        yield f"the checks did not finish ({_why_incomplete(after)})"
    elif not (after.named("passed") or after.named("failed")):
        yield "every test was skipped" if after.tests else "no tests found"
    if evidence.altered:
        yield altered_clause(evidence.altered)
    if lost := len(seen.lost) + _shortfall(evidence):
        yield f"{count(lost, 'test')} no longer {'runs' if lost == 1 else 'run'}"
    if evidence.flaky:
        yield f"{count(len(evidence.flaky), 'test')} failed and then passed"
    if left := [
        name for name in evidence.requested.same_function if after.tests.get(name) != "passed"
    ]:
        yield f"the fix may be incomplete: the changed function still fails {first_few(left)}"
    yield from _doubts_of_comparing(evidence, seen)


def _shortfall(evidence: Evidence) -> int:
    """How many fewer tests ran than before, for a command that only counts them."""
    before, after = evidence.before, evidence.after
    return max(0, (before.tally or 0) - (after.tally or 0)) if before and after.complete else 0


def _doubts_of_comparing(evidence: Evidence, seen: Comparison) -> Iterator[str]:
    after, before, control = evidence.after, evidence.before, evidence.control
    failing = [name for name in after.named("failed") if name not in evidence.flaky]
    if evidence.no_baseline:
        fail = f"{count(len(failing), 'test')} {_verb(failing, 'fail')}, and " if failing else ""
        yield f"{fail}no comparison with the earlier state could be made ({evidence.no_baseline})"
    elif failing and not (before and before.complete):
        earlier = "the checks did not finish before" if before else "nothing has changed"
        yield f"{count(len(failing), 'test')} {_verb(failing, 'fail')}, and {earlier}"
    elif failing and after.opaque:
        yield "the check failed before too, and does not say which tests fail"
    elif failing and not (seen.fixed or seen.added):
        yield f"{len(failing)} failed before too"
    if control and after.complete:
        yield from _doubts_of_control(evidence, control)


def _doubts_of_control(evidence: Evidence, control: Report) -> Iterator[str]:
    before = evidence.before or Report()
    worse = [*disagreements(evidence.after, control), *compare(before, control).lost]
    if worse:
        how = "fail or no longer run" if worse[1:] else "fails or no longer runs"
        yield f"with the original tests, {first_few(worse)} {how}"
    elif not control.complete and before.tests:
        yield "with the original tests, the checks did not finish"


def _success(evidence: Evidence, seen: Comparison) -> str:
    passed = evidence.after.named("passed")
    noun = "related test" if evidence.related else "test"
    said = [f"{count(len(passed), noun)} {_verb(passed, 'pass')}"]
    if passed == [evidence.command]:
        said = ["the check command passes"]
    said += [f"{len(seen.fixed)} fixed"] if seen.fixed else []
    said += [f"{len(seen.added)} added"] if seen.added else []
    said += [f"{len(seen.still_failing)} failed before too"] if seen.still_failing else []
    return "; ".join(said)


def _checks(evidence: Evidence, seen: Comparison) -> Checks:
    after = evidence.after
    failed = after.named("failed")
    broken = (*seen.broken, *seen.new_failing)
    located = list(dict.fromkeys([*broken, *failed]))[:LOCATIONS_GIVEN]
    return Checks(
        evidence.command,
        passed=len(after.named("passed")),
        failed=len(failed),
        fixed=seen.fixed,
        broken=broken,
        still_failing=seen.still_failing if evidence.changed else tuple(failed),
        lost=seen.lost,
        flaky=tuple(evidence.flaky),
        altered=tuple(evidence.altered),
        scope="related" if evidence.related else "full",
        locations={name: failure_of(name, after) for name in located},
    )


def _why_incomplete(report: Report) -> str:
    return "they timed out" if report.timed_out else f"exit code {report.exit_code}"


def _verb(subjects: Sequence[str], plural: str) -> str:
    return plural if len(subjects) != 1 else plural + ("es" if plural.endswith("s") else "s")
