"""Shows background commands to the user: in the status line, and with `/tasks`."""

from dataclasses import dataclass

from acp_server.core.errors import UsageError
from acp_server.core.events import CommandInfo, Notice, RunningTask
from acp_server.core.frontend import User
from acp_server.core.text import code, one_line
from acp_server.features.shell.background import Background
from acp_server.features.shell.tasks import Tasks
from acp_server.journal.journal import Journal
from acp_server.sandbox.blame import note_for_user
from acp_server.session.activity import Activity
from acp_server.session.commands import Command


async def show_task(activity: Activity, user: User, journal: Journal, task: Background) -> None:
    """Tell the user that a task has started or ended."""
    name, title = str(task.number), one_line(task.command)
    if task.ending is None:
        await activity.began(RunningTask(name, "command", title))
        return
    await activity.ended(name)
    if task.stopped_by:
        await user.emit(Notice(note_for_user(task.stopped_by, task.command)))
    if task.code is not None and not journal.history.turn.running:
        await user.emit(Notice(f"Task {name} ({title}) {task.ending}."))


@dataclass
class TasksCommand:
    """Answers `/tasks`."""

    tasks: Tasks
    activity: Activity

    def command(self) -> Command:
        about = CommandInfo("tasks", "List or stop background commands", "[stop NUMBER|all]")
        return Command(about, self.run)

    async def run(self, arguments: str) -> str:
        match arguments.split():
            case []:
                pass
            case ["stop", "all"]:
                for task in self.tasks.running:
                    await task.stop()
            case ["stop", number] if number.isdecimal() and len(number) < 10:
                await self.tasks.find(int(number)).stop()
            case _:
                raise UsageError("Use `/tasks`, `/tasks stop NUMBER` or `/tasks stop all`.")
        return self._listing()

    def _listing(self) -> str:
        lines = [
            f"- Task {task.number}, {code(one_line(task.command))}, {task.ending or 'is running'}."
            + (f" Output: {code(str(task.file))}" if task.file.exists() else "")
            for task in self.tasks.all.values()
        ]
        others = (each for each in self.activity.running.values() if each.kind == "subagent")
        lines += (f"- Subagent {code(each.title)} is running." for each in others)
        return "\n".join(lines) or "Nothing has been started in the background."
