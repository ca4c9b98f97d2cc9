"""Builds the conversation that the interface shows from the daemon's session updates."""

import re
from dataclasses import dataclass, field

import msgspec

from acp_server.acp.rpc import Json
from acp_server.core.effects import Change
from acp_server.core.verdict import Verdict

KEPT_OUTPUT = 100_000  # Characters, from the end of a command's output.
_FENCED = re.compile(r"(`{3,})\w*\n(.*)\n\1", re.DOTALL)
_SPEAKERS = {
    "user_message_chunk": "user",
    "agent_message_chunk": "agent",
    "agent_thought_chunk": "thought",
}


@dataclass(eq=False, kw_only=True)
class ConversationEntry:
    """One item in the conversation."""

    version: int = 0  # Grows with each change, so that a drawing knows when it is stale.


@dataclass(eq=False)
class Said(ConversationEntry):
    """A message from the user or the agent, or one of the agent's thoughts."""

    speaker: str
    text: str
    message_id: str = ""


@dataclass(eq=False)
class Note(ConversationEntry):
    """A notice, warning or error."""

    text: str
    severity: str = "info"


@dataclass(eq=False)
class CallEntry(ConversationEntry):
    """A tool call, with its output and its file changes."""

    title: str = ""
    status: str = "pending"
    command: str = ""
    output: str = ""
    exit_code: int = 0
    changes: tuple[Change, ...] = ()
    applied: bool = False  # Its changes were written, even if it failed afterwards.


@dataclass(eq=False)
class Judged(ConversationEntry):
    """The verdict that ended a turn."""

    verdict: Verdict


@dataclass(eq=False)
class Welcome(ConversationEntry):
    """The greeting at the top of a conversation."""


@dataclass
class Conversation:
    """A session's entries, plan, usage and options, as last reported."""

    entries: list[ConversationEntry] = field(default_factory=lambda: [Welcome()])
    title: str = ""
    plan: list[Json] = field(default_factory=list)
    usage: Json = field(default_factory=dict)
    tasks: list[Json] = field(default_factory=list)
    commands: list[Json] = field(default_factory=list)
    options: dict[str, Json] = field(default_factory=dict)
    undoable: Judged | None = None  # A verdict on changed files, until the user moves on.
    _calls: dict[str, CallEntry] = field(default_factory=dict)

    def add(self, entry: ConversationEntry) -> None:
        self.entries.append(entry)
        match entry:
            case Judged(verdict):
                self.undoable = entry if verdict.changed else None
            case Said("user", text) if text.strip() != "/diff":
                self.undoable = None

    def take(self, update: Json) -> None:
        meta = update.get("_meta") or {}
        match update["sessionUpdate"]:
            case _ if verdict := meta.get("acp-agent/verdict"):
                self.add(Judged(msgspec.convert(verdict, Verdict)))
            case kind if kind in _SPEAKERS:
                self._chunk(_SPEAKERS[kind], update)
            case "tool_call" | "tool_call_update":
                self._call(update, meta)
            case "notice":
                self.add(Note(update["title"], update["severity"]))
            case "plan":
                self.plan = update["entries"]
            case "usage_update":
                self.usage = update
            case "available_commands_update":
                self.commands = update["availableCommands"]
            case "config_option_update":
                self.set_options(update)
            case "session_info_update":
                self.title = update.get("title", self.title)
                self.tasks = meta.get("acp-agent/tasks", self.tasks)

    def drop_turns(self, prompts: list[str], end: int) -> None:
        """Remove the turns that these prompts began, the last ones before the entry at `end`."""
        start, sought = end, [prompt.strip() for prompt in prompts]
        for index in reversed(range(end)):
            match self.entries[index]:
                case Said("user", text) if sought and text.strip() == sought[-1]:
                    start = index
                    sought.pop()
        del self.entries[start:end]

    def set_options(self, holder: Json) -> None:
        self.options = {option["id"]: option for option in holder["configOptions"]}

    def picked(self, option: str) -> str:
        return str(self.options.get(option, {}).get("currentValue", ""))

    def _chunk(self, speaker: str, update: Json) -> None:
        content, message_id = update["content"], update.get("messageId", "")
        text = content.get("text", "" if "uri" in content else f" [{content['type']}]")
        last = self.entries[-1]
        if isinstance(last, Said) and (last.speaker, last.message_id) == (speaker, message_id):
            last.text += text
            last.version += 1
        elif text.strip():
            self.add(Said(speaker, text, message_id))

    def _call(self, update: Json, meta: Json) -> None:
        call = self._calls.get(update["toolCallId"])
        if call is None:
            call = self._calls[update["toolCallId"]] = CallEntry()
            self.add(call)
        call.version += 1
        call.title = update.get("title", call.title)
        call.status = update.get("status", call.status)
        call.applied = call.status == "completed" or "acp-agent/partly_applied" in meta
        call.command = update.get("rawInput", {}).get("command", call.command)
        call.exit_code = meta.get("terminal_exit", {}).get("exit_code", call.exit_code)
        if "content" in update and not call.command:
            call.changes = changes_in(update)
            call.output = "\n".join(map(unfenced, texts_in(update)))
        if more := meta.get("terminal_output"):
            call.output = (call.output + more["data"])[-KEPT_OUTPUT:]


def changes_in(call: Json) -> tuple[Change, ...]:
    diffs = (block for block in call["content"] if block["type"] == "diff")
    return tuple(Change(diff["path"], diff.get("oldText"), diff["newText"]) for diff in diffs)


def texts_in(call: Json) -> list[str]:
    return [block["content"]["text"] for block in call["content"] if block["type"] == "content"]


def unfenced(text: str) -> str:
    found = _FENCED.fullmatch(text)
    return found[2] if found else text
