"""Parses what editors send, leniently: unknown fields are ignored, and null counts as absent."""

from base64 import b64decode
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import unquote

import msgspec
from msgspec import Meta, Struct

from acp_server.acp.rpc import INVALID_PARAMS, Json, RpcError
from acp_server.core.messages import Attachment, Data, Image, Part, Text, UserMessage


class Params(Struct, rename="camel", kw_only=True):
    """The base of all request parameters, whose names are camelCase on the wire."""


Parsed = TypeVar("Parsed", bound=Params)
AbsolutePath = Annotated[str, Meta(pattern=r"^/[^\x00]*$")]


def parse(raw: Any, kind: type[Parsed]) -> Parsed:
    try:
        given = {k: v for k, v in raw.items() if v is not None} if isinstance(raw, dict) else raw
        return msgspec.convert({} if given is None else given, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        name = "`cwd`" if "$.cwd" in str(error) else "each of `additionalDirectories`"
        problem = f"{name} must be an absolute path" if "matching regex" in str(error) else error
        raise RpcError(INVALID_PARAMS, f"Invalid parameters: {problem}") from error


class Initialize(Params):
    """The parameters of `initialize`."""

    protocol_version: int
    client_capabilities: Any = None
    client_info: Any = None


class Authenticate(Params):
    """The parameters of `authenticate`."""

    method_id: str


class _Block(Struct, rename="camel", tag_field="type"):
    pass


class _Text(_Block, tag="text"):
    text: str


class _SystemPrompt(Params):
    mode: Literal["append"]
    content: Annotated[list[_Text], Meta(min_length=1)]

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.content)


class NewSession(Params):
    """The parameters of `session/new`."""

    cwd: AbsolutePath
    mcp_servers: tuple[Json, ...] = ()
    additional_directories: tuple[AbsolutePath, ...] = ()
    system_prompt: _SystemPrompt | None = None


class LoadSession(NewSession, kw_only=True):
    """The parameters of `session/load` and `session/resume`."""

    session_id: str


class ListSessions(Params):
    """The parameters of `session/list`."""

    cwd: AbsolutePath | None = None
    cursor: str = "0"


class OneSession(Params):
    """The parameters of a method that only names a session."""

    session_id: str


class SetTitle(OneSession):
    """The parameters of `session/set_title`."""

    title: str


class SetMode(OneSession):
    """The parameters of `session/set_mode`."""

    mode_id: str


class SetOption(OneSession):
    """The parameters of `session/set_config_option`."""

    config_id: str
    value: str


class OneTurn(OneSession):
    """The parameters of `_acp-agent/review`."""

    turn: str | None = None


class TakeBack(OneTurn, kw_only=True):
    """The parameters of `_acp-agent/take_back`."""

    path: str
    hunk: str | None = None


class _Image(_Block, tag="image"):
    data: str
    mime_type: str
    uri: str | None = None


class _Link(_Block, tag="resource_link"):
    uri: str
    name: str = ""


class _Contents(Params):
    uri: str
    text: str | None = None
    blob: str | None = None
    mime_type: str | None = None


class _Resource(_Block, tag="resource"):
    resource: _Contents


class Prompt(OneSession):
    """The parameters of `session/prompt`."""

    prompt: Annotated[list[_Text | _Image | _Link | _Resource], Meta(min_length=1)]

    def message(self) -> UserMessage:
        return UserMessage(tuple(map(_part, self.prompt)))


def _part(block: _Text | _Image | _Link | _Resource) -> Part:
    match block:
        case _Text(text):
            return Text(text)
        case _Image(data, mime_type, uri):
            return _image(mime_type, data, uri or "")
        case _Link(uri, name):
            return Attachment(uri, name or uri)
    contents = block.resource
    if contents.blob and contents.mime_type and contents.mime_type.startswith("image/"):
        return _image(contents.mime_type, contents.blob, contents.uri)
    return Attachment(contents.uri, Path(unquote(contents.uri)).name, contents.text)


def _image(mime_type: str, data: str, uri: str) -> Image:
    """Validate an image now. A broken one would be sent, and refused, with every later request."""
    data = "".join(data.split())
    try:
        b64decode(data, validate=True)
    except ValueError as error:
        raise RpcError(INVALID_PARAMS, f"The image is not base64: {error}") from error
    return Image(mime_type, data, uri=uri)


_SHOW_ALL_OPTIONS = ("zed", "acp-agent-terminal", "acp-agent.nvim", "acp-agent-vscode")


class Capabilities(Data):
    """What the connected editor can do."""

    reads: bool = False
    writes: bool = False
    patience: float = 10  # Seconds for a read or a write. Some editors never answer a failed one.
    notices: bool = False
    terminal_output: bool = False  # It draws a terminal for output that we send in `_meta`.
    markdown_titles: bool = False  # It would show __init__.py as a bold "init".
    terminal_auth: bool = False
    command_auth: bool = False  # The older form of that, in which we name the whole command.
    forms: bool = False
    compaction: bool = False
    subagents: bool = False
    plans: bool = False  # It takes plans by id.
    all_options: bool = False  # Others keep the last option of each kind, and hide the rest.

    @classmethod
    def of(cls, offered: Any, client: Any) -> Self:
        def has(*keys: str) -> bool:
            value = offered
            for key in keys:
                value = value.get(key) if isinstance(value, dict) else None
            return value is True or isinstance(value, dict)  # Many markers are {}.

        name = client.get("name") if isinstance(client, dict) else None
        # It reads from the disk but writes over the buffer, which would erase unsaved typing.
        buffers = name != "CodeCompanion.nvim"
        return cls(
            reads=buffers and has("fs", "readTextFile"),
            writes=buffers and has("fs", "writeTextFile"),
            # Our extension always answers, but a write may have to wait for a pause in the typing.
            patience=120 if name == "acp-agent-vscode" else 10,
            notices=has("session", "notices"),
            terminal_output=has("_meta", "terminal_output"),
            markdown_titles=name == "zed",
            terminal_auth=has("auth", "terminal"),
            command_auth=has("_meta", "terminal-auth"),
            compaction=has("session", "compaction"),
            subagents=has("subagents"),
            plans=has("plan"),
            forms=has("elicitation", "form"),
            all_options=name in _SHOW_ALL_OPTIONS or has("_meta", "acp-agent/all_options"),
        )
