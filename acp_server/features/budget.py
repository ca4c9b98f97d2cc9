"""Asking before a session spends more than the user has allowed."""

from collections.abc import Awaitable, Callable

from acp_server.agent.turn import Turn
from acp_server.core.errors import TurnStopped
from acp_server.core.messages import Data
from acp_server.core.questions import Option, Question
from acp_server.core.text import dollars
from acp_server.core.views import CallView
from acp_server.journal.history import History


class BudgetRaised(Data, tag="budget_raised"):
    limit: float


def allowed(history: History, budget: float) -> float:
    raised = history.records.last(BudgetRaised)
    return max(budget, raised.limit if raised else 0)


async def keep_budget(turn: Turn, warn: Callable[[str], Awaitable[None]] | None = None) -> None:
    """The next request is taken to cost what the last one did."""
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
    reason = f"This session has cost {dollars(spent)}, and the next step would pass the budget."
    return Question(about, options, reason)
