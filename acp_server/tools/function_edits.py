"""Applies an edit that gives whole functions and no old text, as the text protocol allows.

Small models cannot copy a passage exactly, and damage a file that they rewrite. They can write one
function, which is put in its place by the syntax tree.
"""

import textwrap

from acp_server.core.errors import ToolError
from acp_server.core.text import fenced
from acp_server.source.functions import Function, functions_in
from acp_server.source.splicing import UNCHANGED, Sample, with_function

_OTHER_WAY = "For any other change, give the old lines and then the new. To insert, repeat a line."


def with_functions(path: str, source: str, code: str) -> str:
    """Replace functions in `source` with those of the same name in `code`.

    Raises `ToolError` rather than leave out any line of `code` that is new.
    """
    code = textwrap.dedent(code)
    offered = _outermost(functions_in(path, code))
    inside = {line.number for function in offered for line in function.lines}
    known = set(map(str.strip, source.split("\n")))
    outside = (x.strip() for n, x in enumerate(code.split("\n"), 1) if n not in inside)
    if not offered or any(x and x not in known and not x.startswith(("#", "//")) for x in outside):
        problem = "old_text is empty, so give only whole functions and no other new code."
        raise ToolError("bad_arguments", f"{problem} {_OTHER_WAY}")
    after = source
    for new in offered:
        text = code.encode(errors="replace")[new.start : new.end].decode()
        old = _namesake(new, functions_in(path, after))
        if _remarks(new) - _remarks(old):
            after = _replaced(after, old, new)
            continue
        # Small models drop the comments and the docstring, which this keeps.
        outcome = with_function(after, old, fenced(new.indent + text))
        if isinstance(outcome, Sample):
            after = outcome.source
        elif outcome != UNCHANGED:
            raise ToolError("bad_arguments", f"Nothing changed: your {new.name} {outcome.why}.")
    if after == source:
        raise ToolError("bad_arguments", "That is the code as it already is. Change what is wrong.")
    return after


def _remarks(function: Function) -> set[str]:
    """The lines that are, or may end in, a comment or a docstring."""
    lines = (x for x in function.lines if not x.tokens or "#" in x.text or "//" in x.text)
    return {line.text.strip() for line in lines} - {""}


def _replaced(source: str, old: Function, new: Function) -> str:
    lines = (x.text if x.in_string or not x.text else old.indent + x.text for x in new.lines)
    data, text = source.encode(errors="replace"), "\n".join(lines).removeprefix(old.indent)
    return data[: old.start].decode() + text + data[old.end :].decode()


def _outermost(functions: list[Function]) -> list[Function]:
    return [f for f in functions if not any(o.start < f.start < o.end for o in functions)]


def _namesake(new: Function, present: list[Function]) -> Function:
    same = [old for old in present if old.name == new.name and new.owner in ("", old.owner)]
    if len(same) == 1:
        return same[0]
    if same:
        problem = f"Nothing changed: the file has {len(same)} functions named {new.name}."
        raise ToolError("ambiguous", f"{problem} {_OTHER_WAY}")
    names = ", ".join(old.name for old in present[:30]) or "none"
    problem = (
        f"Nothing changed: the file has no function {new.name}. Keep the name. It has: {names}."
    )
    raise ToolError("no_match", f"{problem} {_OTHER_WAY}")
