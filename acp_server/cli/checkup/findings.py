"""What a check found, and how that is printed."""

import os
import shutil
import sys
import textwrap
from typing import Literal

from acp_server.core.messages import Data
from acp_server.core.text import inert

Status = Literal["ok", "warning", "failed"]
_MARKS = {"ok": ("✓", 32), "warning": ("!", 33), "failed": ("✗", 31)}
_INDENT = 19


class CheckupResult(Data, omit_defaults=False):
    """The result of one check. It is a public format: one entry of `doctor --output json`."""

    check: str
    status: Status
    detail: str
    cure: str = ""
    value: float | None = None  # The window in tokens, or the speed in tokens a second.


def show(finding: CheckupResult) -> None:
    mark, colour = _MARKS[finding.status]
    on_terminal = sys.stdout.isatty()
    if on_terminal and not os.environ.get("NO_COLOR"):
        mark = f"\x1b[{colour}m{mark}\x1b[0m"
    width = max(shutil.get_terminal_size().columns - _INDENT, 30) if on_terminal else 10_000
    lines = [
        line
        for text in (finding.detail, finding.cure and f"→ {finding.cure}")
        for line in textwrap.wrap(
            inert(text), width, break_long_words=False, break_on_hyphens=False
        )
    ]
    print(f"{mark} {finding.check:{_INDENT - 2}}" + f"\n{' ' * _INDENT}".join(lines), flush=True)
