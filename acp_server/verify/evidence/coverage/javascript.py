"""Measures the coverage of JavaScript and TypeScript, with `node_probe` in every Node process."""

from collections import defaultdict
from contextlib import suppress

from acp_server.core.json_text import parse_json
from acp_server.verify.evidence.coverage.meter import (
    Meter,
    Reading,
    Target,
    json_file,
    probe_file,
    records,
    to_workspace,
)
from acp_server.verify.reports import Report, Suite
from acp_server.verify.roles import is_test


class JavaScriptMeter(Meter):
    """Works with any runner and compiler, as long as what they make has a source map."""

    def setup(self, suite: Suite) -> str:
        return (
            'mkdir "$ACP_TMP/javascript"\n'
            + probe_file("node_probe.cjs", "javascript/probe.cjs")
            + json_file("javascript/targets", {t.name: _for_probe(t) for t in self.targets})
            + f'printf %s {to_workspace(suite)} > "$ACP_TMP/javascript/root"\n'
            + 'export NODE_OPTIONS="$NODE_OPTIONS --require $ACP_TMP/javascript/probe.cjs"'
        )

    def read(self, report: Report) -> Reading:
        files: dict[str, set[str]] = defaultdict(set)
        ran: set[tuple[str, int]] = set()
        for record in records(report, "javascript"):
            with suppress(ValueError, TypeError):
                kind, name, *indexes = parse_json(record)
                files[kind].add(name)
                ran.update((name, index) for index in indexes)
        saw_tests = any(map(is_test, files["loaded"] | files["built"]))
        # What git ignores was built, and without a map it may hold any of the sources.
        unknown = files["loaded"].difference(self.sources.names)
        in_the_dark = any(
            name.endswith(("js", "jsx")) and ".config." not in name for name in unknown
        )
        in_the_dark |= files["started"] != files["ended"]
        reading = Reading()
        for target in self.targets:
            name = target.name
            is_known = name in files["mapped"] or (saw_tests and not in_the_dark)
            if is_known and name not in files["unmapped"]:
                points = enumerate(target.points)
                reading.reached[name] = {point: (name, index) in ran for index, point in points}
        return reading


def _for_probe(target: Target) -> list[list[int] | None]:
    """The points with columns in UTF-16. None stands for one that runs on loading."""
    on_loading = {s.point for s in target.statements if not s.entry and s.point.column == 0}
    found: list[list[int] | None] = []
    for point in target.points:
        line = target.lines[point.line - 1].removeprefix("\ufeff")
        before = line.encode(errors="replace")[: point.column].decode(errors="replace")
        column = len(before.encode("utf-16-le")) // 2
        found.append(None if point in on_loading else [point.line, column, point.last_line])
    return found
