"""Runs the collectors of evidence: analysers beside the tests, and the rest on their results."""

from collections.abc import Awaitable, Callable

import anyio

from acp_server.core.verdict import Problem
from acp_server.verify.evidence.analysing import analyse
from acp_server.verify.evidence.case import Case
from acp_server.verify.evidence.gaming import look_for_gaming
from acp_server.verify.evidence.half_fixes import find_half_fixes
from acp_server.verify.evidence.mutants import try_mutations, try_wrong_results
from acp_server.verify.evidence.unreached import find_unreached
from acp_server.verify.facts import Facts

Collector = Callable[[Case, Facts], Awaitable[None]]

# In order. Each adds to `facts.collected`.
AFTER_THE_TESTS: tuple[Collector, ...] = (
    find_unreached,
    find_half_fixes,
    look_for_gaming,
    try_wrong_results,
    try_mutations,
)


async def with_evidence(case: Case, run_tests: Callable[[], Awaitable[Facts]]) -> Facts:
    """Run the tests, and add the evidence to their facts unless the settings turn it off."""
    if not (case.settings.evidence and case.plan.changes):
        return await run_tests()
    problems: list[Problem] = []

    async def run_analysers() -> None:
        problems.extend(await analyse(case))

    try:
        async with anyio.create_task_group() as beside:
            beside.start_soon(run_analysers)
            facts = await run_tests()
    except ExceptionGroup as group:  # Callers know the errors themselves.
        raise group.exceptions[0] from None
    facts.collected.problems = problems
    for collect in AFTER_THE_TESTS:
        await collect(case, facts)
    facts.collected.unchecked = case.plan.unchecked
    return facts
