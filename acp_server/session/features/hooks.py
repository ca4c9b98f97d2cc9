"""Claude Code's hooks."""

from acp_server.features.hooks.calls import CallHooks
from acp_server.features.hooks.running import Hooks
from acp_server.features.hooks.turns import TurnHooks
from acp_server.processes.running import Launch
from acp_server.session.session import Session
from acp_server.tools.call import Call


def install(session: Session) -> None:
    hooks, parts = Hooks(session), session.parts
    turns = session.shared(TurnHooks, lambda: TurnHooks(hooks))
    parts.call_hooks.append(CallHooks(hooks))
    session.before_turn.append(turns.start)
    parts.on_prompt.insert(0, turns.on_prompt)  # Nothing is done for a prompt that is blocked.
    parts.before_step.insert(0, turns.obey_stop)
    parts.gates.append(turns.on_stop)
    parts.before_compaction.append(turns.before_compaction)
    parts.after_compaction.append(turns.after_compaction)

    launcher = session.launcher
    if parent := session.parent:
        turns.exports = parent.shared(TurnHooks, lambda: turns).exports

    def launch(call: Call, command: str) -> Launch:
        return launcher(call, f"{turns.exports}\n{command}" if turns.exports else command)

    session.launcher = launch
