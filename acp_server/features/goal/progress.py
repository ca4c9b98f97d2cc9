"""A goal, its rounds so far, and the pure decision whether to go on."""

import re
from collections.abc import Sequence

from acp_server.core.errors import UsageError
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.core.text import count, literal, one_line
from acp_server.journal.history import History
from acp_server.session.arguments import read_arguments

HINT = "[--until COMMAND] [--rounds N] [--minutes N] TEXT | clear"
ROUNDS = 20
PATIENCE = 3  # Rounds in a row without progress.
REACHED = "it is reached"
# A keyword of ours, like a tool's name: what follows may be in any language.
_LEFT = lazy_pattern(r"^[ \t>*_`#-]*LEFT[*_` ]*:[*_` \t]*(\S.*)", re.MULTILINE)


class Round(Data):
    """How things stood when the model stopped."""

    done: tuple[str, ...] = ()
    not_done: tuple[str, ...] = ()
    files: str = ""  # A digest of the goal's changes.
    results: str = ""  # What the checks gave, in a form that is the same for the same results.

    @property
    def reached(self) -> bool:
        return not self.not_done


class Pursuit(Data, tag="goal"):
    """Journal record: the session's goal. The latest one holds."""

    text: str
    until: tuple[str, ...] = ()  # Commands that must succeed.
    most_rounds: int = ROUNDS
    minutes: int | None = None
    expect: tuple[str, ...] = ()  # Tests that must pass.
    turn: str = ""  # The one that set it.
    rounds: int = 0
    seconds: float = 0
    ended: str = ""  # Why, as a clause.


class RoundEnded(Data, tag="goal_round"):
    """Journal record: one round of the goal that `turn` set."""

    turn: str
    round: Round


def read_goal(typed: str) -> Pursuit:
    found = read_arguments(typed, ("until", "rounds", "minutes"))
    if not found.text:
        raise UsageError(f"Say what the goal is: `/goal {HINT}`.")
    rounds = found.number("rounds") or ROUNDS
    return Pursuit(found.text, found.all("until"), rounds, found.number("minutes"))


def rounds_of(history: History, goal: Pursuit) -> list[Round]:
    return [each.round for each in history.records.all(RoundEnded) if each.turn == goal.turn]


def said_to_be_left(reply: str) -> list[str]:
    return [one_line(item, 200) for item in _LEFT.findall(reply)]


def why_to_stop(rounds: Sequence[Round], most: int) -> str:
    """Why the goal ends after these rounds, as a clause, or "" if it goes on."""
    if rounds[-1].reached:
        return REACHED
    recent = range(max(len(rounds) - PATIENCE, 0), len(rounds))
    if len(recent) == PATIENCE and not any(_advances(rounds[at], rounds[:at]) for at in recent):
        return f"{PATIENCE} rounds brought no progress"
    return f"its budget of {count(most, 'round')} is spent" if len(rounds) >= most else ""


def _advances(new: Round, earlier: Sequence[Round]) -> bool:
    """Progress is new files with new results. Going back and forth is none."""
    return bool(new.files) and all(
        new.files != r.files and new.results != r.results for r in earlier
    )


def account_of(goal: Pursuit, last: Round | None, state: str) -> str:
    """What is and is not done, in Markdown. `state` is a sentence without its full stop."""
    spent = f"{count(goal.rounds, 'round')}, {count(round(goal.seconds / 60), 'minute')}"
    said = [f"**{literal(state)}** ({spent}): {literal(one_line(goal.text, 300))}"]
    lists = {"Done": last.done, "Not done": last.not_done} if last else {}
    for title, items in lists.items():
        said += ["\n".join([f"{title}:\n", *(f"- {literal(i)}" for i in items)])] if items else []
    return "\n\n".join(said if last else [*said, "Nothing has been checked yet."])
