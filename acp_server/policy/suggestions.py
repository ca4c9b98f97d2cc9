"""The rule that "always" offers for a command.

A prefix is offered only for the commands listed here. For all others, and so for any destructive
one, the rule is the exact command.
"""

import re
from collections.abc import Sequence

from acp_server.core.patterns import lazy_pattern
from acp_server.policy.rules import exact_command
from acp_server.policy.shell.words import Word

_PREFIX = lazy_pattern(
    r"""(
      git\ (add|commit|fetch|pull(?!.*\ -)|checkout\ -b|switch\ -c)
    | (npm|pnpm|yarn|bun)\ (install|ci|add|test|run\ (test|build|lint|check|typecheck)[\w:-]*)
    | cargo\ (build|check|test|clippy|fmt|fetch|add|doc|bench)
    | go\ (build|test|vet|fmt|get|mod\ (tidy|download))
    | uv\ (sync|lock|add|pip\ install) | poetry\ (install|add) | bundle\ install
    | (uv\ run\ |poetry\ run\ )?(\.?venv/bin/)?(python3?\ -m\ )?
      (pytest|unittest|mypy|ruff\ (check|format)|pip3?\ install)
    | (npx\ )?(tsc|eslint|jest|vitest)
    | dotnet\ (build|test|restore) | mkdir | touch
    )(?=\ |$)""",
    re.VERBOSE,
)


def suggestion(words: Sequence[Word], exact: bool = False) -> str | None:
    """The rule to offer for a command. None if it has unknown parts, as `rm $x` does."""
    text = " ".join(word.source for word in words)
    prefix = None if exact else _PREFIX.match(text)
    if prefix:
        return f"{prefix[1]} *"
    return None if any(word.value is None for word in words) else exact_command(text)
