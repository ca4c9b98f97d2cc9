"""Reads what ctest prints, which has been the same since before it could write JUnit XML."""

import re

from acp_server.core.patterns import lazy_pattern
from acp_server.verify.reports import Report, Result, Status, report_of

# A test that is judged by its output lists its patterns, each on a line of its own.
_FAILED = r"\*\*\*.*?(?:Regex=\[(?:.*\n){1,20}?\])?"
_TEST = lazy_pattern(rf"^ *\d+/\d+ Test +#\d+: (.+?) \.* *(Passed|{_FAILED}) +[\d.]+ sec$", re.M)
_SKIPPED = ("***Skipped", "***Not Run (Disabled)")


def read_ctest(output: str) -> Report:
    _, *parts = _TEST.split(output)
    results = []
    for name, word, said in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        status: Status = "passed" if word == "Passed" else "failed"
        lines = re.split(r"\n +Start +\d+: |\n\d+% tests passed", said)[0].strip().split("\n")
        detail = "\n".join([line for line in lines if "fail" in line.lower()] or [word, *lines])
        results.append(Result(name, "skipped" if word in _SKIPPED else status, detail[:4000]))
    return report_of(results, complete="% tests passed" in output)
