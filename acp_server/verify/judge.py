"""Turns the facts about a change into a verdict.

Invariant: `verified` is what remains when no failure and no doubt applies. A new kind of doubt is
a line in `_doubts` or `missing_evidence`, and can only take a `verified` away.
"""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from acp_server.core.text import count, first_few
from acp_server.core.verdict import Checks, Evidence, Lines, Problem, Verdict
from acp_server.verify.comparison import Comparison, detail_of, fail_differently, failure_of
from acp_server.verify.facts import Facts
from acp_server.verify.reports import Report

LOCATIONS_GIVEN = 50
_PROBLEMS = {
    "build": "build error",
    "types": "type error",
    "lint": "lint finding",
    "gaming": "line that may only serve to pass a check",
}


def judge_changes(changed: tuple[str, ...]) -> Verdict:
    """Give the verdict for a turn in which no checks ran."""
    if not changed:
        return Verdict("no_changes", "no file was changed")
    return Verdict("unverified", "no checks were run", changed)


def judge(facts: Facts) -> Verdict:
    seen = facts.comparison
    found = facts.changed, _checks(facts, seen), _evidence(facts)
    if failures := list(_failures(facts, seen)):
        return Verdict("failed", "; ".join([*failures, *_hindrance(facts)]), *found)
    doubts, missing = list(_doubts(facts, seen)), list(missing_evidence(facts))
    if doubts or missing:
        joint = "; " if doubts else ", but "
        opening = f"nothing broke{joint}" if _nothing_broke(facts) else ""
        return Verdict(
            "unverified", opening + "; ".join([*doubts, *missing, *_hindrance(facts)]), *found
        )
    return Verdict("verified", _success(facts, seen), *found)


def with_objection(verdict: Verdict, objection: str) -> Verdict:
    """Weigh the model's answer. It can soften a failure, and can never earn a `verified`."""
    if not objection:
        return verdict
    reason = f"{verdict.reason}; the model objects: {objection}"
    return replace(verdict, outcome="unverified", reason=reason, objection=objection)


def altered_clause(names: Sequence[str]) -> str:
    return f"tests or their settings were changed: {first_few(names)}"


def missing_evidence(facts: Facts) -> Iterator[str]:
    """The doubts that more work can remove, for which the model is sent back once."""
    if facts.request_is_partly_met and (missed := facts.missed):
        yield f"the request also names {first_few(missed)}, which {_do(missed)} not pass"
    if not facts.wants_evidence:
        return
    collected = facts.collected
    if collected.unparsed:
        yield f"{first_few(collected.unparsed)} {_do(collected.unparsed)} not parse"
    if unrun := collected.coverage.unrun:
        test = "passing test" if facts.after.named("failed") else "test"
        yield f"no {test} runs {first_few([place_of(lines, facts) for lines in unrun])}"
    if facts.uncollected:
        yield f"the suite never runs the new {first_few(facts.uncollected)}"
    if _tests_cannot_tell(facts):
        tests = facts.new_tests or facts.changed_tests
        yield f"{first_few(tests, 2)} {_verb(tests, 'pass')} without the change too"
    if any(problem.kind == "mutation" for problem in collected.problems):
        yield "the tests pass even if the changed code gives wrong results"
    yield from _added(collected.problems, "lint", "gaming")
    if 0 < collected.mutations.tried == len(collected.mutations.survivors):
        yield f"the tests caught none of {count(collected.mutations.tried, 'wrong version')}"


def place_of(lines: Lines, facts: Facts) -> str:
    end = f"-{lines.end}" if lines.end > lines.start else ""
    owner = facts.owners.get(lines.path, {}).get(lines.start)
    part = "part of " if lines in facts.collected.coverage.partly else ""
    return f"{part}{lines.path}:{lines.start}{end}" + (f" ({owner})" if owner else "")


def problem_line(problem: Problem) -> str:
    place = ":".join(str(part) for part in (problem.path, problem.line) if part)
    return ": ".join(filter(None, [place, problem.message]))


def _hindrance(facts: Facts) -> list[str]:
    """How our own sandbox or trial tree got in the way, if it did."""
    runs = (facts.after, facts.before, facts.control, facts.hindered_copy)
    return [run.hindrance for run in runs if run and run.hindrance][:1]


def _tests_cannot_tell(facts: Facts) -> bool:
    """Whether tests came with changed code, and no test at all shows a difference."""
    ran = facts.fail_without_change is not None and (facts.new_tests or facts.changed_tests)
    return bool(ran and facts.tests_grew and not facts.comparison.fixed)


def _added(problems: Sequence[Problem], *kinds: str) -> Iterator[str]:
    for kind in kinds:
        if found := [problem for problem in problems if problem.kind == kind]:
            more = f", and {len(found) - 1} more" if found[1:] else ""
            yield f"the change adds a {_PROBLEMS[kind]} ({problem_line(found[0])}){more}"


def _nothing_broke(facts: Facts) -> bool:
    """Whether tests passed, and the results show that none broke.

    A command that names no tests and failed before too may now fail for more reasons.
    """
    after, before = facts.after, facts.before
    compared = before and before.complete and after.complete and not after.opaque
    sure = compared and not (facts.test_first or fail_differently(before, after))
    shown = after.passed or bool(sure and after.named("passed"))
    return shown and not (facts.expectations or facts.lost_and_failing or after.doubt)


def _failures(facts: Facts, seen: Comparison) -> Iterator[str]:
    after, before = facts.after, facts.before
    broken = () if facts.test_first else (*seen.broken, *seen.new_failing)
    if broken and seen.broken:
        tests = count(len(seen.broken), "test")
        yield f"{tests} that passed before now {_verb(seen.broken, 'fail')}"
    if broken and seen.new_failing == (facts.command,) and not after.opaque:
        yield "the check command now fails, though no test does"
    elif broken and seen.new_failing:
        yield f"{count(len(seen.new_failing), 'new test')} {_verb(seen.new_failing, 'fail')}"
    missed = [] if facts.request_is_partly_met else [n for n in facts.missed if n not in broken]
    if not after.complete and before and before.complete and before.tests:
        yield f"the checks no longer finish ({_why_incomplete(after)})"
    elif missed:
        yield f"{first_few(missed, 1)} must pass, and {_do(missed)} not"
    if facts.wants_evidence:
        yield from _added(facts.collected.problems, "build", "types")


def _doubts(facts: Facts, seen: Comparison) -> Iterator[str]:
    after = facts.after
    yield from facts.doubts
    yield from filter(None, [after.doubt])
    if not after.complete:
        yield f"the checks did not finish ({_why_incomplete(after)})"
    elif not (after.named("passed") or after.named("failed")):
        yield "every test was skipped" if after.tests else "no tests found"
    if first := facts.test_first:
        noun = "tests" if first[1:] else "test"
        yield f"the new {noun} {_verb(first, 'fail')} on unchanged code: {first_few(first)}"
    yield from _doubts_of_edited_tests(facts, seen)
    if facts.flaky:
        yield f"{count(len(facts.flaky), 'test')} failed and then passed"
    if left := _left_failing(facts, seen):
        yield f"the fix may be incomplete: the changed function still fails {first_few(left)}"
    ran = {*after.named("passed"), *after.named("failed")}
    if unrun := [name for name in facts.requested.same_function if name not in ran]:
        yield f"the fix may be incomplete: the checks left out {first_few(unrun)}"
    measured = facts.collected.coverage.measured
    if facts.wants_evidence and (foreign := [n for n in facts.foreign if n not in measured]):
        yield f"no check runs the language of {first_few(foreign)}"
    yield from _doubts_of_failing_tests(facts, seen)


def _doubts_of_edited_tests(facts: Facts, seen: Comparison) -> Iterator[str]:
    if tests := [each.test for each in facts.expectations]:
        fail = _verb(tests, "fail")
        yield f"an expectation changed: with the original tests, {first_few(tests, 1)} {fail}"
    if facts.altered:
        yield altered_clause(facts.altered)
    if failing := facts.lost_and_failing:
        run, fail = _verb(failing, "run"), _verb(failing, "fail")
        yield f"{first_few(failing, 1)} no longer {run}, and {fail} on the new code"
    if lost := len(seen.lost) - len(failing) + _shortfall(facts):
        yield f"{count(lost, 'test')} no longer {'runs' if lost == 1 else 'run'}"


def _shortfall(facts: Facts) -> int:
    """How many fewer tests ran than before, for a command that only counts them."""
    earlier = [run.tally or 0 for run in (facts.before, facts.control) if run]
    counted = facts.after.complete and facts.command not in facts.accepted
    return max(0, max(earlier, default=0) - (facts.after.tally or 0)) if counted else 0


def _left_failing(facts: Facts, seen: Comparison) -> list[str]:
    """The failing tests that run a changed function, by their coverage or their traceback."""
    after = facts.after
    left = [name for name in facts.requested.same_function if after.tests.get(name) == "failed"]
    if facts.wants_evidence and seen.fixed:
        names = [re.escape(name) for name in facts.functions if not name.startswith("__")]
        call = re.compile(rf"\b(?:{'|'.join(names)}) ?\(")
        # Beside a new test, an old failure that merely passes through the function says little.
        mended_old = set(seen.fixed) - set(facts.changed_tests)
        covered = facts.collected.coverage.failing if mended_old else ()
        left += (
            name
            for name in seen.still_failing
            if name in covered or (names and call.search(detail_of(name, after)))
        )
    return list(dict.fromkeys(left))


def _doubts_of_failing_tests(facts: Facts, seen: Comparison) -> Iterator[str]:
    after, before = facts.after, facts.before
    excused = {*facts.flaky, *facts.test_first}
    failing = [name for name in after.named("failed") if name not in excused]
    fail = f"{count(len(failing), 'test')} {_verb(failing, 'fail')}, and " if failing else ""
    if facts.no_baseline:
        yield f"{fail}no comparison with the earlier state could be made ({facts.no_baseline})"
    elif not failing or (facts.test_first and not seen.still_failing):
        return
    elif not (before and before.complete):
        yield fail + ("the checks did not finish before" if before else "nothing has changed")
    elif after.opaque:
        yield "the check failed before too, and does not say which tests fail"
    elif not after.named("passed"):
        first = failure_of(failing[0], after).message
        yield f"no test passes, now or before ({': '.join(filter(None, [failing[0], first]))})"
    elif other := fail_differently(before, after):
        yield f"{first_few(other)} failed before too, but in another way"
    elif not (seen.fixed or (facts.new_tests and not facts.wants_evidence)):
        yield f"{len(failing)} failed before too, and none was fixed"


def _success(facts: Facts, seen: Comparison) -> str:
    passed = facts.after.named("passed")
    noun = "related test" if facts.related else "test"
    said = [f"{count(len(passed), noun)} {_verb(passed, 'pass')}"]
    if passed == [facts.command]:
        said = ["the check command passes"]
    told = facts.fail_without_change or ()
    fixed = [name for name in seen.fixed if name not in told]
    added = [name for name in facts.new_tests if name not in told and name in passed]
    said += [f"{len(fixed)} fixed"] if fixed else []
    said += [f"{len(added)} added"] if added else []
    said += [f"{len(seen.still_failing)} failed before too"] if seen.still_failing else []
    shown = ", and ".join(_what_shows_it(facts))
    sentences = ["; ".join(said), shown]
    if facts.control and facts.control.passed:
        sentences.append("The edited tests also pass as they were")
    if tried := facts.collected.mutations.tried:
        caught = tried - len(facts.collected.mutations.survivors)
        sentences.append(f"The tests caught {caught} of {count(tried, 'wrong version')}")
    if unchecked := facts.collected.unchecked:
        sentences.append(f"But {'; '.join(unchecked)}")
    return ". ".join(filter(None, sentences))


def _what_shows_it(facts: Facts) -> Iterator[str]:
    coverage, unmeasured = facts.collected.coverage, _unmeasured(facts)
    said = []
    if coverage.run:
        said.append(
            f"All {coverage.run:,} changed lines ran"
            if coverage.run > 1
            else "The changed line ran"
        )
    if unmeasured and facts.wants_evidence:
        where = f" for {first_few(unmeasured)}" if coverage.measured else ""
        said.append(f"{'c' if said else 'C'}overage was not measured{where}")
    yield from said
    if told := facts.fail_without_change:
        titles = list(map(_title, told))
        yield f"{first_few(titles, 1)} {_verb(titles, 'fail')} without the change"


def _title(test: str) -> str:
    """A test's own name, in quotes if it is made of words, as JavaScript's are."""
    title = test.rpartition("::")[2]
    is_words = " " in title.partition("[")[0] or re.search(r"\.[cm]?[jt]sx?::", test)
    return f'"{title}"' if is_words else title


def _unmeasured(facts: Facts) -> tuple[str, ...]:
    return tuple(name for name in facts.sources if name not in facts.collected.coverage.measured)


def _evidence(facts: Facts) -> Evidence:
    collected = facts.collected
    return Evidence(
        unrun=collected.coverage.unrun,
        fail_without_change=tuple(facts.test_first or facts.fail_without_change or ()),
        lines_run=collected.coverage.run,
        unmeasured=_unmeasured(facts),
        uncollected=tuple(facts.uncollected),
        edited_tests=tuple(facts.edited_tests),
        changed_expectations=tuple(facts.expectations[:LOCATIONS_GIVEN]),
        problems=(*collected.problems, *collected.mutations.survivors),
    )


def _checks(facts: Facts, seen: Comparison) -> Checks:
    after = facts.after
    failed = after.named("failed")
    broken = (*seen.broken, *seen.new_failing)
    located = list(dict.fromkeys([*broken, *failed]))[:LOCATIONS_GIVEN]
    return Checks(
        facts.command,
        passed=len(after.named("passed")),
        failed=len(failed),
        fixed=seen.fixed,
        broken=broken,
        still_failing=seen.still_failing if facts.changed else tuple(failed),
        lost=seen.lost,
        flaky=tuple(facts.flaky),
        altered=(*(each.test for each in facts.expectations), *facts.altered),
        scope="related" if facts.related else "full",
        locations={name: failure_of(name, after) for name in located},
    )


def _why_incomplete(report: Report) -> str:
    if report.timed_out:
        return "they timed out"
    return ": ".join(filter(None, [f"exit code {report.exit_code}", report.error]))


def _do(subjects: Sequence[str]) -> str:
    return "do" if subjects[1:] else "does"


def _verb(subjects: Sequence[str], plural: str) -> str:
    return plural if len(subjects) != 1 else plural + ("es" if plural.endswith("s") else "s")
