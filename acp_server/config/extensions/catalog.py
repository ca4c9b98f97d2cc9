"""The types that every format is read into."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec

from acp_server.config.grants import TrustRequest
from acp_server.config.mcp import McpServerSettings
from acp_server.config.settings import LanguageServerSettings
from acp_server.core.agents import AgentDefinition
from acp_server.core.messages import Data


class Instruction(Data):
    """The text of an instruction file such as AGENTS.md, and the files that it applies to."""

    path: Path
    text: str
    globs: tuple[str, ...] = ()  # It applies once a matching file is touched. None: always.
    base: Path | None = None  # What the globs are relative to.
    is_rule: bool = False  # One of a folder of rules, which get the room that other files leave.


class Skill(Data):
    """A prompt that is loaded when it is wanted: a skill, a command or one of Cursor's rules."""

    name: str
    description: str
    body: str
    path: Path
    kind: Literal["skill", "command", "rule"] = "skill"
    hint: str = ""
    argument_names: tuple[str, ...] = ()
    for_model: bool = True
    for_user: bool = True
    allowed_tools: tuple[str, ...] = ()  # Rules, for the turn in which it is used.
    want: TrustRequest | None = (
        None  # They hold only if this is granted, which is asked at that time.
    )
    disallowed_tools: tuple[str, ...] = ()
    agent: str | None = None  # It runs in this subagent.
    variables: dict[str, str] = msgspec.field(default_factory=dict)
    alias: str = ""  # Its folder's name, by which it can be called too.


class Hook(Data):
    """An action that runs on an event.

    A "broken" hook replaces a guard that could not be read, so that the guarded calls ask first.
    """

    event: str
    source: Path
    type: Literal["command", "http", "prompt", "mcp_tool", "broken"]
    action: str  # The command, URL, prompt or tool; or what is broken.
    matcher: str = ""
    condition: str = ""  # A permission rule.
    args: tuple[str, ...] | None = None  # With these, the command runs without a shell.
    headers: dict[str, str] = msgspec.field(default_factory=dict)
    allowed_variables: tuple[str, ...] = ()
    input: dict[str, Any] = msgspec.field(default_factory=dict)
    timeout: float | None = None
    background: bool = False
    variables: dict[str, str] = msgspec.field(default_factory=dict)
    skill: str = ""  # It holds only once this skill has been used,
    agent: str = ""  # or only in this subagent.


class McpServer(Data):
    """An MCP server's settings, and where they came from."""

    name: str
    source: str
    settings: McpServerSettings
    given_name: str = ""  # As its file spells it.


class Plugin(Data):
    """A plugin that was loaded."""

    name: str
    root: Path
    version: str = ""


class Skipped(Data, omit_defaults=False):
    """Something that was not loaded, and why."""

    place: str  # The file, and the line if there is one.
    reason: str
    broken: bool = False  # The user is told unasked.

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


@dataclass
class Catalog:
    """All the extensions that were found for one project."""

    instructions: list[Instruction] = field(default_factory=list)  # The most general first.
    skills: dict[str, Skill] = field(default_factory=dict)
    agents: dict[str, AgentDefinition] = field(default_factory=dict)
    hooks: list[Hook] = field(default_factory=list)
    mcp_servers: dict[str, McpServer] = field(default_factory=dict)
    language_servers: dict[str, LanguageServerSettings] = field(default_factory=dict)
    plugins: list[Plugin] = field(default_factory=list)
    programs: list[Path] = field(default_factory=list)  # Folders for commands' PATH.
    variables: dict[str, str] = field(default_factory=dict)  # For all that is started.
    skipped: list[Skipped] = field(default_factory=list)
    wants: list[tuple[TrustRequest, bool]] = field(
        default_factory=list
    )  # And whether each was granted.
    watched: set[Path] = field(default_factory=set)  # Folders whose files may add commands.
