"""Answers an editor's requests for a review, and `/diff`."""

from collections.abc import Sequence
from dataclasses import dataclass

from anyio.to_thread import run_sync

from acp_server.core.errors import UsageError
from acp_server.core.events import CommandInfo
from acp_server.core.review import FailingTest, Review, ReviewFile, UnrunLines
from acp_server.core.turns import Ending
from acp_server.core.verdict import Verdict
from acp_server.features.review.files import describe, moved_lines, spans, without
from acp_server.features.review.message import diff_message
from acp_server.features.review.standing import JudgedFiles, Standing, Turns
from acp_server.features.undo.actions import Undoer
from acp_server.journal.past import Write, read_past, writes_of
from acp_server.session.commands import Command
from acp_server.snapshots.changes import ChangeLog, FileChange, unseen
from acp_server.snapshots.versions import Step, Version, backwards


@dataclass
class Reviews:
    """Shows what a session's turns changed, and takes parts of that back."""

    change_log: ChangeLog
    undoer: Undoer

    def command(self) -> Command:
        return Command(CommandInfo("diff", "Show what the agent last changed", "[all]"), self._diff)

    async def after_turn(self, ending: Ending) -> None:
        """Keep the files that the verdict points into, so that its lines can follow later edits."""
        verdict, log = ending.verdict, self.change_log
        names = {*_unrun_lines(verdict), *(test.path for test in _failures(verdict) if test.path)}
        inside = (name for name in names if log.workspace.contains(log.workspace.resolve(name)))
        if files := {name: await log.store(await log.present(name, False)) for name in inside}:
            log.journal.keep(JudgedFiles(files))

    async def review(self, turn: str | None) -> Review:
        turns = await run_sync(Turns, self.change_log.journal)
        standing, undone = turns.standing(turn), turns.undone_verdicts()
        if not standing:
            return Review(undone=undone)
        writes = writes_of([standing.turn])
        files = await self._files(writes)
        verdict = standing.ended.verdict if standing.ended else None
        moved = await self._moved_lines(standing)
        return Review(
            turn=standing.turn.id,
            request=standing.turn.request,
            files=files,
            added=sum(file.added for file in files),
            removed=sum(file.removed for file in files),
            unseen=unseen(writes),
            verdict=verdict,
            verdict_id=standing.verdict_id,
            verdict_text=standing.ended.text if standing.ended else "",
            outdated=standing.outdated,
            unrun=tuple(
                UnrunLines(self._path(name), *span)
                for name, lines in _unrun_lines(verdict).items()
                for span in spans(now for then, now in moved.get(name, {}).items() if then in lines)
            ),
            failures=tuple(self._placed(test, moved) for test in _failures(verdict)),
            undone=undone,
        )

    async def prompts(self) -> list[str]:
        past = await run_sync(read_past, self.change_log.journal)
        return [turn.request for turn in past.conversation]

    async def take_back(self, turn: str | None, path: str, hunk: str | None) -> tuple[str, Review]:
        standing = (await run_sync(Turns, self.change_log.journal)).standing(turn)
        writes = writes_of([standing.turn] if standing else [])
        changes = await self.change_log.changes(writes)
        change = next((each for each in changes if path in self._names(each)), None)
        if not (standing and change):
            raise UsageError(f"This turn has no change to {path} that could be taken back.")
        proposed = await self.change_log.steps(writes, as_proposed=True)
        steps = backwards(proposed.get(change.name, []))
        if hunk is not None:
            file = await run_sync(self._describe, change)
            steps = _steps_for_hunk(file, hunk) or steps
        return await self.undoer.take_back(change.name, steps), await self.review(standing.turn.id)

    async def _diff(self, scope: str) -> str:
        if scope not in ("", "all"):
            raise UsageError("Use `/diff` for the last turn that changed files, or `/diff all`.")
        past = await run_sync(read_past, self.change_log.journal)
        changing = [turn for turn in past.turns if turn.writes]
        writes = writes_of(changing if scope else changing[-1:])
        return await run_sync(diff_message, await self._files(writes), unseen(writes))

    async def _files(self, writes: Sequence[Write]) -> tuple[ReviewFile, ...]:
        changes = await self.change_log.changes(writes)
        return await run_sync(lambda: tuple(map(self._describe, changes)))

    async def _moved_lines(self, standing: Standing) -> dict[str, dict[int, int]]:
        log, moved = self.change_log, {}
        for name, entry in standing.judged.items():
            then, now = await log.load(entry), await log.present(name, ask_editor=True)
            if then and now:
                moved[name] = await run_sync(moved_lines, then.text or "", now.text or "")
        return moved

    def _placed(self, test: FailingTest, moved: dict[str, dict[int, int]]) -> FailingTest:
        if not test.path:
            return test
        line = test.line and moved.get(test.path, {}).get(test.line, test.line)
        return FailingTest(test.test, test.message, self._path(test.path), line)

    def _describe(self, change: FileChange) -> ReviewFile:
        return describe(change, *self._names(change))

    def _names(self, change: FileChange) -> tuple[str, str]:
        """The file's path for the editor, and its name for people."""
        workspace = self.change_log.workspace
        return self._path(change.name), workspace.label(workspace.root / change.name)

    def _path(self, name: str) -> str:
        workspace = self.change_log.workspace
        return str(workspace.editor_path(workspace.root / name))


def _steps_for_hunk(file: ReviewFile, hunk_id: str) -> list[Step]:
    """The step that takes the hunk back. A created or deleted file has none: it goes as a whole."""
    hunk = next((hunk for hunk in file.hunks if hunk.id == hunk_id), None)
    if not hunk:
        raise UsageError(f"That part of {file.name} has changed since. Open the review again.")
    if file.status != "changed":
        return []
    return [Step(Version.of_text(file.after), Version.of_text(without(file, hunk)))]


def _unrun_lines(verdict: Verdict | None) -> dict[str, set[int]]:
    lines: dict[str, set[int]] = {}
    for span in verdict.evidence.unrun if verdict and verdict.evidence else ():
        lines.setdefault(span.path, set()).update(range(span.start, span.end + 1))
    return lines


def _failures(verdict: Verdict | None) -> list[FailingTest]:
    """The tests that the turn broke, then those that failed before too."""
    if not (verdict and (checks := verdict.checks)):
        return []
    found = ((test, checks.locations.get(test)) for test in (*checks.broken, *checks.still_failing))
    return [
        FailingTest(test, place.message, place.path, place.line) if place else FailingTest(test)
        for test, place in found
    ]
