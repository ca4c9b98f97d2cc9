"""Loads what the user brings from other agents, and offers its subagents and programs."""

import os

from msgspec.structs import replace

from acp_server.core.agents import AgentDefinition
from acp_server.processes.running import Launch
from acp_server.session.extensions import extensions_of
from acp_server.session.session import Session
from acp_server.tools.call import Call


def install(session: Session) -> None:
    extensions = extensions_of(session)
    launcher = session.launcher
    own: dict[str, AgentDefinition] = {}  # Those from files.
    built_in = dict(session.agents)

    async def offer_agents() -> None:
        for name in own:
            session.agents.pop(name, None)
        own.clear()
        own.update(extensions.current.agents)
        session.agents.update(built_in | own)

    def launch(call: Call, command: str) -> Launch:
        """Plugins' programs come last, so that none can pose as one that a rule allows."""
        plain = launcher(call, command)
        if not (folders := extensions.current.programs):
            return plain
        path = os.pathsep.join([plain.env.get("PATH", os.defpath), *map(str, folders)])
        return replace(plain, env=plain.env | {"PATH": path})

    session.launcher = launch
    if not session.parent:
        session.before_trust.append(extensions.reload)
        session.trust.sources.append(lambda: (want for want, _ in extensions.current.wants))
        session.before_turn.append(extensions.settle)
        session.tasks.start_soon(extensions.keep_current)
    session.before_turn.append(offer_agents)
