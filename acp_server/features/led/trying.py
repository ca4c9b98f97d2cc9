"""Runs a job's samples in a trial tree: the examples, and the tests that use the code."""

import json
import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from acp_server.core.text import one_line
from acp_server.features.fix.bench import TrialSuite
from acp_server.features.fix.diagnosis import gist
from acp_server.features.led.assembling import Files
from acp_server.features.led.choosing import Example, SampleEvidence
from acp_server.features.led.index import Index
from acp_server.features.led.jobs import Job
from acp_server.source.imports import module_name
from acp_server.verify.reports import Report

PROBE = "test_acp_agent_examples"
TEST_FILES = 3


@dataclass
class Trying:
    """Gathers the evidence on one job's samples."""

    job: Job
    index: Index
    suite: TrialSuite
    timeout: float
    _before: dict[tuple[str, ...], Report] = field(default_factory=dict)
    _old_outcomes: tuple[tuple[str, str], ...] | None = None

    @property
    def runs_examples(self) -> bool:
        python = self.job.language == "python" and self.suite.suite.runner in ("pytest", "unittest")
        tables = self.job.kind == "change" and all(d.kind == "value" for d in self.job.about)
        importable = "." not in Path(self.job.path).stem and self.job.path != "__init__.py"
        return python and importable and self.job.kind != "test" and not tables

    async def evidence(self, files: Files, examples: Sequence[Example]) -> SampleEvidence:
        probe = self._probe(examples) if examples else {}
        only = (*self._tests(), *list(probe)[:1])
        evidence = await self._evidence(files | probe, only) if only else SampleEvidence()
        if not any(each.from_request and not each.is_assert for each in examples):
            return evidence
        if self._old_outcomes is None:
            self._old_outcomes = (await self._run(probe, only[-1:]))[1]
        return replace(evidence, as_before=evidence.outcomes == self._old_outcomes)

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
        if job.kind == "test" or job.language == "go":  # Go's tests also compile the package.
            return [job.path]
        if job.kind != "change":  # An addition seldom breaks a test, and the verdict would say.
            return []
        names = [each.name for each in job.about] + [each.owner for each in job.about if each.owner]
        return self.index.tests_of(names)[:TEST_FILES]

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

    async def _run(
        self, files: Files, only: Sequence[str]
    ) -> tuple[Report, tuple[tuple[str, str], ...]]:
        trial, results = self.suite.trial, f"{self.suite.suite.name_of(PROBE)}.out"
        before = {path: self.suite.read(path) for path in (*files, results)}
        for path, text in files.items():
            old = before[path]
            await trial.write(path, old.encode(text) if old else text.encode(errors="replace"))
        report = await self.suite.run(only, self.timeout)
        outcomes: tuple[tuple[str, str], ...] = ()
        with suppress(msgspec.DecodeError):
            if written := self.suite.read(results):
                outcomes = msgspec.json.decode(written.text, type=tuple[tuple[str, str], ...])
        for path, old in before.items():
            await trial.write(path, old.data if old else None)
        return report, outcomes
