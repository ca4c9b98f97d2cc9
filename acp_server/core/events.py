"""What a session tells its front end."""

from typing import Literal

from acp_server.core.messages import Data, Part, Todo, Usage
from acp_server.core.verdict import Verdict
from acp_server.core.views import CallView


class UserSaid(Data, tag="user"):
    """A past prompt of the user's. Sent only in a replay: a live front end has shown it already."""

    message_id: str
    parts: tuple[Part, ...]


class AgentSaid(Data, tag="text"):
    """A piece of Markdown, from the model or from a slash command."""

    message_id: str
    text: str


class AgentThought(Data, tag="thought"):
    """A piece of the model's reasoning."""

    message_id: str
    text: str


class Notice(Data, tag="notice"):
    """Plain words from the runtime, such as a retry or a file that could not be read."""

    text: str
    severity: Literal["info", "warning", "error"] = "info"


class CallShown(Data, tag="call"):
    """A tool call has started or changed."""

    view: CallView


class CallOutput(Data, tag="call_output"):
    """More output from a running call."""

    call_id: str
    text: str


class PlanShown(Data, tag="plan"):
    """The model's current to-do list."""

    todos: tuple[Todo, ...]


class UsageShown(Data, tag="usage"):
    """Token usage: `used` is what the context holds now; `total` is the whole session's."""

    used: int
    window: int
    total: Usage


class Choice(Data):
    """One value that a selector offers."""

    value: str
    description: str = ""


class Selector(Data):
    """Something that the user picks for the session, such as the mode or the model."""

    id: str
    name: str
    category: str
    current: str
    choices: tuple[Choice, ...]


class SelectorsShown(Data, tag="selectors"):
    """The session's options and their current values."""

    selectors: tuple[Selector, ...]


class CommandInfo(Data):
    """A slash command, as an editor lists it."""

    name: str
    description: str
    hint: str = ""


class CommandsShown(Data, tag="commands"):
    """The slash commands that are available now."""

    commands: tuple[CommandInfo, ...]


class TitleShown(Data, tag="title"):
    """The session's title."""

    title: str


class RunningTask(Data):
    """A command or subagent that runs in the background."""

    id: str
    kind: Literal["command", "subagent"]
    title: str


class TasksShown(Data, tag="tasks"):
    """All the background commands and subagents that are running now."""

    tasks: tuple[RunningTask, ...]


class VerdictShown(Data, tag="verdict"):
    """The verdict on a turn. It is the turn's last event."""

    message_id: str
    verdict: Verdict
    text: str  # The verdict as a short Markdown message.


Event = (
    UserSaid
    | AgentSaid
    | AgentThought
    | Notice
    | CallShown
    | CallOutput
    | PlanShown
    | UsageShown
    | SelectorsShown
    | CommandsShown
    | TitleShown
    | TasksShown
    | VerdictShown
)
