"""Chooses what to measure in a change, and sums up what the runs of its suites showed. Blocks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from acp_server.core.verdict import Lines
from acp_server.verify.collected import Coverage
from acp_server.verify.edits import FileEdit
from acp_server.verify.evidence.coverage.c import CMeter
from acp_server.verify.evidence.coverage.exclusions import Exclusions
from acp_server.verify.evidence.coverage.go import GoMeter
from acp_server.verify.evidence.coverage.javascript import JavaScriptMeter
from acp_server.verify.evidence.coverage.meter import Meter, Target
from acp_server.verify.evidence.coverage.python import PythonMeter
from acp_server.verify.evidence.coverage.ruby import RubyMeter
from acp_server.verify.evidence.coverage.statements import Point, Statement, changed_statements
from acp_server.verify.plan import CheckPlan
from acp_server.verify.reports import Report, Suite
from acp_server.verify.roles import language_family

METERS: dict[str, type[Meter]] = {
    "python": PythonMeter,
    "javascript": JavaScriptMeter,
    "go": GoMeter,
    "ruby": RubyMeter,
    "c": CMeter,
}
# The statements reach the probes within one shell command, whose length the system limits.
MOST_STATEMENTS = 3000


class Measurement:
    """The coverage of one change. With no meters, nothing is measured."""

    def __init__(self, meters: Iterable[Meter] = ()) -> None:
        self._meters = list(meters)

    @classmethod
    def of(cls, root: Path, plan: CheckPlan) -> "Measurement":
        families: dict[str, list[Target]] = defaultdict(list)
        room = MOST_STATEMENTS
        for target in sorted(_targets(root, plan), key=lambda each: len(each.statements)):
            if (room := room - len(target.statements) - 3) >= 0:
                families[language_family(target.name)].append(target)
        return cls(METERS[name](root, each, plan.sources) for name, each in families.items())

    def setup(self, suite: Suite) -> str:
        """Shell lines that make a run of the suite measure the changed statements."""
        return "\n".join(meter.setup(suite) for meter in self._meters)

    def read(self, reports: Iterable[Report]) -> Coverage:
        """A statement has run if any suite ran it. A run that was cut short shows nothing."""
        reports = list(reports)
        if not all(report.complete for report in reports):
            return Coverage()
        readings = [meter.read(report) for meter in self._meters for report in reports]
        run, unrun, partly, measured = 0, list[Lines](), list[Lines](), []
        for target in sorted((t for m in self._meters for t in m.targets), key=lambda t: t.name):
            if seen := [r.reached[target.name] for r in readings if target.name in r.reached]:
                reached = {p: any(other.get(p) for other in seen) for each in seen for p in each}
                ran, missed = _sorted_lines(target, reached)
                run += len(ran)
                unrun += (ranges := _ranges(target.name, missed, ran))
                partly += (r for r in ranges if missed[r.start].is_part and missed[r.end].is_part)
                measured.append(target.name)
        failing = dict.fromkeys(name for reading in readings for name in reading.failing)
        loaded = {name for r in readings for name, each in r.reached.items() if any(each.values())}
        return Coverage(
            run, tuple(unrun), tuple(partly), tuple(measured), tuple(sorted(loaded)), tuple(failing)
        )


def _targets(root: Path, plan: CheckPlan) -> Iterator[Target]:
    exclusions = Exclusions(root, plan)
    for change in plan.among(plan.roles.product):
        on_disk = change.after and not (change.unsaved or change.name.startswith("/"))
        if not (on_disk and language_family(change.name) in METERS):
            continue
        edit = FileEdit(change)
        if edit.new.lines and not exclusions.omits(edit):
            statements = changed_statements(edit, exclusions.lines(edit))
            if statements is not None:
                yield Target(change.name, edit.new.lines, statements)


def _sorted_lines(
    target: Target, reached: Mapping[Point, bool]
) -> tuple[set[int], dict[int, Statement]]:
    """The changed lines that ran, and those that did not, each with its statement."""
    known = [each for each in target.statements if each.point in reached]
    unrun = [each for each in known if not reached[each.point]]
    # A head says nothing more than the first statement under it.
    bodies = {each.point for each in unrun if not each.is_head}
    missed = {
        line: each
        for each in sorted(unrun, key=lambda each: not each.is_part)
        if not (each.is_head and each.point in bodies)
        for line in each.lines or [each.point.line]
    }
    ran = {line for each in known if reached[each.point] for line in each.lines}
    return ran - set(missed), missed


def _ranges(name: str, missed: Mapping[int, Statement], ran: set[int]) -> list[Lines]:
    """Join the unrun lines of one function, also across a blank line or a closing bracket."""
    ranges: list[Lines] = []
    for line in sorted(missed):
        end = ranges[-1].end if ranges else 0
        is_near = end and line - end <= 2 and line - 1 not in ran
        if is_near and (line - end == 1 or missed[end].entry == missed[line].entry):
            ranges[-1] = Lines(name, ranges[-1].start, line)
        else:
            ranges.append(Lines(name, line, line))
    return ranges
