"""Keeps a session's recent test results, so that the same files are not tested twice."""

import time
from dataclasses import dataclass, field

from acp_server.verify.reports import Report, Suite

FRESH_FOR = 15 * 60  # Seconds. A tree says nothing of databases or installed packages.

Key = tuple[str, Suite, tuple[str, ...]]


@dataclass
class Results:
    """Caches a session's test reports by snapshot.

    One turn's last run is often the next one's baseline.
    """

    _known: dict[Key, tuple[float, Report]] = field(default_factory=dict)

    def add(self, key: Key, report: Report) -> None:
        limit = time.monotonic() - FRESH_FOR
        self._known = {key: known for key, known in self._known.items() if known[0] > limit}
        if not report.timed_out:
            self._known[key] = (time.monotonic(), report)

    def get(self, key: Key, since: float) -> Report | None:
        made, report = self._known.get(key, (0, None))
        return report if made >= max(since, time.monotonic() - FRESH_FOR) else None
