"""Measures each try's diff, and runs its code against the tests that the other tries wrote."""

from collections.abc import Sequence
from dataclasses import dataclass

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.diffs import gaps
from acp_server.core.events import Notice
from acp_server.core.files import Entry
from acp_server.features.attempts.ranking import Try
from acp_server.features.subagents.isolation import Worktree
from acp_server.snapshots import Snapshot, Unavailable
from acp_server.snapshots.changes import ChangeLog, FileChange
from acp_server.snapshots.trial import open_trial
from acp_server.verify.discovery import discover
from acp_server.verify.reports import Suite
from acp_server.verify.roles import is_test, roles_of
from acp_server.verify.running import Checker, NotRun, with_checker
from acp_server.verify.selection import narrowed

Files = dict[str, Entry | None]


@dataclass
class Work:
    """What one try changed, with its tests apart from its code."""

    outcome: Try
    start: Snapshot
    code: Files
    tests: Files

    @property
    def test_files(self) -> list[str]:
        return [name for name, entry in self.tests.items() if entry and is_test(name)]


async def work_of(outcome: Try, tree: Worktree, log: ChangeLog) -> Work:
    changes = [
        FileChange(each.path, await log.load(each.before), await log.load(each.after))
        for each in tree.changes
    ]
    tests = (await run_sync(roles_of, changes)).tests
    lines = await run_sync(lambda: sum(_lines(c) for c in changes if c.name not in tests))
    return Work(
        replace(outcome, files=len(changes), lines=lines),
        tree.start,
        {each.path: each.after for each in tree.changes if each.path not in tests},
        {each.path: each.after for each in tree.changes if each.path in tests},
    )


def _lines(change: FileChange) -> int:
    old, new = ((side and side.text) or "" for side in (change.before, change.after))
    return sum(end - start + b - a for start, end, a, b in gaps(old.splitlines(), new.splitlines()))


class CrossCheck:
    """Runs tries against each other's tests. A test counts if it passes on its author's code."""

    def __init__(self, turn: Turn, log: ChangeLog, works: Sequence[Work]) -> None:
        self._turn = turn
        self._log = log
        self._works = works
        self._rivals = [work for work in works if work.outcome.usable]
        self._authors = [work for work in works if work.test_files]
        self._suites: Sequence[Suite] = ()

    async def tries(self) -> list[Try]:
        turn = self._turn
        if self._rivals[1:] and self._authors:
            names = [name for work in self._authors for name in work.test_files]
            found = await run_sync(discover, turn.workspace.root, names, turn.settings.check)
            self._suites = found.suites
        try:
            if self._suites:
                call_id = f"attempts_{turn.state.id}_tests"
                await with_checker(turn.tools, self._suites, call_id, self._run_all)
        except NotRun as error:
            text = f"The tries were not run against each other's tests: {error}."
            await turn.user.emit(Notice(text, "warning"))
        return [work.outcome for work in self._works]

    async def _run_all(self, checker: Checker) -> None:
        for author in self._authors:
            await checker.say(f"[Running the tests of try {author.outcome.number}]")
            try:
                wanted = await self._passing(checker, author, author)
                rivals = (rival for rival in self._rivals if wanted and rival is not author)
                results = [(rival, await self._passing(checker, rival, author)) for rival in rivals]
            except Unavailable as error:
                await checker.say(f"[They do not count: {error}]")
                continue
            for rival, passed in results:
                so_far = rival.outcome
                missed = so_far.missed + len(wanted - passed)
                rival.outcome = replace(so_far, faced=so_far.faced + len(wanted), missed=missed)

    async def _passing(self, checker: Checker, coder: Work, author: Work) -> set[str]:
        passed: set[str] = set()
        timeout = self._turn.settings.checks.timeout
        async with open_trial(self._log.snapshots, coder.start) as trial:
            await trial.apply(coder.code | author.tests)
            for suite in self._suites:
                if own := [
                    name for name in author.test_files if name.startswith(suite.name_of(""))
                ]:
                    only = narrowed(own, suite)
                    report = await checker.run(
                        suite, only, trial=trial, timeout=timeout, quiet=True
                    )
                    passed.update(report.named("passed"))
        return passed
