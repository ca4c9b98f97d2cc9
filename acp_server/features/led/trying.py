"""Runs a job's samples in a trial tree: the examples, and the tests that use the code."""

import json
import posixpath
import re
import sys
from collections.abc import AsyncIterator, Sequence, Set
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from acp_server.core.text import one_line
from acp_server.features.fix.bench import TrialSuite
from acp_server.features.fix.diagnosis import gist
from acp_server.features.led.assembling import Files
from acp_server.features.led.choosing import SampleEvidence
from acp_server.features.led.examples import Example, quoted_in
from acp_server.features.led.index import Index
from acp_server.features.led.jobs import Job
from acp_server.source.imports import module_name
from acp_server.verify.reports import Report, Suite

PROBE = "test_acp_agent_examples"
SCRIPT_PROBE = Suite("plain", "node acp_agent_examples.cjs")
TEST_FILES = 3
CALLERS = 4

Outcomes = tuple[tuple[str, str], ...]


def tries_script(job: Job) -> bool:
    """Whether the job's examples are run by `SCRIPT_PROBE`. Python's run as one of the tests."""
    return job.language == "javascript" and job.kind != "test"


def _is_own(call: str, names: Set[str]) -> bool:
    """Whether a call is of the project's code. A request may quote others' too, as a warning."""
    foreign = re.match(r"\w+(?=\.)", call)
    if foreign and foreign[0] in sys.stdlib_module_names - names:
        return False
    return bool(names & set(re.findall(r"([\w$]+)\(", call)))


@dataclass
class Trying:
    """Gathers the evidence on one job's samples."""

    job: Job
    index: Index
    suite: TrialSuite
    timeout: float
    _before: dict[tuple[str, ...], Report] = field(default_factory=dict)
    _old: dict[Example, tuple[str, str]] = field(default_factory=dict)

    @property
    def runs_examples(self) -> bool:
        if self.job.language != "python":
            return tries_script(self.job)
        python = self.suite.suite.runner in ("pytest", "unittest")
        importable = "." not in Path(self.job.path).stem and self.job.path != "__init__.py"
        return python and importable and self.job.kind != "test"

    async def quoted(self) -> list[Example]:
        """The request's own examples that can be run, without those that give the wrong result."""
        job = self.job
        own = {job.name, self.index.name, *(each.name for each in self.index.definitions)}
        examples = [e for e in quoted_in(job.request, job.language) if _is_own(e.call, own)]
        asserts: dict[str, list[Example]] = {}
        for each in examples:
            asserts.setdefault(each.call, []).extend([each] * each.is_assert)
        if job.kind != "change":
            return [found[0] for call, found in asserts.items() if found and job.name in call]
        await self._try_old_code(examples)
        kept = []
        for call, found in asserts.items():
            how, seen = self._old.get(Example(call, True, call), ("", "NameError"))
            if seen.startswith("NameError"):
                continue
            # Of two results that are both new, one may be the wrong one, put in other words.
            if len(new := [each for each in found if self._old[each][0] != "held"]) == 1:
                kept += new
            elif how != "ran" or any(f"{each.name}(" in call for each in job.about):
                kept.append(Example(call, True, call))
        return kept

    async def evidence(self, files: Files, examples: Sequence[Example]) -> SampleEvidence:
        is_python = self.job.language == "python"
        probe = self._probe(examples) if examples and is_python else {}
        only = (*self._tests(), *list(probe)[:1])
        evidence = await self._evidence(files | probe, only) if only else SampleEvidence()
        if examples and not is_python:
            evidence = replace(evidence, outcomes=await self._in_node(files, examples))
        tried = zip(examples, evidence.outcomes, strict=False)
        same = [self._old.get(each) == outcome for each, outcome in tried if each in self._old]
        outcomes = tuple(map(self._allowing_refusal, examples, evidence.outcomes))
        return replace(evidence, outcomes=outcomes, as_before=bool(same) and all(same))

    def _allowing_refusal(self, example: Example, outcome: tuple[str, str]) -> tuple[str, str]:
        """Where the request asks for an error, the model's assert still expects some result."""
        how, seen = outcome
        error, job = seen.partition(":")[0], self.job
        is_old = job.kind == "change" and any(error in each.code for each in job.about)
        wanted = how == "refused" and error in job.request and not is_old
        return ("held", seen) if wanted and example.is_assert and not example.call else outcome

    async def _try_old_code(self, examples: Sequence[Example]) -> None:
        if not examples:
            return
        if self.job.language == "python":
            probe = self._probe(examples)
            outcomes = (await self._run(probe, list(probe)[:1]))[1]
        else:
            outcomes = await self._in_node({}, examples)
        self._old = dict(zip(examples, outcomes, strict=False))

    def can_save(self, files: Files) -> bool:
        """Whether each file's own encoding has all the characters of its new text."""
        try:
            for path, text in files.items():
                if old := self.suite.read(path):
                    old.encode(text)
        except UnicodeEncodeError:
            return False
        return True

    async def broken_by(self, files: Files) -> list[str]:
        """The tests of the whole suite that fail only with these files."""
        return list((await self._evidence(files, ())).broken)

    async def _evidence(self, files: Files, only: tuple[str, ...]) -> SampleEvidence:
        report, outcomes = await self._run(files, only)
        if report.timed_out and only not in self._before:  # A first build can take that long.
            self._before[only] = (await self._run({}, only))[0]
            if not self._before[only].timed_out:
                report, outcomes = await self._run(files, only)
        failed = {n: report.details.get(n, "") for n in report.named("failed") if PROBE not in n}
        if report.timed_out:
            failed["run"] = "it never ends"
        if failed and only not in self._before:
            self._before[only] = (await self._run({}, only))[0]
        known = self._before.get(only, Report())
        for name in (*known.named("failed"), *["run"] * known.timed_out):
            failed.pop(name, None)
        broken = {name: one_line(gist(detail), 300) for name, detail in failed.items()}
        return SampleEvidence(outcomes=outcomes, broken=broken)

    def _tests(self) -> list[str]:
        job = self.job
        if self.suite.suite == SCRIPT_PROBE:  # The project has no tests.
            return []
        if job.kind == "test" or job.language == "go":  # Go's tests also compile the package.
            return [job.path]
        if job.kind != "change":  # An addition seldom breaks a test, and the verdict would say.
            return []
        names = [each.name for each in job.about] + [each.owner for each in job.about if each.owner]
        for _ in range(CALLERS):  # Tests reach a helper or a table through the code that uses it.
            if tests := self.index.tests_of(names):
                return tests[:TEST_FILES]
            used = re.compile("|".join(rf"\b{re.escape(name)}\b" for name in names))
            names = [each.name for each in self.index.definitions if used.search(each.code)]
        return []

    def _probe(self, examples: Sequence[Example]) -> Files:
        module, home = module_name(self.job.path, self.index.files), self.suite.suite.folder
        root = Path(self.job.path).parents[
            module.count(".") + self.job.path.endswith("__init__.py")
        ]
        folder = posixpath.relpath(root, home or ".")
        told = {"module": module, "folder": folder, "statements": [e.statement for e in examples]}
        name = self.suite.suite.name_of(PROBE)
        script = Path(__file__).with_name("probe.py").read_text()
        return {f"{name}.py": script, f"{name}.json": json.dumps(told)}

    async def _run(self, files: Files, only: Sequence[str]) -> tuple[Report, Outcomes]:
        results = f"{self.suite.suite.name_of(PROBE)}.out"
        async with self._in_place(files, results):
            return await self.suite.run(only, self.timeout), self._outcomes(results)

    async def _in_node(self, files: Files, examples: Sequence[Example]) -> Outcomes:
        name, path = SCRIPT_PROBE.command.split()[1].removesuffix(".cjs"), self.job.path
        main = [("index.js", [self.index.name])] * ("index.js" in self.index.texts)
        names = [Path(path).stem, *[self.index.name] * (not main)]
        told = {"modules": [*main, (path, names)], "statements": [e.statement for e in examples]}
        script = Path(__file__).with_name("probe.cjs").read_text()
        probe = {f"{name}.cjs": script, f"{name}.json": json.dumps(told)}
        async with self._in_place(files | probe, f"{name}.out"):
            await self.suite.checker.output_of(SCRIPT_PROBE, self.suite.trial, self.timeout)
            return self._outcomes(f"{name}.out")

    @asynccontextmanager
    async def _in_place(self, files: Files, results: str) -> AsyncIterator[None]:
        """Put files into the trial tree. Afterwards, they and `results` are as they were."""
        trial = self.suite.trial
        before = {path: self.suite.read(path) for path in (*files, results)}
        for path, text in files.items():
            old = before[path]
            await trial.write(path, old.encode(text) if old else text.encode(errors="replace"))
        yield
        for path, old in before.items():
            await trial.write(path, old.data if old else None)

    def _outcomes(self, results: str) -> Outcomes:
        with suppress(msgspec.DecodeError):
            if written := self.suite.read(results):
                return msgspec.json.decode(written.text, type=Outcomes)
        return ()
