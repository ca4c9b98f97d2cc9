"""A turn that fixes one failing test: run, rank, sample, propose, judge."""

from collections.abc import Sequence
from functools import partial

from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.core.effects import Change, Read, Write, split_lines
from acp_server.core.errors import TurnStopped, UsageError
from acp_server.core.events import Notice
from acp_server.core.messages import Data
from acp_server.core.text import count
from acp_server.core.verdict import Verdict
from acp_server.features.fix.bench import TrialSuite
from acp_server.features.fix.diagnosis import Diagnosis, diagnose
from acp_server.features.fix.schedule import VISITS
from acp_server.features.fix.search import Search
from acp_server.policy.decisions import Allow, Deny
from acp_server.snapshots import Snapshots
from acp_server.snapshots.trial import open_trial
from acp_server.tools.edit_file import EditArguments, EditFile
from acp_server.verify.discovery import discover
from acp_server.verify.expected import Expected
from acp_server.verify.reports import Report, Suite, selects
from acp_server.verify.running import Checker, NotRun, with_checker

SUITE_TIMEOUT = 600


class FoundFix(Data, tag="fix_found"):
    """A fix that was found. It is stored, so a turn parked on the diff need not search again."""

    test: str
    path: str
    old_text: str
    new_text: str
    left: tuple[str, ...] = ()  # Tests that run the changed function and still fail.


class NothingFound(Data):
    """The search ended without a fix."""

    why: str


async def repair(turn: Turn, snapshots: Snapshots, selector: str) -> Verdict:
    """Search for a fix, propose it, and return the verdict.

    `selector` is a test's name or file. Without one, the first test that fails is taken.
    """
    if turn.mode() == "plan":
        raise UsageError("`fix` changes files, which plan mode forbids. Pick another mode.")
    found = turn.state.records.last(FoundFix) or await _find(turn, snapshots, selector)
    if isinstance(found, NothingFound):
        return await _unchanged(turn, found.why)
    if not turn.changed():  # Or else the turn was parked after the edit.
        edit = EditArguments(found.path, found.old_text, found.new_text)
        result = await turn.tools.perform(EditFile(), edit, f"fix_edit_{turn.state.id}")
        if not turn.changed():
            why = result.text.partition("\n")[0].rstrip(".")
            return await _unchanged(turn, f"a fix was found, but not applied. {why}")
        turn.tell(f"/fix changed {found.path} to make {found.test} pass.")  # For later turns.
    return await turn.parts.judge(turn)


async def _unchanged(turn: Turn, why: str) -> Verdict:
    """End without changes. A notice gives the reason, since this verdict's message omits it."""
    await turn.user.emit(Notice(f"{why[0].upper()}{why[1:]}.", "warning"))
    return Verdict("no_changes", why)


def as_edit(test: str, change: Change, left: tuple[str, ...] = ()) -> FoundFix:
    """The changed lines, with as many around them as it takes to occur only once."""
    text = change.before or ""
    old, new = split_lines(text), split_lines(change.after or "")
    head = next(
        n
        for n, pair in enumerate(zip([*old, ""], [*new, None], strict=False))
        if pair[0] != pair[1]
    )
    ends = zip(reversed(old[head:]), reversed(new[head:]), strict=False)
    tail = next((n for n, (a, b) in enumerate(ends) if a != b), min(len(old), len(new)) - head)
    while True:
        head, tail = max(head - 1, 0), max(tail - 1, 0)
        before, after = ("".join(lines[head : len(lines) - tail]) for lines in (old, new))
        if text.find(before) == text.rfind(before):
            return FoundFix(test, change.path, before, after, left)


async def _find(turn: Turn, snapshots: Snapshots, selector: str) -> FoundFix | NothingFound:
    root, file = turn.workspace.root, selector.partition("::")[0]
    named = [file] if file and (root / file).is_file() else []
    suites = (await run_sync(discover, root, named, turn.settings.check)).suites
    if not suites:
        raise UsageError("No tests were found here. Name the command that runs them in `check`.")
    await turn.connect()
    work = partial(_work, turn, snapshots, suites, selector)
    try:
        found = await with_checker(turn.tools, suites, f"fix_{turn.state.id}", work)
    except NotRun as error:
        return NothingFound(str(error))
    if isinstance(found, FoundFix):
        turn.journal.keep(Expected((found.test,), found.left))
        turn.journal.keep(found)
    return found


async def _work(
    turn: Turn, snapshots: Snapshots, suites: Sequence[Suite], selector: str, checker: Checker
) -> FoundFix | NothingFound:
    async with open_trial(snapshots) as trial:
        reports = []
        for suite in suites:
            trial_suite = TrialSuite(checker, suite, trial)
            await checker.say(f"Running {suite.command} in a copy of the project.")
            baseline, traces = await trial_suite.trace(None, SUITE_TIMEOUT)
            reports.append(baseline)
            failing = (t for t in baseline.named("failed") if not selector or selects(selector, t))
            if test := next(failing, None):
                break
        else:
            return _nothing_to_fix(selector, reports)
        failures = count(len(baseline.named("failed")), "test")
        await checker.say(f"{failures} of {len(baseline.tests):,} failed. Looking into {test}.")
        alone, own = await trial_suite.trace(test, SUITE_TIMEOUT)
        if alone.tests.get(test) == "passed":
            return NothingFound(f"the test {test} passes alone: it is flaky or depends on others")
        readable, changeable = partial(_may_read, turn), partial(_may_change, turn)
        diagnosis = await diagnose(trial_suite, test, alone, own + traces, readable, changeable)
        if not diagnosis.suspects:
            return NothingFound(
                "the test leads to no Python, JavaScript or TypeScript function that may be changed"
            )
        await checker.say(_listed(diagnosis))
        search = Search(turn, trial_suite, test, diagnosis, alone, baseline)
        found = await search.run()
    checker.summary, checker.failed = ("Found a fix.", False) if found else ("Found no fix.", True)
    return as_edit(test, found.change, found.left) if found else NothingFound(search.account())


def _nothing_to_fix(selector: str, reports: Sequence[Report]) -> NothingFound:
    names = [name for report in reports for name in report.tests]
    if unfinished := next((report for report in reports if not report.complete), None):
        last_words = unfinished.output.strip().rpartition("\n")[2]
        why = "took too long" if unfinished.timed_out else f"stopped before finishing: {last_words}"
        raise TurnStopped("error", f"the tests {why}")
    if selector and not any(selects(selector, name) for name in names):
        raise UsageError(f"None of the {count(len(names), 'test')} is named {selector!r}.")
    return NothingFound(f"the test {selector} does not fail" if selector else "no test fails")


def _listed(diagnosis: Diagnosis) -> str:
    first = (suspect.function for suspect in diagnosis.suspects[: len(VISITS)])
    lines = (f"  {n}. {f.title} ({f.path}:{f.first}-{f.last})" for n, f in enumerate(first, 1))
    return "\n".join(["Suspects:", *lines])


def _may_read(turn: Turn, name: str) -> bool:
    effect = Read(turn.workspace.root / name)
    return isinstance(turn.tools.permissions.policy().decide("read_file", effect), Allow)


def _may_change(turn: Turn, name: str) -> bool:
    effect = Write(turn.workspace.root / name)
    return not isinstance(turn.tools.permissions.policy().decide(EditFile.name, effect), Deny)
