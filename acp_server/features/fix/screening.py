"""Rules out most edits of a Python project at once, before any is tested in the usual way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress

from acp_server.core.text import count
from acp_server.features.fix.bench import Screening, TrialSuite
from acp_server.features.fix.diagnosis import Diagnosis, is_same_test, tests_through
from acp_server.features.fix.guessing import Guess
from acp_server.source.functions import Function
from acp_server.verify.reports import Report

SECONDS = 25
GUARDS = 100  # Tests that run the edited code, and pass.
SIBLINGS = 20  # Those that fail.
KEPT = 3  # Edits, each of which then costs a run of the whole suite.


@dataclass
class Screener:
    """Has `screen.py` try edits against the failing test, and the tests that run the same code."""

    trial_suite: TrialSuite
    diagnosis: Diagnosis
    baseline: Report

    async def promising(self, edits: Sequence[Guess]) -> list[Guess]:
        """The few edits that are worth a run of the whole suite, the likeliest first."""
        diagnosis = self.diagnosis
        if not (edits and diagnosis.traced_as):
            return []
        functions = list(dict.fromkeys(edit.function for edit in edits))
        places = {(each.path, each.start): place for place, each in enumerate(functions)}
        job = Screening(
            diagnosis.traced_as,
            self._passed(tests_through(functions, diagnosis.passes))[:GUARDS],
            [(each.first, each.last, self._siblings(each)) for each in functions],
            {each.path: diagnosis.documents[each.path].text for each in functions},
            [
                (e.function.path, e.start, e.end, e.text, places[e.function.path, e.function.start])
                for e in edits
            ],
            SECONDS,
            KEPT,
        )
        files = self._files(chain([job.test], job.guards, *(names for *_, names in job.functions)))
        if passed := await self.trial_suite.screen(job, files):
            words = f"Tried {count(len(passed), 'small edit')}, without the model."
            await self.trial_suite.checker.say(words)
        return list(compress(edits, passed))

    def _siblings(self, function: Function) -> list[str]:
        """The tests that fail alike. A guess that mends only some of them has passed by chance."""
        error = _kind(self.diagnosis.evidence.failure)
        alike = (trace for trace in self.diagnosis.failures if _kind(trace.failure or "") == error)
        return tests_through([function], alike)[:SIBLINGS]

    def _passed(self, traced: Iterable[str]) -> list[str]:
        """A test that was skipped leaves a trace too."""
        passed = {name.partition("::")[2] for name in self.baseline.named("passed")}
        return [name for name in traced if name.partition("::")[2] in passed]

    def _files(self, traced: Iterable[str]) -> list[str]:
        wanted = {name.partition("::")[0] for name in traced}
        files = sorted({name.partition("::")[0] for name in self.baseline.tests})
        return [file for file in files if any(is_same_test(file, each) for each in wanted)]


def _kind(failure: str) -> str:
    """The error's class. pytest leaves that of a failed assert out."""
    return "AssertionError" if failure.startswith("assert ") else failure.partition(":")[0]
