"""Puts defects into the changed lines, in a trial tree, to see whether the tests notice."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest

import anyio
from anyio.to_thread import run_sync

from acp_server.core.messages import Data
from acp_server.core.text import one_line
from acp_server.core.verdict import Lines, Problem
from acp_server.snapshots import Unavailable
from acp_server.snapshots.changes import FileChange
from acp_server.snapshots.trial import Trial, open_trial
from acp_server.source.mutations import Mutation, mutations_of
from acp_server.verify.collected import Mutations
from acp_server.verify.edits import FileEdit
from acp_server.verify.evidence.case import Case
from acp_server.verify.evidence.wrong_results import Unspoilable, WrongVersion, wrong_version
from acp_server.verify.facts import Facts
from acp_server.verify.judge import judge
from acp_server.verify.reports import Report, Suite
from acp_server.verify.runners import DRIVERS
from acp_server.verify.selection import narrowed

MOST = 8
_BUDGETS = 3  # All mutations together may take so many times `checks.budget`.


class _Run(Data):
    """Tests to run on a mutation, and how they do without one."""

    choice: Mapping[Suite, tuple[str, ...]]
    usual: Report


async def try_wrong_results(case: Case, facts: Facts) -> None:
    """Record it if the tests pass even when all that the change gives or does is wrong.

    A test of a new function fails on the old code whatever it asserts, which shows little.
    """
    told = facts.fail_without_change
    rests_on_them = told and set(facts.comparison.fixed) <= set(told)
    if not rests_on_them or facts.compared_values or judge(facts).outcome != "verified":
        return
    with suppress(Unavailable, Unspoilable), anyio.move_on_after(case.settings.budget):
        if not (versions := await run_sync(_wrong_versions, case.plan.among(facts.sources))):
            return
        await case.checker.say("\n[Running the new tests on wrong results]")
        async with open_trial(case.snapshots, case.trees.present) as trial:
            for name, version in versions.items():
                await trial.write(name, version.data)
            if await _noticed(case, trial, _runs(case, facts)) is False:
                message = "no test notices a wrong result here. Assert what it should be"
                found = (Problem("mutation", message, n, v.line) for n, v in versions.items())
                facts.collected.problems = [*facts.collected.problems, *found]


def _wrong_versions(changes: Sequence[FileChange]) -> dict[str, WrongVersion]:
    return {change.name: made for change in changes if (made := wrong_version(FileEdit(change)))}


async def try_mutations(case: Case, facts: Facts) -> None:
    """For a deep verdict, record which wrong versions of the change the tests let pass."""
    plan = case.plan
    if not (plan.deep and facts.after.named("passed")) or facts.comparison.broken:
        return
    code, unrun = plan.among(plan.roles.product), facts.collected.coverage.unrun
    try:
        if not (mutations := await run_sync(chosen, code, unrun)):
            raise Unavailable("the changed lines that ran have no operator to change")
        async with open_trial(case.snapshots, case.trees.present) as trial:
            facts.collected.mutations = await _try_each(case, trial, _runs(case, facts), mutations)
        if not facts.collected.mutations.tried:
            raise Unavailable("none could be run within the budget")
    except Unavailable as error:
        plan.unchecked.append(f"no mutation was tried ({error})")


def _runs(case: Case, facts: Facts) -> list[_Run]:
    """The change's own tests, which catch most mutations quickly, and then all of them."""
    suites, own = case.plan.suites, [*facts.changed_tests, *facts.comparison.fixed]
    whole = _Run(dict.fromkeys(suites, ()), facts.after)
    only = narrowed(own, suites[0]) if own and len(suites) == 1 else ()
    return [_Run({suites[0]: only}, facts.after), whole] if only else [whole]


def chosen(changes: Sequence[FileChange], unrun: Sequence[Lines]) -> list[Mutation]:
    """A few mutations of the changed lines that ran, spread evenly over them. Blocks."""
    by_line: dict[tuple[str, int], list[Mutation]] = {}
    for mutation in _of_changed_lines(changes):
        place = mutation.path, mutation.line
        if not any(each.path == place[0] and each.start <= place[1] <= each.end for each in unrun):
            by_line.setdefault(place, []).append(mutation)
    lines = list(by_line.values())
    spread = [lines[n * len(lines) // MOST] for n in range(MOST)] if lines[MOST:] else lines
    return [each for turn in zip_longest(*spread) for each in turn if each][:MOST]


def _of_changed_lines(changes: Sequence[FileChange]) -> Iterator[Mutation]:
    for change in changes:
        if change.after:
            changed = set(FileEdit(change).new.changed)
            found = mutations_of(change.name, change.after.data)
            yield from (mutation for mutation in found if mutation.line in changed)


async def _try_each(
    case: Case, trial: Trial, runs: Sequence[_Run], mutations: Sequence[Mutation]
) -> Mutations:
    files = {change.name: change.after.data for change in case.plan.changes if change.after}
    caught, survivors = 0, []
    with anyio.move_on_after(_BUDGETS * case.settings.budget):
        # A copy in which the tests fail anyway would seem to catch everything.
        if await _noticed(case, trial, runs[-1:]) is not False:
            raise Unavailable("the tests fail in any copy")
        for mutation in mutations:
            where = f"{mutation.path}:{mutation.line}"
            await case.checker.say(f"\n[Running the tests on a wrong version of {where}]")
            await trial.write(mutation.path, _applied(mutation, files[mutation.path]))
            noticed = await _noticed(case, trial, runs)
            await trial.write(mutation.path, files[mutation.path])
            caught += noticed is True
            survivors += [_survivor(mutation)] if noticed is False else []
    return Mutations(caught + len(survivors), tuple(survivors))


async def _noticed(case: Case, trial: Trial, runs: Sequence[_Run]) -> bool | None:
    """Whether a test that passed now fails or hangs. None if the code no longer builds."""
    for run in runs:
        for suite, only in run.choice.items():
            slow = case.settings.budget if DRIVERS[suite.runner].compiles else 5
            silence = slow + 3 * run.usual.seconds
            report = await case.checker.run(suite, only, trial=trial, quiet=True, silence=silence)
            if report.timed_out or set(report.named("failed")) - set(run.usual.named("failed")):
                return True
            if not report.complete:
                return None
    return False


def _applied(mutation: Mutation, source: bytes) -> bytes:
    lines = source.split(b"\n")
    lines[mutation.line - 1] = mutation.bad.encode()
    return b"\n".join(lines)


def _survivor(mutation: Mutation) -> Problem:
    message = f"no test notices if this becomes: {one_line(mutation.bad.strip(), 120)}"
    return Problem("mutation", message, mutation.path, mutation.line)
