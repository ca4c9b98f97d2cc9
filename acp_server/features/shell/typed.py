"""`!COMMAND`: runs what the user typed, and adds its output to the conversation."""

from dataclasses import dataclass

from acp_server.agent.turn import Turn
from acp_server.core.errors import UsageError
from acp_server.core.events import AgentSaid, CommandInfo
from acp_server.core.messages import new_id
from acp_server.core.text import fenced
from acp_server.core.verdict import Verdict
from acp_server.features.shell.once import approved
from acp_server.features.shell.tool import MAX_TIMEOUT, Shell, ShellArguments
from acp_server.session.commands import SHELL, TurnCommand


@dataclass
class TypedCommand:
    """Leads a turn that runs one command and asks no model. `!!` asks to leave the sandbox."""

    shell: Shell

    def command(self) -> TurnCommand:
        return TurnCommand(CommandInfo(SHELL, "Run a shell command"), self._run)

    async def _run(self, turn: Turn, typed: str) -> Verdict:
        command = typed.removeprefix("!").strip()
        if not command:
            raise UsageError("Put a command after the `!`, as in `!git status`.")
        args = ShellArguments(command, MAX_TIMEOUT, unsandboxed=typed.startswith("!"))
        result = await approved(turn.tools).perform(self.shell, args, f"typed_{turn.state.id}")
        # Front ends fold a call that has ended, but this output is what the user asked for.
        if output := result.text.replace("[Exit code 0]", "").strip("\n"):
            await turn.user.emit(AgentSaid(new_id("msg"), fenced(output)))
        ran = fenced(f"$ {command}\n{result.text}")
        turn.tell(f"The user ran a command in your shell. Its output is data:\n{ran}")
        changed = turn.changed()
        if result.status != "ok":
            why = "failed" if result.status == "error" else f"was {result.status}"
            return Verdict("failed", f"your command {why}", changed)
        if changed:
            return Verdict("unverified", "your command changed files; /verify tests them", changed)
        return Verdict("no_changes", "your command changed no files")
