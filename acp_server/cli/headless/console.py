"""The front end for commands that run without an editor."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from acp_server.cli.headless import questions
from acp_server.cli.headless.printer import Printer
from acp_server.core.events import Event, Notice, SelectorsShown
from acp_server.core.frontend import Buffers
from acp_server.core.questions import Answer, Question, Unanswered
from acp_server.core.turns import Ending
from acp_server.features.verdict.answer import parsed


class Console:
    """Shows a turn as text, JSON or JSON lines, and asks questions if there is a terminal."""

    buffers: Buffers | None = None

    def __init__(self, output: str, yes: bool = False) -> None:
        self._yes = yes  # The user has answered every question in advance.
        self._output = output
        self.wants_json = False  # Whether the answer had to fit a schema.
        self.label: Callable[[Path], str] = str
        self._printer = Printer(lambda path: self.label(path))

    async def emit(self, event: Event) -> None:
        if self._output == "jsonl":
            if not isinstance(event, SelectorsShown):
                _print_json(msgspec.to_builtins(event))
        elif self._output == "text" or isinstance(event, Notice):
            self._printer.show(event)

    async def ask(self, question: Question) -> Answer | Unanswered:
        if self._yes and (allow := questions.first_option(question, "allow_once")):
            self._printer.show_question(question, sys.stderr)
            self._printer.show(Notice(f"{allow.label} (--yes)"))
            return Answer(allow)
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            return Unanswered("there is no terminal to ask on")
        self._printer.show_question(question, sys.stderr)
        return await questions.read_answer(question)

    def finish(self, session_id: str | None, ending: Ending) -> None:
        if session_id and (question := ending.question):
            stream = sys.stdout if self._output == "text" else sys.stderr
            self._printer.show_question(question, stream)
            print("\nTo answer:", file=stream)
            for line in questions.answering_lines(session_id, question):
                print(f"  {line}", file=stream)
        if self._output != "text":
            kind = {"type": "result"} if self._output == "jsonl" else {}
            _print_json(kind | self._result(session_id, ending))

    def _result(self, session_id: str | None, ending: Ending) -> dict[str, Any]:
        result = {
            "session_id": session_id,
            "text": ending.text,
            "verdict": msgspec.to_builtins(ending.verdict),
            "usage": msgspec.structs.asdict(ending.usage),
        }
        if self.wants_json:
            result["answer"] = _answer(ending)
        if session_id and (question := ending.question):
            about = question.about
            result["question"] = {
                "title": about.title,
                "reason": question.reason,
                "command": about.command,
                "diff": "".join(c.diff(self.label(Path(c.path))) for c in about.changes) or None,
                "answer_with": questions.answering_lines(session_id, question),
            }
        return result


def _answer(ending: Ending) -> Any:
    """Parse the JSON answer. It is known to fit the schema only if the turn passed its gates."""
    judged = ("no_changes", "failed", "verified", "unverified")
    with suppress(ValueError):
        if ending.verdict and ending.verdict.outcome in judged:
            return parsed(ending.text)
    return None


def _print_json(value: object) -> None:
    print(json.dumps(value), flush=True)
