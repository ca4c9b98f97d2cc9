"""Measures Python's coverage, test by test, with `python_probe` in every process."""

import re
from collections import defaultdict

from acp_server.verify.evidence.coverage.meter import (
    Meter,
    Reading,
    Target,
    json_file,
    probe_file,
    records,
    to_workspace,
)
from acp_server.verify.evidence.coverage.statements import Point
from acp_server.verify.reports import Report, Suite


class PythonMeter(Meter):
    """Counts a statement as run unless only tests that did not pass ran it."""

    def setup(self, suite: Suite) -> str:
        targets = {
            target.name: [[*point, mark] for point, mark in self._marks(target).items()]
            for target in self.targets
        }
        return (
            'mkdir "$ACP_TMP/python"\n'
            + probe_file("python_probe.py", "python/sitecustomize.py")
            + json_file("python/targets", targets)
            + f'printf %s {to_workspace(suite)} > "$ACP_TMP/python/root"\n'
            + "unset PYTEST_CURRENT_TEST ACP_CURRENT_TEST\n"
            + 'export PYTHONPATH="$ACP_TMP/python${PYTHONPATH:+:$PYTHONPATH}"'
        )

    def read(self, report: Report) -> Reading:
        tests: dict[str, set[str]] = defaultdict(set)
        for record in records(report, "python"):
            mark, _, test = record.partition("\t")
            tests[mark].add(_key(test))
        failed = {_key(name): name for name in report.named("failed")}
        unproven = {*failed, *map(_key, report.named("skipped"))}
        unproven -= set(map(_key, report.named("passed")))
        reading = Reading()
        for target in self.targets:
            marks = self._marks(target)
            watched = "testing" in tests or any(mark in tests for mark in marks.values())
            if not watched or any(f"unmeasured {mark}" in tests for mark in marks.values()):
                continue
            # A module runs only once, in whichever test is the first to import it.
            once = {statement.point for statement in target.statements if not statement.entry}
            reading.reached[target.name] = {
                point: bool(tests.get(mark, set()) - (set() if point in once else unproven))
                for point, mark in marks.items()
            }
            entries = (mark for mark in marks.values() if mark.endswith("entry"))
            entered = {test for mark in entries for test in tests.get(mark, ())}
            reading.failing += (name for key, name in failed.items() if key in entered)
        return reading

    def _marks(self, target: Target) -> dict[Point, str]:
        """A name for each point. The first statement of each changed function is one too."""
        entries = {statement.entry for statement in target.statements if statement.entry}
        file = self.targets.index(target)
        return {
            point: f"{file}.{number}{'entry' if point in entries else ''}"
            for number, point in enumerate(sorted({*target.points, *entries}))
        }


def _key(test: str) -> str:
    """A test's name without its folder and phase, in which pytest's variable and we differ."""
    file, _, title = re.sub(r" \((setup|call|teardown)\)$", "", test).partition("::")
    return f"{file.rpartition('/')[2]}::{title}"
