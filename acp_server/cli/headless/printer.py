"""Prints events as text: the answer and the verdict on stdout, progress on stderr."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from acp_server.core import events
from acp_server.core.effects import Change
from acp_server.core.questions import Question
from acp_server.core.text import inert, one_line
from acp_server.core.views import CallView
from acp_server.verify.wording import verdict_message

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"
_DIFF_COLOURS = {"+": GREEN, "-": RED, "@": CYAN}
_VERDICT_COLOURS = {"verified": GREEN, "unverified": YELLOW, "no_changes": DIM}
_MARKS = {"pending": "[ ]", "in_progress": "[~]", "completed": "[x]"}


class Printer:
    """Writes events and questions to the terminal, keeping the two streams' lines apart."""

    def __init__(self, label: Callable[[Path], str]) -> None:
        self._label = label
        self._unfinished: TextIO | None = None  # The stream that stands in mid-line.
        self._started: set[str] = set()
        self._diffs_shown: set[Change] = set()

    def show(self, event: events.Event) -> None:
        match event:
            case events.AgentSaid(text=text):
                self._write(sys.stdout, text)
            case events.CallOutput(text=text):
                self._write(sys.stderr, text, DIM)
            case events.CallShown(view):
                self._show_call(view)
            case events.Notice(text, severity):
                self._line(sys.stderr, text, DIM if severity == "info" else YELLOW)
            case events.PlanShown(todos):
                for todo in todos:
                    self._line(sys.stderr, f"  {_MARKS[todo.status]} {todo.text}", DIM)
            case events.VerdictShown(verdict=verdict):
                colour = _VERDICT_COLOURS.get(verdict.outcome, RED)
                self._line(sys.stdout, "\n" + verdict_message(verdict, markdown=False), colour)

    def show_question(self, question: Question, stream: TextIO) -> None:
        about = question.about
        self._line(stream, f"\n{'Run this command?' if about.command else about.title}", BOLD)
        for change in about.changes:
            self._show_diff(change, stream)
        for text in (about.command and f"$ {about.command}", about.text, question.reason):
            if text:
                self._line(stream, text)

    def _show_call(self, view: CallView) -> None:
        if view.id not in self._started:
            self._started.add(view.id)
            self._line(sys.stderr, f"* {view.title}", BOLD)
        if view.status == "failed":
            last_words = view.text.rstrip().rpartition("\n")[2] if view.command else view.text
            self._line(sys.stderr, f"  {one_line(last_words, 200)}", RED)
        elif view.status == "completed":
            for change in view.changes:
                if change not in self._diffs_shown:
                    self._show_diff(change, sys.stderr)
        if view.status in ("completed", "failed"):
            self._started.discard(view.id)
            self._diffs_shown.clear()

    def _show_diff(self, change: Change, stream: TextIO) -> None:
        self._diffs_shown.add(change)
        for line in change.diff(self._label(Path(change.path))).removesuffix("\n").split("\n"):
            self._line(stream, line, _DIFF_COLOURS.get(line[:1], ""))

    def _line(self, stream: TextIO, text: str, style: str = "") -> None:
        self._end_line()
        self._write(stream, text, style)
        stream.write("\n")
        stream.flush()
        self._unfinished = None

    def _write(self, stream: TextIO, text: str, style: str = "") -> None:
        if self._unfinished is not stream:
            self._end_line()
        coloured = style and stream.isatty() and not os.environ.get("NO_COLOR")
        shown = inert(text).encode(stream.encoding, "replace").decode(stream.encoding)
        stream.write(f"\x1b[{style}m{shown}\x1b[0m" if coloured else shown)
        stream.flush()
        self._unfinished = None if text.endswith("\n") else stream

    def _end_line(self) -> None:
        if self._unfinished:
            print(file=self._unfinished, flush=True)
            self._unfinished = None
