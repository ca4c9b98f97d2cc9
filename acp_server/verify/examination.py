"""Decides which test runs a verdict needs, and runs them in order.

The suite runs once, on the changed files. Every further run has a reason in the changes or in what
that one showed, and holds only the tests in question.
"""

from collections.abc import Mapping, Sequence

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.config.settings import CheckSettings
from acp_server.core.text import first_few
from acp_server.snapshots import Unavailable
from acp_server.snapshots.changes import ChangeLog
from acp_server.verify import vanishing
from acp_server.verify.comparison import (
    compare,
    fail_differently,
    failed_a_comparison,
    fails_in,
    merged,
    now_passing,
)
from acp_server.verify.edits import FileEdit
from acp_server.verify.evidence.case import Case
from acp_server.verify.evidence.coverage.measuring import Measurement
from acp_server.verify.evidence.gathering import with_evidence
from acp_server.verify.expectations import changed_expectations
from acp_server.verify.expected import selected_by
from acp_server.verify.facts import Facts
from acp_server.verify.first_run import FirstRun
from acp_server.verify.judge import judge
from acp_server.verify.plan import CheckPlan
from acp_server.verify.reports import Report, Suite, aligned
from acp_server.verify.results import Results
from acp_server.verify.roles import is_test, language_family
from acp_server.verify.runners import DRIVERS
from acp_server.verify.running import Checker
from acp_server.verify.selection import (
    Questioned,
    foreign_files,
    in_question,
    narrowed,
    uncollected,
)
from acp_server.verify.trees import State, Timeouts, Trees

QUICK = 5  # Seconds. So short a suite is compared whole: most of its time goes into starting.

Choice = Mapping[Suite, Sequence[str]]  # Tests or their files, by suite. An empty list is all.


class Examination:
    """Gathers the facts for one verdict."""

    def __init__(
        self,
        plan: CheckPlan,
        settings: CheckSettings,
        change_log: ChangeLog,
        checker: Checker,
        results: Results,
    ) -> None:
        self._plan = plan
        self._settings = settings
        self._checker = checker
        self._trees = Trees(change_log, checker, results, plan)
        self._first = FirstRun(plan, settings, change_log.snapshots, checker, self._trees)
        self._case = Case(plan, settings, change_log.snapshots, checker, self._trees)
        self._after: dict[Suite, Report] = {}
        self._whole: Choice = dict.fromkeys(plan.suites, ())

    async def facts(self, turn_started: float) -> Facts:
        await self._trees.take_snapshot()
        return await with_evidence(self._case, lambda: self._run_tests(turn_started))

    async def _run_tests(self, turn_started: float) -> Facts:
        measurement = Measurement()
        if self._settings.evidence:
            measurement = await run_sync(Measurement.of, self._case.root, self._plan)
        self._trees.probes = measurement.setup
        for suite in self._plan.suites:
            self._after[suite] = await self._first.run(suite)
        facts = await run_sync(self._first_facts)
        facts.collected.coverage = await run_sync(measurement.read, self._after.values())
        try:
            if self._plan.changes:
                await self._judge_edited_tests(facts)
                await self._compare_with_baseline(facts, turn_started)
                await self._look_for_vanished_tests(facts)
        except Unavailable as error:
            facts.no_baseline = str(error)
        if (accepted := self._plan.accepted_losses) is None:
            accepted = [*facts.comparison.lost, facts.command]
        facts.accepted = accepted
        return facts

    def _first_facts(self) -> Facts:
        plan, roles, after = self._plan, self._plan.roles, merged(self._after.values())
        if after.opaque and (exits := vanishing.new_exits(plan.changes)):
            plan.doubts.append(
                f"the check gives only an exit code, and {first_few(exits)} can now end it early"
            )
        ran = " ".join(after.tests)
        # No run shows what a doctest was, or what the check command was.
        altered = [name for name in roles.examples if name in ran]
        altered += (name for name in roles.settings if name.endswith(".acp-agent/config.toml"))
        sources = [c for c in plan.among(roles.product) if language_family(c.name) and c.after]
        tests = [FileEdit(change) for change in plan.of_tests()]
        return Facts(
            plan.changed,
            "; ".join(suite.typed for suite in plan.suites),
            after,
            related=any(self._first.only.values()),
            requested=plan.requested,
            doubts=plan.doubts,
            code_changed=bool(roles.product or roles.settings),
            sources=[change.name for change in sources],
            foreign=foreign_files([change.name for change in sources], self._after),
            functions=[name for change in sources for name in FileEdit(change).definitions()],
            owners={change.name: FileEdit(change).owners() for change in sources},
            edited_tests=[edit.name for edit in tests],
            tests_grew=any(len(edit.new.lines) > len(edit.old.lines) for edit in tests),
            uncollected=uncollected(plan.among(roles.tests), after),
            altered=[name for name in altered if name not in plan.accepted],
            wants_evidence=self._settings.evidence,
        )

    async def _judge_edited_tests(self, facts: Facts) -> None:
        """Run the old tests on the new code, and the new tests on the old code."""
        plan = self._plan
        if not (facts.edited_tests and facts.after.complete):
            return
        asked = await run_sync(self._questioned)
        facts.changed_tests = [name for each in asked.values() for name in each.changed]
        facts.new_tests = [name for each in asked.values() for name in each.added]
        old = {suite: () if q.whole else q.old for suite, q in asked.items() if q.whole or q.old}
        if old and plan.of_tests(accepted_too=False) and self._had_tests():
            await self._run_old_tests(facts, old)
        if plan.roles.product and self._settings.evidence:
            await self._run_on_old_code(facts)

    def _questioned(self) -> dict[Suite, Questioned]:
        return {
            suite: in_question(suite, after, self._plan) for suite, after in self._after.items()
        }

    def _had_tests(self) -> bool:
        """Whether there was anything to weaken: a project's first tests may bring settings."""
        plan = self._plan
        created = {change.name for change in plan.changes if not change.before}
        if not created.issuperset(change.name for change in plan.of_tests()):
            return True
        return any(
            (is_test(n) or n.endswith(".rs")) and n not in created for n in plan.sources.names
        )

    async def _run_old_tests(self, facts: Facts, choice: Choice) -> None:
        plan, after = self._plan, facts.after
        control = facts.control = await self._run("old_tests", choice)
        if control.complete:
            whole = (self._after[suite] for suite, only in choice.items() if not only)
            known = [*facts.changed_tests, *(name for run in whole for name in run.tests)]
            new = [n for n in known if n not in control.tests and not fails_in(control, n)]
            facts.new_tests = list(dict.fromkeys([*facts.new_tests, *new]))
            facts.changed_tests = list(dict.fromkeys([*facts.changed_tests, *new]))
        turned = now_passing(control, after)
        if control.complete and not turned:
            return
        copy = await self._run("copy", self._holding(turned) or choice)
        unjudged = [name for name in turned if fails_in(copy, name)]
        if not copy.complete or (turned and unjudged == turned):
            facts.control = None
            raise _hindered(f"{first_few(turned or ['the suite'], 1)} fails in any copy", copy)
        if unjudged:
            plan.doubts.append(_only_passes_here(unjudged))
            turned = [name for name in turned if name not in unjudged]
        edits = plan.of_tests(accepted_too=False)
        tests = turned or [edits[0].name]  # As when they no longer compile.
        facts.expectations = await run_sync(changed_expectations, tests, edits)
        facts.changed_tests = list(dict.fromkeys([*facts.changed_tests, *turned]))

    async def _run_on_old_code(self, facts: Facts) -> None:
        passing = [name for name in facts.changed_tests if facts.after.tests.get(name) == "passed"]
        if not passing:
            return
        choice = self._holding(passing)
        old = await self._run("old_code", choice)
        # Tests of something new may not compile without it, but a copy may also be at fault.
        copies_work = old.complete or old.timed_out or (facts.control and facts.control.complete)
        if not (copies_work or (copy := await self._run("copy", choice)).complete):
            raise _hindered("the new tests do not run in any copy", copy)
        absent_counts = not old.complete or bool(self._plan.roles.inline_tests)
        failing = [name for name in passing if old.tests.get(name) == "failed"]
        await self._rule_out_the_copy(facts, old, failing)
        unloaded = [
            n for n in passing if n not in old.tests and (absent_counts or fails_in(old, n))
        ]
        # A file that no longer loads takes its untouched tests along, and they show nothing.
        own = {*facts.new_tests, *(each.test for each in facts.expectations)}
        facts.compared_values = any(failed_a_comparison(name, old) for name in failing)
        facts.fail_without_change = failing + ([n for n in unloaded if n in own] or unloaded)

    async def _compare_with_baseline(self, facts: Facts, turn_started: float) -> None:
        choice = await self._for_baseline(facts)
        if choice is None:
            return
        await self._run_baseline(facts, choice)
        seen = facts.comparison
        if (newly_failing := (*seen.broken, *seen.new_failing)) and not facts.test_first:
            facts.flaky = await self._flaky(newly_failing)
        if choice != self._whole and self._needs_whole_baseline(facts):
            await self._run_baseline(facts, choice := self._whole)
        if facts.comparison.still_failing and judge(facts).outcome == "verified":
            self._trees.since = turn_started  # An old failure may have had a reason that passed.
            await self._run_baseline(facts, choice)

    async def _for_baseline(self, facts: Facts) -> Choice | None:
        """The tests whose earlier results matter, or None if there are none."""
        plan, after = self._plan, facts.after
        named = [*plan.requested.required, *plan.requested.likely]
        tests = [*after.named("failed"), *selected_by(named, after.tests)]
        tests += await run_sync(self._maybe_newly_skipped, after)
        if not after.complete or not after.tests or self._nothing_tells(facts):
            return self._whole
        if not tests:
            return None
        known = [await self._trees.known("before", s, only) for s, only in self._first.only.items()]
        if all(known) or after.seconds < QUICK or facts.command in tests:
            return self._whole
        created = {change.name for change in plan.changes if not change.before}
        return self._holding([name for name in tests if name.partition("::")[0] not in created])

    def _maybe_newly_skipped(self, after: Report) -> list[str]:
        """Code can skip a test without touching it."""
        plan, skipped = self._plan, after.named("skipped")
        code = plan.among(plan.roles.product)
        if not skipped or vanishing.new_exits(code):
            return skipped
        files = vanishing.made_from_changed_code(code, plan.sources)
        return [name for name in skipped if name.partition("::")[0] in files]

    def _nothing_tells(self, facts: Facts) -> bool:
        """Whether only an old test that is now fixed could show what the change does."""
        return facts.tests_grew and facts.fail_without_change == []

    def _needs_whole_baseline(self, facts: Facts) -> bool:
        """Whether a few tests left it open: alone, a test may not do what it does among others."""
        seen, before = facts.comparison, facts.before
        unclear = facts.flaky or fail_differently(before, facts.after)
        any_fixed = seen.fixed or seen.broken or seen.new_failing or not seen.still_failing
        return bool(unclear or not any_fixed or (before and not before.complete))

    async def _run_baseline(self, facts: Facts, choice: Choice) -> None:
        facts.before = await self._run("before", choice) if choice else Report(complete=True)
        await self._rule_out_the_copy(facts, facts.before, now_passing(facts.before, facts.after))

    async def _rule_out_the_copy(self, facts: Facts, old: Report, fixed: Sequence[str]) -> None:
        """Raise a doubt if tests seem fixed only because the sandbox hindered their old run.

        A copy has no part in the session's network, where a server may be running the new code.
        """
        if old.hindrance and not facts.hindered_copy and (choice := self._holding(fixed)):
            copy = await self._run("copy", choice)
            if hindered := [name for name in fixed if fails_in(copy, name)]:
                facts.hindered_copy = copy
                self._plan.doubts.append(_only_passes_here(hindered))

    async def _look_for_vanished_tests(self, facts: Facts) -> None:
        """Find tests that the code has taken away, as when its table of cases has lost a row."""
        after = facts.after
        if not after.complete or (after.opaque and after.tally is None):
            return
        choice = await run_sync(self._may_lose, after)
        lost: list[str] = []
        for suite, tests in choice.items():
            known = await self._trees.known("before", suite, self._first.only[suite])
            only = narrowed(tests, suite) or self._first.only[suite]
            if not known and suite.runner == "pytest":  # Listing is much quicker than running.
                known = await self._trees.listed_before(suite, only, self._timeouts(suite))
            earlier = known or await self._run("before", {suite: only})
            lost += (name for name in compare(earlier, after).lost if name not in after.tests)
            if after.opaque:
                facts.before = earlier
        # What became of edited tests is known from their own run.
        facts.vanished = [n for n in lost if not (facts.control and n in facts.control.tests)]

    def _may_lose(self, after: Report) -> Choice:
        plan = self._plan
        code = plan.among(plan.roles.product)
        skips = after.opaque and "skipped=" in after.output
        if skips or plan.roles.examples or vanishing.may_lose_any_test(code):
            return self._whole
        files = vanishing.made_from_changed_code(code, plan.sources)
        own = {s: [name for name in files if name.startswith(s.name_of(""))] for s in plan.suites}
        return {suite: names for suite, names in own.items() if names}

    async def _flaky(self, failing: Sequence[str]) -> list[str]:
        flipped: list[str] = []
        for suite, own in self._holding(failing).items():
            await self._checker.say("\n[Running the failed tests again]")
            # Alone, a test that another one breaks passes too, so a pass is confirmed among all.
            alone = [] if self._after[suite].seconds < QUICK else [narrowed(own, suite)]
            for only in [*alone, self._first.only[suite]]:
                if own:
                    timeout = self._settings.timeout
                    again = await self._checker.run(suite, only, timeout=timeout, quiet=True)
                    own = [name for name in own if again.tests.get(name) == "passed"]
            flipped += own
        return flipped

    def _holding(self, tests: Sequence[str]) -> Choice:
        """Sort tests by the suites that hold them."""
        found = {s: [n for n in tests if n in after.tests] for s, after in self._after.items()}
        return {suite: names for suite, names in found.items() if names}

    async def _run(self, state: State, choice: Choice) -> Report:
        reports = []
        for suite, tests in choice.items():
            only = narrowed(tests, suite) or self._first.only[suite]
            report = await self._trees.run(state, suite, only, self._timeouts(suite))
            report = aligned(report, self._after[suite])
            whole_baseline = state == "before" and not tests
            reports.append(report if whole_baseline else _without_threshold(report, suite))
        return merged(reports)

    def _timeouts(self, suite: Suite) -> Timeouts:
        """Choose time limits for a run on the old code, whose bug may be an endless loop.

        A trial may have to compile, and a failed run may have been cut short. Either can take far
        longer than the run that we have seen, so then only silence is taken for a hang.
        """
        after, settings = self._after[suite], self._settings
        usual = max(5, settings.budget / 2) + (0 if after.timed_out else 5 * after.seconds)
        compiles = DRIVERS[suite.runner].compiles
        if after.passed and not compiles:
            return Timeouts(min(usual, settings.timeout), usual)
        return Timeouts(settings.timeout, max(usual, settings.budget * (2 if compiles else 1)))


def _only_passes_here(tests: Sequence[str]) -> str:
    return f"{first_few(tests, 1)} passed here, but failed in a copy"


def _hindered(what: str, copy: Report) -> Unavailable:
    return Unavailable(": ".join(filter(None, [what, copy.hindrance or copy.error])))


def _without_threshold(report: Report, suite: Suite) -> Report:
    """Drop a failure that comes only from too little coverage, as a part of the tests must give."""
    if report.opaque or "coverage" not in report.output.lower():
        return report
    return replace(report, tests={n: s for n, s in report.tests.items() if n != suite.command})
