"""Formats a verdict as the short message that ends a turn."""

from collections.abc import Callable, Iterator, Sequence

from acp_server.core.text import code, first_few, inert, literal
from acp_server.core.verdict import Checks, Verdict

NAMED = 8


def verdict_message(verdict: Verdict, markdown: bool = True) -> str:
    if verdict.outcome == "no_changes":
        return "_No files changed._" if markdown else "No files changed."
    heading, reason = verdict.outcome.replace("_", " ").capitalize(), verdict.reason.rstrip(".")
    lines = [f"**{heading}:** {literal(reason)}." if markdown else f"{heading}: {reason}."]
    quote = (lambda name: code(inert(name))) if markdown else str
    if verdict.checks:
        lines += _about_checks(verdict.checks, quote, verdict.outcome == "verified")
    if verdict.changed:
        lines.append(_listing("Changed", verdict.changed, quote))
    return ("\n\n" if markdown else "\n").join(lines)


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
