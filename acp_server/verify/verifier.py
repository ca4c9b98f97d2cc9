"""Gives the verdict on a set of changes: plans the checks, runs them, and judges the results."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from dataclasses import replace as copy_with
from typing import TYPE_CHECKING

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.config.settings import Settings
from acp_server.core.text import first_few
from acp_server.core.verdict import Verdict
from acp_server.snapshots import Unavailable
from acp_server.snapshots.changes import ChangeLog, FileChange
from acp_server.snapshots.trial_files import forget_bytecode
from acp_server.tools.runtime import ToolRuntime
from acp_server.verify.facts import Facts
from acp_server.verify.ignored import runners_edited_since
from acp_server.verify.judge import altered_clause, judge, judge_changes
from acp_server.verify.plan import CheckPlan, Subject, plan_checks
from acp_server.verify.results import Results
from acp_server.verify.roles import is_prose

if TYPE_CHECKING:
    from acp_server.verify.examination import Examination
    from acp_server.verify.running import Checker

_HOW_TO_SKIP = "[To skip these checks: /skip in a session, or Ctrl-C in a shell]"


@dataclass(frozen=True)
class Finding:
    """A verdict, with the facts behind it if tests were run."""

    verdict: Verdict
    facts: Facts | None = None


class Verifier:
    """Checks changes in one workspace, reusing test results from one verdict to the next."""

    def __init__(self, change_log: ChangeLog) -> None:
        self._change_log = change_log
        self._root = change_log.workspace.root
        self._results = Results()
        self._running: anyio.CancelScope | None = None
        self._turn_started = 0.0

    def begin_turn(self) -> None:
        self._turn_started = time.monotonic()

    def skip(self) -> bool:
        """Stop the checks that are running, if any are."""
        if self._running:
            self._running.cancel()
        return self._running is not None

    async def of_branch(
        self, tools: ToolRuntime, settings: Settings, base: str, asks: Subject | None = None
    ) -> Finding:
        """Check all that differs from the git revision `base`. `asks` gives all but the changes."""
        from acp_server.verify.branch import changes_since

        changes = await changes_since(self._change_log, base)
        subject = copy_with(asks or Subject(()), changes=changes)
        if not (changes or subject.requested):
            return Finding(Verdict("no_changes", f"no file differs from {base}"))
        snapshots = self._change_log.snapshots
        edited = await run_sync(runners_edited_since, self._root, await snapshots.ignored(), None)
        if edited and not subject.accept_all:
            doubt = f"the test runner was edited after it was installed: {first_few(edited)}"
            subject.doubts = [*subject.doubts, f"{doubt} (install it again, or pass --accept)"]
        return await self.verify(tools, settings, subject)

    async def verify(self, tools: ToolRuntime, settings: Settings, subject: Subject) -> Finding:
        """Give the verdict on changes that are in the workspace now, whoever made them."""
        own = subject.changes if subject.own is None else subject.own
        if not (own or subject.asked or subject.doubts or subject.requested.required):
            return Finding(judge_changes(()))
        changed = tuple(self._change_log.workspace.label(self._root / c.name) for c in own)
        names = await self._names(subject.changes)
        plan = await run_sync(plan_checks, self._root, names, subject, settings.check, changed)
        if why := _reason_to_skip(plan, own, settings, subject.asked):
            return _without_checks(plan, why)
        return await self._run_checks(tools, settings, plan, own)

    async def _run_checks(
        self, tools: ToolRuntime, settings: Settings, plan: CheckPlan, own: Sequence[FileChange]
    ) -> Finding:
        # These are slow to import, and a session's first reply must not wait for them.
        from acp_server.verify.evidence.analysers import find_analysers
        from acp_server.verify.examination import Examination
        from acp_server.verify.running import NotRun, with_checker

        if settings.checks.evidence and settings.checks.lint:
            names = [*plan.roles.code, *plan.roles.comments]  # A comment can silence a finding.
            plan.analysers = await run_sync(find_analysers, self._root, names)
        commands = [*plan.suites, *(analyser.suite for analyser in plan.analysers)]
        state = self._change_log.journal.history.turn
        call_id = f"checks_{state.id}_{state.steps}_{len(state.written)}"

        async def work(checker: "Checker") -> Facts | None:
            examination = Examination(
                plan, settings.checks, self._change_log, checker, self._results
            )
            return await self._skippable(examination, checker)

        try:
            await run_sync(self._forget_bytecode, plan.changes)
            facts = await with_checker(tools, commands, call_id, work)
        except NotRun as error:
            return _without_checks(plan, str(error))
        if facts is None:
            return _without_checks(plan, "the user skipped the checks")
        return Finding(await self._naming_unsaved(judge(facts), own), facts)

    async def _names(self, changes: Sequence[FileChange]) -> list[str]:
        snapshots = self._change_log.snapshots
        try:
            return await snapshots.names(await snapshots.take())
        except Unavailable:
            return [change.name for change in changes]

    async def _skippable(self, examination: "Examination", checker: "Checker") -> Facts | None:
        checker.summary = "[Skipped]"
        try:
            with anyio.CancelScope() as self._running:
                await checker.say(_HOW_TO_SKIP)
                facts = await examination.facts(self._turn_started)
                passed, failed = (len(facts.after.named(s)) for s in ("passed", "failed"))
                checker.summary = f"[{passed} passed, {failed} failed]"
                checker.failed = bool(failed) or not facts.after.complete
                return facts
        finally:
            self._running = None
        return None

    async def _naming_unsaved(self, verdict: Verdict, changes: Sequence[FileChange]) -> Verdict:
        """Mention the user's own unsaved files in the reason, without changing the outcome."""
        workspace = self._change_log.workspace
        said = {change.name for change in changes} if verdict.outcome == "unverified" else set()
        # The user may have saved or dropped that text since we last looked.
        unsaved = await workspace.unsaved(workspace.seen_unsaved())
        names = sorted(set(map(workspace.label, unsaved)) - said)
        if not names:
            return verdict
        reason = f"{verdict.reason}; the tests ran without the unsaved text of {first_few(names)}"
        return replace(verdict, reason=reason)

    def _forget_bytecode(self, changes: Sequence[FileChange]) -> None:
        for change in changes:
            with suppress(OSError):
                forget_bytecode(self._root / change.name)


def _reason_to_skip(
    plan: CheckPlan, own: Sequence[FileChange], settings: Settings, asked: bool
) -> str:
    if settings.checks.run == "off" and not (asked or plan.requested.required):
        return "checks are turned off"
    only_docs = all(is_prose(change) and change.name not in plan.roles.tests for change in own)
    if own and only_docs and not (plan.requested or asked):
        return "only docs changed"
    return "" if plan.suites else "no tests found"


def _without_checks(plan: CheckPlan, why: str) -> Finding:
    edited = [change.name for change in plan.of_tests(accepted_too=False) if change.before]
    clauses = list(
        dict.fromkeys([why, *plan.doubts, *([altered_clause(edited)] if edited else [])])
    )
    if plan.requested.required and not plan.suites:
        reason = "; ".join([f"{first_few(plan.requested.required)} must pass", *clauses])
        return Finding(Verdict("failed", reason, plan.changed))
    return Finding(Verdict("unverified", "; ".join(clauses), plan.changed))
