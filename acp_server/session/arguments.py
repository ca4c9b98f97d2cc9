"""Reads the options at the start of a slash command's text, such as `--rounds 5`."""

import io
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field

from acp_server.core.errors import UsageError


@dataclass
class Arguments:
    """A command's options, each with all its values, and the free text after them."""

    text: str
    options: dict[str, list[str]] = field(default_factory=dict)

    def all(self, name: str) -> tuple[str, ...]:
        return tuple(self.options.get(name, ()))

    def number(self, name: str) -> int | None:
        if name not in self.options:
            return None
        value = self.options[name][-1]
        if not (value.isdecimal() and len(value) < 10 and int(value)):
            raise UsageError(f"--{name} needs a whole number above 0, not {value!r}.")
        return int(value)


def read_arguments(
    typed: str, valued: Collection[str] = (), switches: Collection[str] = ()
) -> Arguments:
    """Values are quoted as in a shell. The text is left as typed, and `--` may come before it."""
    found = Arguments(typed.strip())
    while found.text.startswith("--"):
        word, *rest = found.text.split(maxsplit=1)
        name, found.text = word[2:], "".join(rest)
        if not name:
            break
        if name not in (*valued, *switches):
            known = ", ".join(f"--{each}" for each in (*valued, *switches))
            raise UsageError(f"There is no option {word}. This command takes {known}.")
        value, found.text = _first_word(found.text, word) if name in valued else ("", found.text)
        found.options.setdefault(name, []).append(value)
    return found


def _first_word(text: str, option: str) -> tuple[str, str]:
    stream = io.StringIO(text)
    words = shlex.shlex(stream, posix=True)
    words.whitespace_split, words.commenters = True, ""
    try:
        value = words.get_token()
    except ValueError as error:
        raise UsageError(f"Cannot read the value of {option}: {error}.") from error
    if not value:
        raise UsageError(f"{option} needs a value.")
    return value, stream.read().strip()
