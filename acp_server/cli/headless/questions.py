"""Gets a question answered: at a terminal prompt now, or with `acp-agent resume` later."""

import os
import shlex
import sys
import termios

import anyio

from acp_server.core.questions import IN_WORDS, Answer, Option, Question, Unanswered
from acp_server.core.text import inert

_WORDS = {"y": "allow_once", "yes": "allow_once", "n": "reject_once", "no": "reject_once"}
_FLAGS = {"allow_once": "--approve", "reject_once": "--reject"}


async def read_answer(question: Question) -> Answer | Unanswered:
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # Keys typed before the question do not answer it.
    listed = question.choices if question.open_ended else question.options
    for number, option in enumerate(listed, 1):
        print(f"  {number}. {inert(option.label)}", file=sys.stderr)
    while True:
        how = "Answer y, n or a number; add words for the model: "
        print("Your answer: " if question.open_ended else how, end="", file=sys.stderr)
        sys.stderr.flush()
        await anyio.wait_readable(sys.stdin.fileno())
        line = os.read(sys.stdin.fileno(), 4096).decode(errors="replace")
        if not line:
            print(file=sys.stderr)
            return Unanswered("the terminal's input ended")
        if question.open_ended:
            chosen = (Answer(choice) for choice in listed if choice.id == line.strip())
            return next(chosen, Answer(IN_WORDS, feedback=line.strip()))
        word, _, feedback = line.strip().partition(" ")
        if picked := _option(question, word.lower().rstrip(",.:")):
            return Answer(picked, feedback=feedback.strip())


def answering_lines(session_id: str, question: Question) -> list[str]:
    lines = []
    for option in question.options:
        if option == IN_WORDS:
            lines.append(f'acp-agent resume {session_id} "YOUR ANSWER"')
            continue
        first_of_its_kind = option is first_option(question, option.kind)
        flag = _FLAGS.get(option.kind) if first_of_its_kind else None
        answer = flag or f"--option {shlex.quote(option.id)}"
        plain = option.label in ("Allow", "Reject")
        comment = "" if plain else f"  # {' '.join(inert(option.label).split())}"
        lines.append(f"acp-agent resume {session_id} {answer}{comment}")
    return lines


def _option(question: Question, word: str) -> Option | None:
    numbered = {str(number): option for number, option in enumerate(question.options, 1)}
    return numbered.get(word) or first_option(question, _WORDS.get(word))


def first_option(question: Question, kind: str | None) -> Option | None:
    return next((option for option in question.options if option.kind == kind), None)
