"""The three answers that a policy can give."""

from collections.abc import Iterable
from typing import Literal, Protocol

from msgspec.structs import replace

from acp_server.core.effects import Effect
from acp_server.core.messages import Data


class Allow(Data):
    """The action may go ahead without a question."""

    outside: bool = False  # A command that runs outside the sandbox.
    named: bool = False  # An address whose very host an allow rule names.


class Ask(Data):
    """The user must approve the action."""

    reason: str = ""
    firm: bool = False  # Only a person can answer: no hook or skill approves it in advance.
    rules: tuple[str, ...] = ()  # What "always" would save. With none, it is not offered.
    for_session: bool = False  # Those rules end with the session.
    sandbox: Literal["", "inside", "either", "outside"] = ""  # Where a command may be let run.
    outside_rules: tuple[str, ...] = ()  # What "always, outside the sandbox" would save.


class Deny(Data):
    """The action is forbidden."""

    reason: str  # Names the mode or the rule, for the user and the model alike.


Decision = Allow | Ask | Deny


class Policy(Protocol):
    """Decides which tool calls are allowed."""

    def decide(self, tool: str, effect: Effect | None) -> Decision:
        """Decide on one effect of a call or, without an effect, on using the tool at all."""

    def hides(self, tool: str, kind: str) -> bool:
        """Whether every call of this tool would be denied, so the model need not hear of it."""


def restricts(decision: Decision) -> bool:
    """Whether the decision is a denial, or a question that only a person may answer."""
    return isinstance(decision, Deny) or (isinstance(decision, Ask) and decision.firm)


def strictest(decisions: Iterable[Decision]) -> Decision:
    """Combine decisions into the strictest one.

    Several questions become one, which offers to save rules only if they settle them all.
    """
    decisions = list(decisions)
    if denial := next((each for each in decisions if isinstance(each, Deny)), None):
        return denial
    asks = [each for each in decisions if isinstance(each, Ask)]
    if not asks:
        return Allow()
    places = {ask.sandbox for ask in asks}
    return replace(
        next((ask for ask in asks if ask.sandbox == "outside"), asks[0]),
        reason=" ".join(dict.fromkeys(ask.reason for ask in asks if ask.reason)),
        firm=any(ask.firm for ask in asks),
        rules=_all_or_none([ask.rules for ask in asks]),
        for_session=any(ask.for_session for ask in asks),
        sandbox=next((p for p in ("outside", "inside", "either") if p in places), ""),
        outside_rules=_all_or_none([ask.outside_rules for ask in asks]),
    )


def _all_or_none(lists: list[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(rule for rules in lists for rule in rules)) if all(lists) else ()
