"""Runs each suite on the changed files: whole or, if that is too slow, its related tests."""

import re
from contextlib import suppress

from anyio.to_thread import run_sync

from acp_server.config.settings import CheckSettings
from acp_server.core.text import first_few
from acp_server.snapshots import Snapshots, Unavailable
from acp_server.verify.expected import RequestedTests
from acp_server.verify.plan import CheckPlan
from acp_server.verify.related import MAX_FILES, Related, SlowSuites, related_tests
from acp_server.verify.reports import Report, Suite
from acp_server.verify.runners import DRIVERS
from acp_server.verify.running import Checker
from acp_server.verify.trees import Timeouts, Trees


class FirstRun:
    """Makes the one run that every verdict needs, within the time budget."""

    def __init__(
        self,
        plan: CheckPlan,
        settings: CheckSettings,
        snapshots: Snapshots,
        checker: Checker,
        trees: Trees,
    ) -> None:
        self._plan = plan
        self._settings = settings
        self._snapshots = snapshots
        self._checker = checker
        self._trees = trees
        self._slow = SlowSuites(snapshots.folder / "slow.json", settings.budget)
        self.only: dict[Suite, tuple[str, ...]] = {}  # What each suite's runs are limited to.

    async def run(self, suite: Suite) -> Report:
        settings, self.only[suite] = self._settings, ()
        if settings.run == "related" or (settings.run == "auto" and self._slow.has(suite)):
            return await self._run_related(suite)
        budgeted = settings.run == "auto" and settings.budget < settings.timeout
        if not budgeted or not DRIVERS[suite.runner].selects:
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
            report = await self._trees.run("before", suite, (), Timeouts(budget, budget))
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
                    self.only[suite] = only
                    return report
                self._slow.add(suite, only)
            only, left = related.direct, first_few(related.indirect)
            self._plan.doubts.append(f"slow tests that depend on the change were not run: {left}")
        self.only[suite] = only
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


def _bare_names(requested: RequestedTests) -> list[str]:
    names = (
        name for name in (*requested.required, *requested.likely) if name not in requested.files
    )
    return [re.split(r"[\[/]", name.rpartition("::")[2])[0] for name in names]
