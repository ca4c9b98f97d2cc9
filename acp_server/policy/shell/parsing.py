"""From a command's text to its simple commands and redirects.

tree-sitter's grammar is made for highlighting, and reads some odd input differently from bash. So
only listed constructs are accepted, and each word and each gap between words is checked again.
"""

import re
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.policy.shell.words import UNKNOWN, Word, read_word
from acp_server.source.syntax import parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

LONGEST = 10_000

_GROUPS = frozenset(
    {"program", "list", "pipeline", "subshell", "compound_statement", "negated_command"}
    | {"if_statement", "elif_clause", "else_clause", "do_group", "variable_assignments"}
)
_ODD_TEXT = lazy_pattern(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]|[^\S \t\n]|\ufeff|\S\\\n\S")
_SPACE = re.compile(rb"(?:[ \t]|\\\n)*")
_SPACE_OR_LINES = re.compile(rb"(?:[ \t\n]|\\\n)*")
_VARIABLE = lazy_pattern(r"\$[\w?$#@*!-]\w*|\$\{#?\w+(?:(?::?[-+?]|##?|%%?)[\w./*:-]*)?\}")
_ARITHMETIC = lazy_pattern(r"\$\(\([\d\s+*/%-]*\)\)")  # A name in it could hold a command.
_INERT = {
    "word": lazy_pattern(r"(?:[^\s'\"\\$`;&|<>()]|\\[^\n])*"),
    "string_content": lazy_pattern(r'(?:[^"\\$`]|\\.)*', re.DOTALL),
    "raw_string": lazy_pattern(r"'[^']*'"),
    "ansi_c_string": lazy_pattern(r"\$'(?:[^'\\]|\\[^'\\c])*'"),
    "number": lazy_pattern(r"-?\w+"),
    "brace_expression": lazy_pattern(r"\{\d+\.\.\d+\}"),
    "simple_expansion": _VARIABLE,
    "expansion": _VARIABLE,
    "arithmetic_expansion": _ARITHMETIC,
    '"': lazy_pattern(r'\s*"'),
}
_KEYWORDS = frozenset({"coproc", "{", "}", "!", "[[", "if", "then", "do", "for", "while", "case"})


class Simple(Data):
    """One program with its arguments. It has no words if it only sets variables."""

    words: tuple[Word, ...]
    assignments: tuple[str, ...] = ()  # As written: NAME=value.
    repeats: bool = False


class Redirect(Data):
    """A redirect to or from a file."""

    target: Word
    writes: bool
    appends: bool = False


class Script(Data):
    """A command line's simple commands and redirects.

    With a `problem`, the lists hold only what could be found: enough to deny, never to allow.
    """

    commands: tuple[Simple, ...] = ()
    redirects: tuple[Redirect, ...] = ()
    problem: str = ""
    parsed: bool = True  # False if it is not even valid, to the grammar.
    values: tuple[tuple[str, Word], ...] = ()  # What it gives to variables, in order.


@lru_cache(maxsize=64)
def analyse(command: str) -> Script:
    source = command[:LONGEST]
    root = parse("bash", source).root_node
    reader = _Reader(source.encode(errors="replace"))
    try:
        reader.statement(root)
    except RecursionError:
        return Script(problem="it is nested too deeply", parsed=False)
    found = tuple(reader.commands), tuple(reader.redirects)
    values = tuple(reader.values)
    if len(command) > LONGEST:
        return Script(*found, f"it is longer than {LONGEST:,} characters", parsed=False)
    if root.has_error:
        return Script(*found, "it could not be parsed", parsed=False)
    if _ODD_TEXT.search(command) or reader.source[: root.start_byte].strip():
        return Script(*found, "it holds unusual characters", values=values)
    return Script(*found, reader.problem, values=values)


class _Reader:
    def __init__(self, source: bytes) -> None:
        self.source = source
        self.commands: list[Simple] = []
        self.redirects: list[Redirect] = []
        self.values: list[tuple[str, Word]] = []
        self.problem = ""
        self._loops = 0

    def statement(self, node: "Node") -> None:
        match node.type:
            case "command" | "declaration_command" | "unset_command":
                self._command(node)
            case "variable_assignment":
                self.commands.append(Simple((), (self._assignment(node),)))
            case "redirected_statement":
                self._redirected(node)
            case "test_command":
                self._test(node)
            case "for_statement" | "while_statement":
                self._loop(node)
            case "comment":
                if self.source[: node.start_byte][-1:] not in b" \t\n;":
                    self._give_up(node)
            case kind if kind in _GROUPS and not text_of(node).startswith("(("):
                self._group(node)
            case _:
                self._give_up(node)

    def _group(self, node: "Node") -> None:
        self._check_gaps(node, _SPACE_OR_LINES)
        for child in node.named_children:
            self.statement(child)

    def _give_up(self, node: "Node") -> None:
        self._doubt(node)
        for child in node.named_children:
            self.statement(child)

    def _doubt(self, node: "Node") -> None:
        self.problem = self.problem or f"its {node.type.replace('_', ' ')} cannot be checked"

    def _check_gaps(self, node: "Node", allowed: re.Pattern[bytes], apart: bool = False) -> None:
        """Check that only `allowed` text lies between a node's children.

        `apart`: bash would read two children that touch as one word.
        """
        position = node.start_byte
        for index, child in enumerate(node.children):
            gap = self.source[position : child.start_byte]
            touches = apart and index and not gap and not text_of(child).startswith(("<", ">", "&"))
            if touches or not allowed.fullmatch(gap):
                self._doubt(node)
            position = child.end_byte
        if not allowed.fullmatch(self.source[position : node.end_byte]):
            self._doubt(node)

    def _command(self, node: "Node") -> None:
        self._check_gaps(node, _SPACE, apart=True)
        words: list[Word] = []
        assignments = []
        for child in node.children:
            if child.type.endswith("_redirect"):
                words += self._redirect(child)
            elif child.type == "variable_assignment" and not words:
                assignments.append(self._assignment(child))
            elif child.type == "variable_assignment":
                words.append(read_word(self._assignment(child)))
            else:
                words.append(self._word(child))
        if words and (words[0].source in _KEYWORDS or re.match(r"\w+(\[|\+?=)", words[0].source)):
            self._doubt(node)
        self.commands.append(Simple(tuple(words), tuple(assignments), self._loops > 0))

    def _assignment(self, node: "Node") -> str:
        self._check_gaps(node, re.compile(b""))
        if not re.match(r"[A-Za-z_]\w*\+?=", text_of(node), re.ASCII):
            self._doubt(node)
        if value := node.child_by_field_name("value"):
            self.values.append((text_of(node).partition("=")[0], self._word(value)))
        return text_of(node)

    def _word(self, node: "Node") -> Word:
        word = read_word(text_of(node))
        if word.value is None:
            self._expansions(node)
        return word

    def _expansions(self, node: "Node") -> None:
        text = text_of(node)
        if node.type in ("command_name", "concatenation", "string"):
            self._check_gaps(node, _SPACE_OR_LINES if node.type == "string" else re.compile(b""))
            for child in node.children:
                self._expansions(child)
        elif node.type in ("command_substitution", "process_substitution"):
            # Within backquotes, bash unescapes the text before it parses it.
            if text.lstrip().startswith("$((") or (
                text[-1] == "`" and re.search(r"[\\`'\"#]", text.strip()[1:-1])
            ):
                self._doubt(node)
            self._group(node)
        elif node.type not in _INERT or not _INERT[node.type].fullmatch(text.lstrip(" ") or text):
            self._give_up(node)

    def _redirected(self, node: "Node") -> None:
        self._check_gaps(node, _SPACE, apart=True)
        if body := node.child_by_field_name("body"):
            self.statement(body)
        last = len(self.commands) - 1
        for child in node.children[1 if body else 0 :]:
            # The grammar gives a redirect the arguments that follow it.
            extra = self._redirect(child)
            if extra and body and last >= 0 and self.commands[last].words:
                found = self.commands[last]
                self.commands[last] = Simple(
                    (*found.words, *extra), found.assignments, found.repeats
                )
            elif extra:
                self._doubt(child)
                self.commands.append(Simple(tuple(extra)))

    def _redirect(self, node: "Node") -> list[Word]:
        """Record a redirect, and return the words in it that belong to the command."""
        if node.type == "heredoc_redirect":
            return self._heredoc(node)
        self._check_gaps(node, _SPACE)
        operator = next((child.type for child in node.children if not child.is_named), "")
        targets = [child for child in node.named_children if child.type != "file_descriptor"]
        if any(a.end_byte == b.start_byte for a, b in pairwise(targets)):
            self._doubt(node)
        words = [self._word(child) for child in targets]
        if operator in (">&-", "<&-") or not words:
            return words
        copies = operator in (">&", "<&") and re.fullmatch(r"\d+-?|-", words[0].source)
        if not copies and operator != "<<<" and targets[0].type != "process_substitution":
            self.redirects.append(Redirect(words[0], ">" in operator, ">>" in operator))
        return words[1:]

    def _heredoc(self, node: "Node") -> list[Word]:
        words: list[Word] = []
        for index, child in enumerate(node.children):
            field = node.field_name_for_child(index)
            if field == "redirect":
                words += self._redirect(child)
            elif field == "argument":
                words.append(self._word(child))
            elif child.is_named and not child.type.startswith(("heredoc_", "file_descriptor")):
                self.statement(child)
            elif child.type == "heredoc_body":
                for inner in child.named_children:
                    if inner.type == "command_substitution":
                        self._expansions(inner)
        if not self._is_plain_heredoc(node):
            self._doubt(node)
        return words

    def _is_plain_heredoc(self, node: "Node") -> bool:
        """Whether bash ends it where the grammar did, and runs nothing within it."""
        first, *lines = text_of(node).split("\n")
        start = re.match(r"""\d*<<(-?)[ \t]*(['"]?)(\w+)\2(?:[ \t]|$)(.*)""", first)
        if not start or not lines or "<<" in start[4] or "\\" in start[4]:
            return False
        head = [child for child in node.children if not child.type.startswith("heredoc_")]
        if head[-1].end_point[0] != node.start_point[0]:
            return False
        lines = [line.lstrip("\t") for line in lines] if start[1] else lines
        ends_here = lines[-1] == start[3] and not any(x.startswith(start[3]) for x in lines[:-1])
        expands = not start[2] and re.search(r"`|\$[({\[]|\\\n", "\n".join(lines))
        return ends_here and not expands and self.source[node.end_byte :][:1] in b"\n"

    def _test(self, node: "Node") -> None:
        """Record a `[ ... ]` test.

        To bash `[` is a plain command, so the `>` of `[ a > b ]` is a redirect.
        """
        text = text_of(node)
        words = re.findall(r"""(?:"[^"]*"|'[^']*'|[^\s"'])+""", text)
        plain = " ".join(words) == text and words[0] == "[" and words[-1] == "]"
        if not plain or re.search(r"[<>;&|()`\\#]|\$[{\[']", text):
            self._give_up(node)
        self.commands.append(Simple((Word("test", "test"), *map(read_word, words[1:-1]))))

    def _loop(self, node: "Node") -> None:
        self._check_gaps(node, _SPACE_OR_LINES)
        self._loops += 1
        name = ""
        for index, child in enumerate(node.children):
            field = node.field_name_for_child(index)
            if field == "variable":
                name = text_of(child)
                self.commands.append(Simple((), (f"{name}={UNKNOWN.source}",)))
            elif field == "value":
                self.values.append((name, self._word(child)))
            elif child.is_named:
                self.statement(child)
        self._loops -= 1
