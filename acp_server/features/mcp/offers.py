"""What a server offers, in plain values."""

from typing import Any

from acp_server.core.messages import Data


class RemoteTool(Data):
    """A tool as its MCP server describes it."""

    name: str
    description: str
    schema: dict[str, Any]
    read_only: bool = False  # The server's own claim, so it earns no permission.


class RemotePrompt(Data):
    """A prompt as its MCP server describes it."""

    name: str
    description: str
    arguments: tuple[str, ...] = ()
    required: tuple[str, ...] = ()


class Offers(Data):
    """Everything that one MCP server offers."""

    tools: tuple[RemoteTool, ...] = ()
    prompts: tuple[RemotePrompt, ...] = ()
    has_resources: bool = False
    instructions: str = ""


class NeedsSignIn(Exception):
    """The server wants an OAuth token that we do not have."""
