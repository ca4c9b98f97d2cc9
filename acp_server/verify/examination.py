"""Decides which test runs a verdict needs, and runs them in order.

The tests run on the changed files first. Every further run has a reason in what that one showed.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from anyio.to_thread import run_sync

from acp_server.config.settings import CheckSettings
from acp_server.core.text import first_few
from acp_server.snapshots import Unavailable
from acp_server.snapshots.changes import ChangeLog, FileChange
from acp_server.verify.comparison import compare, merged
from acp_server.verify.expected import RequestedTests
from acp_server.verify.judge import Evidence, judge
from acp_server.verify.related import MAX_FILES, Related, SlowSuites, related_tests
from acp_server.verify.reports import Report, Suite
from acp_server.verify.roles import Roles, is_test
from acp_server.verify.running import Checker, typed
from acp_server.verify.trees import Results, Timeouts, Trees
from acp_server.verify.vanishing import may_lose_tests, new_exits

# After a failure, a run as short as this is repeated whole: alone, a test that another one breaks
# would pass and be taken for flaky.
QUICK = 20


@dataclass
class CheckPlan:
    """What is known before any test runs: the changes, the suites and the requested tests."""

    changed: tuple[str, ...]
    changes: Sequence[FileChange]
    roles: Roles
    suites: Sequence[Suite]
    requested: RequestedTests
    doubts: list[str] = field(default_factory=list)


class Examination:
    """Gathers the evidence for one verdict.

    The baseline is a run with all changes taken back. The control is a run of the new code with the
    original tests.
    """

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
        self._snapshots = change_log.snapshots
        self._checker = checker
        self._trees = Trees(change_log, checker, results, plan.changes)
        self._slow = SlowSuites(change_log.snapshots.folder / "slow.json", settings.budget)
        self._only: dict[Suite, tuple[str, ...]] = {}  # What each suite's runs are limited to.
        self._after: dict[Suite, Report] = {}

    async def evidence(self, turn_started: float) -> Evidence:
        plan = self._plan
        await self._trees.take_snapshot()
        for suite in plan.suites:
            self._after[suite] = await self._run(suite)
        after = merged(self._after.values())
        ran = " ".join(after.tests)
        evidence = Evidence(
            plan.changed,
            "; ".join(map(typed, plan.suites)),
            after,
            related=any(self._only.values()),
            requested=plan.requested,
            altered=[*await self._altered(), *(n for n in plan.roles.examples if n in ran)],
            doubts=plan.doubts,
        )
        if after.opaque and (exits := new_exits(plan.changes)):
            plan.doubts.append(
                f"the check gives only an exit code, and {first_few(exits)} can now end it early"
            )
        try:
            if plan.changes:
                await self._compare_if_needed(evidence, turn_started)
        except Unavailable as error:
            evidence.no_baseline = str(error)
        return evidence

    async def _compare_if_needed(self, evidence: Evidence, turn_started: float) -> None:
        if self._needs_baseline(evidence.after):
            await self._compare(evidence, turn_started)
        if evidence.before and evidence.before.complete:
            return
        if not (evidence.after.complete and await self._may_lose_tests(evidence.after)):
            return
        if all(suite.runner == "pytest" for suite in self._only):
            evidence.vanished = await self._no_longer_listed(evidence.after)
        elif not evidence.before:
            await self._compare(evidence, turn_started)

    def _needs_baseline(self, after: Report) -> bool:
        """Whether to run the tests on the old code too.

        Code can skip a test without touching it, so a skipped test is also a reason.
        """
        roles = self._plan.roles
        all_passed = after.passed and not after.named("skipped")
        return not all_passed or bool(self._plan.requested or roles.tests or roles.inline_tests)

    async def _may_lose_tests(self, after: Report) -> bool:
        plan = self._plan
        if after.opaque and after.tally is None:  # An earlier run would tell no more.
            return False
        names = [name.partition("::")[0] for name in after.tests]
        with suppress(Unavailable):
            names += await self._snapshots.names(self._trees.present)
        found = await run_sync(may_lose_tests, self._snapshots.root, plan.changes, set(names))
        return found or bool(plan.roles.examples or (after.opaque and "skipped=" in after.output))

    async def _no_longer_listed(self, after: Report) -> list[str]:
        """Find lost tests by listing the original ones, which is much quicker than running them."""
        runs, listed = self._only.items(), self._trees.listed_before
        before = merged([await listed(s, only, self._timeouts(s)) for s, only in runs])
        return [name for name in compare(before, after).lost if name not in after.tests]

    async def _compare(self, evidence: Evidence, turn_started: float) -> None:
        evidence.before = await self._baseline()
        seen = evidence.comparison
        if newly_failing := (*seen.broken, *seen.new_failing):
            evidence.flaky = await self._flaky(newly_failing)
            return
        rests_on_baseline = bool(seen.still_failing) and judge(evidence).outcome == "verified"
        if rests_on_baseline:
            # An older result may have failed for a reason that has passed.
            self._trees.since = turn_started
            evidence.before = await self._baseline()
        if evidence.after.complete and (self._plan.roles.tests or rests_on_baseline):
            evidence.control = await self._control()

    async def _run(self, suite: Suite) -> Report:
        settings, self._only[suite] = self._settings, ()
        if settings.run == "related" or (settings.run == "auto" and self._slow.has(suite)):
            return await self._run_related(suite)
        budgeted = settings.run == "auto" and settings.budget < settings.timeout
        if not budgeted or suite.runner in ("cargo", "node", "plain"):  # No related tests there.
            return await self._trees.now(suite, (), settings.timeout)
        report = await self._trees.now(suite, (), settings.budget)
        if not report.timed_out:
            return report
        await self._checker.say(f"\n[The whole suite takes more than {settings.budget:g} s]")
        if earlier := await self._baseline_within_budget(suite):
            # It is the change that is slow, and related tests might miss the one that hangs.
            limit = max(2 * settings.budget, 5 * earlier.seconds)
            return await self._trees.now(suite, (), min(limit, settings.timeout))
        self._slow.add(suite)
        return await self._run_related(suite)

    async def _baseline_within_budget(self, suite: Suite) -> Report | None:
        with suppress(Unavailable):
            budget = self._settings.budget
            report = await self._trees.before(suite, (), Timeouts(budget, budget))
            return None if report.timed_out else report
        return None

    async def _run_related(self, suite: Suite) -> Report:
        """Run all tests that depend on the change or, if too slow, only the direct ones."""
        related, settings = await self._related(suite), self._settings
        wide = (*related.direct, *related.indirect)
        only = wide if len(wide) <= MAX_FILES else ()
        if related.direct and related.indirect:
            if only and not self._slow.has(suite, only):
                report = await self._trees.now(suite, only, min(settings.budget, settings.timeout))
                if not report.timed_out:
                    self._only[suite] = only
                    return report
                self._slow.add(suite, only)
            only, left = related.direct, first_few(related.indirect)
            self._plan.doubts.append(f"slow tests that depend on the change were not run: {left}")
        self._only[suite] = only
        return await self._trees.now(suite, only, settings.timeout)

    async def _related(self, suite: Suite) -> Related:
        plan = self._plan
        if suite.runner == "go" and plan.requested:
            return Related()
        try:
            names = await self._snapshots.names(self._trees.present)
        except Unavailable:
            return Related()
        changed = plan.roles.code
        if suite.runner != "go":  # A deleted test is in the baseline.
            names = list(dict.fromkeys([*names, *changed]))
        # A test that is named without its file is found as a module would be: by its mention.
        also = [
            *plan.roles.comments,
            *plan.requested.files,
            *map(suite.name_of, _bare_names(plan.requested)),
        ]
        return await run_sync(related_tests, self._snapshots.root, suite, changed, also, names)

    async def _baseline(self) -> Report:
        runs = self._only.items()
        return merged([await self._trees.before(s, only, self._timeouts(s)) for s, only in runs])

    async def _control(self) -> Report:
        tests, runs = self._plan.roles.tests, self._only.items()
        control = self._trees.control
        return merged([await control(tests, s, only, self._timeouts(s)) for s, only in runs])

    def _timeouts(self, suite: Suite) -> Timeouts:
        """Choose time limits for a run on the old code, whose bug may be an endless loop.

        A trial may have to compile, and a failed run may have been cut short. Either can take far
        longer than the run that we have seen, so then only silence is taken for a hang.
        """
        after, settings = self._after[suite], self._settings
        usual = max(5, settings.budget / 2) + (0 if after.timed_out else 5 * after.seconds)
        if after.passed and suite.runner not in ("cargo", "go", "plain"):
            return Timeouts(min(usual, settings.timeout), usual)
        compiles = suite.runner in ("cargo", "go")
        return Timeouts(settings.timeout, max(usual, settings.budget * (2 if compiles else 1)))

    async def _flaky(self, failing: Sequence[str]) -> list[str]:
        flipped = []
        for suite, first in self._after.items():
            if own := tuple(name for name in failing if name in first.tests):
                await self._checker.say("\n[Running the failed tests again]")
                only = self._only[suite] if first.seconds < QUICK or len(own) > 100 else own
                timeout = self._settings.timeout
                again = await self._checker.run(suite, only, timeout=timeout, quiet=True)
                flipped += [name for name in own if again.tests.get(name) == "passed"]
        return flipped

    async def _altered(self) -> list[str]:
        """List the tests and test settings that were changed.

        Settings added for a project's first tests do not count: there is nothing to weaken yet.
        """
        plan = self._plan
        created = {change.name for change in plan.changes if not change.before}
        if plan.roles.altered and created.issuperset(plan.roles.altered):
            with suppress(Unavailable):
                names = await self._snapshots.names(await self._trees.without(plan.changes))
                if not any(is_test(name) or name.endswith(".rs") for name in names):
                    return []
        return plan.roles.altered


def _bare_names(requested: RequestedTests) -> list[str]:
    names = (
        name for name in (*requested.required, *requested.likely) if name not in requested.files
    )
    return [re.split(r"[\[/]", name.rpartition("::")[2])[0] for name in names]
