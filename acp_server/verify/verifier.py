"""Gives a session's verdicts: reads what changed, runs the checks and judges the results."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio
from anyio.to_thread import run_sync

from acp_server.config.settings import Settings
from acp_server.core.text import first_few
from acp_server.core.verdict import Verdict
from acp_server.journal.past import Write
from acp_server.snapshots import Unavailable
from acp_server.snapshots.changes import ChangeLog, FileChange, unseen
from acp_server.snapshots.trial_files import forget_bytecode
from acp_server.tools.runtime import ToolRuntime
from acp_server.verify.branch import changes_since
from acp_server.verify.discovery import discover
from acp_server.verify.examination import CheckPlan, Examination
from acp_server.verify.expected import Expected, RequestedTests, named_in
from acp_server.verify.ignored import steering_since
from acp_server.verify.judge import Evidence, altered_clause, judge, judge_changes
from acp_server.verify.recording import CommandsBegan, LeftRunning, Recorder
from acp_server.verify.roles import is_prose, roles_of
from acp_server.verify.running import Checker, NotRun, with_checker
from acp_server.verify.scripts import commands_of
from acp_server.verify.trees import Results


@dataclass(frozen=True)
class Finding:
    """A verdict, with its evidence if tests were run."""

    verdict: Verdict
    evidence: Evidence | None = None


class Verifier:
    """Checks the file changes of one session, reusing test results between turns."""

    def __init__(self, change_log: ChangeLog, recorder: Recorder) -> None:
        self._change_log = change_log
        self._recorder = recorder
        self._root = change_log.workspace.root
        self._results = Results()
        self._latest: tuple[object, Finding] | None = None
        self._running: anyio.CancelScope | None = None
        self._turn_started = 0.0

    def begin_turn(self) -> None:
        self._latest, self._turn_started = None, time.monotonic()

    def skip(self) -> bool:
        """Stop the checks that are running, if any are."""
        if self._running:
            self._running.cancel()
        return self._running is not None

    async def of_turn(self, tools: ToolRuntime, settings: Settings) -> Finding:
        """Check the current turn.

        The gate and then the final verdict both ask. If nothing happened between, tests run once.
        """
        state = self._change_log.journal.history.turn
        required = [name for each in state.records.all(Expected) for name in each.tests]
        same_function = [name for each in state.records.all(Expected) for name in each.kindred]
        requests = (each.text for each in state.requests)
        requested = named_in(requests, [*state.goal.expect, *required], same_function)
        key = (
            state.id,
            len(state.written),
            self._recorder.commands,
            requested,
            len(state.requests),
        )
        if not (self._latest and self._latest[0] == key):
            since = next((each.time for each in state.records.all(CommandsBegan)), None)
            self._latest = key, await self.examine(tools, settings, state.writes, requested, since)
        return self._latest[1]

    async def of_branch(
        self, tools: ToolRuntime, settings: Settings, base: str, requested: RequestedTests
    ) -> Finding:
        """Check all that differs from the git revision `base`, whoever changed it."""
        changes = await changes_since(self._change_log, base)
        if not (changes or requested):
            return Finding(Verdict("no_changes", f"no file differs from {base}"))
        return await self._examine(tools, settings, changes, (), requested, None, False)

    async def examine(
        self,
        tools: ToolRuntime,
        settings: Settings,
        writes: Sequence[Write],
        requested: RequestedTests,
        since: float | None,
        asked: bool = False,
    ) -> Finding:
        """Run the checks on the changes that `writes` made, and judge them.

        `since` is the time from which commands may have written files that git ignores. `asked`
        means that the user wants the checks run even if nothing has changed.
        """
        changes = await self._change_log.changes(writes)
        if not (changes or asked or unseen(writes)):
            return Finding(judge_changes(()))
        return await self._examine(tools, settings, changes, writes, requested, since, asked)

    async def _examine(
        self,
        tools: ToolRuntime,
        settings: Settings,
        changes: Sequence[FileChange],
        writes: Sequence[Write],
        requested: RequestedTests,
        since: float | None,
        asked: bool,
    ) -> Finding:
        plan = await run_sync(self._plan, changes, settings, requested)
        plan.doubts += await self._unseen_by_tests(changes, writes)
        if since and (hidden := await self._ignored_tests(changes, since)):
            plan.doubts.append(
                f"tests or settings that git ignores were written: {first_few(hidden)}"
            )
        if why := self._reason_to_skip(plan, settings, asked):
            return _without_checks(plan, why)
        state = self._change_log.journal.history.turn
        call_id = f"checks_{state.id}_{state.steps}_{len(state.written)}"

        async def work(checker: Checker) -> Evidence | None:
            examination = Examination(
                plan, settings.checks, self._change_log, checker, self._results
            )
            return await self._skippable(examination, checker)

        try:
            await run_sync(self._forget_bytecode, changes)
            evidence = await with_checker(tools, plan.suites, call_id, work)
        except NotRun as error:
            return _without_checks(plan, str(error))
        if evidence is None:
            return _without_checks(plan, "the user skipped the checks")
        return Finding(self._naming_unsaved(judge(evidence), changes), evidence)

    async def _skippable(self, examination: Examination, checker: Checker) -> Evidence | None:
        checker.summary = "[Skipped]"
        try:
            with anyio.CancelScope() as self._running:
                evidence = await examination.evidence(self._turn_started)
                passed, failed = (len(evidence.after.named(s)) for s in ("passed", "failed"))
                checker.summary = f"[{passed} passed, {failed} failed]"
                checker.failed = bool(failed) or not evidence.after.complete
                return evidence
        finally:
            self._running = None
        return None

    def _plan(
        self, changes: Sequence[FileChange], settings: Settings, requested: RequestedTests
    ) -> CheckPlan:
        label = self._change_log.workspace.label
        changed = tuple(label(self._root / change.name) for change in changes)
        tested = [c.name for c in changes if not is_prose(c) and not c.name.startswith("/")]
        files = [name for name in requested.files if ".." not in name and not name.startswith("/")]
        found = discover(self._root, [*tested, *files] if tested else (), settings.check)
        commands = [text for suite in found.suites for text in commands_of(self._root, suite)]
        plan = CheckPlan(changed, changes, roles_of(changes, commands), found.suites, requested)
        untested = [n for n in plan.roles.code if n in found.untested or n.startswith("/")]
        if changes and not plan.roles.code:
            plan.doubts.append(f"only {'comments' if plan.roles.comments else 'docs'} changed")
        elif untested and found.suites:
            plan.doubts.append(f"no tests found for {first_few(untested)}")
        return plan

    def _reason_to_skip(self, plan: CheckPlan, settings: Settings, asked: bool) -> str:
        if settings.checks.run == "off" and not (asked or plan.requested.required):
            return "checks are turned off"
        if plan.changes and not (plan.roles.code or plan.roles.comments or plan.requested or asked):
            return "only docs changed"
        return "" if plan.suites else "no tests found"

    async def _unseen_by_tests(
        self, changes: Sequence[FileChange], writes: Sequence[Write]
    ) -> list[str]:
        doubts = []
        if why := unseen(writes):
            doubts.append(f"what commands changed is not known ({why})")
        if unsaved := [change.name for change in changes if change.unsaved]:
            doubts.append(f"tests cannot see the unsaved text of {first_few(unsaved)}")
        if tests := await self._tests_changed_in_background():
            doubts.append(f"{first_few(tests)} changed while a command ran in the background")
        return doubts

    async def _ignored_tests(self, changes: Sequence[FileChange], since: float) -> list[str]:
        snapshots, known = self._change_log.snapshots, {change.name for change in changes}
        try:
            await snapshots.take()  # Its limits hold for the listing too.
            found = await run_sync(steering_since, self._root, await snapshots.ignored(), since)
        except Unavailable:
            return []  # What commands changed is then not known, which is a doubt of its own.
        return [name for name in found if name not in known]

    async def _tests_changed_in_background(self) -> list[str]:
        state, snapshots = self._change_log.journal.history.turn, self._change_log.snapshots
        left_running = state.records.all(LeftRunning)
        if not left_running:
            return []
        try:
            found = await snapshots.differences(left_running[0].snapshot, await snapshots.take())
        except Unavailable:
            return ["tests may have"]
        known = await self._change_log.steps(state.writes)
        others = [each for each in found if each.path not in known]
        load = self._change_log.load
        changes = [FileChange(d.path, await load(d.before), await load(d.after)) for d in others]
        return (await run_sync(roles_of, changes)).altered

    def _naming_unsaved(self, verdict: Verdict, changes: Sequence[FileChange]) -> Verdict:
        """Mention the user's own unsaved files in the reason, without changing the outcome."""
        workspace = self._change_log.workspace
        said = {change.name for change in changes} if verdict.outcome == "unverified" else set()
        names = sorted(set(map(workspace.label, workspace.seen_unsaved())) - said)
        if not names:
            return verdict
        reason = f"{verdict.reason}; the tests ran without the unsaved text of {first_few(names)}"
        return Verdict(verdict.outcome, reason, verdict.changed, verdict.checks)

    def _forget_bytecode(self, changes: Sequence[FileChange]) -> None:
        for change in changes:
            with suppress(OSError):
                forget_bytecode(self._root / change.name)


def _without_checks(plan: CheckPlan, why: str) -> Finding:
    altered = [altered_clause(plan.roles.altered)] if plan.roles.altered else []
    clauses = list(dict.fromkeys([why, *plan.doubts, *altered]))
    if plan.requested.required and not plan.suites:
        reason = "; ".join([f"{first_few(plan.requested.required)} must pass", *clauses])
        return Finding(Verdict("failed", reason, plan.changed))
    return Finding(Verdict("unverified", "; ".join(clauses), plan.changed))
