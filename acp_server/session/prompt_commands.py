"""Slash commands that stand for a prompt, such as skills and the prompts of MCP servers.

They are expanded inside the turn, where a question can be parked and hooks have seen what the user
typed. The conversation keeps the typed words, followed by what they stand for.
"""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from acp_server.agent.turn import Turn
from acp_server.core.events import CommandInfo
from acp_server.core.messages import Text, UserMessage
from acp_server.session.commands import Command, Commands

Expansion = Callable[[Turn, str], Awaitable[str]]  # Given the arguments.


class PromptCommands:
    """A replaceable set of slash commands that expand into prompts."""

    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._offered: Mapping[CommandInfo, Expansion] = {}

    def is_taken(self, name: str) -> bool:
        """Whether a command outside this set has the name."""
        return name in self._commands and all(name != info.name for info in self._offered)

    async def offer(self, offered: Mapping[CommandInfo, Expansion]) -> None:
        """Replace the set with these commands."""
        old, self._offered = self._offered, offered
        if old.keys() != offered.keys():
            for info in old:
                self._commands.remove(info.name)
            for info in offered:
                self._commands.add(Command(info, partial(_as_typed, info.name)))
            await self._commands.show()

    async def expand(self, turn: Turn, message: UserMessage) -> None:
        command, arguments = self._commands.find(message.text)
        if not command or command.info not in self._offered:
            return
        lead = f"The user's `{message.text.strip()}` means:\n"
        # A turn that was parked comes by here again.
        if not any(m.author == "runtime" and m.text.startswith(lead) for m in turn.history.queued):
            turn.tell(lead + await self._offered[command.info](turn, arguments))


async def _as_typed(name: str, arguments: str) -> UserMessage:
    return UserMessage((Text(f"/{name} {arguments}".rstrip()),))
