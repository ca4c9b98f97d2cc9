"""Turns untrusted text into Rich renderables, escaping control characters with `inert`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import markdown
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.segment import Segment
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme

from acp_server.core.text import inert

# The terminal's own sixteen colours, which suit its background whether that is dark or light.
_THEME = Theme(
    {"markdown.code": "cyan", "markdown.item.bullet": "dim", "markdown.block_quote": "dim"}
    | {f"markdown.h{level}": "bold" for level in range(1, 7)}
)
_CONSOLE = Console(theme=_THEME, markup=False, emoji=False, highlight=False, tab_size=4)
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_PARSER.disable(["reference", "image"])  # Both then show as they were written.

SLICE = 40  # Lines of code.

Lines = list[list[Segment]]


class Lined(ABC):
    """A renderable that lays out its own lines.

    Nesting these saves Rich from measuring every piece at every level.
    """

    @abstractmethod
    def lines(self, width: int) -> Lines: ...

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in self.lines(options.max_width):
            yield from (*line, Segment.line())


def to_lines(renderable: RenderableType, width: int) -> Lines:
    width = max(width, 8)
    match renderable:
        case Lined():
            return renderable.lines(width)
        case Group():
            return [line for part in renderable.renderables for line in to_lines(part, width)]
        case Text(spans=[], plain=text) if text.isprintable() and 0 < renderable.cell_len <= width:
            return [[Segment(text, _CONSOLE.get_style(renderable.style or "none"))]]
        case Text(plain=text, style="") if text.isprintable() and 0 < renderable.cell_len <= width:
            return [list(renderable.render(_CONSOLE))]
    options = _CONSOLE.options.update(width=width, height=None)
    return _CONSOLE.render_lines(renderable, options, pad=False)


def plain(text: str, style: str = "") -> Text:
    return Text(inert(text), style, overflow="fold")


def single(*parts: tuple[str, str]) -> Text:
    """One line from pairs of text and style, cut where it does not fit."""
    safe = ((inert(text).replace("\n", " "), style) for text, style in parts)
    return Text.assemble(*safe, no_wrap=True, overflow="ellipsis")


def highlighted(code: str, language: str) -> Text:
    text = Syntax("", language or "text", theme="ansi_dark").highlight(inert(code))
    text.remove_suffix("\n")
    text.no_wrap, text.overflow, text.justify = False, "fold", "default"
    return text


@dataclass
class Hanging(Lined):
    """A mark before the first line, with the other lines indented to match."""

    mark: str
    style: str
    body: RenderableType

    def lines(self, width: int) -> Lines:
        mark = Segment(self.mark, _CONSOLE.get_style(self.style or "none"))
        indent = Segment(" " * len(self.mark))
        body = to_lines(self.body, width - len(self.mark))
        return [[indent if index else mark, *line] for index, line in enumerate(body)]


@dataclass
class KeyHints(Lined):
    """Keys and what they do, wrapped only between one and the next."""

    keys: dict[str, str]
    wrap: bool = True  # Otherwise those that do not fit are left out.

    def lines(self, width: int) -> Lines:
        rows = [Text()]
        for key, words in self.keys.items():
            hint = single((key, "bold cyan"), (f" {words}", "dim"))
            if rows[-1] and rows[-1].cell_len + 2 + hint.cell_len > width:
                rows.append(Text())
            rows[-1].append("  " if rows[-1] else "").append(hint)
        return to_lines(Group(*rows) if self.wrap else rows[0], width)


@dataclass
class Prose(Lined):
    """Markdown, drawn a block at a time, so that a growing message redraws only its last block."""

    source: str

    def lines(self, width: int) -> Lines:
        lines = inert(self.source).split("\n")
        tops = [token for token in _PARSER.parse("\n".join(lines)) if token.level == 0]
        starts = [0, *[token.map[0] for token in tops if token.map][1:]]
        drawn: Lines = []
        for start, end in pairwise([*starts, len(lines)]):
            source = "\n".join(lines[start:end])
            growing = end == len(lines) and tops and _is_open_fence(tops[-1], source)
            drawn += [[]] if start else []
            drawn += _growing_code(tops[-1], width) if growing else _block(source, width)
        return drawn


def _is_open_fence(token: Token, source: str) -> bool:
    return token.type == "fence" and not source.rstrip().endswith(token.markup)


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Hanging("  ", "", highlighted(str(self.text), self.lexer_name))


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Markdown(markdown.Markdown):
    elements: ClassVar = markdown.Markdown.elements | {
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
    }


@lru_cache(maxsize=256)
def _slice(code: str, language: str, width: int) -> Lines:
    return to_lines(Hanging("  ", "", highlighted(code, language)), width)


def _growing_code(fence: Token, width: int) -> Lines:
    """Draw an unfinished code block in slices, so that only the last is highlighted again.

    A string that spans two slices has the wrong colour until the fence closes.
    """
    lines, language = fence.content.rstrip().split("\n"), fence.info.strip().partition(" ")[0]
    slices = ("\n".join(lines[at : at + SLICE]) + "\n" for at in range(0, len(lines), SLICE))
    return [line for code in slices for line in _slice(code, language, width)]


@lru_cache(maxsize=4096)
def _block(source: str, width: int) -> Lines:
    shown = _Markdown("", hyperlinks=False)  # A link shows where it leads.
    shown.parsed = _PARSER.parse(source)
    for token in (child for parent in shown.parsed for child in parent.children or ()):
        token.content = inert(token.content)  # An entity such as &#x202e; has just been decoded.
        if token.type == "softbreak":
            token.type = "hardbreak"
    lines = to_lines(shown, width)
    filled = [index for index, line in enumerate(lines) if any(s.text.strip() for s in line)]
    return lines[filled[0] : filled[-1] + 1] if filled else []
