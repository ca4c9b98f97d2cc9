"""The tools and commands that every session has."""

from acp_server.core.events import CommandInfo
from acp_server.core.text import code
from acp_server.features.planning import SetTodos
from acp_server.session.commands import Command
from acp_server.session.session import Session
from acp_server.tools.edit_file import EditFile
from acp_server.tools.grep import Grep
from acp_server.tools.list_files import ListFiles
from acp_server.tools.read_file import ReadFile
from acp_server.tools.write_file import WriteFile


def install(session: Session) -> None:
    session.parts.add_tools(ReadFile(), WriteFile(), EditFile(), ListFiles(), Grep(), SetTodos())

    async def list_commands(_: str) -> str:
        return "\n".join(
            f"- {code(f'/{info.name} {info.hint}'.strip())}: {info.description}"
            for info in session.commands.listing()
        )

    session.commands.add(Command(CommandInfo("help", "List the commands"), list_commands))
    session.commands.add(picker(session, "mode"))
    session.commands.add(picker(session, "model"))


def picker(session: Session, option: str) -> Command:
    """For editors that show no selectors."""

    async def pick(value: str) -> str:
        if value:
            await session.options.pick(option, value)
            return f"The {option} is now {code(value)}."
        selector = session.options.selector(option)
        choices = (f"- {code(c.value)} {c.description}".rstrip() for c in selector.choices)
        return "\n".join([f"The {option} is {code(selector.current)}. You can pick:\n", *choices])

    return Command(CommandInfo(option, f"Show or change the {option}", "[name]"), pick)
