"""A session's current state, built from its journal one line at a time.

Invariant: `messages` is always a conversation that a provider accepts once `open_calls` is empty.
Results follow their calls in the calls' order, and nothing comes between them.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from acp_server.core.files import Difference, Entry, blob_id
from acp_server.core.messages import (
    AssistantMessage,
    Attachment,
    Message,
    Todo,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
)
from acp_server.core.questions import Answer, Question
from acp_server.core.text import one_line
from acp_server.core.turns import Goal
from acp_server.core.verdict import Verdict
from acp_server.journal import entries
from acp_server.journal.details import Titled
from acp_server.journal.records import Records


@dataclass
class TurnState:
    """The latest turn: running, parked or ended."""

    id: str = ""
    goal: Goal = field(default_factory=Goal)
    running: bool = False
    parked: Question | None = None
    steps: int = 0
    reply: AssistantMessage | None = None
    account: str = ""  # What a command that leads the turn has last told the user.
    requests: list[UserMessage] = field(default_factory=list)  # What the user asked of it.
    writes: list[entries.Edited | entries.CommandChanged] = field(default_factory=list)
    written: list[tuple[str, str]] = field(default_factory=list)  # Each call, and what it edited.
    answers: dict[str, Answer] = field(default_factory=dict)
    nudges: Counter[str] = field(default_factory=Counter)
    last_nudge: str = ""
    set_todos: bool = False
    usage: Usage = field(default_factory=Usage)
    records: Records = field(default_factory=Records)

    def add_write(self, write: entries.Edited | entries.CommandChanged) -> None:
        """Record a write. For consecutive edits of one file, keep only the first and last text."""
        path = write.change.path if isinstance(write, entries.Edited) else ""
        self.written.append((write.call_id, path))
        earlier = (at for at in reversed(range(len(self.writes))) if _names(self.writes[at], path))
        at = next(earlier, None) if path else None
        if at is not None and (both := _joined(self.writes[at], write)):
            self.writes[at] = both
        else:
            self.writes.append(write)

    def changed(self, label: Callable[[Path], str]) -> tuple[str, ...]:
        return tuple(sorted(self.changed_to(label)))

    def changed_to(self, label: Callable[[Path], str]) -> dict[str, Entry | None]:
        """Each changed file's current state. A file that is back as it was is left out."""
        first: dict[str, Entry | None] = {}
        last: dict[str, Entry | None] = {}
        for write in self.writes:
            for each in _differences(write):
                name = label(Path(each.path))
                first.setdefault(name, each.before and each.before.content)
                last[name] = each.after and each.after.content
        return {name: entry for name, entry in last.items() if first[name] != entry}


def _names(write: entries.Edited | entries.CommandChanged, path: str) -> bool:
    if isinstance(write, entries.Edited):
        return write.change.path == path
    return any(path.endswith(each.path) for each in write.files)


def _joined(first: entries.Entry, second: entries.Entry) -> entries.Edited | None:
    """Merge two edits into one. None unless the second starts from the text that the first left."""
    if not (isinstance(first, entries.Edited) and isinstance(second, entries.Edited)):
        return None
    between, after = first.change.after, second.change.after
    if between is None or after is None or between != second.change.before:
        return None
    return replace(first, change=replace(first.change, after=after))


def _differences(write: entries.Edited | entries.CommandChanged) -> tuple[Difference, ...]:
    if isinstance(write, entries.CommandChanged):
        return write.files
    texts = (write.change.before, write.change.after)
    ids = (None if text is None else blob_id(text.encode(errors="replace")) for text in texts)
    return (Difference(write.change.path, *(Entry("file", id) if id else None for id in ids)),)


class History:
    """The conversation, the latest turn and the options, as the journal's lines add up."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.queued: list[UserMessage] = []
        self.turn = TurnState()
        self.title = ""
        self.todos: tuple[Todo, ...] = ()
        self.picked: dict[str, str] = {}
        self.usage = Usage()
        self.last_spent: entries.Spent | None = None
        self.records = Records()
        self.roots: list[str] = []  # The folders that the session has moved to.
        # What outlasts a compaction.
        self.compacted = False
        self.requests: list[str] = []  # All that the user has said to the model.
        self.changed: dict[str, None] = {}  # Paths, absolute or relative; the latest last.
        self.checked: Verdict | None = None  # The latest for which checks ran.
        self._calls: tuple[ToolCall, ...] = ()
        self._results: dict[str, ToolResult] = {}

    @property
    def open_calls(self) -> list[ToolCall]:
        return [call for call in self._calls if call.id not in self._results]

    def results_before(self, call_id: str) -> list[ToolResult]:
        """The results, so far, of the calls that precede an open one in its reply."""
        earlier = takewhile(lambda call: call.id != call_id, self._calls)
        return [self._results[call.id] for call in earlier if call.id in self._results]

    @property
    def model_has_stopped(self) -> bool:
        """Whether the model spoke last in this turn, and the user has added nothing since."""
        spoke_last = bool(self.messages) and isinstance(self.messages[-1], AssistantMessage)
        return spoke_last and self.turn.steps > 0 and not self.user_waits

    @property
    def user_waits(self) -> bool:
        return any(message.author == "user" for message in self.queued)

    def add(self, line: entries.Line) -> None:
        self._add_to_lasting(line.entry)
        self._add_to_conversation(line.entry)
        self._add_to_turn(line)
        self._add_to_session(line.entry)

    def _add_to_lasting(self, entry: entries.Entry) -> None:
        match entry:
            case entries.Delivered():
                self.requests += (request_text(m) for m in self.queued if m.author == "user")
            case entries.Answered(answer=answer) if answer.feedback:
                self.requests.append(f"(in answer to a question) {answer.feedback}")
            case entries.Edited(change=change):
                self.changed.pop(change.path, None)
                self.changed[change.path] = None
            case entries.CommandChanged(files=files, aside=False):
                self.changed |= dict.fromkeys(each.path for each in files)
            case entries.TurnEnded(verdict) if verdict.checks:
                self.checked = verdict
            case entries.Moved(root):
                self.roots.append(root)
            case entries.ContextReplaced():
                self.compacted = True

    def _add_to_conversation(self, entry: entries.Entry) -> None:
        match entry:
            case entries.Queued(message):
                self.queued.append(message)
            case entries.Delivered():
                self.messages += self.queued
                self.queued = []
            case entries.Withdrawn():
                self.queued = [message for message in self.queued if message.author != "user"]
            case entries.Nudged(text=text):
                self.messages.append(UserMessage.from_runtime(text))
            case AssistantMessage():
                self.messages.append(entry)
                self._calls, self._results = entry.calls, {}
            case entries.CallEnded(result):
                self._add_result(result)
            case entries.ContextReplaced(messages):
                self.messages = list(messages)

    def _add_result(self, result: ToolResult) -> None:
        if all(call.id != result.call_id for call in self.open_calls):
            return  # The runtime's own call, such as a test run.
        self._results[result.call_id] = result
        if not self.open_calls:
            self.messages += [self._results[call.id] for call in self._calls]
            self._calls, self._results = (), {}

    def _add_to_turn(self, line: entries.Line) -> None:
        turn = self.turn
        match line.entry:
            case entries.Edited() | entries.CommandChanged(aside=False) as write:
                turn.add_write(write)
            case entries.TurnStarted(goal):
                self.turn = TurnState(line.id, goal, running=True)
            case entries.TurnResumed():
                turn.running, turn.parked = True, None
            case entries.TurnEnded(question=question):
                turn.running, turn.parked = False, question
            case entries.Queued(message) if message.author == "user":
                turn.requests.append(message)
            case AssistantMessage() as reply:
                turn.steps += 1
                turn.reply = reply
            case entries.Aside("", answer):
                turn.account = answer
            case entries.Answered(key, answer):
                turn.answers[key] = answer
            case entries.Nudged(gate, text):
                turn.nudges[gate] += 1
                turn.last_nudge = text

    def _add_to_session(self, entry: entries.Entry) -> None:
        self.title = self.title or title_from(entry)
        match entry:
            case entries.TodosSet(todos):
                self.todos = todos
                self.turn.set_todos = True
            case entries.Picked(option, value):
                self.picked[option] = value
            case entries.Spent(usage=usage):
                self.last_spent = entry
                self.usage += usage
                self.turn.usage += usage
            case entries.Record():
                self.records.add(entry)
                if entry.kind == Titled.__struct_config__.tag:
                    self.title = entry.data["title"]
                self.turn.records.add(entry)


def request_text(message: UserMessage) -> str:
    """What was typed, and the names of what was attached."""
    names = (f"[Attached: {part.name}]" for part in message.parts if isinstance(part, Attachment))
    return " ".join([message.text, *names])


def title_from(entry: entries.Entry) -> str:
    """The session title that an entry gives, if any: the first thing that the user asked."""
    match entry:
        case entries.Queued(message) if message.author == "user":
            return one_line(message.text) or "Attachments"
        case entries.TurnStarted(Goal(command=str(command))):
            return one_line(command)
    return ""
