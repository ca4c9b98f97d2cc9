"""A skill's text with its arguments filled in, and the commands that it wants run.

Invariant: an argument is only ever text. It adds no command, and is one word inside a command.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping

from acp_server.config.extensions.catalog import Skill
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern

_COMMAND = lazy_pattern(r"(?<![^\s(\"'*:])!`([^`\n]+)`")
_FENCED = lazy_pattern(r"^[ \t]*(`{3,})([^`\n]*)\n(.*?)^[ \t]*\1[ \t]*$", re.MULTILINE | re.DOTALL)
_FILE_RULE = lazy_pattern(r"(?i)(read|edit|write|multiedit|grep|glob)\(\s*")
_WORD_WITH_VARIABLE = lazy_pattern(r"(?<=[\s(])\$\{?\w+\}?[^\s:)*]*")
_PLACEHOLDER = lazy_pattern(
    r"\$(?:ARGUMENTS\[([0-9]{1,4})\]|([0-9]{1,4})\b|\{(\w+)\}|([A-Za-z_]\w*))"
)


class Inline(Data):
    """A command in a skill's text, to be replaced by its output."""

    command: str


def fill(skill: Skill, arguments: str, variables: Mapping[str, str]) -> list[str | Inline]:
    words = split_arguments(arguments)
    named = dict(
        zip(skill.argument_names, [*words, *[""] * len(skill.argument_names)], strict=False)
    )
    variables = {**variables, **skill.variables}
    taken = False

    def value(found: re.Match[str], in_command: bool) -> str:
        nonlocal taken
        index, name = found[1] or found[2], found[3] or found[4]
        if index and int(index) < len(words):
            values = [words[int(index)]]
        elif name == "ARGUMENTS":
            values = words if in_command else [arguments]
        elif name in named or name in variables:
            values = [(variables | named)[name]]
        else:
            return found[0]  # A price, or the shell's own variable.
        taken |= name not in variables
        return _quoted(values, found.string[: found.start()]) if in_command else values[0]

    pieces: list[str | Inline] = [
        Inline(_PLACEHOLDER.sub(lambda found: value(found, True), piece.command))
        if isinstance(piece, Inline)
        else _PLACEHOLDER.sub(lambda found: value(found, False), piece)
        for piece in _pieces(skill.body)
        if piece
    ]
    return [*pieces, f"\n\nARGUMENTS: {arguments}"] if arguments and not taken else pieces


def fill_rules(rules: Iterable[str], variables: Mapping[str, str]) -> tuple[str, ...]:
    """A skill's permission rules, with variables such as `${CLAUDE_PLUGIN_ROOT}` filled in."""

    def value(found: re.Match[str]) -> str:
        text = variables.get(found[3] or found[4], found[0])
        # In a rule for files, an absolute path starts with two slashes.
        starts_path = _FILE_RULE.fullmatch(found.string[: found.start()])
        return f"/{text}" if starts_path and text.startswith("/") else text

    def as_in_command(found: re.Match[str]) -> str:
        text = variables.get(found[3] or found[4])
        return found[0] if text is None else _quoted([text], found.string[: found.start()])

    filled = []
    for rule in rules:
        filled.append(_PLACEHOLDER.sub(value, rule))
        # A value with a space is quoted in a command, and a rule must spell it the same way.
        if rule.startswith("Bash(") and _PLACEHOLDER.sub(as_in_command, rule) != filled[-1]:
            in_quotes = _WORD_WITH_VARIABLE.sub(r'"\g<0>"', rule)
            filled += (_PLACEHOLDER.sub(as_in_command, form) for form in (rule, in_quotes))
            filled.append(_PLACEHOLDER.sub(value, in_quotes))
    return tuple(filled)


def split_arguments(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:  # An apostrophe.
        return text.split()


def _pieces(body: str) -> Iterator[str | Inline]:
    """Split a skill into text and commands. A code block with other text too is only an example."""
    done = 0
    for block in _FENCED.finditer(body):
        yield from _with_commands(body[done : block.start()])
        if block[2].strip() == "!":
            yield Inline(block[3].strip())
        elif _COMMAND.sub("", block[3]).strip():
            yield block[0]
        else:
            yield from _with_commands(block[0])
        done = block.end()
    yield from _with_commands(body[done:])


def _with_commands(text: str) -> Iterator[str | Inline]:
    return (Inline(piece) if n % 2 else piece for n, piece in enumerate(_COMMAND.split(text)))


def _quoted(words: list[str], before: str) -> str:
    """Quote words for the shell. A quote that the command has opened is closed around them."""
    quote, escaped = "", False
    for character in before:
        if not escaped and character in (quote or "'\""):
            quote = "" if quote else character
        escaped = not escaped and character == "\\" and quote != "'"
    text = shlex.quote(" ".join(words)) if quote else shlex.join(words)
    return text if text == " ".join(words) else f"{quote}{text}{quote}"
