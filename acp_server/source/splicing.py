"""Puts the function from a model's reply into its file, and changes nothing else.

Only lines whose code differs are taken from the reply. The function's docstring, comments and
layout stay as they were, whatever the model did with them.
"""

import re
import textwrap
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from acp_server.core.diffs import gaps
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.source.functions import Function, SourceLine, functions_in
from acp_server.source.syntax_errors import added_error

_BLOCK = lazy_pattern(
    r"^[ \t]*(`{3,})[^\n`]*\n(.*?)(?:^[ \t]*(\1)[ \t]*$|\Z)", re.DOTALL | re.MULTILINE
)
Code = tuple[tuple[int, tuple[str, ...]], ...]


class Sample(Data):
    """The file as one reply would change it."""

    source: str  # The whole file.
    code: Code  # The same for samples that differ only in comments and layout.


class Dropped(Data):
    """A reply that cannot be used, and the reason."""

    why: str


NO_CODE = Dropped("gave no such function")
UNPARSED = Dropped("did not parse")
UNCHANGED = Dropped("changed nothing")


def with_function(
    source: str, old: Function, reply: str, unseen: Collection[int] = ()
) -> Sample | Dropped:
    """Replace the function with the one in the reply.

    If the reply quotes the old function before the new one, the new one is taken. The lines with
    the numbers in `unseen` were not shown to the model, and stay.
    """
    seen = (replace(line, tokens=()) if line.number in unseen else line for line in old.lines)
    shown = replace(old, lines=tuple(seen))
    result: Sample | Dropped = NO_CODE
    for new in _offered(old, reply):
        if unseen and _moves(shown, _indented_like(shown, new), unseen):
            return Dropped("rearranged code that it had not seen")
        result = _spliced(source, old, _merged(shown, new))
        if isinstance(result, Sample):
            break
    return result


def with_line(source: str, old: Function, wrong: SourceLine, reply: str) -> Sample | Dropped:
    """Replace the line `wrong` with the reply, or the whole function if the reply holds one."""
    if (whole := with_function(source, old, reply)) != NO_CODE:
        return whole
    text = next((line.strip() for line in _blocks(reply)[0].split("\n") if line.strip()), "")
    text = text[1:-1] if re.fullmatch("`[^`]+`", text) else text
    if not text:
        return NO_CODE
    margin = wrong.raw[: len(wrong.raw) - len(wrong.raw.lstrip())]
    lines = [margin + text if line == wrong else line.raw for line in old.lines]
    return _spliced(source, old, lines)


def with_lines_before(source: str, old: Function, line: SourceLine, code: str) -> Sample | Dropped:
    """Insert statements before a line, at its depth and in the file's own indentation."""
    margin, step = line.raw[: len(line.raw) - len(line.raw.lstrip())], _step(old) or "    "
    new = [each for each in code.rstrip().split("\n") if each.strip()]
    depths = sorted({len(each) - len(each.lstrip()) for each in new})
    new = [margin + step * depths.index(len(x) - len(x.lstrip())) + x.lstrip() for x in new]
    lines = (raw for each in old.lines for raw in (*new * (each == line), each.raw))
    return _spliced(source, old, list(lines))


def with_edit(source: str, old: Function, start: int, end: int, text: str) -> Sample | Dropped:
    """Replace a range of bytes inside the function."""
    data = source.encode(errors="replace")
    new = data[old.start : start].decode() + text + data[end : old.end].decode()
    return _spliced(source, old, [new])


def finished_blocks(reply: str) -> str:
    """What can be used of a reply that has not reached its end."""
    closed = [found[0] for found in _BLOCK.finditer(reply) if found[3]]
    return "\n".join(closed) or "".join(re.findall(r"\A\s*(`[^`\n]+`)\s*\n", reply))


def closed_blocks(reply: str) -> list[str]:
    return [found[2] for found in _BLOCK.finditer(reply) if found[3]]


def without_block(reply: str, code: str) -> str:
    return _BLOCK.sub(lambda found: "" if found[2] == code else found[0], reply).strip()


def _blocks(reply: str) -> list[str]:
    return [found[2] for found in _BLOCK.finditer(reply)] or [reply]


def _offered(old: Function, reply: str) -> Iterator[Function]:
    for block in map(textwrap.dedent, _blocks(reply)):
        # A method of JavaScript is no program by itself.
        forms = (
            ("{}",) if old.language == "python" else ("{}", "class _ {{\n{}\n}}", "_({{\n{}\n}})")
        )
        for form in forms:
            found = functions_in(old.path, form.format(block), old.language)
            if same := [each for each in found if each.name == old.name]:
                yield from same
                break


def _merged(old: Function, new: Function) -> list[str]:
    new = _indented_like(old, new)
    old_code, new_code = ([line for line in f.lines if line.tokens] for f in (old, new))
    instead: dict[int, list[str]] = {}
    for start, end, new_start, new_end in _differences(old, new):
        added = [_placed(line, old, line is new.lines[0]) for line in new_code[new_start:new_end]]
        instead |= {line.number: [] for line in old_code[start:end]}
        if start < end:
            instead[old_code[start].number] = added
        elif start < len(old_code):
            instead[old_code[start].number] = [*added, old_code[start].raw]
        else:
            instead[old_code[-1].number] = [old_code[-1].raw, *added]
    return [raw for line in old.lines for raw in instead.get(line.number, [line.raw])]


def _moves(old: Function, new: Function, unseen: Collection[int]) -> bool:
    """Whether one change covers lines on both sides of an unseen one."""
    numbers = [line.number for line in old.lines if line.tokens]
    spans = ((numbers[a], numbers[b - 1]) for a, b, _, _ in _differences(old, new) if a < b)
    return any(first < number < last for first, last in spans for number in unseen)


def _differences(old: Function, new: Function) -> Iterator[tuple[int, int, int, int]]:
    """Where the code differs. No range spans header and body, as the docstring lies between."""
    ours, theirs = _code(old), _code(new)
    a, b = (_header_length(code) if old.language == "python" else 0 for code in (ours, theirs))
    if ours[:a] != theirs[:b]:
        yield 0, a, 0, b
    for start, end, new_start, new_end in gaps(ours[a:], theirs[b:]):
        yield a + start, a + end, b + new_start, b + new_end


def _header_length(code: Code) -> int:
    depth = 0
    for number, (_, tokens) in enumerate(code, 1):
        depth += tokens.count("(") - tokens.count(")")
        if not depth and ":" in tokens:
            return number
    return 1


def _indented_like(old: Function, new: Function) -> Function:
    """Convert code to the file's indentation. Models write four spaces, whatever the file has."""
    ours, theirs = _step(old), _step(new)
    if not ours or not theirs or ours == theirs:
        return new

    def reindented(line: SourceLine) -> SourceLine:
        steps, rest = divmod(_depth(line), len(theirs))
        return replace(line, text=ours * steps + " " * rest + line.text.lstrip())

    return replace(new, lines=tuple(x if x.in_string else reindented(x) for x in new.lines))


def _step(function: Function) -> str:
    margins = (line.text[: _depth(line)] for line in function.lines if line.tokens)
    return min(filter(None, margins), key=len, default="")


def _depth(line: SourceLine) -> int:
    return 0 if line.in_string else len(line.text) - len(line.text.lstrip())


def _placed(line: SourceLine, old: Function, is_first: bool) -> str:
    return line.text if line.in_string or is_first else old.indent + line.text


def _code(function: Function) -> Code:
    counts = function.language == "python"
    return tuple((_depth(x) if counts else 0, x.tokens) for x in function.lines if x.tokens)


def _spliced(source: str, old: Function, lines: Sequence[str]) -> Sample | Dropped:
    data, text = source.encode(errors="replace"), "\n".join(lines).encode(errors="replace")
    after = (data[: old.start] + text + data[old.end :]).decode()
    if added_error(old.path, source, after):
        return UNPARSED
    # Otherwise the new text has ended the function early, or swallowed what follows it.
    place = old.name, old.start, old.start + len(text)
    new = next(
        (f for f in functions_in(old.path, after) if (f.name, f.start, f.end) == place), None
    )
    if new is None:
        return UNPARSED
    return UNCHANGED if _flat(new) == _flat(old) else Sample(after, _code(new))


def _flat(function: Function) -> object:
    code = _code(function)
    if function.language == "python":
        return code
    return [token for _, tokens in code for token in tokens if token != ";"]
