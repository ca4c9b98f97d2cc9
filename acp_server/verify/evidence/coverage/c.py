"""Measures the coverage of C and C++ with gcov, in a CMake build that the checks make."""

import os
import re
import shlex
from collections import defaultdict

from acp_server.verify.evidence.coverage.meter import (
    Meter,
    Reading,
    by_lines,
    records,
    to_workspace,
)
from acp_server.verify.reports import Report, Suite

# CMake reads these variables only for a new build folder, so the owner's is left as it is.
_SETUP = """\
if "${{CC:-cc}}" -v 2>&1 | grep -q '^gcc version' && command -v gcov >/dev/null; then
export CFLAGS="$CFLAGS --coverage" CXXFLAGS="$CXXFLAGS --coverage" LDFLAGS="$LDFLAGS --coverage"
export ACP_SOURCES={root} ACP_CHANGED={changed}
acp_gcov() {{
  find "$ACP_TMP/build" -name '*.gcno' ! -path '*/CompilerId*' -exec gcov -t {{}} + 2>/dev/null |
    awk -F: '$3 == "Source" {{ print; n = split($4, part, "/"); file = "/" part[n] "/" }}
      index(ENVIRON["ACP_CHANGED"], file) && $1 !~ /-$/ {{ print $1 ":" $2 }}'
}}
trap '(echo "$ACP_SOURCES"; acp_gcov) > "$ACP_KEEP/gcov"' EXIT
fi"""
_COUNT = re.compile(r" *(\d+|#####|=====)\*?: *(\d+)")


class CMeter(Meter):
    """Never rebuilds the owner's build folder to measure, since that would double the wait."""

    def setup(self, suite: Suite) -> str:
        if suite.runner != "ctest":
            return ""
        names = "".join(f"/{os.path.basename(target.name)}/" for target in self.targets)
        return _SETUP.format(root=to_workspace(suite), changed=shlex.quote(names))

    def read(self, report: Report) -> Reading:
        root, *said = [*records(report, "gcov")] or [""]
        files: dict[str, dict[int, bool]] = defaultdict(dict)
        lines: dict[int, bool] = {}
        for record in said:
            if ":Source:" in record:
                lines = files[os.path.relpath(record.partition(":Source:")[2] or root, root)]
            elif found := _COUNT.fullmatch(record):
                number = int(found[2])
                lines[number] = lines.get(number, False) or found[1].isdecimal()
        reading = Reading()
        for target in self.targets if files else ():
            if target.name in files:
                reading.reached[target.name] = by_lines(target.points, files[target.name])
            elif target.statements:  # It is in no build. A header of macros is not known to be.
                reading.reached[target.name] = dict.fromkeys(target.points, False)
        return reading
