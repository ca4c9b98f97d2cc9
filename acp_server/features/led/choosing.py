"""Chooses among samples by what they did when they were run. All of this is pure."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec import field

from acp_server.core.messages import Data
from acp_server.source.splicing import closed_blocks

MOST_STATEMENTS = 10


class Example(Data):
    """A statement that the model wrote to try the code with."""

    statement: str
    from_request: bool = False  # The request itself holds both its input and its result.


class Evidence(Data):
    """What is known of one sample."""

    copies: int = 1  # How many of the samples were this one.
    # For each example, "ran", "held", "false" or "raised", with the value or the error.
    outcomes: tuple[tuple[str, str], ...] = ()
    broken: dict[str, str] = field(default_factory=dict)  # Tests that fail only with it, and how.
    untouched: int = 0  # Of the places that were to change.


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


def best(evidence: Sequence[Evidence], examples: Sequence[Example]) -> int:
    """The place of the sample with the best evidence. Of equals, the first."""

    def merit(own: Evidence) -> tuple[float, ...]:
        tried = list(zip(examples, own.outcomes, strict=False))
        held = [example for example, (how, _) in tried if how == "held"]
        return (
            -len(own.broken),
            -own.untouched,
            sum(example.from_request for example in held),
            len(held),
            -sum(how == "raised" for how, _ in own.outcomes),
            sum(other.copies for other in evidence if other.outcomes == own.outcomes),
            own.copies,
        )

    return max(range(len(evidence)), key=lambda place: merit(evidence[place]))


def complaint(own: Evidence, examples: Sequence[Example]) -> str:
    """What is surely wrong with a sample, if anything. The model's own examples are often wrong."""
    for test, failure in own.broken.items():
        return f"With that, the test {test} fails: {failure}"
    for example, (how, seen) in zip(examples, own.outcomes, strict=False):
        if example.from_request and how != "held":
            verb = "raises" if how == "raised" else "gets"
            return f"With that, `{example.statement}` fails: it {verb} {seen}"
    return "That leaves one of them as it was." if own.untouched else ""


def _is_given(node: ast.stmt, request: str) -> bool:
    if not (isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare)):
        return False
    said = _bare(request)
    call, result = (_bare(ast.unparse(x)) for x in (node.test.left, node.test.comparators[0]))
    equal = isinstance(node.test.ops[0], ast.Eq | ast.Is)
    return equal and call in said and result in said.partition(call)[2].partition(call[:4])[0]


def _bare(text: str) -> str:
    return re.sub(r"\s", "", text).replace('"', "'")
