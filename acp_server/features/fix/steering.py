"""Gets samples from a server that lets us begin each reply, as llama.cpp does.

Asked for a corrected function, a small model mostly copies it. So it first says in one sentence why
the test fails, and which line is wrong. Each reply is then begun with that sentence, and with words
that a copy cannot follow: those of a line's replacement, or of a check to put before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Literal

from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.errors import ContextOverflow
from acp_server.features.fix import prompts
from acp_server.features.fix.prompts import FailureShown
from acp_server.features.fix.ranking import Suspect
from acp_server.features.fix.sampling import CUT_OFF, TOO_LONG
from acp_server.features.small_models import drawing
from acp_server.features.small_models.drawing import Say
from acp_server.source import splicing
from acp_server.source.functions import Function, SourceLine
from acp_server.source.splicing import Dropped, Sample

AT_ONCE = 4  # A processor multiplies four rows for little more than the price of two.
SHORT = 600  # Characters. Four samples of a longer function would take over half a minute.
LINES = 2  # Of the ranked lines, for each cause.
# llama.cpp first drops the unlikely tokens, so this much heat gives fewer repeats, and no nonsense.
HEAT = 1.6
_CLAUSES = {"else", "elif", "except", "finally", "catch", "case"}  # Nothing can go before these.

Form = Literal["replace", "insert", "rewrite"]


@dataclass
class Steering:
    """Asks for one suspect's samples, each time in another way."""

    turn: Turn
    evidence: FailureShown
    suspect: Suspect
    source: str
    say: Say
    _cause: str = ""
    _plan: list[tuple[Form, SourceLine | None]] = field(default_factory=list)
    _causes: Iterator[int] = field(default_factory=count)

    async def draw(
        self, most: int, seed: int | None
    ) -> tuple[SourceLine | None, list[Sample | Dropped]]:
        """The next few samples, and the line that they are about."""
        function = self.suspect.function
        try:
            if not self._plan:
                await self._diagnose(seed)
            form, line = self._plan.pop(0)
            request = prompts.for_form(self.evidence, function, self._cause, form, line)
            request = replace(request, choices=min(most, AT_ONCE), temperature=HEAT, seed=seed)
            replies = await drawing.draw(self.turn, request, self.say)
        except ContextOverflow:
            return None, [TOO_LONG]
        return line, [self._spliced(form, line, each) if each else CUT_OFF for each in replies]

    async def _diagnose(self, seed: int | None) -> None:
        """Have the model name a cause and a line: its best guess at first, and then others."""
        function, number = self.suspect.function, next(self._causes)
        asked = prompts.for_cause(self.evidence, function)
        asked = replace(asked, temperature=HEAT if number else 0, seed=seed)
        self._cause = await drawing.sentence(self.turn, asked, self.say)
        asked = prompts.for_wrong_line(self.evidence, function, self._cause)
        said = (await drawing.sentence(self.turn, asked, self.say)).removeprefix(asked.start)
        self._plan = plan(self.suspect, quoted_line(function, said), number)

    def _spliced(self, form: Form, line: SourceLine | None, reply: str) -> Sample | Dropped:
        function = self.suspect.function
        if not line:
            return splicing.with_function(self.source, function, reply)
        code = splicing.closed_blocks(reply)[-1]
        if form == "insert":
            return splicing.with_lines_before(self.source, function, line, code)
        return splicing.with_line(self.source, function, line, code.partition("\n+")[2])


def quoted_line(function: Function, said: str) -> SourceLine | None:
    """The line of the function that the model has quoted, in whole or in part."""
    quoted = _bare(said)
    lines = [(line, _bare(line.text)) for line in prompts.statement_lines(function)]
    same = (line for line, text in lines if text == quoted)
    part = (line for line, text in lines if quoted in text or quoted.startswith(text))
    return (next(same, None) or next(part, None)) if len(quoted) > 3 else None


def plan(
    suspect: Suspect, quoted: SourceLine | None, number: int
) -> list[tuple[Form, SourceLine | None]]:
    """What to ask for, given the cause with this number. Each cause moves on to further lines."""
    function = suspect.function
    whole = prompts.statement_lines(function)
    ranked = [line for line in suspect.lines if line in whole and line != quoted] or whole
    others = islice(ranked * LINES, number * LINES % max(len(ranked), 1), None)
    lines = list(dict.fromkeys(filter(None, [quoted, *islice(others, LINES)])))
    forms: list[tuple[Form, SourceLine | None]] = []
    for line in lines:
        if not prompts.is_open(
            line.text if function.language == "python" else line.text.rstrip("{")
        ):
            forms.append(("replace", line))
        if line is lines[0] and not _CLAUSES & {*line.tokens[:2]}:
            forms.append(("insert", line))
        if line is lines[0] and len(function.code) <= SHORT:
            forms.append(("rewrite", None))
    return forms or [("rewrite", None)]


def _bare(code: str) -> str:
    return "".join(code.split()).replace("'", '"')
