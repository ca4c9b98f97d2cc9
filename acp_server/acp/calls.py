"""Tool calls in ACP: announced once, then updated, with a command's output as it comes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from acp_server.acp.params import Capabilities
from acp_server.acp.rpc import Json
from acp_server.acp.shapes import text_block
from acp_server.core.patterns import lazy_pattern
from acp_server.core.questions import Question
from acp_server.core.text import code, fenced, inert
from acp_server.core.views import CallView

TAIL = 8_000  # Characters of live output, for editors where each update replaces the last.
_MARKUP = lazy_pattern(r"[*`~<\[\\]|(?<![^\W_])_")


@dataclass
class _OpenCall:
    view: CallView
    tail: str = ""


class CallUpdates:
    """Builds the ACP updates for tool calls, in the form that this editor can show."""

    def __init__(self, can: Capabilities, editor_path: Callable[[Path], Path], cwd: str) -> None:
        self._can = can
        self._editor_path = editor_path
        self._cwd = cwd
        self._open: dict[str, _OpenCall] = {}

    def is_open(self, call_id: str) -> bool:
        return call_id in self._open

    def show(self, view: CallView) -> list[Json]:
        known = self._open.get(view.id)
        ended = view.status in ("completed", "failed")
        if ended:
            self._open.pop(view.id, None)
        else:
            self._open[view.id] = _OpenCall(view, known.tail if known else "")
        update: Json = {"sessionUpdate": "tool_call_update" if known else "tool_call"}
        if view.partly_applied:
            update["_meta"] = {"acp-agent/partly_applied": True}
        if not self._has_terminal(view):
            return [update | self._fields(view, self._content(view))]
        updates = [update | self._fields(view, [{"type": "terminal", "terminalId": view.id}])]
        if not (known and self._has_terminal(known.view)):
            updates[0]["_meta"] = {"terminal_info": {"terminal_id": view.id, "cwd": self._cwd}}
        if ended:
            updates += self._close_terminal(view, streamed=bool(known and known.tail))
        return updates

    def output(self, call_id: str, text: str) -> list[Json]:
        call = self._open.get(call_id)
        if not call:
            return []
        call.tail = (call.tail + text)[-TAIL:]
        if self._has_terminal(call.view):
            return [_to_terminal(call_id, "terminal_output", data=text)]
        return [_update(call_id, content=[_text(fenced(inert(call.tail)))])]

    def asked_about(self, question: Question) -> Json:
        """Describe the call in full, since some editors show only the permission request."""
        view = question.about
        # A terminal's card shows its whole title.
        repeats = self._has_terminal(view) and view.title == view.command
        command = [_text(fenced(inert(view.command), "sh"))] if view.command and not repeats else []
        words = [_text(text) for text in (view.text, question.reason) if text]
        return self._fields(view, [*self._diffs(view), *command, *words]) | {"status": "pending"}

    def _has_terminal(self, view: CallView) -> bool:
        return self._can.terminal_output and view.command is not None

    def _close_terminal(self, view: CallView, streamed: bool) -> list[Json]:
        # A replayed or refused command has streamed nothing, so its result takes that place.
        said = [] if streamed else [_to_terminal(view.id, "terminal_output", data=view.text)]
        status = view.exit_code if view.exit_code is not None else int(view.status == "failed")
        return [*said, _to_terminal(view.id, "terminal_exit", exit_code=status % 256, signal=None)]

    def _fields(self, view: CallView, content: list[Json]) -> Json:
        locations = [
            {"path": self._path(place.path)} | ({"line": place.line} if place.line else {})
            for place in view.locations
        ]
        return {
            "toolCallId": view.id,
            "name": view.tool,
            "title": self._title(view),
            "kind": view.kind,
            "status": view.status,
            "content": content,
            "locations": locations,
        } | ({"rawInput": {"command": view.command}} if view.command else {})

    def _title(self, view: CallView) -> str:
        """Protect a title from Markdown with code spans.

        Backslashes would not do: some versions of Zed escape a title themselves.
        """
        title = inert(view.title)
        if not self._can.markdown_titles or view.kind == "execute":
            return title
        return " ".join(code(w) if _MARKUP.search(w) else w for w in title.split(" "))

    def _content(self, view: CallView) -> list[Json]:
        diff_says_all = view.changes and view.status == "completed" and "\n" not in view.text
        words = [_text(fenced(inert(view.text)))] if view.text and not diff_says_all else []
        return [*self._diffs(view), *words]

    def _diffs(self, view: CallView) -> list[Json]:
        return [
            {
                "type": "diff",
                "path": self._path(change.path),
                "oldText": change.before,
                "newText": change.after or "",
            }
            for change in view.changes
        ]

    def _path(self, path: str) -> str:
        return str(self._editor_path(Path(path)))


def _text(text: str) -> Json:
    return {"type": "content", "content": text_block(text)}


def _update(call_id: str, **fields: object) -> Json:
    return {"sessionUpdate": "tool_call_update", "toolCallId": call_id, **fields}


def _to_terminal(call_id: str, key: str, **fields: object) -> Json:
    return _update(call_id, _meta={key: {"terminal_id": call_id, **fields}})
