"""Questions for the user, and their answers."""

import hashlib
from typing import Literal

from acp_server.core.messages import Data
from acp_server.core.views import CallView


class Option(Data):
    """One answer that the user can pick."""

    id: str
    label: str
    kind: Literal["allow_once", "allow_always", "reject_once", "reject_always"]

    @property
    def allows(self) -> bool:
        return self.kind.startswith("allow")


ALLOW = Option("allow_once", "Allow", "allow_once")
REJECT = Option("reject_once", "Reject", "reject_once")
# For an open-ended question.
IN_WORDS = Option("in_words", "Answer in your own words", "allow_once")
SKIP = Option("skip", "Leave it to the agent", "reject_once")
FOLLOWS = Option("follows", "Answered with a message", "allow_once")  # Never offered.
# Ends the id of an option that leaves the sandbox, where another option stays inside.
OUTSIDE = "_outside"


class Position(Data):
    """Which of one reply's questions this is, counted from 1."""

    number: int
    total: int


class Question(Data):
    """A question for the user.

    `about` holds the diff (one file at most) or the command; `reason` says why we ask.

    Within a turn, an answer stands for every question with the same `key`. That is how a resumed
    turn finds its answer, and why a proposal that has changed meanwhile is asked anew. A question
    that the runtime raises itself therefore needs an `about.id` that is the same on resume.
    """

    about: CallView
    options: tuple[Option, ...] = (ALLOW, REJECT)
    reason: str = ""
    open_ended: bool = False  # Words are an answer too: in a form, or as the user's next prompt.
    position: Position | None = None

    @property
    def choices(self) -> tuple[Option, ...]:
        return tuple(option for option in self.options if option not in (IN_WORDS, SKIP))

    @property
    def careful_options(self) -> tuple[Option, ...]:
        """The options for a client that shows one of each kind: none leaves the sandbox unseen."""
        return tuple(option for option in self.options if not option.id.endswith(OUTSIDE))

    @property
    def key(self) -> str:
        about = self.about
        files = [(change.path, change.before, change.after) for change in about.changes]
        subject = ascii((about.id, about.title, about.command, files))
        return hashlib.sha256(subject.encode()).hexdigest()[:32]


class Answer(Data):
    """The user's answer to a question.

    `amended` is the file's text as the user left it; `feedback` is a message for the model.
    """

    option: Option
    amended: str | None = None
    feedback: str = ""


class Unanswered(Data):
    """Nobody answered the question. This never counts as a refusal."""

    why: str
