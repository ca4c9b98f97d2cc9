"""Draws samples for a job until one stands up to the evidence, or time runs out."""

from collections import Counter
from dataclasses import dataclass, field

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.errors import ContextOverflow
from acp_server.core.text import count
from acp_server.features.led import prompts
from acp_server.features.led.assembling import Candidate, assemble
from acp_server.features.led.choosing import Evidence, Example, best, complaint, examples_in
from acp_server.features.led.index import Index
from acp_server.features.led.jobs import Job
from acp_server.features.led.trying import Trying
from acp_server.features.small_models.drawing import Say, draw
from acp_server.source.splicing import UNCHANGED, Dropped

TEMPERATURES = (0.5, 0.8, 1.0)  # One for each round.
SAMPLES = 3  # In one round.
TOKENS = 1100  # That the samples of one round may take together.
PATIENCE = 130  # Seconds. No round begins that would end later, unless there is nothing to offer.
CUT_OFF = Dropped("was cut off")


@dataclass
class Writing:
    """The search for one job's code."""

    turn: Turn
    job: Job
    index: Index
    instructions: str
    say: Say
    trying: Trying | None  # None if nothing may be run.
    candidates: list[Candidate] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    fates: Counter[str] = field(default_factory=Counter)
    doubt: str = ""  # What is wrong with the sample that was chosen.
    note: str = ""  # Anything else that the user should know of it.
    _retry: tuple[str, ...] = ()

    async def run(self) -> Candidate | None:
        began, chosen = anyio.current_time(), None
        for number, temperature in enumerate(TEMPERATURES, 1):
            await self._round(temperature)
            if self.candidates:
                place = best(self.evidence, self.examples)
                chosen = self.candidates[place]
                self.doubt = complaint(self.evidence[place], self.examples)
                self._retry = chosen.reply, self.doubt
                spent = anyio.current_time() - began
                if not self.doubt or spent * (number + 1) / number > PATIENCE:
                    break
                await self.say(self.doubt)
        return chosen and await self._unexported_if_that_breaks(chosen)

    async def _unexported_if_that_breaks(self, chosen: Candidate) -> Candidate:
        """Some projects test that each name in `__all__` is documented, or listed elsewhere."""
        job = replace(self.job, exported=False)
        bare = await run_sync(assemble, job, self.index, chosen.reply)
        if job.language != "python" or isinstance(bare, Dropped) or bare == chosen:
            return chosen
        if not self.trying or not (broken := await self.trying.broken_by(chosen.files)):
            return chosen
        self.note = f"It is not in `__all__`, since {broken[0]} would then fail."
        return bare

    def account(self) -> str:
        """What became of the samples, as a clause."""
        fates = ", ".join(f"{number} {fate}" for fate, number in self.fates.most_common())
        return f"of {count(self.fates.total(), 'sample')}, {fates}"

    async def _round(self, temperature: float) -> None:
        request = prompts.for_code(self.job, self.index, self.instructions, self._retry)
        wanted = max(1, min(SAMPLES, TOKENS // (request.max_output or 1)))
        seed, drawn = self.turn.settings.fix_seed, 0
        while drawn < wanted:
            own_seed = None if seed is None else seed + self.fates.total()
            asked = replace(request, choices=wanted - drawn, temperature=temperature, seed=own_seed)
            try:
                replies = await draw(self.turn, asked, self.say)
            except ContextOverflow:
                self.fates["did not fit the model's window"] += 1
                return
            drawn += len(replies)
            for reply in replies:
                fate = await self._take(reply)
                self.fates[fate] += 1
                await self.say(f"Sample {self.fates.total()} {fate}")

    async def _take(self, reply: str | None) -> str:
        sample = await run_sync(assemble, self.job, self.index, reply) if reply else CUT_OFF
        if isinstance(sample, Dropped):
            if reply and not self.candidates:  # Its own copy would only be copied again.
                self._retry = () if sample == UNCHANGED else (reply, f"That {sample.why}.")
            return sample.why
        keys = [each.key for each in self.candidates]
        if sample.key in keys:
            place = keys.index(sample.key)
            self.evidence[place] = replace(
                self.evidence[place], copies=self.evidence[place].copies + 1
            )
            return "repeated an earlier one"
        evidence = await self._evidence(sample)
        self.candidates.append(sample)
        self.evidence.append(evidence)
        if evidence.broken:
            return "failed a test"
        asserts = [how for how, _ in evidence.outcomes if how != "ran"]
        return f"met {asserts.count('held')} of {len(asserts)} examples" if asserts else "fitted"

    async def _evidence(self, sample: Candidate) -> Evidence:
        job, evidence = self.job, Evidence()
        if self.trying:
            if self.trying.runs_examples and not self.candidates:
                asked = prompts.for_examples(job, self.index, self.instructions)
                (reply,) = await draw(self.turn, asked, self.say, partial=True)
                self.examples = examples_in(reply or "", job.request)
            evidence = await self.trying.evidence(sample.files, self.examples)
        missed = [d for d in job.about if (d.path, d.title) not in sample.written]
        functions = sum(each.kind == "function" for each in missed)
        return replace(evidence, untouched=functions if job.kind == "change" else 0)
