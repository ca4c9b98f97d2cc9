"""Chooses among samples by what they did when they were run. All of this is pure."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec import field

from acp_server.core.messages import Data
from acp_server.source.splicing import closed_blocks

MOST_STATEMENTS = 10
_ERRORS = ("raised", "refused")


class Example(Data):
    """A statement to try the code with: the model's, or a call that the request quotes."""

    statement: str
    from_request: bool = False  # The request itself holds its input, and an assert's result.

    @property
    def is_assert(self) -> bool:
        return self.statement.startswith("assert ")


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


def examples_in(reply: str, request: str) -> list[Example]:
    """The statements of a reply that was asked for asserts, as far as they parse."""
    lines = "\n".join(closed_blocks(reply) or [reply]).split("\n")
    for end in range(len(lines), 0, -1):
        with suppress(SyntaxError, ValueError, RecursionError):
            nodes = ast.parse("\n".join(lines[:end])).body
            # It may define the code itself, or import it from a module that it has invented.
            kept = [n for n in nodes if isinstance(n, ast.Assert | ast.Assign | ast.Expr)]
            return [Example(ast.unparse(n), _is_given(n, request)) for n in kept[:MOST_STATEMENTS]]
    return []


def calls_in(request: str, names: Sequence[str]) -> list[Example]:
    """The request's calls of these functions, where all the arguments are spelt out."""
    calls = []
    for name in names:
        for start in re.finditer(rf"(?<![\w.])(\w+\.)*{re.escape(name)}(?=\([^)])", request):
            rest = request[start.start() :][:300]
            texts = (rest[: end.end()] for end in re.finditer(r"\)", rest))
            calls += [Example(text, True) for text in texts if _is_literal_call(text)][:1]
    return calls[:MOST_STATEMENTS]


def _is_literal_call(text: str) -> bool:
    with suppress(SyntaxError, ValueError, TypeError, RecursionError):
        if isinstance(call := ast.parse(text, mode="eval").body, ast.Call):
            for argument in (*call.args, *(each.value for each in call.keywords)):
                ast.literal_eval(argument)
            return True
    return False


def best(evidence: Sequence[SampleEvidence], examples: Sequence[Example]) -> int:
    """The place of the sample with the best evidence. Of equals, the first."""

    def merit(own: SampleEvidence) -> tuple[float, ...]:
        tried = list(zip(examples, own.outcomes, strict=False))
        held = [example for example, (how, _) in tried if how == "held"]
        return (
            -len(own.broken),
            -own.untouched,
            sum(example.from_request for example in held),
            len(held),
            -bool(_unmoved(own, examples)),
            -sum(how == "raised" for how, _ in own.outcomes),
            -own.sweeping,
            sum(other.copies for other in evidence if other.outcomes == own.outcomes),
            own.copies,
        )

    return max(range(len(evidence)), key=lambda place: merit(evidence[place]))


def is_sweeping(old: str, new: str) -> bool:
    """Whether the new code lacks several of the old lines, and over a third of them."""
    before, after = (
        {_bare(x) for x in code.split("\n") if re.search(r"\w", x)} for code in (old, new)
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
        if example.is_assert and how != "held" and (example.from_request or not given_only):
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


def _is_given(node: ast.stmt, request: str) -> bool:
    if not (isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare)):
        return False
    said = _bare(request)
    call, result = (_bare(ast.unparse(x)) for x in (node.test.left, node.test.comparators[0]))
    equal = isinstance(node.test.ops[0], ast.Eq | ast.Is)
    return equal and call in said and result in said.partition(call)[2].partition(call[:4])[0]


def _bare(text: str) -> str:
    return re.sub(r"\s", "", text).replace('"', "'")
