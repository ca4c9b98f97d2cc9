"""Permission rules, the sandbox, and `/permissions`."""

from functools import partial

import anyio

from acp_server.config.permissions import claude_rule_files
from acp_server.core.events import CommandInfo
from acp_server.core.turns import Ending
from acp_server.features.permissions.command import permissions
from acp_server.features.permissions.safety import Safety
from acp_server.session.commands import Command
from acp_server.session.session import Session


def install(session: Session) -> None:
    safety = session.shared(Safety, lambda: Safety(session))

    async def before_turn() -> None:
        safety.refresh()
        for warning in () if session.parent else safety.book.warnings:
            await session.warn_once(warning)

    async def after_turn(_: Ending) -> None:
        safety.refresh()

    async def close_with_session() -> None:
        with safety.sandbox:
            await anyio.sleep_forever()

    session.policy = safety.policy
    session.launcher = safety.launch
    session.permissions.on_always.append(safety.save)
    session.parts.call_hooks.append(safety)
    session.before_prompt.append(safety.refresh)
    session.before_turn.append(before_turn)
    session.after_turn.append(after_turn)
    session.tasks.start_soon(close_with_session)
    session.trust.sources.append(
        lambda: [file.want for file in claude_rule_files(session.project)[0] if file.want]
    )
    hint = "[explain RULE | revoke RULE | revoke all | revoke trust]"
    info = CommandInfo("permissions", "List, explain or revoke permissions", hint)
    session.commands.add(Command(info, partial(permissions, session, safety)))
