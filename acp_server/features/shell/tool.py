"""The shell tool."""

import re
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from acp_server.core.effects import Run
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.features.shell.tasks import Tasks
from acp_server.processes.running import run_process
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.tools.call import Call

DEFAULT_TIMEOUT = 120
MAX_TIMEOUT = 3600
_WORD = re.compile(r"[\w./@+-]+")  # Any of them may name a file that the command changes.
_WORDS_TRIED = 50


class ShellArguments(Data):
    """Run a bash command in the project folder, without stdin."""

    command: str
    timeout: Annotated[float, Meta(description="Seconds")] = DEFAULT_TIMEOUT
    background: Annotated[bool, Meta(description="For servers and long builds")] = False
    unsandboxed: bool = False


class Shell(Tool[ShellArguments]):
    """Runs a shell command, in the foreground or as a background task."""

    name = "shell"
    arguments = ShellArguments
    kind = "execute"
    timeout = None

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks

    def intent(self, args: ShellArguments, workspace: Workspace) -> Intent:
        if not args.command.strip() or "\0" in args.command:
            raise ToolError("bad_arguments", "Give a command, without NUL characters.")
        # Some editors show only the title when they ask, so it holds the whole command.
        return Intent(args.command.strip(), (Run(args.command, args.unsandboxed),))

    async def run(self, args: ShellArguments, call: "Call") -> Output:
        timeout = min(args.timeout, MAX_TIMEOUT) if args.timeout > 0 else DEFAULT_TIMEOUT
        silent = True

        async def stream(text: str) -> None:
            nonlocal silent
            silent = False
            # Model servers and editors written in C take a NUL for the end of the text.
            await call.stream(text.replace("\0", "\N{SYMBOL FOR NULL}"))

        await call.workspace.remember(_WORD.findall(args.command)[:_WORDS_TRIED])
        with call.workspace.running_command():
            if args.background:
                return await self._tasks.start(args.command, call)
            launch = self._tasks.marked(call.launch(args.command))
            ended = await run_process(launch, stream, timeout)
        if ended.timed_out:
            advice = "If it needs longer, give a larger timeout, or background=true."
            text = f"[Timed out after {timeout:g} s, and was stopped. {advice}]"
        else:
            text = f"[Exit code {ended.code}{', no output' if silent else ''}]"
        return Output(text, failed=ended.timed_out or ended.code != 0, exit_code=ended.code)
