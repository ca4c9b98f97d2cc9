"""Ranks the tries, and shows the ranking as a table. These functions are pure."""

from collections.abc import Sequence

from msgspec.structs import replace

from acp_server.core.messages import Data
from acp_server.core.text import code, count, inert, literal, one_line
from acp_server.core.verdict import Verdict

_USABLE = ("verified", "unverified")  # The best first.


class Try(Data):
    """One finished try."""

    number: int
    verdict: Verdict
    model: str | None = None  # None for the session's.
    files: int = 0
    lines: int = 0  # Added and removed, outside tests: writing tests must cost no rank.
    faced: int = 0  # How many tests of the other tries it was run against.
    missed: int = 0  # How many of them did not pass.

    @property
    def usable(self) -> bool:
        verdict = self.verdict
        # An objection softens `failed` to `unverified`, but a model's word must not make a winner.
        problems = verdict.evidence.problems if verdict.evidence else ()
        fails = (verdict.checks and verdict.checks.failed) or any(
            problem.kind in ("build", "types") for problem in problems
        )
        return verdict.outcome in _USABLE and self.files > 0 and not (verdict.objection and fails)


def ranked(tries: Sequence[Try]) -> list[Try]:
    """The best first: by the verdict, then by the others' tests, then by the smaller diff."""

    def rank(each: Try) -> tuple[int, ...]:
        if not each.usable:
            return len(_USABLE), each.number
        return _USABLE.index(each.verdict.outcome), each.missed, each.lines, each.number

    return sorted(tries, key=rank)


def no_better_than(own: Verdict, final: Verdict) -> Verdict:
    """Keep a try's doubts, such as its model's objection, which a second check cannot know of."""
    if final.outcome != "verified" or own.outcome == "verified":
        return final
    return replace(final, outcome=own.outcome, reason=own.reason, objection=own.objection)


def table(tries: Sequence[Try]) -> str:
    """`tries` are in the order of their rank."""
    rows = [("Try", "Verdict", "The others' tests", "Diff"), ("-",) * 4]
    for each in tries:
        outcome = each.verdict.outcome.replace("_", " ")
        rows.append(
            (
                f"{each.number} {code(inert(each.model))}" if each.model else str(each.number),
                f"{outcome}: {literal(one_line(each.verdict.reason, 120))}",
                f"passes {each.faced - each.missed} of {each.faced}" if each.faced else "none run",
                f"{count(each.files, 'file')}, {count(each.lines, 'line')} of code",
            )
        )
    return "\n".join(f"| {' | '.join(_cell(text) for text in row)} |" for row in rows)


def _cell(text: str) -> str:
    return text.replace("|", "\\|")
