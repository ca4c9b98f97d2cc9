"""Measures Go's coverage with `go test -coverpkg`, also where a Makefile or script starts it."""

import re
import shlex
from collections import defaultdict
from pathlib import PurePath

from acp_server.verify.discovery import text_at
from acp_server.verify.evidence.coverage.meter import Meter, Reading, Target, records
from acp_server.verify.reports import Report, Suite
from acp_server.verify.runners.base import helper

# Stands in for `go`. GOFLAGS would also instrument what `go build` leaves in the project.
_GO = """\
#!/bin/sh
[ "$1" = test ] || exec "$ACP_GO" "$@"
case " $* $GOFLAGS" in *" -c "* | *-coverp* | *" -fuzz"*) exec "$ACP_GO" "$@" ;; esac
shift
exec "$ACP_GO" test -coverpkg="$ACP_GO_PACKAGES" -coverprofile="$ACP_KEEP/go.$$" "$@"
"""
_BLOCK = re.compile(r"(.+):(\d+)\.(\d+),(\d+)\.(\d+) \d+ (\d+)")
_STARTS_PROGRAMS = re.compile(r'exec\.Command(Context)?\([^)]*("go"|os\.Args)|gexec\.|testscript\.')

Block = tuple[tuple[int, int], tuple[int, int], bool]  # Its start and end, and whether it ran.


class GoMeter(Meter):
    """Instruments only the changed packages, so the rest of the build stays cached."""

    def setup(self, suite: Suite) -> str:
        packages = {self._import_path(target).rpartition("/")[0] for target in self.targets}
        return (
            'if ACP_GO=$(command -v go); then mkdir "$ACP_TMP/go"\n'
            + helper("go/go", _GO)
            + f"export ACP_GO ACP_GO_PACKAGES={shlex.quote(','.join(sorted(packages - {''})))}\n"
            + 'chmod +x "$ACP_TMP/go/go" && export PATH="$ACP_TMP/go:$PATH"; fi'
        )

    def read(self, report: Report) -> Reading:
        reading = Reading()
        if not any(name.startswith("go.") for name in report.attachments):
            return reading
        blocks: dict[str, list[Block]] = defaultdict(list)
        for found in filter(None, map(_BLOCK.fullmatch, records(report, "go."))):
            line, column, end_line, end_column, count = map(int, found.groups()[1:])
            blocks[found[1]].append(((line, column), (end_line, end_column), count > 0))
        for target in filter(self._import_path, self.targets):
            own = blocks[self._import_path(target)]
            if not any(ran for *_, ran in own) and self._tests_start_programs():
                continue  # What a test builds for itself is not instrumented.
            reached = reading.reached[target.name] = {}
            for point in target.points:
                place = (point.line, point.column + 1)
                around = [ran for start, end, ran in own if start <= place < end]
                if around or not own:  # No test was built with a file that has no blocks.
                    reached[point] = any(around)
        return reading

    def _import_path(self, target: Target) -> str:
        """The file's name as Go's profile gives it, or "" if it is in no module."""
        for folder in PurePath(target.name).parents:
            manifest = text_at(self.root / folder / "go.mod")
            if module := re.search(r'^\s*module\s+"?([^\s"]+)', manifest, re.MULTILINE):
                return f"{module[1]}/{PurePath(target.name).relative_to(folder)}"
        return ""

    def _tests_start_programs(self) -> bool:
        return any(map(_STARTS_PROGRAMS.search, self.sources.tests.values()))
