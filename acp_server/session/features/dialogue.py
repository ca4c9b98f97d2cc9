"""Asking the user a question, and for a plan's approval. A subagent leaves both to its parent."""

from functools import partial

from acp_server.agent.turn import Turn
from acp_server.features.planning import AskUser, UserDecided, approve_plan, approved_plan
from acp_server.session.session import Session


def install(session: Session) -> None:
    if session.parent:
        return
    session.parts.add_tools(AskUser())
    # First, since the other gates would hold a plan's open todos against it.
    pick_mode = partial(session.options.pick, "mode")
    session.parts.gates.insert(0, partial(approve_plan, pick_mode=pick_mode))
    session.parts.carried += [approved_plan, _decisions]


def _decisions(turn: Turn) -> str:
    lines = [f"- {each.question} {each.answer}" for each in turn.history.records.all(UserDecided)]
    return "\n".join(["The user's answers:", *lines]) if lines else ""
