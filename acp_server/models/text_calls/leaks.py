"""Separates a streaming reply into prose and the tool calls that the server left in its text.

Prose passes at once. From the first thing that may open a call, text is held until the reply ends,
since only the end shows whether the call was made or just quoted in an explanation.
"""

from collections.abc import Callable, Iterable

from acp_server.core.patterns import lazy_pattern
from acp_server.models.text_calls.forms import TAGS, WrittenCall, is_broken, read_calls

_OBJECTS = tuple(
    f"{bracket}{{{quote}{key}{quote}:"
    for bracket in ("", "[")
    for quote in "\"'"
    for key in ("name", "tool", "type", "function", "arguments")
)
# Ordinary Markdown, which is a call only when it is the whole reply.
_FENCED = tuple(
    f"```{tag}{start}" for tag in ("", "json", "xml") for start in (*_OBJECTS, *TAGS[:3])
)
_CALL_OBJECT = lazy_pattern(r"""[^{]*\{.name.:.[\w.-]+.,.(arguments|parameters)""")
_HAS_ARGUMENTS = lazy_pattern(
    r"""\A(\[\w+\(|```\w*\s*<)|\b(arguments|parameters|args|input)["']?\s*:"""
)
_SPECIAL = lazy_pattern(r"[<\[{`\n]")
_LOOKAHEAD = 100
# Chat templates wrap a tool's result in this, and small models copy it or make one up.
_RESULT = "<tool_response>"
_ECHO = lazy_pattern(r"(?s)<tool_response>.*?(</tool_response>\s*|\Z)")
_AN_EXAMPLE = lazy_pattern(
    r"(?i)\b(example|e\.g\.|for instance|looks? like|like (this|so)|such as|would|could|format"
    r"|syntax|you can|written as|contains|says)(?!\w)[^.!?\n]*\s*\Z"
)


class Sieve:
    """Holds back text that may be a tool call, and lets prose through."""

    def __init__(self, tools: Iterable[str], is_tool: Callable[[str], bool]) -> None:
        """`is_tool` may know more names than `tools`, such as their common misnamings."""
        self._bare = (*_OBJECTS, *(f"[{name}(" for name in tools))
        self._is_tool = is_tool
        self._pending = ""
        self.holding = False
        self.echoed = False  # Whether a tool's result was left out of the prose.
        self._said = ""  # The last of the prose.
        self._spoke = False
        self._line = ""  # The start of the present line, without its indentation.
        self._fenced = self._spanned = False

    def feed(self, text: str) -> str:
        """Take more of the reply, and return the prose that can be shown now."""
        self._pending += text
        return "" if self.holding else self._pass_prose(final=False)

    def close(self) -> tuple[str, list[WrittenCall]]:
        """End the reply, and return the rest of the prose and the calls."""
        before = "" if self.holding else self._pass_prose(final=True)
        while (echo := _ECHO.match(self._pending)) and not _AN_EXAMPLE.search(self._said):
            self._pending, self.echoed = self._pending[echo.end() :], True
            before += self._pass_prose(final=True)
        held, prose, after = self._pending, "", ""
        calls: list[WrittenCall] = []
        introduced = False
        while self._pending:
            if found := self._read():
                if not calls and _AN_EXAMPLE.search(self._said):
                    return before + held, []
                introduced = introduced if calls else self._spoke
                calls += found[0]
                prose, after, self._line = prose + after, "", ""
                self._pending = self._pending[found[1] :]
                if self._pending.lstrip().startswith(_RESULT):  # From here on it is invention.
                    self._pending = ""
                after += self._pass_prose(final=True)
            else:
                after += self._pass_prose(final=True, skip=1)
        untagged = not _squeezed(held).startswith(TAGS)
        if not calls or (after.strip() and (introduced or untagged)):
            return before + held, []
        return before + (prose + after).rstrip(), calls

    def _read(self) -> tuple[list[WrittenCall], int] | None:
        found = read_calls(self._pending, 0)
        if not found or not found[0]:
            return None
        start = _squeezed(self._pending)
        tagged = start.startswith(TAGS)
        if any(map(is_broken, found[0])):
            meant = not self._line if tagged else _CALL_OBJECT.match(start)
            return found if meant else None
        if tagged:
            return found
        # A package.json may well have the name "todo".
        shaped = _HAS_ARGUMENTS.search(self._pending, 0, found[1])
        return found if shaped and all(self._is_tool(call.name) for call in found[0]) else None

    def _pass_prose(self, final: bool, skip: int = 0) -> str:
        """Take pending text up to whatever opens a call or, with more to come, may do so."""
        text, taken, self.holding = self._pending, 0, False
        for found in _SPECIAL.finditer(text, skip):
            self._note(text[taken : found.start()])
            taken = found.start()
            if found[0] != "\n" and (openers := self._openers()):
                ahead = _squeezed(text[taken : taken + _LOOKAHEAD])
                self.holding = ahead.startswith(openers)
                undecided = not final and len(text) - taken < _LOOKAHEAD
                if self.holding or (undecided and any(o.startswith(ahead) for o in openers)):
                    break
        else:
            self._note(text[taken:])
            taken = len(text)
        self._pending = text[taken:]
        return text[:taken]

    def _openers(self) -> tuple[str, ...]:
        quoted = self._line.startswith(">") or self._said.endswith(('"', "'", "`"))
        if self._fenced or self._spanned or quoted:
            return ()
        return (
            TAGS + (() if self._line else (*self._bare, _RESULT)) + (() if self._spoke else _FENCED)
        )

    def _note(self, prose: str) -> None:
        """Track whether the prose so far ends inside a code block or a code span.

        A line end or a backtick can only be the first character of `prose`.
        """
        if prose.startswith("\n"):
            self._fenced ^= self._line.startswith(("```", "~~~"))
            self._line, self._spanned = "", False
        elif prose.startswith("`") and not self._said.endswith("`"):
            self._spanned = not self._spanned
        self._line = (self._line + prose).lstrip()[:3]
        self._said = (self._said + prose)[-200:]
        self._spoke |= bool(prose.strip())


def _squeezed(text: str) -> str:
    return "".join(text[:_LOOKAHEAD].split())
