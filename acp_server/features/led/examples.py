"""Reads the statements that samples are tried with, from the request and the model."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from acp_server.core.messages import Data
from acp_server.features.led.ranking import is_english
from acp_server.source import syntax
from acp_server.source.splicing import closed_blocks

MOST_STATEMENTS = 10
SCRIPT_ASSERT = "assert.deepEqual"
_EQUALITIES = r"assert\.(deep)?(strict)?equal"
_STRING = r"b?'(?:\\.|[^'\\])*'" r'|b?"(?:\\.|[^"\\])*"'
_PIECE = re.compile(rf"{_STRING}|.", re.DOTALL)
_CALL_START = re.compile(r"(?<![\w.$])(?:new )?[A-Za-z_$][\w.$]*\(", re.ASCII)
_VALUE_START = re.compile(r"""(?<![\w.,'"])(?:b?['"]|[\[{(]|-?\d|[Tt]rue|[Ff]alse|None|null)""")
_VALUE_END = re.compile(r"`?[.,;:)]?(\s|$)")
_RESULT = re.compile(r"(\b(be|is|as|of|and|get|expect|return\w*|giv\w+|yields?)|[=>→:])[ `]*$")
_NO_RESULT = re.compile(r"\b(if|when|unless|never|raise|throw)\b|(should not|n't|!=)")
_WISH = re.compile("should|expect|want")
LONGEST = 300  # Characters of one quoted call or value.
NEAR = 60  # Characters between a call and a value that may be its result.


class Example(Data):
    """A statement to try the code with: the model's, or a call that the request quotes."""

    statement: str
    from_request: bool = False  # The request itself holds its input, and an assert's result.
    call: str = ""  # The request's call, if the statement was read from the request.

    @property
    def is_assert(self) -> bool:
        return self.statement.startswith(("assert ", SCRIPT_ASSERT))


def examples_in(reply: str, request: str, language: str = "python") -> list[Example]:
    """The statements of a reply that was asked for asserts, as far as they parse.

    Definitions and imports are left out: the model may write the code itself, or invent a module.
    """
    code = "\n".join(closed_blocks(reply) or [reply])
    found = _in_python(code, request) if language == "python" else _in_script(code, request)
    return list(dict.fromkeys(found))[:MOST_STATEMENTS]


def quoted_in(request: str, language: str) -> list[Example]:
    """The request's own examples: each call that it quotes, and an assert for each value after it.

    A bug report names the wrong result as well as the right one, and `Trying` tells them apart by
    running the old code.
    """
    found: list[Example] = []
    at, english = 0, is_english(re.sub(rf"{_STRING}|\(.*?\)|\w+_\w+", "", request))
    while start := _CALL_START.search(request, at):
        call = _expression(request, start.start())
        at = start.start() + len(call) if call else start.end()
        if not call or not _has_values(call, language):
            continue
        following = _CALL_START.search(request, at)
        values = _values(request[at : following.start() if following else None], language, english)
        if len(values) > 1 and request[: start.start()].endswith(") and "):
            values = []  # "f(1) and f(2) give 3 and 4"
        form = "assert {} == {}" if language == "python" else f"{SCRIPT_ASSERT}({{}}, {{}})"
        found += (Example(x, True, call) for x in (call, *(form.format(call, v) for v in values)))
    return list(dict.fromkeys(found))[:MOST_STATEMENTS]


def bare(code: str) -> str:
    """Code without its spaces, and with one kind of quote."""
    return re.sub(r"\s", "", code).replace('"', "'")


def _in_python(code: str, request: str) -> Iterator[Example]:
    lines = code.split("\n")
    nodes: list[ast.stmt] = []
    for end in range(len(lines), 0, -1):
        with suppress(SyntaxError, ValueError, RecursionError):
            nodes = ast.parse("\n".join(lines[:end])).body
            break
    tests = [n.body for n in nodes if isinstance(n, ast.FunctionDef) and n.name.startswith("test")]
    for node in tests[0] if tests else nodes:
        match node:
            case ast.Assert(ast.Compare(call, [ast.Eq() | ast.Is()], [result])):
                given = _is_given(ast.unparse(call), ast.unparse(result), request)
                yield Example(ast.unparse(node), given)
            case ast.Assert() | ast.Assign() | ast.Expr():
                yield Example(ast.unparse(node))


def _in_script(code: str, request: str) -> Iterator[Example]:
    for node in syntax.parse("javascript", code).root_node.named_children:
        text = syntax.text_of(node).rstrip(";")
        is_statement = node.type in ("expression_statement", "lexical_declaration")
        if node.has_error or not is_statement or re.search(r"require\(|=>|function", text):
            continue
        listed = node.named_children[0].child_by_field_name("arguments")
        if not re.match(_EQUALITIES, text, re.IGNORECASE):
            yield from [Example(text)] * (not text.startswith(("assert", "console")))
        elif listed and listed.named_child_count > 1:
            call, result = map(syntax.text_of, listed.named_children[:2])
            yield Example(f"{SCRIPT_ASSERT}({call}, {result})", _is_given(call, result, request))


def _expression(text: str, start: int) -> str:
    """The text from `start` to the end of its brackets or string, with any `.more()` after it."""
    depth, text = 0, text[start : start + LONGEST]
    for piece in _PIECE.finditer(text):
        depth += (piece[0] in "([{") - (piece[0] in ")]}")
        goes_on = re.match(r"[(\[]|\.[A-Za-z_]|[A-Za-z0-9_$]|\.\d", text[piece.end() :])
        if depth <= 0 and not goes_on and not text[: piece.end()].endswith(("new", "new ")):
            return text[: piece.end()]
    return ""


def _has_values(call: str, language: str) -> bool:
    """Whether it is code that can run, and not a signature such as `take(n, seq=None)`."""
    is_signature = re.fullmatch(r"[\w.$]+\((\*{0,2}(?!None|null)[a-z_]\w*([,=].*)?)?\)", call)
    return not is_signature and not syntax.parse(language, call).root_node.has_error


def _values(text: str, language: str, english: bool) -> list[str]:
    """The first two literals that the text after a call gives as its result."""
    values: list[str] = []
    at = 0
    while len(values) < 2 and (start := _VALUE_START.search(text, at)):
        value, before = _expression(text, start.start()), text[at : start.start()]
        at = start.start() + max(len(value), 1)
        clause = re.split(r"[.;] ", before)[-1]
        if len(before) > NEAR or _NO_RESULT.search(clause):
            break
        # In another language, only a value that follows at once can be trusted.
        leads_in = _RESULT.search(clause) or (not english and len(before.split()) < 4)
        if not leads_in or (clause != before and not _WISH.search(clause)):
            break
        if value and _VALUE_END.match(text, at) and _is_literal(value, language):
            values.append(value)
    return values


def _is_literal(value: str, language: str) -> bool:
    root = syntax.parse(language, f"({value})").root_node
    return not root.has_error and not any(n.type == "identifier" for n in syntax.walk(root))


def _is_given(call: str, result: str, request: str) -> bool:
    """Whether the request quotes the call, and then the result, before any further call."""
    said, call = bare(request), bare(call)
    return call in said and bare(result) in said.partition(call)[2].partition(call[:4])[0]
