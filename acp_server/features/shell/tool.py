"""The shell tool."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.effects import Mode, Run
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.core.text import code, inert
from acp_server.features.shell.background import Background
from acp_server.features.shell.programs import program_lines
from acp_server.features.shell.state import Handover, ShellState
from acp_server.features.shell.tasks import FIRST_WORDS_WITHIN, Tasks
from acp_server.policy.shell.suites import runs_tests
from acp_server.processes.running import Launch, has_bash
from acp_server.session.project import Project
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.tools.call import Call

DEFAULT_TIMEOUT = 120
MAX_TIMEOUT = 3600
_WORD = lazy_pattern(r"[\w./@+-]+")  # Any of them may name a file that the command changes.
_WORDS_TRIED = 50
_CHANGES_STATE = lazy_pattern(r"\b(cd|export|source) ")


class ShellArguments(Data):
    """Run a bash command, without stdin. `cd` and variables last to the next call."""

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

    def __init__(
        self, tasks: Tasks, state: ShellState, project: Project, mode: Callable[[], Mode]
    ) -> None:
        self._tasks = tasks
        self._state = state
        self._project = project
        self._mode = mode

    def intent(self, args: ShellArguments, workspace: Workspace) -> Intent:
        command = args.command
        if not command.strip() or "\0" in command:
            raise ToolError("bad_arguments", "Give a command, without NUL characters.")
        folder = self._state.folder if self._state.folder != workspace.root else None
        may_test = self._mode() == "plan" and not args.background
        in_copy = may_test and runs_tests(command, self._project.settings.check)
        details = f"It runs in {code(inert(workspace.label(folder)))}." if folder else ""
        # Some editors show only the title when they ask, so it holds the whole command.
        run = Run(command, args.unsandboxed, folder, in_copy)
        return Intent(command.strip(), (run,), details=details)

    async def run(self, args: ShellArguments, call: "Call") -> Output:
        names = _WORD.findall(args.command)[:_WORDS_TRIED]
        await call.workspace.remember(str(self._state.folder / name) for name in names)
        with call.workspace.running_command(), ExitStack() as stack:
            handover = stack.enter_context(Handover())
            launch = self._launch(args.command, call, handover)
            if args.background:
                return await self._tasks.start(args.command, launch, stack.pop_all(), call.room)
            task = self._tasks.follow(args.command, launch)
            output = await self._foreground(args, call, task, handover)
            if not call.trial and (report := handover.report()):
                self._state.take(report, launch.confined)
            elif _CHANGES_STATE.search(args.command):
                call.notes.append("[This command's `cd` and variables did not last.]")
        if where := self.whereabouts(call.workspace):
            call.notes.append(f"[{where}]")
        return output

    def whereabouts(self, workspace: Workspace) -> str:
        folder = self._state.folder
        return "" if folder == workspace.root else f"The shell is in {workspace.label(folder)}."

    def carried(self, turn: Turn) -> str:
        """What the model must still know after a compaction."""
        return self.whereabouts(turn.workspace)

    def _launch(self, command: str, call: "Call", handover: Handover) -> Launch:
        if not has_bash():
            return call.launch(command)
        launch, state = call.launch(handover.wrap(command)), self._state
        may_shadow = launch.confined or self._mode() == "full"
        programs = program_lines(call.workspace.root, state.folder, command, may_shadow)
        if note := state.missing(launch.confined):
            call.notes.append(note)
        handover.give(state.script(launch.confined, programs))
        return replace(launch, descriptors=handover.descriptors)

    async def _foreground(
        self, args: ShellArguments, call: "Call", task: Background, handover: Handover
    ) -> Output:
        timeout = min(args.timeout, MAX_TIMEOUT) if args.timeout > 0 else DEFAULT_TIMEOUT
        code = await task.relay(call.stream, handover.left_running, timeout, FIRST_WORDS_WITHIN)
        if code is None:
            await call.stream(task.read(call.room))
            advice = "If it needs longer, give a larger timeout, or background=true."
            text = f"[Timed out after {timeout:g} s, and was stopped. {advice}]"
            return Output(text, failed=True, exit_code=task.code)
        text = f"[Exit code {code}{'' if task.spoke else ', no output'}]"
        if task.ending is None:
            text += f"\n{await self._tasks.adopt(task)}"
        return Output(text, failed=code != 0, exit_code=code)
