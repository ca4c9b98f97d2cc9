"""Parses Markdown with front matter. Fields that are not valid YAML are read as plain text.

Invariant: a field is parsed only when it is asked for, so an unknown or broken one harms no other.
"""

import re
from collections.abc import Iterator
from typing import Any

from acp_server.core.json_text import TOO_DEEP, shallow
from acp_server.core.patterns import lazy_pattern

MOST_ALIASES = 10  # Aliases of aliases multiply: a few lines could fill the memory.
_OPENING = lazy_pattern(r"\s*---+[ \t]*\n")
_CLOSING = lazy_pattern(r"^(?:---+|\.\.\.)[ \t]*$\n?", re.MULTILINE)
_KEY = lazy_pattern(r"""["']?([A-Za-z_][\w -]*?)["']?[ \t]*:(?!//)""")
_BLOCK = lazy_pattern(r"[|>][-+\d]*[ \t]*(#.*)?(\n|$)")
_FLOW_LIST = lazy_pattern(r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]")  # Unlike the glob [a-z]*.[ch].
_COMMENT = lazy_pattern(r"(?:^|\s)#.*")
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = ("", "null", "~")


class Malformed(Exception):
    """The front matter has an error at `line`."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class Page:
    """A Markdown file's front matter and body. Raises `Malformed` for a broken field.

    Keys match regardless of letter case, `-` and `_`.
    """

    def __init__(self, text: str) -> None:
        """`text` has LF line ends."""
        self.body = text.strip()
        self._fields: dict[str, tuple[int, str]] = {}
        opening = _OPENING.match(text)
        if not opening:
            return
        first_line = opening[0].count("\n") + 1
        closing = _CLOSING.search(text, opening.end())
        head = text[opening.end() : closing.start() if closing else None]
        lines = [line for line in head.split("\n") if line.strip()[:1] not in ("", "#")]
        if closing and (not lines or any(_KEY.match(line.lstrip()) for line in lines)):
            self._fields = dict(_fields(head, first_line))
            self.body = text[closing.end() :].strip()
        elif lines and _KEY.match(lines[0].lstrip()):  # Otherwise the dashes are a ruler.
            raise Malformed(first_line - 1, "the front matter has no closing `---`")

    def __contains__(self, key: str) -> bool:
        return bool(self._raw(key).strip())

    def line(self, key: str) -> int:
        return self._fields.get(_plain_key(key), (1, ""))[0]

    def text(self, key: str) -> str:
        """A field as prose. Unquoted, it may hold `: `, `#` and brackets, which YAML misreads."""
        raw = self._raw(key).strip()
        if _BLOCK.match(raw):
            return self._block(key, raw)
        if raw[:1] in ("'", '"'):
            try:
                return str(self.value(key)).strip()
            except Malformed:  # Quotes inside quotes, or only some words quoted.
                raw = raw[1:-1] if raw[0] == raw[-1] else raw
        return "" if raw in _NOTHING else " ".join(line.strip() for line in raw.split("\n"))

    def word(self, key: str) -> str:
        return _unquoted(_COMMENT.sub("", self.text(key)))

    def flag(self, key: str, default: bool = False) -> bool:
        word = self.word(key).lower()
        if word not in (*_TRUTH, *_NOTHING):
            raise Malformed(self.line(key), f"`{key}` must be true or false, not {word!r}")
        return _TRUTH.get(word, default)

    def items(self, key: str, spaces: bool = False) -> tuple[str, ...]:
        """A list in any style, or items between commas or, if allowed, `spaces`."""
        raw = self._raw(key).strip()
        raw = self._block(key, raw) if _BLOCK.match(raw) else raw
        lines = (_without_comment(line).strip() for line in raw.split("\n"))
        joined = "\n".join(re.sub(r"^-(\s+|$)", "", line) for line in lines).strip()
        if _FLOW_LIST.fullmatch(joined):
            joined = joined[1:-1]
        try:
            pieces = [_unquoted(piece) for piece in split_items(joined, spaces)]
            # A quoted string may be a whole list.
            items = [item for piece in pieces for item in split_items(piece, spaces)]
        except ValueError as error:
            raise Malformed(self.line(key), f"`{key}` has {error}") from error
        return tuple(item for item in items if item not in _NOTHING)

    def value(self, key: str) -> Any:
        """A field as YAML reads it, for nested data."""
        import yaml

        text = f"field: {self._raw(key)}".expandtabs(2)
        try:
            aliases = (t for t in yaml.scan(text) if isinstance(t, yaml.AliasToken))
            if text.count("*") > MOST_ALIASES and len(list(aliases)) > MOST_ALIASES:
                raise Malformed(self.line(key), f"`{key}` has more than {MOST_ALIASES} aliases")
            return shallow(yaml.safe_load(text)["field"])
        except (yaml.YAMLError, RecursionError, ValueError, TypeError) as error:
            mark = getattr(error, "problem_mark", None)
            cause = getattr(error, "problem", None) or "it is not YAML"
            if isinstance(error, RecursionError) or str(error) == TOO_DEEP:
                cause = TOO_DEEP
            line = self.line(key) + (mark.line if mark else 0)
            raise Malformed(line, f"`{key}`: {cause}") from error

    def _block(self, key: str, raw: str) -> str:
        lines = (line.strip() for line in self._raw(key).split("\n")[1:])
        return ("\n" if raw[0] == "|" else " ").join(lines).strip()

    def _raw(self, key: str) -> str:
        return self._fields.get(_plain_key(key), (1, ""))[1]


def split_items(text: str, spaces: bool) -> list[str]:
    """Split outside quotes and brackets: `Bash(git add, rm)` and `*.{a,b}` are one item each."""
    items, depth, quote = [""], 0, ""
    for character in text:
        if quote:
            quote = "" if character == quote else quote
        elif character in "'\"" and not items[-1].strip():
            quote = character
        elif character in "({[":
            depth += 1
        elif character in ")}]":
            depth = max(depth - 1, 0)
        elif not depth and (character in ",\n" or (spaces and character.isspace())):
            items.append("")
            continue
        items[-1] += character.replace("\n", " ")
    if depth or quote:
        raise ValueError(f"an unclosed {'quote' if quote else 'bracket'}")
    return [item.strip() for item in items if item.strip()]


def _fields(head: str, first_line: int) -> Iterator[tuple[str, tuple[int, str]]]:
    """Yield each field's key, line number and raw value.

    A line that is not a key at the margin belongs to the field above it.
    """
    lines = head.rstrip().split("\n")
    keyed = (line for line in lines if _KEY.match(line.lstrip()))
    margin = next((line[: len(line) - len(line.lstrip())] for line in keyed), "")
    key, start, value = "", first_line, ""
    for number, line in enumerate((line.removeprefix(margin) for line in lines), first_line):
        if found := _KEY.match(line):
            yield key, (start, value)
            key, start, value = _plain_key(found[1]), number, line[found.end() :]
        else:
            value += "\n" + ("" if line.startswith("#") else line)
    yield key, (start, value)


def _plain_key(key: str) -> str:
    return re.sub("[-_]", "", key).lower()


def _without_comment(line: str) -> str:
    """Remove a line's comment. A `#` inside quotes or parentheses does not start one."""
    for found in re.finditer(r"(?:^|\s)#", line):
        before = line[: found.start()]
        if before.count("(") <= before.count(")") and before.count('"') % 2 == 0:
            return before
    return line


def _unquoted(text: str) -> str:
    text = text.strip()
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if quoted else text
