"""Lets the model plan with the user: plans to approve, a todo list, and questions.

The runtime sees for itself that a reply is a plan, so a model needs no tool for this.
"""

import re
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from acp_server.agent.gates import send_back
from acp_server.agent.turn import Turn
from acp_server.core.errors import ToolError, TurnStopped
from acp_server.core.events import PlanShown
from acp_server.core.messages import Data, Todo
from acp_server.core.patterns import lazy_pattern
from acp_server.core.questions import FOLLOWS, IN_WORDS, SKIP, Option, Question
from acp_server.core.text import count, one_line
from acp_server.core.views import CallView
from acp_server.journal.entries import Nudged, TodosSet
from acp_server.tools.call import Call
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

_STEP = lazy_pattern(r"^[\s#*_]*(?:step\s+)?\d{1,2}[.):]", re.IGNORECASE | re.MULTILINE)
_NAMED = lazy_pattern(r"^(?:#+|\*\*).*\bplan\b|\bplan\b[^\n.]{0,30}:", re.IGNORECASE | re.MULTILINE)
# An approving option's id is the mode to go on in.
OPTIONS = (
    Option("ask", "Carry it out, asking before each edit", "allow_once"),
    Option("auto", "Carry it out in auto mode", "allow_always"),
    Option("keep_planning", "Keep planning", "reject_once"),
)


class PlanApproved(Data, tag="plan_approved"):
    """The plan that the user approved."""

    text: str


def is_plan(text: str) -> bool:
    return len(_STEP.findall(text)) >= 2 or bool(_NAMED.search(text))


async def approve_plan(turn: Turn, pick: Callable[[str, str], Awaitable[None]]) -> Nudged | None:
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
    await pick("mode", answer.option.id)
    return Nudged("plan", f"The user approved the plan. Plan mode is over: carry it out.{said}")


def approved_plan(turn: Turn) -> str:
    plan = turn.history.records.last(PlanApproved)
    return f"The plan that the user last approved:\n{plan.text}" if plan else ""


TRIES = 2


async def open_todos(turn: Turn) -> Nudged | None:
    """Send the model back while this turn's todos are open.

    A list from an earlier turn does not count. In `plan` mode the list itself is the result.
    """
    left = [todo.text for todo in turn.history.todos if todo.status != "completed"]
    if not (left and turn.state.set_todos) or turn.mode() == "plan":
        return None
    listed = "; ".join(left)
    if turn.state.nudges["todos"] >= TRIES:
        raise TurnStopped("incomplete", f"{count(len(left), 'todo')} open: {one_line(listed, 300)}")
    advice = "Do them and mark them completed, or say what blocks you."
    text = f"These todos are still open: {listed}\n{advice}"
    return await send_back(turn, "todos", f"{count(len(left), 'todo')} open", text)


class Todos(Data):
    """Replace your plan, for work of several steps."""

    items: tuple[Todo, ...]


class SetTodos(Tool[Todos]):
    """Replaces the model's to-do list."""

    name = "todo"
    arguments = Todos
    kind = "think"

    def intent(self, args: Todos, workspace: Workspace) -> Intent:
        return Intent("Update the plan")

    async def run(self, args: Todos, call: Call) -> Output:
        call.runtime.journal.append(TodosSet(args.items))
        await call.user.emit(PlanShown(args.items))
        done = sum(item.status == "completed" for item in args.items)
        return Output(f"{done} of {len(args.items)} done.")


MOST_CHOICES = 8


class AskArguments(Data):
    """Ask the user a question that only they can answer."""

    question: str
    choices: tuple[str, ...] = ()


class UserDecided(Data, tag="user_decided"):
    """The user's answer to a question from the model."""

    question: str
    answer: str


class AskUser(Tool[AskArguments]):
    """Lets the model ask the user a question."""

    name = "ask_user"
    arguments = AskArguments
    on_demand = True
    timeout = None

    def intent(self, args: AskArguments, workspace: Workspace) -> Intent:
        if not args.question.strip() or len(args.choices) > MOST_CHOICES:
            raise ToolError(
                "bad_arguments", f"Give a question, and {MOST_CHOICES} choices at most."
            )
        return Intent(one_line(args.question, 200))

    async def run(self, args: AskArguments, call: Call) -> Output:
        labels = dict.fromkeys(filter(None, map(str.strip, args.choices)))
        choices = [Option(str(n), label, "allow_once") for n, label in enumerate(labels, 1)]
        whole = args.question.strip()
        about = replace(call.view, text="" if whole == call.view.title else whole)
        answer = await call.user.ask(Question(about, (*choices, IN_WORDS, SKIP), open_ended=True))
        if answer.option == FOLLOWS:
            return Output("The user replied with the message that follows.")
        chosen = answer.option.label if answer.option in choices else ""
        words = ". ".join(filter(None, [chosen, answer.feedback]))
        if not words:
            return Output("The user gave no answer. Decide yourself, and say what you assumed.")
        call.runtime.journal.keep(UserDecided(call.view.title, words))
        return Output(f"The user answered: {words}")


def users_answers(turn: Turn) -> str:
    lines = [f"- {each.question} {each.answer}" for each in turn.history.records.all(UserDecided)]
    return "\n".join(["The user's answers:", *lines]) if lines else ""
