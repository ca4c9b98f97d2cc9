"""Plan mode's last step: putting the plan to the user.

The runtime sees for itself that a reply is a plan, so a model needs no tool for this.
"""

import re
from collections.abc import Awaitable, Callable

from acp_server.agent.turn import Turn
from acp_server.core.messages import Data
from acp_server.core.questions import Option, Question
from acp_server.core.views import CallView
from acp_server.journal.entries import Nudged

_STEP = re.compile(r"^[\s#*_]*(?:step\s+)?\d{1,2}[.):]", re.IGNORECASE | re.MULTILINE)
_NAMED = re.compile(r"^(?:#+|\*\*).*\bplan\b|\bplan\b[^\n.]{0,30}:", re.IGNORECASE | re.MULTILINE)
# An approving option's id is the mode to go on in.
OPTIONS = (
    Option("ask", "Carry it out, asking before each edit", "allow_once"),
    Option("auto", "Carry it out in auto mode", "allow_always"),
    Option("keep_planning", "Keep planning", "reject_once"),
)


class PlanApproved(Data, tag="plan_approved"):
    text: str


def is_plan(text: str) -> bool:
    return len(_STEP.findall(text)) >= 2 or bool(_NAMED.search(text))


async def approve_plan(turn: Turn, pick_mode: Callable[[str], Awaitable[None]]) -> Nudged | None:
    state = turn.state
    if turn.mode() != "plan" or state.goal.read_only or not state.reply:
        return None
    todos = [todo.text for todo in turn.history.todos if todo.status != "completed"]
    plan = state.reply.text.strip()
    if not is_plan(plan):
        if not (state.set_todos and todos):
            return None
        plan = "\n".join([plan, "", *(f"{n}. {text}" for n, text in enumerate(todos, 1))])
    call_id = f"plan_{state.id}_{state.steps}"
    about = CallView(call_id, "plan", "Approve the plan", "switch_mode", text=plan)
    answer = await turn.user.ask(Question(about, OPTIONS))
    said = f" They said: {answer.feedback}" if answer.feedback else ""
    if not answer.option.allows:
        return Nudged("plan", f"The user wants the plan changed.{said}") if said else None
    turn.journal.keep(PlanApproved(plan))
    await pick_mode(answer.option.id)
    return Nudged("plan", f"The user approved the plan. Plan mode is over: carry it out.{said}")


def approved_plan(turn: Turn) -> str:
    plan = turn.history.records.last(PlanApproved)
    return f"The plan that the user last approved:\n{plan.text}" if plan else ""
