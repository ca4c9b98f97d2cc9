"""Draws the rows of a diff, with the syntax colours of the file's language.

Sixteen colours leave none for backgrounds. So a removed line is all red, an added one has syntax
colours behind a green gutter, and the lines around them are dim.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath

from rich.syntax import Syntax
from rich.text import Text

from acp_server.core.diffs import DiffLine
from acp_server.core.effects import Change, split_lines
from acp_server.core.text import inert
from acp_server.terminal.hunks import hunks_of
from acp_server.terminal.markup import Hanging, Lined, Lines, highlighted, plain, to_lines

BLOCK = 400  # Lines that are coloured at once. A string that spans two blocks has wrong colours.
LARGEST_BLOCK = 60_000  # Characters. More is generated text, and would be slow to colour.
UNRUN = "!"
_GUTTERS = {"+": "bold green", "-": "red", " ": "dim"}


class Source:
    """A file's text, coloured as far as it is looked at."""

    def __init__(self, path: str, text: str | None) -> None:
        self.lines = split_lines(text or "")
        self._name = PurePath(path).name
        self._blocks: dict[int, Sequence[Text]] = {}

    def coloured(self, number: int) -> Text | None:
        """The line with this number, from 1. None if there are no colours for it."""
        block, index = divmod(number - 1, BLOCK)
        if block not in self._blocks:
            code, language = "".join(self.lines[block * BLOCK :][:BLOCK]), _language(self._name)
            known = language and len(code) <= LARGEST_BLOCK
            self._blocks[block] = list(highlighted(code, language).split()) if known else []
        line = next(iter(self._blocks[block][index:]), None)
        # A lexer may drop or rewrite text, and a diff must show what is there.
        text = inert(self.lines[number - 1]).removesuffix("\n").expandtabs(4)
        return (
            Text(text, spans=line.spans[:], overflow="fold")
            if line and line.plain == text
            else None
        )


@lru_cache(maxsize=256)
def _language(name: str) -> str:
    language = Syntax.guess_lexer(name)
    if language == "default":  # With code it goes by the whole name, but loads every lexer first.
        language = Syntax.guess_lexer(name, code=" ")
    return "" if language in ("default", "text") else language


@dataclass
class DiffRow(Lined):
    """One line of a diff. It is coloured only once it is drawn."""

    row: DiffLine
    source: Source
    unrun: bool = False
    _drawn: tuple[int, Lines] | None = None

    def lines(self, width: int) -> Lines:
        if not self._drawn or self._drawn[0] != width:
            self._drawn = width, self._draw(width)
        return self._drawn[1]

    def _draw(self, width: int) -> Lines:
        sign, number, text = self.row
        body = self.source.coloured(number) if sign != "-" else None
        body = body or plain(
            text.removesuffix("\n") or " ", {"+": "green", "-": "red"}.get(sign, "")
        )
        if sign == " ":
            body.stylize("dim")
        elif not text.endswith("\n"):
            body.append("  (no newline)", "dim")
        gutter = f"{UNRUN if self.unrun else ''}{number:>{4 - self.unrun}} {sign} "
        style = "bold yellow" if self.unrun else _GUTTERS[sign]
        return to_lines(Hanging(gutter, style, body), width)


def diff_rows(
    rows: Sequence[DiffLine], source: Source, unrun: Container[int] = ()
) -> Iterator[DiffRow]:
    """`source` is the text after the change, and `unrun` holds the lines that no test ran."""
    return (DiffRow(row, source, row.sign != "-" and row.number in unrun) for row in rows)


def change_rows(change: Change, numbered: bool = False) -> Iterator[DiffRow | Text]:
    """All hunks of a change. With `numbered`, each of several has a heading."""
    hunks, source = hunks_of(change), Source(change.path, change.after)
    for index, hunk in enumerate(hunks):
        if numbered and len(hunks) > 1:
            yield Text(f"Hunk {index + 1} of {len(hunks)}", "cyan")
        elif index:
            yield Text("   ⋮", "dim")
        yield from diff_rows(hunk.rows, source)
