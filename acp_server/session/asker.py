"""Asking the user from inside a turn.

Invariant: a question gets an answer from a person or parks the turn. Silence is never a no.
"""

import anyio

from acp_server.core.errors import Parked
from acp_server.core.events import Event, Notice
from acp_server.core.frontend import Frontend
from acp_server.core.questions import Answer, Question, Unanswered
from acp_server.journal.entries import Answered
from acp_server.journal.journal import Journal


class Asker:
    """Asks one question at a time and records the answer. A resumed turn reuses its answers."""

    def __init__(self, frontend: Frontend, journal: Journal, parent: "Asker | None" = None) -> None:
        self._frontend = frontend
        self._journal = journal
        self._parent = parent  # Of a subagent, whose warnings it gives.
        self._warned: set[str] = set()
        self._one_at_a_time = anyio.Lock()
        self.asking: Question | None = None
        self.parking: Parked | None = None  # Set when the turn is cancelled to park its question.

    async def emit(self, event: Event) -> None:
        await self._frontend.emit(event)

    async def warn_once(self, text: str) -> None:
        if self._parent:
            await self._parent.warn_once(text)
        elif text not in self._warned:
            self._warned.add(text)
            await self.emit(Notice(text, "warning"))

    async def ask(self, question: Question) -> Answer:
        if earlier := self._earlier(question):
            return earlier
        try:
            answer = await self._ask_in_turn(question)
        except anyio.get_cancelled_exc_class():
            # A cancelled call is closed as interrupted; a parked one stays open to be resumed.
            if self.parking:
                raise self.parking from None
            raise
        if isinstance(answer, Unanswered):
            raise Parked(question, answer.why)
        return answer

    def _earlier(self, question: Question) -> Answer | None:
        turn = self._journal.history.turn
        return turn.answers.get(question.key) if turn.running else None

    async def _ask_in_turn(self, question: Question) -> Answer | Unanswered:
        async with self._one_at_a_time:
            if earlier := self._earlier(question):  # Subagents side by side share one budget.
                return earlier
            self.asking = question
            try:
                answer = await self._frontend.ask(question)
            finally:
                self.asking = None
            if isinstance(answer, Answer):
                self._journal.append(Answered(question.key, answer))
            return answer
