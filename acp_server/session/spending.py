"""`/usage`: what the latest turn and the session have spent."""

from collections import defaultdict

from acp_server.core.messages import Usage
from acp_server.core.text import code, dollars
from acp_server.features.budget import allowed
from acp_server.journal.entries import Spent
from acp_server.journal.journal import Journal

_HEAD = "| | Input | Of it cached | Output | Cost |\n|---|--:|--:|--:|--:|"


def usage_report(journal: Journal, budget: float | None) -> str:
    history = journal.history
    by_model: dict[str, Usage] = defaultdict(Usage)
    for line in journal.lines():
        if isinstance(line.entry, Spent):
            by_model[line.entry.model] += line.entry.usage
    rows = [_HEAD, _row("Latest turn", history.turn.usage), _row("Session", history.usage)]
    if len(by_model) > 1:
        rows += [_row(code(name).replace("|", "\\|"), used) for name, used in by_model.items()]
    notes = [f"The budget is {dollars(allowed(history, budget))}."] if budget else []
    if unpriced := [code(name) for name, used in by_model.items() if used.cost is None]:
        notes.append(f"No price is known for {', '.join(unpriced)}.")
    return "\n\n".join(["\n".join(rows), *notes])


def _row(name: str, usage: Usage) -> str:
    share = f" ({usage.cache_read / usage.input:.0%})" if usage.input else ""
    cost = "" if usage.cost is None else dollars(usage.cost)
    return f"| {name} | {usage.input:,} | {usage.cache_read:,}{share} | {usage.output:,} | {cost} |"
