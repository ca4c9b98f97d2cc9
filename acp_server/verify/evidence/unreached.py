"""Finds changed files that no test can have run, whatever the coverage says."""

from collections.abc import Collection, Iterator
from pathlib import PurePath

from anyio.to_thread import run_sync

from acp_server.core.text import first_few
from acp_server.source.syntax_errors import added_error
from acp_server.verify.edits import texts
from acp_server.verify.evidence.case import Case
from acp_server.verify.facts import Facts
from acp_server.verify.plan import CheckPlan
from acp_server.verify.roles import language_family
from acp_server.verify.sources import mentioning

# Languages for which we know no test runner.
_OTHER_SOURCES = frozenset(
    ".sh .bash .zsh .fish .ps1 .bat .pl .pm .r .jl .m .mm .erl .clj .cljs .ml .nim .cr .d .f90"  # noqa: SIM905
    " .groovy .vb .sol .cu .asm .s .tcl .vim .el .lisp .scm .coffee .elm .tf".split()
)


async def find_unreached(case: Case, facts: Facts) -> None:
    # A file that a test loaded is sound, whatever our grammar makes of it.
    loaded = facts.collected.coverage.loaded
    facts.collected.unparsed = await run_sync(lambda: list(_unparsed(case.plan, loaded)))
    facts.foreign = [*facts.foreign, *await run_sync(lambda: list(_in_other_languages(case.plan)))]
    if not (facts.foreign or facts.comparison.fixed) and await run_sync(_only_adds_data, case.plan):
        facts.doubts = [*facts.doubts, f"no code mentions {first_few(case.plan.roles.code)}"]


def _only_adds_data(plan: CheckPlan) -> bool:
    """Whether all that changed is new files that no source names, nor their folders."""
    code = plan.among(plan.roles.code)
    if not code or plan.roles.tests or any(c.before or language_family(c.name) for c in code):
        return False
    words = [part for change in code for part in PurePath(change.name).parts[-2:]]
    return not mentioning(plan.sources.tests | plan.sources.product, words)


def _unparsed(plan: CheckPlan, loaded: Collection[str]) -> Iterator[str]:
    """The places of the syntax errors that the change added."""
    for change in plan.among(plan.roles.product):
        if language_family(change.name) and change.after and change.name not in loaded:
            before, after = texts(change)
            if error := added_error(change.name, before, after):
                yield f"{change.name}:{error.line}"


def _in_other_languages(plan: CheckPlan) -> Iterator[str]:
    """The changed programs in a language without a runner, unless other code may start them."""
    if any(suite.runner == "plain" for suite in plan.suites):
        return  # It may run anything.
    for change in plan.among(plan.roles.product):
        path, sources = PurePath(change.name), plan.sources
        is_other = change.after and path.suffix.lower() in _OTHER_SOURCES
        if is_other and not mentioning(sources.tests | sources.product, [path.name]):
            yield change.name
