"""Runs one command for a slash command, under the usual rules and sandbox.

Unlike the model's shell, it starts in the workspace's top folder with none of the variables that
earlier commands set, so the model cannot change what the command means.
"""

from dataclasses import dataclass, replace

from acp_server.core.effects import Run
from acp_server.features.shell.programs import program_lines
from acp_server.features.shell.tool import Shell, ShellArguments
from acp_server.processes.running import run_process
from acp_server.tools.call import Call, CallHook
from acp_server.tools.runtime import ToolRuntime
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace


class _Approved(CallHook):
    async def before(self, call: Call) -> None:
        call.pre_approved = True


def approved(tools: ToolRuntime) -> ToolRuntime:
    """A runtime for what the user has typed or approved. Rules, hooks and the sandbox hold."""
    return replace(tools, hooks=(_Approved(), *tools.hooks))


@dataclass
class OneCommand(Tool[ShellArguments]):
    """Runs a command to its end. It has the shell's name, so that the same hooks and rules hold."""

    name = Shell.name
    arguments = ShellArguments
    kind = "execute"
    timeout = None

    in_copy: bool = False
    script: str = ""  # Runs in the command's place, if the command needs lines around it.
    exit_code: int | None = None  # None until it has run.

    def intent(self, args: ShellArguments, workspace: Workspace) -> Intent:
        return Intent(args.command, (Run(args.command, args.unsandboxed, in_copy=self.in_copy),))

    async def run(self, args: ShellArguments, call: Call) -> Output:
        root = call.workspace.root
        programs = program_lines(root, root, args.command, call.launch("true").confined)
        script = "\n".join([programs.before, programs.after, self.script or args.command])
        with call.workspace.running_command():
            ended = await run_process(call.launch(script), call.stream, args.timeout)
        self.exit_code = ended.code
        late = f"[Timed out after {args.timeout:g} s]" if ended.timed_out else ""
        return Output(late or f"[Exit code {ended.code}]", bool(late or ended.code), ended.code)
