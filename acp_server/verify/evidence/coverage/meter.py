"""The base class for measuring one language's coverage."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from acp_server.verify.evidence.coverage.statements import Point, Statement
from acp_server.verify.reports import Report, Suite
from acp_server.verify.runners.base import helper
from acp_server.verify.sources import Sources


@dataclass(frozen=True)
class Target:
    """A changed file, with the statements to measure."""

    name: str
    lines: Sequence[str]
    statements: Sequence[Statement]

    @property
    def points(self) -> list[Point]:
        return sorted({statement.point for statement in self.statements})


@dataclass
class Reading:
    """What one run showed."""

    # For each measured file, whether each point was reached. One that is absent holds no code.
    reached: dict[str, dict[Point, bool]] = field(default_factory=dict)
    failing: list[str] = field(default_factory=list)  # Failing tests that ran a changed function.


class Meter(ABC):
    """Gets a probe into a run of the tests, and reads what it left in `$ACP_KEEP`."""

    def __init__(self, root: Path, targets: Sequence[Target], sources: Sources) -> None:
        self.root = root
        self.targets = targets
        self.sources = sources

    @abstractmethod
    def setup(self, suite: Suite) -> str:
        """Return shell lines to run before the tests, in the suite's folder."""

    @abstractmethod
    def read(self, report: Report) -> Reading: ...


def probe_file(source: str, name: str) -> str:
    """A shell line that puts one of this package's probes into `$ACP_TMP`."""
    return helper(name, Path(__file__).with_name(source).read_text())


def json_file(name: str, value: object) -> str:
    return helper(name, json.dumps(value, separators=(",", ":")))


def to_workspace(suite: Suite) -> str:
    """A shell word for the workspace's real path, which in a trial tree is not the user's."""
    return f'"$(cd ./{"../" * len(Path(suite.folder).parts)} && pwd -P)"'


def records(report: Report, prefix: str) -> Iterator[str]:
    """The lines of the attachments whose names start so."""
    for name, text in report.attachments.items():
        yield from filter(None, text.split("\n")) if name.startswith(prefix) else ()


def by_lines(points: Sequence[Point], ran: Mapping[int, bool]) -> dict[Point, bool]:
    """Read points from a tool that knows only lines. `ran` has the lines that hold code."""
    spans = {p: [ran[n] for n in range(p.line, p.last_line + 1) if n in ran] for p in points}
    return {point: any(lines) for point, lines in spans.items() if lines}
