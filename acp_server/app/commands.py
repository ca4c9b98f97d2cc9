"""The slash commands that belong to no feature: `/help`, and those that pick an option."""

from acp_server.core.events import CommandInfo
from acp_server.core.text import code
from acp_server.session.commands import Command, Commands
from acp_server.session.options import Options


def help_command(commands: Commands) -> Command:
    async def list_commands(_: str) -> str:
        return "\n".join(
            f"- {code(f'/{info.name} {info.hint}'.strip())}: {info.description}"
            for info in commands.listing()
        )

    return Command(CommandInfo("help", "List the commands"), list_commands)


def picker(options: Options, option: str) -> Command:
    """A command that shows or changes an option, for editors that show no selectors."""

    async def pick(value: str) -> str:
        if value:
            await options.pick(option, value)
            return f"The {option} is now {code(value)}."
        selector = options.selector(option)
        choices = (f"- {code(c.value)} {c.description}".rstrip() for c in selector.choices)
        return "\n".join([f"The {option} is {code(selector.current)}. You can pick:\n", *choices])

    return Command(CommandInfo(option, f"Show or change the {option}", "[name]"), pick)
