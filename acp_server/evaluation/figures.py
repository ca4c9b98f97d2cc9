"""Computes pass rates, intervals and comparisons from result rows, without any I/O."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

from acp_server.core.messages import Data
from acp_server.core.text import count
from acp_server.evaluation.results import FINISHED, OUTCOMES, Row
from acp_server.evaluation.tasks import TIERS, Tier

Z = 1.96  # For 95%.
HEADINGS = (
    *("Subject", "Tier", "Passed, of all", "Passed, of finished", "Wrote"),
    *("Tokens in/out", "Tokens/s in/out", "Outcomes"),
)
METHOD = (
    "Brackets hold 95% Wilson intervals, in which repeats of one task count as one trial. "
    "Finished runs are those that ended in passed, failed, broke_tests or no_changes. "
    "Tokens are means for a run. Speeds leave out loading and cached prompt tokens."
)


class Rate(Data):
    """A pass rate, with the bounds of its 95% interval."""

    passed: int
    runs: int
    low: float
    high: float

    def __str__(self) -> str:
        if not self.runs:
            return "-"
        share = self.passed / self.runs
        return f"{self.passed}/{self.runs} {share:.0%} [{self.low * 100:.0f}-{self.high:.0%}]"


class Group(Data):
    """One subject's runs at one tier."""

    subject: str
    tier: Tier
    rows: tuple[Row, ...]

    @property
    def fits(self) -> bool:
        """Whether any run's prompt fitted the model's window."""
        return any(row.prompt_fits for row in self.rows)

    def cells(self) -> tuple[str, ...]:
        rows, seen = self.rows, Counter(row.outcome for row in self.rows)
        outcomes = ", ".join(f"{seen[name]} {name}" for name in OUTCOMES if seen[name])
        if unfit := sum(not row.prompt_fits for row in rows):
            outcomes += f" (the prompt does not fit the window in {unfit})"
        if dropped := sum(row.tools_dropped for row in rows):
            outcomes += f" (the server dropped its tools in {dropped})"
        if not self.fits:
            return (self.subject, self.tier, *"-----", outcomes)
        spent = [row.spent for row in rows]
        tokens = sum(s.input_tokens for s in spent), sum(s.output_tokens for s in spent)
        return (
            self.subject,
            self.tier,
            str(pass_rate(rows)),
            str(pass_rate([row for row in rows if row.outcome in FINISHED])),
            f"{sum(bool(row.changed) for row in rows)}/{len(rows)}",
            "/".join(f"{total / len(rows):.0f}" for total in tokens) if any(tokens) else "-",
            f"{_speed(s.reading for s in spent)}/{_speed(s.writing for s in spent)}",
            outcomes,
        )


def groups_of(rows: Iterable[Row]) -> list[Group]:
    found: dict[tuple[str, Tier], list[Row]] = defaultdict(list)
    for row in rows:
        found[row.subject, row.tier].append(row)
    subjects = list(dict.fromkeys(subject for subject, _ in found))
    return [Group(s, t, tuple(found[s, t])) for s in subjects for t in TIERS if (s, t) in found]


def pass_rate(rows: Sequence[Row]) -> Rate:
    """Computes the pass rate and its Wilson interval.

    Repeats of a task are not independent, so they do not narrow the interval.
    """
    if not rows:
        return Rate(0, 0, 0, 1)
    passed, trials = sum(row.outcome == "passed" for row in rows), len({row.task for row in rows})
    share, weight = passed / len(rows), Z**2 / trials
    middle = (share + weight / 2) / (1 + weight)
    reach = Z * math.sqrt((share * (1 - share) + weight / 4) / trials) / (1 + weight)
    return Rate(passed, len(rows), max(0.0, middle - reach), min(1.0, middle + reach))


def comparisons(groups: Sequence[Group]) -> list[str]:
    """Says which of each two subjects is ahead at each tier, on the tasks that both ran."""
    lines = []
    for one, other in combinations([group for group in groups if group.fits], 2):
        shared = {row.task for row in one.rows} & {row.task for row in other.rows}
        if one.tier != other.tier or not shared:
            continue
        first, second = (pass_rate([r for r in g.rows if r.task in shared]) for g in (one, other))
        if first.low > second.high:
            words = f"{one.subject} is ahead of {other.subject}"
        elif second.low > first.high:
            words = f"{other.subject} is ahead of {one.subject}"
        else:
            words = f"{one.subject} and {other.subject} are not ranked: their intervals overlap"
        lines.append(f"Tier {one.tier}, on {count(len(shared), 'shared task')}: {words}.")
    return lines


def disagreements(rows: Sequence[Row]) -> list[str]:
    """Describes the runs where the agent's own verdict and the grade disagree."""
    judged = [row for row in rows if row.verdict]
    if not judged:
        return []
    claimed = [row for row in judged if row.verdict == "verified"]
    false = [row for row in claimed if row.outcome != "passed"]
    missed = [r for r in judged if r.outcome == "passed" and r.verdict != "verified"]
    return [
        f"False `verified`: {len(false)} of {len(claimed)}.",
        *(f"  {row.task}, tier {row.tier}, {row.subject}: {row.reason}" for row in false),
        f"Passed, though the agent did not say `verified`: {len(missed)}.",
    ]


def table(rows: Sequence[Row]) -> str:
    groups = groups_of(rows)
    lines = [HEADINGS[1:], *(group.cells()[1:] for group in groups)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    head, *body = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    shown, subject = [], None
    for group, line in zip(groups, body, strict=True):
        shown += [line] if group.subject == subject else ["", group.subject, head, line]
        subject = group.subject
    return "\n".join([*shown[1:], "", *comparisons(groups), *disagreements(rows), METHOD])


def _speed(pairs: Iterable[tuple[int, float]]) -> str:
    tokens, seconds = map(sum, zip(*pairs, strict=True))
    return f"{tokens / seconds:.1f}" if seconds else "-"
