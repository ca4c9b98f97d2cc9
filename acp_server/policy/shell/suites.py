"""Recognises commands that run a project's tests, which `plan` mode allows in a copy."""

import re

from acp_server.core.patterns import lazy_pattern
from acp_server.policy.shell.parsing import analyse
from acp_server.policy.shell.read_only import is_read_only
from acp_server.policy.shell.wrappers import unwrapped

_TESTS = lazy_pattern(
    r"""( (uv|poetry|pdm|hatch|pipenv)\ run\ (--\S+\ )* | npx\ | (pnpm|yarn|bundle)\ (exec\ )? )?
    (\S*/)?
    ( (python[\d.]*\ -m\ )?(pytest|unittest|tox|nox) | python[\d.]*\ manage\.py\ test
    | jest | vitest | mocha | ava | rspec | phpunit | ctest | node\ (--\S+\ )*--test
    | (npm|pnpm|yarn|bun)\ (-r\ |(--filter|-F|-C|-w)[\ =]\S+\ )*(run\ )?test[\w:-]*
    | (cargo|go|deno|dotnet|mix|swift|mvnw?|gradlew?|rake|rails|just|zig\ build)\ test
    | cargo\ nextest | make\ (test|check)
    )(\ |$)""",
    re.VERBOSE,
)


def runs_tests(command: str, check: str | None) -> bool:
    """Whether the command runs tests and otherwise only reads. `check` is the user's own."""
    if check and command.strip() == check.strip():
        return True
    script = analyse(command)
    texts = [" ".join(word.source for word in unwrapped(part)) for part in script.commands]
    others = [text for text in texts if not _TESTS.match(text)]
    writes = any(each.writes and each.target.value != "/dev/null" for each in script.redirects)
    plain = not (script.problem or writes)
    return plain and len(others) < len(texts) and all(map(is_read_only, others))
