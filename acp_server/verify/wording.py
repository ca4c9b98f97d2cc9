"""Formats a verdict as the short message that ends a turn."""

from collections.abc import Callable, Iterator, Sequence

from acp_server.core.text import code, fenced, first_few, inert, literal
from acp_server.core.verdict import Checks, Evidence, Verdict

NAMED = 8
EDITS_SHOWN = 3


def verdict_message(verdict: Verdict, markdown: bool = True) -> str:
    """One line if all is well. Otherwise also what is wrong, where, and what to do."""
    quote = (lambda name: code(inert(name))) if markdown else str
    commits = [_listing("Committed", verdict.commits, quote)] if verdict.commits else []
    if verdict.outcome == "no_changes":
        return commits[0] if commits else "_No files changed._" if markdown else "No files changed."
    heading, reason = verdict.outcome.replace("_", " ").capitalize(), verdict.reason.rstrip(".")
    lines = [f"**{heading}:** {literal(reason)}." if markdown else f"{heading}: {reason}."]
    verified, checks = verdict.outcome == "verified", verdict.checks
    if verdict.evidence:
        lines += _about_evidence(verdict.evidence, quote, markdown)
    if not verified or (checks and checks.still_failing):
        lines += _about_checks(checks, quote, verified) if checks else ()
        lines += [_listing("Changed", verdict.changed, quote)] if verdict.changed else []
    steps = " ".join(_next_steps(verdict)) if verdict.outcome == "unverified" else ""
    return ("\n\n" if markdown else "\n").join([*lines, *commits, *filter(None, [steps])])


def _about_evidence(
    evidence: Evidence, quote: Callable[[str], str], markdown: bool
) -> Iterator[str]:
    edits = {(each.path, each.line): each for each in evidence.changed_expectations}
    for each in list(edits.values())[:EDITS_SHOWN]:
        sides = (("-", each.before), ("+", each.after))
        diff = "\n".join(sign + line for sign, text in sides if text for line in text.split("\n"))
        yield f"In {quote(f'{each.path}:{each.line}')}" + (":" if diff else ".")
        yield from [fenced(inert(diff), "diff") if markdown else diff] if diff else []
    # The reason has already given a lone finding.
    problems = evidence.problems
    if problems[1:] or any(problem.kind == "mutation" for problem in problems):
        for problem in problems[:NAMED]:
            place = ":".join(str(part) for part in (problem.path, problem.line) if part)
            message = literal(problem.message) if markdown else problem.message
            yield f"{quote(place)}: {message}" if place else message


def _next_steps(verdict: Verdict) -> Iterator[str]:
    checks, evidence = verdict.checks, verdict.evidence
    if checks and (checks.altered or checks.lost):
        yield "If the change to the tests is meant, accept it with /accept or `verify --accept`."
    if evidence and evidence.unrun:
        yield "Add a test that runs those lines, or remove them."
    if evidence and any("silences the type" in each.message for each in evidence.problems):
        yield "Correct the types, or accept this with /accept or `verify --accept`."
    if evidence and evidence.uncollected:
        yield "Name or place the new tests so that the runner finds them."


def _about_checks(checks: Checks, quote: Callable[[str], str], counted: bool) -> Iterator[str]:
    """Describe the test results. `counted` means that the reason already gives the numbers."""
    groups = {
        "Broken": checks.broken,
        "Fixed": checks.fixed,
        "Still failing": checks.still_failing,
        "No longer run": checks.lost,
        "Flaky": checks.flaky,
    }
    yield from (_listing(title, names, quote) for title, names in groups.items() if names)
    scope = ", related tests only" if checks.scope == "related" else ""
    counts = f"{scope}: {checks.passed:,} passed, {checks.failed:,} failed"
    yield f"Ran {quote(checks.command)}{'' if counted else counts}."


def _listing(title: str, names: Sequence[str], quote: Callable[[str], str]) -> str:
    return f"{title}: {first_few([quote(name) for name in names], NAMED)}."
