"""A session's verdicts: from the journal's records, through the checks, to an outcome."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio
from anyio.to_thread import run_sync

from acp_server.config.settings import Settings
from acp_server.core.verdict import Verdict
from acp_server.journal.past import Write
from acp_server.snapshots import Unavailable
from acp_server.snapshots.changes import ChangeLog, FileChange, unseen
from acp_server.snapshots.trial_files import forget_bytecode
from acp_server.tools.runtime import ToolRuntime
from acp_server.verify.discovery import discover
from acp_server.verify.examination import CheckPlan, Examination
from acp_server.verify.expected import Expected, RequestedTests, named_in
from acp_server.verify.ignored import steering_since
from acp_server.verify.judge import Evidence, altered_clause, judge, judge_changes, some
from acp_server.verify.recording import CommandsBegan, LeftRunning, Recorder
from acp_server.verify.roles import is_prose, roles_of
from acp_server.verify.running import Checker, NotRun, with_checker
from acp_server.verify.scripts import commands_of
from acp_server.verify.trees import Results


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    evidence: Evidence | None = None


class Verifier:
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
        """Asked by the gate and then by the judge. With nothing done between, tests run once."""
        state = self._change_log.journal.history.turn
        required = [name for each in state.records.all(Expected) for name in each.tests]
        kindred = [name for each in state.records.all(Expected) for name in each.kindred]
        requests = (each.text for each in state.requests)
        named = named_in(requests, [*state.goal.expect, *required], kindred)
        key = (state.id, len(state.written), self._recorder.commands, named, len(state.requests))
        if not (self._latest and self._latest[0] == key):
            since = next((each.time for each in state.records.all(CommandsBegan)), None)
            self._latest = key, await self.examine(tools, settings, state.writes, named, since)
        return self._latest[1]

    async def examine(
        self,
        tools: ToolRuntime,
        settings: Settings,
        writes: Sequence[Write],
        named: RequestedTests,
        since: float | None,
        asked: bool = False,
    ) -> Finding:
        """`since`: from when commands may have written files that git ignores.

        `asked`: the user wants the checks run, whatever has or has not changed.
        """
        changes = await self._change_log.changes(writes)
        if not (changes or asked or unseen(writes)):
            return Finding(judge_changes(()))
        case = await run_sync(self._case, changes, settings, named)
        case.doubts += await self._unseen_by_tests(changes, writes)
        if since and (hidden := await self._ignored_tests(changes, since)):
            case.doubts.append(f"tests or settings that git ignores were written: {some(hidden)}")
        if why := self._why_not(case, settings, asked):
            return _without_checks(case, why)
        state = self._change_log.journal.history.turn
        call_id = f"checks_{state.id}_{state.steps}_{len(state.written)}"

        async def work(checker: Checker) -> Evidence | None:
            examination = Examination(
                case, settings.checks, self._change_log, checker, self._results
            )
            return await self._skippable(examination, checker)

        try:
            await run_sync(self._forget_bytecode, changes)
            evidence = await with_checker(tools, case.suites, call_id, work)
        except NotRun as error:
            return _without_checks(case, str(error))
        if evidence is None:
            return _without_checks(case, "the user skipped the checks")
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

    def _case(
        self, changes: Sequence[FileChange], settings: Settings, named: RequestedTests
    ) -> CheckPlan:
        label = self._change_log.workspace.label
        changed = tuple(label(self._root / change.name) for change in changes)
        tested = [c.name for c in changes if not is_prose(c) and not c.name.startswith("/")]
        files = [name for name in named.files if ".." not in name and not name.startswith("/")]
        found = discover(self._root, [*tested, *files] if tested else (), settings.check)
        commands = [text for suite in found.suites for text in commands_of(self._root, suite)]
        case = CheckPlan(changed, changes, roles_of(changes, commands), found.suites, named)
        untested = [n for n in case.roles.code if n in found.untested or n.startswith("/")]
        if changes and not case.roles.code:
            case.doubts.append(f"only {'comments' if case.roles.comments else 'docs'} changed")
        elif untested and found.suites:
            case.doubts.append(f"no tests found for {some(untested)}")
        return case

    def _why_not(self, case: CheckPlan, settings: Settings, asked: bool) -> str:
        if settings.checks.run == "off" and not (asked or case.named.required):
            return "checks are turned off"
        if case.changes and not (case.roles.code or case.roles.comments or case.named or asked):
            return "only docs changed"
        return "" if case.suites else "no tests found"

    async def _unseen_by_tests(
        self, changes: Sequence[FileChange], writes: Sequence[Write]
    ) -> list[str]:
        doubts = []
        if why := unseen(writes):
            doubts.append(f"what commands changed is not known ({why})")
        if unsaved := [change.name for change in changes if change.unsaved]:
            doubts.append(f"tests cannot see the unsaved text of {some(unsaved)}")
        if tests := await self._tests_changed_in_background():
            doubts.append(f"{some(tests)} changed while a command ran in the background")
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
            return ["a test may have"]
        known = await self._change_log.steps(state.writes)
        others = [each for each in found if each.path not in known]
        load = self._change_log.load
        changes = [FileChange(d.path, await load(d.before), await load(d.after)) for d in others]
        return (await run_sync(roles_of, changes)).altered

    def _naming_unsaved(self, verdict: Verdict, changes: Sequence[FileChange]) -> Verdict:
        """The user's own unsaved files take nothing from the verdict, but they should know."""
        workspace = self._change_log.workspace
        said = {change.name for change in changes} if verdict.outcome == "unverified" else set()
        names = sorted(set(map(workspace.label, workspace.seen_unsaved())) - said)
        if not names:
            return verdict
        reason = f"{verdict.reason}; the tests ran without the unsaved text of {some(names)}"
        return Verdict(verdict.outcome, reason, verdict.changed, verdict.checks)

    def _forget_bytecode(self, changes: Sequence[FileChange]) -> None:
        for change in changes:
            with suppress(OSError):
                forget_bytecode(self._root / change.name)


def _without_checks(case: CheckPlan, why: str) -> Finding:
    altered = [altered_clause(case.roles.altered)] if case.roles.altered else []
    clauses = list(dict.fromkeys([why, *case.doubts, *altered]))
    if case.named.required and not case.suites:
        reason = "; ".join([f"{some(case.named.required)} must pass", *clauses])
        return Finding(Verdict("failed", reason, case.changed))
    return Finding(Verdict("unverified", "; ".join(clauses), case.changed))
