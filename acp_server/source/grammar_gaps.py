"""Recognises valid code that the tree-sitter grammars reject.

Invariant: all of this only withdraws an error that a grammar has found, and never adds one.
"""

import re
from collections.abc import Collection

from acp_server.core.patterns import lazy_pattern

# Newer or rarer syntax, each with a spelling that the grammar knows. Lines stay as they are.
_TYPESCRIPT = (
    (r"\b(export|import) (?:type|defer) \*", r"\1 *"),
    (r"""(?<=["']) with \{[^{}\n]*\}""", ""),
    (r"""(?:typeof )?import\(["'][^()\n]*\)""", "T"),
    (r"(?<=[<,\s])(?:in out|in|out) (?=[A-Z]\w*(?:[,>]| extends| =))", ""),
    (r"\baccessor (?=[#\w])", ""),
    (r"\((?:await )?using (?=\w)", "(const "),
    (r"\b(abstract|accessor)\b(?! +[#\w])", r"_\1"),
    (r"(?m)^([ \t]*)(in(?:stanceof)?[_\d]*\w*\??:)", r"\1_\2"),
    (r"(?m)(?<=[\w>\]])(\r?\n[ \t]*<\w[^\n]*>\()", r";\1"),  # Overloads, with no semicolons.
)
_JSX = ((r"(?<=\w)&(?=\w)| & ", "_"),)
_RESPELLINGS = {
    "typescript": _TYPESCRIPT,
    "tsx": _TYPESCRIPT + _JSX,
    "javascript": _TYPESCRIPT[:2] + _JSX,
    "rust": ((r"\bsafe (?=fn|static)", ""),),
    "go": ((r"\bnew\(", "_new("),),
    "java": ((r"\bimport module ", "import "), (r"(?<=\w _)(, \w+ _)+(?= ->)", "")),
    "bash": ((r"(?<=\d)<>", ">"), (r"\b\d+#(?=\$)", "")),
}
_C_NOT_CODE = lazy_pattern(
    r'//.*|/\*(?s:.*?)\*/|R"(\w*)\((?s:.*?)\)\1"|"(?:\\(?s:.)|[^"\\\n])*"'
    r"|(?<=\d)'(?=\w)|'(?:\\.|[^'\\\n])+'"
    r"|^[ \t]*#[ \t]*(?:if|el|endif|define|undef|inc|import|embed|pragma|error|warning|line)"
    r"(?:\\\r?\n|.)*",
    re.MULTILINE,
)
_C_NEVER = lazy_pattern(r"""[#`"']|/\*|(?<![+\-])(?<!operator)[=+\-/%|][ \t]*;""")
_C_STATEMENT = lazy_pattern(r"\s*(return\b|[^(]*=|(?!\w*each|if|for|while)[a-z]\w*\().*[\w)\]]\s*")


def respelled(language: str, text: str) -> str:
    for pattern, known in _RESPELLINGS.get(language, ()):
        text = re.sub(pattern, known, text)
    return text


def no_macro_explains(text: str, rows: Collection[int]) -> bool:
    """Whether C or C++ with errors in these rows is surely wrong.

    A macro can stand for nearly anything. It does not open a bracket, a string or a comment, and
    it does not end an ordinary statement.
    """
    code = _C_NOT_CODE.sub(_blanked, text)
    lines = code.split("\n")
    near = (line for row in rows for line in lines[max(row - 1, 0) : row + 1])
    unbalanced = any(code.count(left) != code.count(right) for left, right in ("()", "[]", "{}"))
    return unbalanced or bool(_C_NEVER.search(code)) or any(map(_lacks_its_end, near))


def _blanked(found: re.Match[str]) -> str:
    is_value = found[0][0] in "R\"'"
    return "0" * is_value + "\n" * found[0].count("\n")


def _lacks_its_end(line: str) -> bool:
    whole = line.count("(") == line.count(")") and not re.search(r"[;{}]", line)
    return whole and bool(_C_STATEMENT.fullmatch(line))
