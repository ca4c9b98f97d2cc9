"""Slash commands."""

import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from acp_server.agent.turn import Turn
from acp_server.config.spelling import nearest
from acp_server.core.events import CommandInfo, CommandsShown
from acp_server.core.frontend import User
from acp_server.core.messages import UserMessage
from acp_server.core.patterns import lazy_pattern
from acp_server.core.text import code
from acp_server.core.verdict import Verdict

# A path such as /etc/hosts at the start of a prompt is no command.
_TYPED = lazy_pattern(r"\s*/([\w:.-]+)(?:\s+(.*))?", re.DOTALL)
OURS = "acp:"  # Before a name, it reaches our command even if the user has one of that name.
SHELL = "!"  # The name of the command that runs `!COMMAND`. It is in no list.
_TYPED_SHELL = lazy_pattern(r"\s*!(?![\[=]|!!)(.*)", re.DOTALL)  # Not an image in Markdown.


@dataclass(frozen=True)
class Command:
    """A slash command that answers the user in Markdown, or expands into a prompt."""

    info: CommandInfo
    run: Callable[[str], Awaitable[str | UserMessage]]
    needs_idle: bool = False  # Waits for a running turn to end, and holds the next one back.


@dataclass(frozen=True)
class TurnCommand:
    """A slash command that runs a turn instead of the loop. On resume, `run` starts again."""

    info: CommandInfo
    run: Callable[[Turn, str], Awaitable[Verdict]]


class Commands:
    """A session's slash commands, by name."""

    def __init__(self, user: User, load: Callable[[], Awaitable[None]]) -> None:
        """`load` adds the commands that files define, if they are not there yet."""
        self.aliases: dict[str, str] = {}  # Further names, which are not listed.
        self._user = user
        self._load = load
        self._by_name: dict[str, Command | TurnCommand] = {}
        self._defaults: dict[str, Command | TurnCommand] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def add(self, *commands: Command | TurnCommand) -> None:
        self._by_name.update((command.info.name, command) for command in commands)

    def add_defaults(self, *commands: Command | TurnCommand) -> None:
        """Add commands that give way to the user's own of the same name, such as a `/commit`."""
        self._defaults.update((command.info.name, command) for command in commands)

    def remove(self, name: str) -> None:
        self._by_name.pop(name, None)

    def listing(self) -> tuple[CommandInfo, ...]:
        known = self._defaults | self._by_name
        return tuple(known[name].info for name in sorted(known.keys() - {SHELL}))

    async def show(self) -> None:
        await self._user.emit(CommandsShown(self.listing()))

    def find(self, typed: str) -> tuple[Command | TurnCommand | None, str]:
        """The command and its arguments. Anything that names no command is for the model."""
        if shell := _TYPED_SHELL.fullmatch(typed):
            return self._by_name.get(SHELL), shell[1].strip()
        if not (found := _TYPED.fullmatch(typed)):
            return None, ""
        default = self._defaults.get(found[1].removeprefix(OURS))
        default = self._by_name.get(self.aliases.get(found[1], ""), default)
        return self._by_name.get(found[1], default), (found[2] or "").strip()

    async def correction(self, typed: str) -> str | None:
        """What to tell the user, if this was meant as a command and names none."""
        found = _TYPED.fullmatch(typed)
        if not found or self.find(typed)[0] or os.path.lexists(f"/{found[1]}"):
            return None
        await self._load()
        # A plugin's commands may wait for trust, and a server's for its start.
        owner = re.match(r"mcp__.+?__|[^:]+:", found[1])
        unheard_of = owner and not any(name.startswith(owner[0]) for name in self._by_name)
        if unheard_of or self.find(typed)[0]:
            return None
        lead = f"There is no command {code('/' + found[1])}."
        if near := nearest(found[1], (info.name for info in self.listing()), cutoff=0.7):
            return f"{lead} Did you mean {code('/' + near)}?"
        # With words after it, it may be an address, as in "/users returns 500".
        return None if (found[2] or "").strip() else f"{lead} `/help` lists them."
