"""Chooses among samples by what they did when they were run. All of this is pure."""

import re
from collections.abc import Sequence

from msgspec import field

from acp_server.core.messages import Data
from acp_server.features.led.examples import Example, bare

_ERRORS = ("raised", "refused")


class SampleEvidence(Data):
    """What is known of one sample."""

    copies: int = 1  # How many of the samples were this one.
    # For each example, "ran", "held" or "false" with the value, or else with the error "raised"
    # or, if the code raised it on purpose, "refused".
    outcomes: tuple[tuple[str, str], ...] = ()
    broken: dict[str, str] = field(default_factory=dict)  # Tests that fail only with it, and how.
    untouched: int = 0  # Of the places that were to change.
    as_before: bool = False  # Every example comes out as it does with the old code.
    sweeping: bool = False  # It replaces much of a function, which a request seldom needs.


def best(evidence: Sequence[SampleEvidence], examples: Sequence[Example]) -> int:
    """The place of the sample with the best evidence. Of equals, the first."""

    def merit(own: SampleEvidence) -> tuple[float, ...]:
        tried = list(zip(examples, own.outcomes, strict=False))
        held = [example for example, (how, _) in tried if how == "held"]
        return (
            -len(own.broken),
            -own.untouched,
            sum(example.from_request for example in held),
            -bool(_unmoved(own, examples)),
            len(held),
            -sum(how == "raised" for how, _ in own.outcomes),
            -own.sweeping,
            sum(other.copies for other in evidence if other.outcomes == own.outcomes),
            own.copies,
        )

    return max(range(len(evidence)), key=lambda place: merit(evidence[place]))


def is_sweeping(old: str, new: str) -> bool:
    """Whether the new code lacks several of the old lines, and over a third of them."""
    before, after = (
        {bare(x) for x in code.split("\n") if re.search(r"\w", x)} for code in (old, new)
    )
    return len(before - after) > max(3, len(before) / 3)


def complaint(own: SampleEvidence, examples: Sequence[Example]) -> str:
    """What is surely wrong with a sample, if anything. The model's own examples are often wrong."""
    for test, failure in own.broken.items():
        return f"With that, the test {test} fails: {failure}"
    if own.untouched:
        return "That leaves one of them as it was."
    return unmet(own, examples, given_only=True) or _unmoved(own, examples)


def unmet(own: SampleEvidence, examples: Sequence[Example], given_only: bool = False) -> str:
    """The first assert that does not hold, as a sentence."""
    for example, (how, seen) in zip(examples, own.outcomes, strict=False):
        failed = how != "held" and not seen.startswith("NameError")  # That is the example's fault.
        if example.is_assert and failed and (example.from_request or not given_only):
            verb = "raises" if how in _ERRORS else "gets"
            return f"With that, `{example.statement}` fails: it {verb} {seen}"
    return ""


def crash(own: SampleEvidence, examples: Sequence[Example]) -> str:
    """The first assert that ends in an error. The model's inputs are sounder than its results."""
    for example, (how, seen) in zip(examples, own.outcomes, strict=False):
        if how in _ERRORS and (not example.is_assert or seen.startswith("NameError")):
            return ""  # The examples are at fault.
        if how == "raised":
            return f"With that, `{example.statement}` fails: it raises {seen}"
    return ""


def _unmoved(own: SampleEvidence, examples: Sequence[Example]) -> str:
    """A request quotes a call to show what is wrong, so something must come out differently."""
    for example, (how, seen) in zip(examples, own.outcomes, strict=False):
        quoted = example.from_request and not example.is_assert
        if own.as_before and quoted and not seen.startswith("NameError"):
            verb = "raises" if how in _ERRORS else "gives"
            return f"With that, `{example.statement}` still {verb} {seen}"
    return ""
