"""Background commands: the session's list of them, and the task tool.

Invariant: the model hears once of each task's end, also of one that a crash has ended. No process
that a command started outlives the session.
"""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import Annotated, Literal

import anyio
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync
from msgspec import Meta
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.core.text import one_line
from acp_server.features.shell.background import Background
from acp_server.journal.journal import Journal
from acp_server.processes import reaper
from acp_server.processes.running import Launch
from acp_server.sandbox.blame import note_for_model
from acp_server.tools.call import Call
from acp_server.tools.find_tools import ToolsLoaded
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

MOST_RUNNING = 16
FIRST_WORDS_WITHIN = 0.5  # Seconds in which a command that cannot start usually says so.
LONGEST_WAIT = 3600
NEWS_ROOM = 1000  # Characters of output that come with the news of a task's end.
NOTE_ROOM = 400
_TOO_MANY = f"{MOST_RUNNING} tasks are running. Stop one first."


class TasksKnown(Data, tag="tasks"):
    """The tasks that the model believes to be running, by number."""

    started: int = 0
    running: tuple[tuple[int, str], ...] = ()


class Tasks:
    """Starts a session's background commands, and reports on them."""

    def __init__(
        self,
        journal: Journal,
        group: TaskGroup,
        on_change: Callable[[Background], Awaitable[None]],
    ) -> None:
        self._journal = journal
        self._group = group
        self._on_change = on_change
        self._mark = ""
        self.all: dict[int, Background] = {}

    @property
    def running(self) -> list[Background]:
        return [task for task in self.all.values() if task.ending is None]

    def _marked(self, launch: Launch) -> Launch:
        """Mark a launch, so that any process that it leaves behind ends with the session."""
        if not self._mark:
            self._mark = f"ACP_AGENT_SESSION_{self._journal.header.id}"
            self._group.start_soon(self._sweep_at_close)
        return replace(launch, env=launch.env | {self._mark: "1"})

    async def start(self, command: str, launch: Launch, held: ExitStack, room: int) -> Output:
        """Start a task. `held` is what its launch needs, and is closed when it ends."""
        if len(self.running) >= MOST_RUNNING:
            held.close()
            raise ToolError("failed", _TOO_MANY)
        task = Background(command, self._journal.folder / "output")
        self._group.start_soon(self._run, task, self._marked(launch), held)
        self._enlist(task)
        await task.wait(FIRST_WORDS_WITHIN)
        return self.report(task, room)

    def follow(self, command: str, launch: Launch) -> Background:
        """Start a command for a call to `relay`. It is no task unless it is adopted."""
        task = Background(command, self._journal.folder / "output", followed=True)
        self._group.start_soon(task.run, self._marked(launch))
        return task

    async def adopt(self, task: Background) -> str:
        """Make a task of what a command has left running, and return the note for the model."""
        if len(self.running) >= MOST_RUNNING:
            with anyio.CancelScope(shield=True):
                await task.stop()
            return f"[What it left running was stopped: {_TOO_MANY}]"
        self._enlist(task)
        return f"[What it left running is now task {task.number}: use `task` to read or stop it.]"

    def find(self, number: int) -> Background:
        if number not in self.all:
            running = ", ".join(str(task.number) for task in self.running) or "none"
            raise ToolError("not_found", f"There is no task {number}. Running: {running}.")
        return self.all[number]

    def report(self, task: Background, room: int) -> Output:
        output = task.read(room - NOTE_ROOM).rstrip("\n") or "(no new output)"
        if task.ending is None:
            return Output(f"{output}\n[Task {task.number} is running. You will hear when it ends.]")
        self._heard(task.number)
        text = f"{output}\n[Task {task.number} {task.ending}.]{_blame(task)}"
        return Output(text, failed=bool(task.code), exit_code=task.code)

    def still_running(self, _: Turn) -> str:
        """The tasks that the model must not forget in a compaction."""
        lines = [f"- task {task.number}: {one_line(task.command)}" for task in self.running]
        return "\n".join(["Running in the background:", *lines]) if lines else ""

    async def tell_news(self, turn: Turn) -> None:
        """Tell the model of the tasks that have ended since it last heard."""
        for number, command in self._known().running:
            task = self.all.get(number)
            if task is None or task.ending:
                self._heard(number)
                ending = task.ending if task else "ended when the agent last stopped"
                output = task.read(NEWS_ROOM).rstrip() + _blame(task) if task else ""
                turn.tell(f"Background task {number} ({command}) {ending}.\n{output}".rstrip())

    def _known(self) -> TasksKnown:
        return self._journal.history.records.last(TasksKnown) or TasksKnown()

    def _heard(self, number: int) -> None:
        known = self._known()
        running = tuple(each for each in known.running if each[0] != number)
        if running != known.running:
            self._journal.keep(replace(known, running=running), lasting=True)

    def _enlist(self, task: Background) -> None:
        known = self._known()
        task.number = known.started + 1
        self.all[task.number] = task
        running = (*known.running, (task.number, one_line(task.command)))
        self._journal.keep(TasksKnown(task.number, running), lasting=True)
        self._journal.keep(ToolsLoaded((TaskTool.name,)))
        self._group.start_soon(self._show, task)

    async def _run(self, task: Background, launch: Launch, held: ExitStack) -> None:
        with held:
            await task.run(launch)

    async def _show(self, task: Background) -> None:
        if task.ending is None:
            await self._on_change(task)
        await task.wait(None)
        await self._on_change(task)

    async def _sweep_at_close(self) -> None:
        try:
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                await run_sync(reaper.end_processes, [], f"{self._mark}=".encode())


def _blame(task: Background) -> str:
    return f"\n{note_for_model(task.stopped_by)}" if task.stopped_by else ""


class TaskArguments(Data):
    """Read a background command's new output, wait for its end, or stop it."""

    id: int
    action: Literal["read", "wait", "stop"] = "read"
    until: Annotated[str, Meta(description="Wait only for this text")] = ""
    timeout: float = 120


class TaskTool(Tool[TaskArguments]):
    """Reads, waits for or stops a background command."""

    name = "task"
    arguments = TaskArguments
    comes_later = True
    timeout = None

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks

    def offered(self) -> bool:
        return bool(self._tasks.all)

    def intent(self, args: TaskArguments, workspace: Workspace) -> Intent:
        verb = "Wait for" if args.action == "wait" else args.action.capitalize()
        return Intent(f"{verb} task {args.id}: {one_line(self._tasks.find(args.id).command)}")

    async def run(self, args: TaskArguments, call: Call) -> Output:
        task = self._tasks.find(args.id)
        if args.action == "stop":
            await task.stop()
        elif args.action == "wait" or args.until:
            with call.workspace.running_command():
                await _wait(task, args, call)
            if task.ending is None:  # Also keeps repeated waits from looking like a loop.
                call.notes.append(f"[It has run for {anyio.current_time() - task.began:.0f} s.]")
        return self._tasks.report(task, call.room)


async def _wait(task: Background, args: TaskArguments, call: Call) -> None:
    """Wait for a task, but stop early if the user sends a message."""
    with anyio.move_on_after(min(args.timeout, LONGEST_WAIT)):
        while not call.runtime.journal.history.user_waits:
            with anyio.move_on_after(0.2):
                await task.wait(None, args.until)
                return
