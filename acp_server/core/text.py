"""Formats text for titles, Markdown and terminals, so that it is never taken for markup."""

import re
from collections.abc import Sequence

from acp_server.core.patterns import lazy_pattern

_CONTROLS = lazy_pattern("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str, limit: int = 80) -> str:
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def first_few(names: Sequence[str], limit: int = 3) -> str:
    """Join the first `limit` names and count the rest: "a, b, c and 2 more"."""
    more = len(names) - limit
    return ", ".join(names[:limit]) + (f" and {more:,} more" if more > 0 else "")


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.4f}"


def code(text: str) -> str:
    """Wrap text in a Markdown code span."""
    ticks = "`" * (_longest_backtick_run(text) + 1)
    pad = " " if len(ticks) > 1 else ""
    return ticks + pad + " ".join(text.splitlines()) + pad + ticks


def literal(text: str) -> str:
    """Escape text as one paragraph of Markdown that can hold no link, image or HTML."""
    return re.sub(r"[\\<\[]", r"\\\g<0>", " ".join(inert(text).split()))


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, _longest_backtick_run(text) + 1)
    body = text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def inert(text: str) -> str:
    """Escape the characters that a terminal would obey or that reorder text on screen."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def _longest_backtick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
