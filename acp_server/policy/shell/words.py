"""One word of a command, without its quotes."""

import glob
import re

from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern

_PIECE = lazy_pattern(
    r"""(?P<bare>[^\s'"\\$`;&|<>()]+|\$$)
      | \\(?P<escaped>[^\n])
      | '(?P<single>[^']*)'
      | "(?P<double>(?:[^"\\$`]|\\.|\$(?=["\s|)/]))*)"
    """,
    re.VERBOSE | re.DOTALL,
)
# Braces, character classes and other people's homes: bash expands them, and we do not.
_EXPANDED = lazy_pattern(r"\{.*(,|\.\.).*\}|\[.*\]|^~[^/]|^\w+=(.*:)?~", re.DOTALL)


class Word(Data):
    """A shell word as written, and its value once quotes are removed."""

    source: str
    value: str | None  # None if only running the command would tell.
    pattern: str | None = None  # For `glob`, if the shell expands it to files or to the home.

    @property
    def text(self) -> str:
        return self.source if self.value is None else self.value


UNKNOWN = Word("…", None)


def read_word(source: str) -> Word:
    value = pattern = unquoted = ""
    position = 0
    while position < len(source):
        piece = _PIECE.match(source, position)
        if not piece or not piece.lastgroup:
            return Word(source, None)
        text, bare = piece[piece.lastgroup], piece.lastgroup == "bare"
        if piece.lastgroup == "double":
            text = re.sub(r'\\([$`"\\])|\\\n', lambda found: found[1] or "", text)
        value += text
        pattern += text if bare else glob.escape(text)
        unquoted += text if bare else "\0"
        position = piece.end()
    if unquoted.count("{") > 20 or _EXPANDED.search(unquoted):
        return Word(source, None)
    if unquoted.startswith("~"):
        return Word(source, value, pattern)
    if "*" in unquoted or "?" in unquoted:
        return Word(source, value, re.sub("^~", "[~]", pattern))
    return Word(source, value)
