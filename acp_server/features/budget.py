"""Reports what a session has spent, and asks before it spends more than the user allowed."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from acp_server.agent.turn import Turn
from acp_server.core.errors import TurnStopped
from acp_server.core.events import CommandInfo
from acp_server.core.messages import Data, Usage
from acp_server.core.questions import Option, Question
from acp_server.core.text import code, dollars
from acp_server.core.views import CallView
from acp_server.journal.entries import Spent
from acp_server.journal.history import History
from acp_server.journal.journal import Journal
from acp_server.session.asker import Asker
from acp_server.session.commands import Command
from acp_server.session.project import Project


class BudgetRaised(Data, tag="budget_raised"):
    """Records that the user allowed spending up to `limit`."""

    limit: float


@dataclass
class Budget:
    """Holds a session to its budget, and answers `/usage`."""

    journal: Journal
    project: Project
    user: Asker
    paying_turn: Callable[[], Turn | None]  # A subagent spends from its parent's budget.

    async def check(self, turn: Turn) -> None:
        await keep_budget(self.paying_turn() or turn, self.user.warn_once)

    def command(self, name: str = "usage") -> Command:
        async def report(_: str) -> str:
            return usage_report(self.journal, self.project.settings.budget)

        return Command(CommandInfo(name, "Show tokens and cost"), report)


def allowed(history: History, budget: float) -> float:
    raised = history.records.last(BudgetRaised)
    return max(budget, raised.limit if raised else 0)


async def keep_budget(turn: Turn, warn: Callable[[str], Awaitable[None]] | None = None) -> None:
    """Ask before a step that would exceed the budget, assuming it costs as much as the last."""
    budget, history = turn.settings.budget, turn.history
    if budget is None:
        return
    last = history.last_spent
    if warn and last and last.usage.input and last.usage.cost is None:
        await warn(f"The budget does not count {last.model}: its price is unknown. Set `price`.")
    spent, limit = history.usage.cost or 0, allowed(history, budget)
    expected = spent + ((last.usage.cost or 0) if last else 0)
    if expected <= limit:
        return
    raised = expected + budget
    answer = await turn.user.ask(_question(turn, spent, limit, raised))
    if not answer.option.allows:
        raise TurnStopped("incomplete", f"stopped at the budget of {dollars(limit)}")
    turn.journal.keep(BudgetRaised(raised), lasting=True)


def _question(turn: Turn, spent: float, limit: float, raised: float) -> Question:
    title = f"Go over the budget of {dollars(limit)}"
    about = CallView(f"budget_{turn.state.id}_{turn.state.steps}", "budget", title, "other")
    options = (
        Option("allow_once", f"Go on, up to {dollars(raised)}", "allow_once"),
        Option("reject_once", "Stop here", "reject_once"),
    )
    reason = f"This session has cost {dollars(spent)}, and the next step would exceed the budget."
    return Question(about, options, reason)


_HEAD = "| | Input | Cached input | Output | Cost |\n|---|--:|--:|--:|--:|"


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
