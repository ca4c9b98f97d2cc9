"""The shell and its background commands, with `/tasks`."""

from functools import partial

from acp_server.agent.turn import Turn
from acp_server.core.errors import UsageError
from acp_server.core.events import CommandInfo, Notice, RunningTask
from acp_server.core.text import code, one_line
from acp_server.features.shell.background import Background
from acp_server.features.shell.tasks import Tasks, TaskTool
from acp_server.features.shell.tool import Shell
from acp_server.sandbox.blame import note_for_user
from acp_server.session.commands import Command
from acp_server.session.session import Session


def install(session: Session) -> None:
    tasks = Tasks(session.journal, session.tasks, partial(_show, session))

    async def tell_news(turn: Turn) -> None:
        for note in tasks.news():
            turn.tell(note)

    def still_running(_: Turn) -> str:
        lines = [f"- task {task.number}: {one_line(task.command)}" for task in tasks.running]
        return "\n".join(["Running in the background:", *lines]) if lines else ""

    async def command(arguments: str) -> str:
        match arguments.split():
            case []:
                return _listing(session, tasks)
            case ["stop", "all"]:
                for task in tasks.running:
                    await task.stop()
            case ["stop", number] if number.isdecimal() and len(number) < 10:
                await tasks.find(int(number)).stop()
            case _:
                raise UsageError("Use `/tasks`, `/tasks stop NUMBER` or `/tasks stop all`.")
        return _listing(session, tasks)

    session.parts.add_tools(Shell(tasks), TaskTool(tasks))
    session.parts.before_step.append(tell_news)
    session.parts.carried.append(still_running)
    about = CommandInfo("tasks", "List or stop background commands", "[stop NUMBER|all]")
    session.commands.add(Command(about, command))


async def _show(session: Session, task: Background) -> None:
    name, title = str(task.number), one_line(task.command)
    if task.ending is None:
        await session.activity.began(RunningTask(name, "command", title))
        return
    await session.activity.ended(name)
    if task.stopped_by:
        await session.user.emit(Notice(note_for_user(task.stopped_by, task.command)))
    if task.code is not None and not session.running:
        await session.user.emit(Notice(f"Task {name} ({title}) {task.ending}."))


def _listing(session: Session, tasks: Tasks) -> str:
    lines = [
        f"- Task {task.number}, {code(one_line(task.command))}, {task.ending or 'is running'}."
        + (f" Output: {code(str(task.file))}" if task.file.exists() else "")
        for task in tasks.all.values()
    ]
    others = (each for each in session.activity.running.values() if each.kind == "subagent")
    lines += (f"- Subagent {code(each.title)} is running." for each in others)
    return "\n".join(lines) or "Nothing has been started in the background."
