"""Numbers the questions that one reply's calls raise, as in "2 of 5"."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from acp_server.core.messages import ToolCall
from acp_server.core.questions import Position


@dataclass
class QuestionCount:
    """Counts the questions asked so far, and forecasts the rest.

    The total can change on the way: a call may fail before it asks, or an answer may allow more.
    """

    open_calls: Callable[[], Sequence[ToolCall]]  # Those of the reply that have not ended.
    forecast: Callable[[ToolCall], int]
    _asked: Counter[str] = field(default_factory=Counter)

    def next(self, call_id: str) -> Position | None:
        """Count a question. None if it is the only one, or if the model did not make the call."""
        calls = self.open_calls()
        if all(call.id != call_id for call in calls):
            return None
        self._asked[call_id] += 1
        number = self._asked.total()
        to_come = sum(max(self.forecast(call) - self._asked[call.id], 0) for call in calls)
        return Position(number, number + to_come) if number + to_come > 1 else None
