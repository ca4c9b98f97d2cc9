"""Draws samples for a job until one stands up to the evidence, or time runs out.

The first sample is the model's best guess, and is often enough. Asked again in the same words, a
small model mostly repeats itself, so each later round asks in another way.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass, field

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.errors import ContextOverflow
from acp_server.core.model import Request
from acp_server.core.text import count
from acp_server.features.led import prompts
from acp_server.features.led.assembling import Assembled, assemble
from acp_server.features.led.choosing import (
    SampleEvidence,
    best,
    complaint,
    crash,
    is_sweeping,
    unmet,
)
from acp_server.features.led.examples import Example, examples_in
from acp_server.features.led.index import Index
from acp_server.features.led.jobs import Job
from acp_server.features.led.showing import shown
from acp_server.features.led.trying import Trying
from acp_server.features.small_models.drawing import Say, draw
from acp_server.source.splicing import UNCHANGED, Dropped

ROUNDS = ((1, 0.0), (4, 0.9), (4, 1.0), (4, 1.0))  # Samples, and their temperature.
TOKENS = 800  # That the samples of one round may take together.
PATIENCE = 120  # Seconds, after which the best sample so far is taken, if there is one.
CUT_OFF = Dropped("was cut off")
_SWEEPING = "That rewrites much of the code. Looking for a smaller change."


@dataclass
class Writing:
    """The search for one job's code."""

    turn: Turn
    job: Job
    index: Index
    instructions: str
    say: Say
    trying: Trying | None  # None if nothing may be run.
    candidates: list[Assembled] = field(default_factory=list)
    evidence: list[SampleEvidence] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    fates: Counter[str] = field(default_factory=Counter)
    doubt: str = ""  # What is wrong with the sample that was chosen.
    note: str = ""  # Anything else that the user should know of it.
    _retry: tuple[str, ...] = ()  # An earlier sample, and what was wrong with it.
    _deadline: float = 0
    _pace: float = 0  # The seconds that the first sample took.

    async def run(self) -> Assembled | None:
        chosen, self._deadline = None, anyio.current_time() + PATIENCE / self.job.steps
        for number, (samples, temperature) in enumerate(ROUNDS):
            await self._round(replace(self._request(number), temperature=temperature), samples)
            if not self.candidates:
                continue
            place = best(self.evidence, self.examples)
            chosen, evidence = self.candidates[place], self.evidence[place]
            self.doubt = complaint(evidence, self.examples) or crash(evidence, self.examples)
            self._retry = chosen.reply, self.doubt
            # The model's own results are often wrong, so a misgiving is worth one more round.
            misgiving = unmet(evidence, self.examples) or _SWEEPING * evidence.sweeping
            goes_on = self.doubt or (number == 0 and misgiving)
            if not goes_on or anyio.current_time() > self._deadline:
                break
            await self.say(goes_on)
        return chosen and await self._unexported_if_that_breaks(chosen)

    def account(self) -> str:
        """What became of the samples, as a clause."""
        fates = ", ".join(f"{number} {fate}" for fate, number in self.fates.most_common())
        return f"of {count(self.fates.total(), 'sample')}, {fates}"

    def _request(self, number: int) -> Request:
        """After a sure failure, the rounds take turns: a fresh start, and a correction."""
        failed = bool(self.doubt) or (number > 0 and not self.candidates)
        if failed and number % 2:
            return prompts.for_fresh_start(
                self.job, self.index, self.instructions, *self._retry[:1]
            )
        return prompts.for_code(self.job, self.index, self.instructions, self._retry * failed)

    async def _round(self, request: Request, samples: int) -> None:
        lengths = [len(each.reply) // 3 for each in self.candidates] or [
            (request.max_output or 2) // 2
        ]
        wanted = max(1, min(samples, TOKENS // max(lengths)))
        seed = self.turn.settings.fix_seed
        while wanted > 0:
            own_seed = None if seed is None else seed + self.fates.total()
            replies = await self._draw(replace(request, choices=wanted, seed=own_seed))
            wanted -= len(replies) or wanted
            for reply in replies:
                fate = await self._take(reply)
                self.fates[fate] += 1
                await self.say(f"Sample {self.fates.total()} {fate}")

    async def _draw(self, request: Request) -> list[str | None]:
        began = anyio.current_time()
        deadline = self._deadline if self.candidates else math.inf
        if self._pace and self.candidates:  # Several at once would all be unfinished in the end.
            affordable = int((deadline - began) / self._pace * 1.3)
            request = replace(request, choices=max(1, min(request.choices, affordable)))
        try:
            replies = await draw(self.turn, request, self.say, deadline=deadline)
        except ContextOverflow:
            self.fates["did not fit the model's window"] += 1
            return []
        self._pace = self._pace or anyio.current_time() - began
        return replies

    async def _take(self, reply: str | None) -> str:
        sample = await run_sync(assemble, self.job, self.index, reply) if reply else CUT_OFF
        if isinstance(sample, Dropped):
            if reply and not self.candidates:  # Its own copy would only be copied again.
                self._retry = () if sample == UNCHANGED else (reply, f"That {sample.why}.")
            return sample.why
        if self.trying and not self.trying.can_save(sample.files):
            return "did not fit the file's encoding"
        keys = [each.key for each in self.candidates]
        if sample.key in keys:
            known = self.evidence[place := keys.index(sample.key)]
            self.evidence[place] = replace(known, copies=known.copies + 1)
            return "repeated an earlier one"
        evidence = await self._evidence(sample)
        self.candidates.append(sample)
        self.evidence.append(evidence)
        if evidence.broken:
            return "failed a test"
        tried = zip(self.examples, evidence.outcomes, strict=False)
        asserts = [how for example, (how, _) in tried if example.is_assert]
        return f"met {asserts.count('held')} of {len(asserts)} examples" if asserts else "fitted"

    async def _evidence(self, sample: Assembled) -> SampleEvidence:
        job, evidence = self.job, SampleEvidence()
        if self.trying:
            if self.trying.runs_examples and not self.candidates:
                self.examples = await self._examples(self.trying)
            evidence = await self.trying.evidence(sample.files, self.examples)
        missed = [d for d in job.about if (d.path, d.title) not in sample.written]
        functions = sum(each.kind == "function" for each in missed)
        if job.kind != "change":
            return evidence
        versions = ((old, Index(sample.files).find(old.path, old.title)) for old in job.about)
        sweeping = any(
            is_sweeping(shown(old, job.request), new.code) for old, new in versions if new
        )
        return replace(evidence, untouched=functions, sweeping=sweeping)

    async def _examples(self, trying: Trying) -> list[Example]:
        """The request's own examples. The model, which is slow and often wrong, only fills in."""
        job, quoted = self.job, await trying.quoted()
        tables = job.kind == "change" and all(each.kind != "function" for each in job.about)
        if tables or any(each.is_assert for each in quoted):
            return quoted
        asked = prompts.for_examples(job, self.index, self.instructions)
        (reply,) = await draw(self.turn, asked, self.say, partial=True)
        own = examples_in(reply or "", job.request, job.language)
        uses = rf"\.{re.escape(job.name)}\b|\b{re.escape(job.name)}\("
        if job.name and not any(re.search(uses, each.statement) for each in own):
            own = []  # They try other code.
        return [*own, *quoted]

    async def _unexported_if_that_breaks(self, chosen: Assembled) -> Assembled:
        """Some projects test that each name in `__all__` is documented, or listed elsewhere."""
        job = replace(self.job, exported=False)
        bare = await run_sync(assemble, job, self.index, chosen.reply)
        if job.language != "python" or isinstance(bare, Dropped) or bare == chosen:
            return chosen
        if not self.trying or not (broken := await self.trying.broken_by(chosen.files)):
            return chosen
        if not (mended := sorted({*broken} - {*await self.trying.broken_by(bare.files)})):
            return chosen
        self.note = f"It is not in `__all__`, since {mended[0]} would then fail."
        return bare
