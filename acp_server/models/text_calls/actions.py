"""Reads the text protocol's actions from a reply as it streams.

Only the first run of actions counts. What a model writes after it, without having seen a result,
is invention.
"""

import re
from contextlib import suppress

from acp_server.core.patterns import lazy_pattern
from acp_server.models.text_calls.forms import Read, WrittenCall
from acp_server.models.text_calls.loose_json import Unreadable, read_value

_KEYWORDS = ("READ", "GREP", "RUN", "EDIT", "WRITE", "CALL")
_ACTION = lazy_pattern(rf"\s*\**({'|'.join(_KEYWORDS)})\**(?::?\**[ \t]+|:?\**$)(.*)", re.MULTILINE)
_BLOCK = lazy_pattern(
    r"\s*?^[ \t]*(`{3,})[^`\n]*\n(.*?)^[ \t]*\1`*[ \t]*$", re.DOTALL | re.MULTILINE
)
_OPEN_BLOCK = lazy_pattern(r"\s*(```|`{0,2}\Z)")
_LABEL = lazy_pattern(r"\s*^[^`\n]{1,40}:[ \t]*$", re.MULTILINE)  # Such as "Replace it with:".
_MARKED = lazy_pattern(
    r"^<{5,} SEARCH\n(.*?)^={5,}\n(.*?)^>{5,} REPLACE$", re.DOTALL | re.MULTILINE
)
_RAMBLING = 200  # Characters after the last action.


class Actions:
    """Splits a streaming reply into prose to show and actions to run."""

    def __init__(self) -> None:
        self._pending = ""
        self.holding = False
        self._mid_line = False  # Whether the start of this line has passed as prose.
        self._fenced = False
        self._looked = 0

    def feed(self, text: str) -> str:
        """Take more of the reply, and return the prose that can be shown now."""
        self._pending += text
        return "" if self.holding else self._pass_prose(final=False)

    def has_ended(self) -> bool:
        """Whether the actions are whole, and the rest of the reply is not worth waiting for."""
        # Each look reads all that is held, so a long file gets ever fewer of them.
        if not self.holding or len(self._pending) < self._looked * 1.05:
            return False
        self._looked = len(self._pending)
        calls, end = read_run(self._pending)
        rest = self._pending[end:]
        waiting = _ACTION.match(rest) or _OPEN_BLOCK.match(rest, _past_label(rest, 0))
        return bool(calls) and not waiting and len(rest.strip()) > _RAMBLING

    def close(self) -> tuple[str, list[WrittenCall]]:
        """End the reply, and return the rest of the prose and the calls."""
        prose = "" if self.holding else self._pass_prose(final=True)
        if not self.holding:
            return prose, []
        calls, end = read_run(self._pending)
        if broken := _ACTION.match(self._pending, end):
            calls.append(_broken(broken))
        return prose, calls

    def _pass_prose(self, final: bool) -> str:
        passed = []
        while self._pending:
            line, newline, rest = self._pending.partition("\n")
            if not self._mid_line:
                if not (newline or final) and _may_matter(line):
                    break
                if not self._fenced and _is_action(line):
                    self.holding = True
                    break
                self._fenced ^= line.lstrip().startswith("```")
            passed.append(line + newline)
            self._pending, self._mid_line = rest, not newline
        return "".join(passed)


def _may_matter(start: str) -> bool:
    start = start.lstrip().lstrip("*")
    return start.startswith(_KEYWORDS) or any(k.startswith(start) for k in (*_KEYWORDS, "```"))


def _is_action(line: str) -> bool:
    found = _ACTION.match(line)
    # A heading such as "READ THIS FIRST" is none.
    return bool(found and not re.fullmatch(r"[A-Z]+( [A-Z]+)+\W*", found[2]))


def read_run(text: str) -> Read:
    calls: list[WrittenCall] = []
    at = 0
    with suppress(Unreadable):
        while found := _ACTION.match(text, at):
            more, at = _read_action(text, found)
            calls += more
    return calls, at


def _read_action(text: str, line: re.Match[str]) -> Read:
    keyword, subject = line[1], _unquoted(line[2], line[1])
    if keyword == "CALL":
        return _read_call(text, line)
    if keyword == "RUN" and not subject:
        command, end = _read_block(text, line.end())
        return [WrittenCall.of("shell", {"command": command.removesuffix("\n")})], end
    if keyword == "WRITE":
        content, end = _read_block(text, line.end())
        return [WrittenCall.of("write_file", {"path": subject, "content": content})], end
    if keyword == "EDIT":
        return _read_edit(text, subject, line.end())
    tool, name = _ONE_LINE[keyword]
    arguments = {name: subject}
    if keyword == "READ" and (paged := re.fullmatch(r"(.+?),? offset[= ](\d+)", subject)):
        arguments = {name: paged[1], "offset": paged[2]}
    if keyword == "GREP" and (placed := re.fullmatch(r"""(["'])(.+)\1 (\S+)""", subject)):
        arguments = {name: placed[2], "path": placed[3]}
    return [WrittenCall.of(tool, arguments)], line.end()


_ONE_LINE = {
    "READ": ("read_file", "path"),
    "GREP": ("grep", "pattern"),
    "RUN": ("shell", "command"),
}


def _read_call(text: str, line: re.Match[str]) -> Read:
    name = re.match(r"[\w.-]*", line[2])
    assert name
    start = line.start(2) + name.end()
    if not text[start:].lstrip().startswith("{"):
        return [WrittenCall(name[0], line[2][name.end() :].strip() or "{}")], line.end()
    arguments, end = read_value(text, start)
    return [WrittenCall.of(name[0], arguments)], end


def _read_edit(text: str, path: str, at: int) -> Read:
    first, at = _read_block(text, at)
    pairs = _MARKED.findall(first)
    if not pairs:
        if not text[_past_label(text, at) :].lstrip().startswith("```"):
            return [
                WrittenCall.of("edit_file", {"path": path, "old_text": "", "new_text": first})
            ], at
        second, at = _read_block(text, at)
        pairs = [(first, second)]
    edits = ({"path": path, "old_text": old, "new_text": new} for old, new in map(_trimmed, pairs))
    return [WrittenCall.of("edit_file", edit) for edit in edits], at


def _trimmed(pair: tuple[str, str]) -> tuple[str, str]:
    """Drop the blocks' last line ends, so that a block can match part of a line.

    A deletion keeps its line end, so that the whole line goes.
    """
    old, new = pair
    return (old.removesuffix("\n"), new.removesuffix("\n")) if new else pair


def _read_block(text: str, at: int) -> tuple[str, int]:
    block = _BLOCK.match(text, _past_label(text, at))
    if not block:
        raise Unreadable
    return block[2], block.end()


def _past_label(text: str, at: int) -> int:
    label = _LABEL.match(text, at)
    return label.end() if label and not _ACTION.match(label[0]) else at


def _unquoted(subject: str, keyword: str) -> str:
    subject = subject.strip()
    if keyword in ("READ", "EDIT", "WRITE"):
        return subject.rstrip(":").strip("`\"'*")
    quoted = re.fullmatch(r"`([^`]+)`" if keyword == "RUN" else r"""[`"']([^`"']+)[`"']""", subject)
    return quoted[1] if quoted else subject


def _broken(line: re.Match[str]) -> WrittenCall:
    """A call that cannot run, and whose error says what is missing."""
    if line[1] == "CALL":
        return WrittenCall(re.split(r"[\s{]", line[2])[0], f"?{line[2]}")
    tool = {"RUN": "shell", "EDIT": "edit_file", "WRITE": "write_file"}[line[1]]
    return WrittenCall.of(tool, {"path": _unquoted(line[2], line[1])} if line[1] != "RUN" else {})
