"""Trying samples until the tests accept one."""

import re
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import pairwise

import anyio
from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.core.effects import Change
from acp_server.core.errors import ModelError, TurnStopped
from acp_server.core.events import Notice
from acp_server.core.messages import Data
from acp_server.core.text import count
from acp_server.features.budget import keep_budget
from acp_server.features.fix.bench import TrialSuite
from acp_server.features.fix.diagnosis import Diagnosis
from acp_server.features.fix.guessing import guesses
from acp_server.features.fix.sampling import draw
from acp_server.features.fix.schedule import VISITS, asks, visits
from acp_server.features.fix.screening import Screener
from acp_server.features.fix.steering import AT_ONCE, Steering
from acp_server.features.small_models.size import runtime_leads
from acp_server.source.functions import Function, SourceLine
from acp_server.source.splicing import Dropped, Sample, with_edit
from acp_server.verify.reports import Report

PASSED = "passed"
REPEATED = "repeated an earlier one"
STILL_FAILS = "still failed the test"
HUNG = "hung"
BROKE = "broke other tests"
PARTLY = "passed, but another test of that function still fails"
# That other test may fail for a reason of its own, so it is not worth the whole budget.
FURTHER_SAMPLES = 8

Drawn = tuple[Function, SourceLine | None, Sample | Dropped]  # A sample, and what it is about.


class Candidate(Data):
    """A change that makes the test pass and breaks no other."""

    change: Change  # Its path is relative to the workspace.
    left: tuple[str, ...]  # Tests that run the changed function and still fail.


@dataclass
class Search:
    """Asks for samples and tests them, until one passes or a limit is reached."""

    turn: Turn
    trial_suite: TrialSuite
    test: str
    diagnosis: Diagnosis
    alone: Report  # Of the failing test, before any change.
    baseline: Report  # Of the whole suite.
    tried: Counter[str] = field(default_factory=Counter)  # Samples, by function.
    fates: Counter[str] = field(default_factory=Counter)
    _seen: set[object] = field(default_factory=set)
    _found: list[Candidate] = field(default_factory=list)
    _guessed: Candidate | None = None  # If it is incomplete, the model's fix is preferred.

    async def run(self) -> Candidate | None:
        try:
            with anyio.move_on_after(self.turn.settings.fix_seconds):
                if not (runtime_leads(self.turn) and await self._guess()):
                    await self._try_all()
        except (ModelError, TurnStopped) as error:
            if not (self._found or self._guessed):
                raise
            words = f"The search for a better fix stopped: {str(error).rstrip('.')}."
            await self.turn.user.emit(Notice(words, "warning"))
        found = filter(None, [*self._found, self._guessed])
        return min(found, key=lambda each: len(each.left), default=None)

    def account(self) -> str:
        """What was tried, as a clause."""
        samples, settings = self.fates.total(), self.turn.settings
        limit = "`fix_samples`" if samples == settings.fix_samples else "`fix_seconds`"
        if not samples:
            return f"no sample for {self.test} came within {limit}"
        fates = ", ".join(f"{number} {fate}" for fate, number in self.fates.most_common())
        return (
            f"no fix for {self.test} was found within {limit}. Tried {count(samples, 'sample')} "
            f"for {', '.join(self.tried)}: {fates}"
        )

    async def _guess(self) -> bool:
        """Try the small edits that need no model. True if one of them is a whole fix."""
        diagnosis = self.diagnosis
        sources = {path: document.text for path, document in diagnosis.documents.items()}
        edits = await run_sync(guesses, diagnosis.suspects, sources, diagnosis.evidence)
        for edit in await Screener(self.trial_suite, diagnosis, self.baseline).promising(edits):
            function = edit.function
            sample = with_edit(sources[function.path], function, edit.start, edit.end, edit.text)
            fate = sample.why if isinstance(sample, Dropped) else await self._test(function, sample)
            await self.trial_suite.checker.say(f"A small edit of {function.title} {fate}")
            if fate in (PASSED, PARTLY):
                self._guessed = self._found.pop()
                return fate == PASSED
        return False

    async def _try_all(self) -> None:
        further = 0
        source = self._steered if self.turn.model.info.steerable else self._asked
        async with aclosing(source()) as samples:
            async for drawn in samples:
                further += bool(self._found)
                if await self._try(*drawn) == PASSED or further == FURTHER_SAMPLES:
                    return
                if self.fates.total() >= self.turn.settings.fix_samples:
                    return

    async def _steered(self) -> AsyncGenerator[Drawn, None]:
        turn, diagnosis, say = self.turn, self.diagnosis, self.trial_suite.checker.say
        steerings = [
            Steering(turn, diagnosis.evidence, each, self._source(each.function), say)
            for each in diagnosis.suspects[: len(VISITS)]
        ]
        for rank in visits(len(steerings), min(turn.model.info.slots, AT_ONCE)):
            most = turn.settings.fix_samples - self.fates.total()
            line, samples = await steerings[rank].draw(most, self._seed())
            for sample in samples:
                yield diagnosis.suspects[rank].function, line, sample

    async def _asked(self) -> AsyncGenerator[Drawn, None]:
        turn, evidence, info = self.turn, self.diagnosis.evidence, self.turn.model.info
        # Code has about three characters to a token, and the function is both read and written.
        for ask in asks(self.diagnosis.suspects, 3 * min(info.max_output, info.window // 3)):
            await keep_budget(turn)
            source = self._source(ask.function)
            sample = await draw(turn.model, turn.user, evidence, ask, source, self._seed())
            yield ask.function, ask.line, sample

    def _source(self, function: Function) -> str:
        return self.diagnosis.documents[function.path].text

    def _seed(self) -> int | None:
        first = self.turn.settings.fix_seed
        return None if first is None else first + self.fates.total() + 1

    async def _try(
        self, function: Function, line: SourceLine | None, sample: Sample | Dropped
    ) -> str:
        turn, number = self.turn, self.fates.total() + 1
        fate = sample.why if isinstance(sample, Dropped) else await self._test(function, sample)
        self.tried[function.title] += 1
        self.fates[fate] += 1
        part = f", line {line.number}" if line else ""
        progress = f"Sample {number} of {turn.settings.fix_samples}"
        await self.trial_suite.checker.say(f"{progress} ({function.title}{part}) {fate}")
        return fate

    async def _test(self, function: Function, sample: Sample) -> str:
        key = function.path, function.start, sample.code
        if key in self._seen:
            return REPEATED
        self._seen.add(key)
        document = self.diagnosis.documents[function.path]
        if special_cases(function, sample, self.diagnosis.evidence.test):
            return "only singled out the test's values"
        try:
            data = document.encode(sample.source)
        except UnicodeEncodeError:
            return "did not fit the file's encoding"
        await self.trial_suite.trial.write(function.path, data)
        fate = await self._run_tests(function, Change(function.path, document.text, sample.source))
        await self.trial_suite.trial.write(function.path, document.data)
        return fate

    async def _run_tests(self, function: Function, change: Change) -> str:
        alone = await self.trial_suite.run([self.test], _timeout(self.alone))
        if not passes(alone, self.test):
            return HUNG if alone.timed_out else STILL_FAILS
        whole = await self.trial_suite.run((), _timeout(self.baseline))
        if whole.timed_out:
            return HUNG
        kept = all(whole.tests.get(name) == "passed" for name in self.baseline.named("passed"))
        if not (kept and whole.complete and passes(whole, self.test)):
            return BROKE
        left = self.diagnosis.through(function, whole.named("failed"))
        self._found.append(Candidate(change, tuple(left)))
        return PARTLY if left else PASSED


def special_cases(old: Function, sample: Sample, test: str) -> bool:
    """Whether the sample compares with a value of the test, and returns another of its values."""
    literals = r""""[^"\n]+"|\b\d[\d.]*"""
    own = {token for line in old.lines for token in line.tokens}
    given = set(re.findall(literals, test.replace("'", '"'))) - own - {"0", "1"}
    lines = [tokens for _, tokens in sample.code if given.intersection(tokens)]
    compares = any(a in ("==", "===") and b in given for x in lines for a, b in pairwise(x))
    return compares and any(a == "return" and b in given for x in lines for a, b in pairwise(x))


def passes(report: Report, test: str) -> bool:
    """Whether the test passed.

    A file that could not be loaded counts as one failed test. Once it loads, its tests decide.
    """
    inside = [status for name, status in report.tests.items() if name.startswith(f"{test}::")]
    statuses = [report.tests[test]] if test in report.tests else inside
    return "passed" in statuses and "failed" not in statuses


def _timeout(before: Report) -> float:
    """The timeout for a test run. A test may take longer to pass than it took to fail."""
    return 10 + min(5 * before.seconds, 2 * before.seconds + 15)
