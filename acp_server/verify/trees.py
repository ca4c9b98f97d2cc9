"""Runs test suites on the current files, or on a copy with some changes taken back."""

from collections.abc import Callable, Sequence
from typing import Literal

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.messages import Data
from acp_server.core.text import first_few
from acp_server.snapshots import Snapshot, Unavailable
from acp_server.snapshots.changes import ChangeLog, FileChange
from acp_server.snapshots.trial import Trial, open_trial
from acp_server.verify.plan import CheckPlan
from acp_server.verify.reports import Report, Suite
from acp_server.verify.results import Results
from acp_server.verify.running import Checker

State = Literal["before", "old_tests", "old_code", "copy"]
_WHERE: dict[State, str] = {
    "before": "on the original files",
    "old_tests": "in their earlier form, on the new code",
    "old_code": "without the change",
    "copy": "in a copy, to rule the copy out as the cause",
}
_ONLY_LIST = 'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --collect-only"'


class Timeouts(Data):
    """Time limits, in seconds, for a run in a trial tree: in total, and without any output."""

    total: float
    silent: float


class Trees:
    """Runs a suite in the workspace, or in a trial tree with some changes taken back."""

    def __init__(
        self,
        change_log: ChangeLog,
        checker: Checker,
        results: Results,
        plan: CheckPlan,
    ) -> None:
        self._change_log = change_log
        self._checker = checker
        self._results = results
        self._plan = plan
        self._present: Snapshot | Unavailable = Unavailable("no snapshot was taken")
        self.since = 0.0  # Results from before this time are not used.
        self.probes: Callable[[Suite], str] = lambda _: ""  # Shell lines that measure coverage.

    async def take_snapshot(self) -> None:
        """Take a snapshot. Call this before any test runs, since tests leave files behind."""
        try:
            self._present = await self._change_log.snapshots.take()
        except Unavailable as error:
            self._present = error

    @property
    def present(self) -> Snapshot:
        if isinstance(self._present, Unavailable):
            raise self._present
        return self._present

    async def now(self, suite: Suite, only: tuple[str, ...], timeout: float) -> Report:
        """Run the suite in the workspace itself, never using the cache."""
        report = await self._checker.run(suite, only, timeout=timeout, setup=self.probes(suite))
        if isinstance(self._present, Snapshot):
            self._results.add((self._present.key, suite, only), report)
        return report

    async def known(self, state: State, suite: Suite, only: tuple[str, ...]) -> Report | None:
        """The result of an earlier run on the same files, if there is a recent one."""
        return self._results.get(((await self._snapshot(state)).key, suite, only), self.since)

    async def run(
        self, state: State, suite: Suite, only: tuple[str, ...], limit: Timeouts
    ) -> Report:
        """Run tests in a trial tree, unless the result is known. Raises `Unavailable`."""
        if state != "copy" and (report := await self.known(state, suite, only)):
            return report
        snapshot = await self._snapshot(state)
        which = first_few([name.rpartition("::")[2] for name in only]) if only else "the tests"
        await self._checker.say(f"\n[Running {which} {_WHERE[state]}]")
        report = await self._in_trial(snapshot, suite, only, limit)
        if state != "copy":  # It has the key of the workspace itself.
            self._results.add((snapshot.key, suite, only), report)
        return report

    async def listed_before(self, suite: Suite, only: tuple[str, ...], limit: Timeouts) -> Report:
        """List the original pytest tests without running them. Raises `Unavailable`."""
        await self._checker.say("\n[Listing the original tests]")
        return await self._in_trial(await self._snapshot("before"), suite, only, limit, _ONLY_LIST)

    async def _snapshot(self, state: State) -> Snapshot:
        plan = self._plan
        if state == "old_tests":
            return await self.without(await run_sync(plan.of_tests, False))
        if state == "old_code":
            return await self.without(await run_sync(plan.of_code))
        return await self.without(plan.changes) if state == "before" else self.present

    async def without(self, changes: Sequence[FileChange]) -> Snapshot:
        for change in changes:
            if change.name.startswith("/"):
                raise Unavailable(f"{change.name} is outside the workspace")
            if change.before and change.before.kind == "left_out":
                raise Unavailable(f"snapshots do not hold the earlier {change.name}")
        # What is only in the editor has not reached the disk that the tests see.
        saved = (change for change in changes if not change.unsaved)
        entries = {change.name: await self._change_log.store(change.before) for change in saved}
        return await self._change_log.snapshots.edited(self.present, entries)

    async def _in_trial(
        self,
        snapshot: Snapshot,
        suite: Suite,
        only: tuple[str, ...],
        limit: Timeouts,
        setup: str = "",
    ) -> Report:
        async with open_trial(self._change_log.snapshots, snapshot) as trial:
            report = await self._checker.run(
                suite,
                only,
                trial=trial,
                timeout=limit.total,
                quiet=True,
                setup=setup,
                silence=limit.silent,
            )
            _require_isolation(trial, suite, report)
        return _as_in_workspace(report, trial)


def _as_in_workspace(report: Report, trial: Trial) -> Report:
    """Replace the trial tree's path in test names with the workspace's.

    A test that is generated for each file of a folder may have the full path in its name.
    """
    names = {name: name.replace(str(trial.place), str(trial.root)) for name in report.tests}
    return replace(
        report,
        tests={names[name]: status for name, status in report.tests.items()},
        details={names.get(name, name): text for name, text in report.details.items()},
    )


def _require_isolation(trial: Trial, suite: Suite, report: Report) -> None:
    if not trial.mounted and str(trial.root) in suite.command:
        raise Unavailable("the check command names the workspace by its full path")
    if any(".py::" in name for name in report.tests) and not trial.redirects_python:
        raise Unavailable("Python's imports could not be redirected to a copy")
