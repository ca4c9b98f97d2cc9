"""The options of a permission request. One that saves a rule names that rule exactly."""

from acp_server.core.messages import Data
from acp_server.core.questions import ALLOW, OUTSIDE, REJECT, Option
from acp_server.core.text import inert
from acp_server.policy.decisions import Ask


class Offer(Data):
    """One option of a permission request, and what picking it does."""

    option: Option
    rules: tuple[str, ...] = ()
    for_session: bool = False
    outside: bool = False  # The command runs outside the sandbox.


def offers(ask: Ask) -> tuple[Offer, ...]:
    if ask.sandbox == "outside":
        return (*_outside(ask, ""), Offer(REJECT))
    once = Option(ALLOW.id, "Allow in the sandbox", ALLOW.kind) if ask.sandbox else ALLOW
    inside = [Offer(once)]
    if ask.rules:
        words = "Allow all edits in this session:" if ask.for_session else "Always allow"
        inside.append(Offer(_always("", words, ask.rules), ask.rules, ask.for_session))
    outside = _outside(ask, OUTSIDE) if ask.sandbox == "either" else []
    return (*inside, *outside, Offer(REJECT))


def _outside(ask: Ask, suffix: str) -> list[Offer]:
    once = Option(f"allow_once{suffix}", "Allow outside the sandbox", "allow_once")
    found = [Offer(once, outside=True)]
    if rules := ask.outside_rules:
        found.append(Offer(_always(suffix, "Always allow", rules), rules, outside=True))
    return found


def _always(suffix: str, words: str, rules: tuple[str, ...]) -> Option:
    return Option(f"allow_always{suffix}", inert(f"{words} {', '.join(rules)}"), "allow_always")
