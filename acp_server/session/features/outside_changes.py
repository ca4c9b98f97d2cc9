"""Noticing files that change behind the model's back."""

from acp_server.core.turns import Ending
from acp_server.features.outside_changes import OutsideChanges
from acp_server.session.session import Session


def install(session: Session) -> None:
    changes = OutsideChanges(session.journal, session.watch)

    async def store(_: Ending) -> None:
        changes.store()

    session.parts.call_hooks.append(changes)
    session.parts.before_step.append(changes.tell_model)
    session.after_turn.append(store)
