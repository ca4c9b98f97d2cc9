"""What a journal holds. This is a stored format: add to it, but never change a meaning."""

from typing import Any

from msgspec import field

from acp_server.core.effects import Change
from acp_server.core.files import Difference
from acp_server.core.messages import (
    AssistantMessage,
    Data,
    Message,
    Todo,
    ToolResult,
    Usage,
    UserMessage,
)
from acp_server.core.questions import Answer, Question
from acp_server.core.turns import Goal
from acp_server.core.verdict import Verdict
from acp_server.core.views import CallView

VERSION = 1


class Header(Data):
    """The first line of a journal."""

    version: int
    id: str
    cwd: str
    created: str
    parent: str | None = None  # Of a subagent's session.
    inodes: dict[str, int] = field(default_factory=dict)  # To know the folder once it is renamed.


class TurnStarted(Data, tag="turn_started"):
    """A turn began."""

    goal: Goal = Goal()


class TurnEnded(Data, tag="turn_ended"):
    """A turn ended. With a `question` it is parked, and can be resumed."""

    verdict: Verdict
    text: str  # The verdict as it was shown.
    question: Question | None = None


class TurnResumed(Data, tag="turn_resumed"):
    """A parked turn was resumed."""


class Queued(Data, tag="queued"):
    """A message that waits for the model's next step."""

    message: UserMessage


class Delivered(Data, tag="delivered"):
    """The queued messages join the conversation."""


class Withdrawn(Data, tag="withdrawn"):
    """The user's queued messages are dropped: the model never sees them."""


class Nudged(Data, tag="nudged"):
    """A gate sent the model back to work."""

    gate: str
    text: str


class CallEnded(Data, tag="call_ended"):
    """A tool call ended. Its view leaves out applied changes, which are `Edited` entries."""

    result: ToolResult
    view: CallView


class Edited(Data, tag="edited"):
    """A tool call changed one file."""

    call_id: str
    change: Change


Splice = tuple[int, int, str]  # The characters from one offset up to another become this text.


class PackedEdit(Data, tag="packed_edit"):
    """How an `Edited` entry of a large file is stored. Readers of a journal never get one.

    `before` changes the text that the path's last such line ended with, which is empty at first.
    `after` changes the result. None: the file does not exist.
    """

    edit: Edited  # Without its texts.
    base: int  # The CRC-32 of that last text.
    before: tuple[Splice, ...] | None
    after: tuple[Splice, ...] | None


class CommandChanged(Data, tag="command_changed"):
    """What changed on disk while a process of ours ran. The bytes are kept with the snapshots."""

    call_id: str
    files: tuple[Difference, ...] = ()
    unseen: str = ""  # Why that is not known, if it is not.
    removed: tuple[str, ...] = ()  # Folders that are gone, and whose files were not kept.
    folders: dict[str, int] = field(default_factory=dict)  # Others that are gone, with their modes.
    doubtful: tuple[str, ...] = ()  # The files whose change may be somebody else's.
    aside: bool = False  # A side effect, such as a hook's log: undone, but no part of the verdict.
    rescued: dict[str, str] = field(
        default_factory=dict
    )  # Left-out files, and their copies' names.


class Answered(Data, tag="answered"):
    """The user answered a question."""

    key: str  # The question's.
    answer: Answer


class TodosSet(Data, tag="todos"):
    """The model replaced its to-do list."""

    todos: tuple[Todo, ...]


class Picked(Data, tag="picked"):
    """The user set a session option, such as the mode."""

    option: str
    value: str


class Spent(Data, tag="spent"):
    """One model request's tokens, whether or not its reply was kept."""

    model: str
    purpose: str
    usage: Usage


class Aside(Data, tag="aside"):
    """A slash command and its answer: replayed to the user, never sent to the model."""

    said: str  # Empty if the command leads a turn, whose start holds it.
    answer: str


class ContextReplaced(Data, tag="context_replaced"):
    """From here the model sees these messages in place of all before. The replay stays whole."""

    messages: tuple[Message, ...]


class Rewound(Data, tag="rewound"):
    """Drops the line with this id and all later ones from the conversation, except lasting ones."""

    to: str


class Undone(Data, tag="undone"):
    """The files of the lines with these ids were put back. `files` is what that did to them."""

    writes: tuple[str, ...]
    files: tuple[Difference, ...] = ()


class Redone(Data, tag="redone"):
    """An undo was reversed."""

    undone: str  # That line's id.


class FileUndone(Data, tag="file_undone"):
    """One file is finished with: what these lines did to it no longer counts."""

    undo: str  # The id of the `Undone` line that follows, if the whole undo succeeds.
    path: str
    writes: tuple[str, ...]
    change: Difference | None = None  # None if the file was left as it was.


class FileRedone(Data, tag="file_redone"):
    """One file of an undo was brought back."""

    undo: str
    path: str
    change: Difference | None = None


class Restoring(Data, tag="restoring"):
    """A file is about to be written. If we are killed, the disk tells whether `then` is true."""

    then: FileUndone | FileRedone


class Moved(Data, tag="moved"):
    """The session was opened in this folder, which is not where it began."""

    root: str


class Record(Data, tag="record"):
    """A feature's own state. A `lasting` record survives a rewind."""

    kind: str
    data: dict[str, Any]
    lasting: bool = False


Entry = (
    TurnStarted
    | TurnEnded
    | TurnResumed
    | Queued
    | Delivered
    | Withdrawn
    | Nudged
    | AssistantMessage
    | CallEnded
    | Edited
    | PackedEdit
    | CommandChanged
    | Answered
    | TodosSet
    | Picked
    | Spent
    | Aside
    | ContextReplaced
    | Rewound
    | Undone
    | Redone
    | FileUndone
    | FileRedone
    | Restoring
    | Moved
    | Record
)


class Line(Data):
    """Every line after the header. A message's `id` is also its id in the editor."""

    id: str
    time: str
    entry: Entry


def lasts(entry: Entry) -> bool:
    """Whether an entry survives a rewind, which refunds no tokens and changes no option or file."""
    undoing = Undone | Redone | FileUndone | FileRedone | Restoring
    always = isinstance(entry, Picked | Spent | Moved | undoing)
    return always or (isinstance(entry, Record) and entry.lasting)
