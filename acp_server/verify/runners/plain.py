"""Runs any other check command: a Makefile's target, an npm script, or what the user configured."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from acp_server.core.places import SKIPPED_FOLDERS
from acp_server.verify.reports import Report, Result, Status, report_of
from acp_server.verify.runners.base import Driver
from acp_server.verify.runners.cargo import read_cargo

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_NONE_RAN = re.compile(
    r"^(Ran 0 tests in |\s*0 passing |[#\u2139] tests 0$)"
    r"|\Amake(\[\d+\])?: (Nothing to be done for \S+|\S+ is up to date\.)\s*\Z",
    re.MULTILINE,
)
# The summaries of unittest, mocha, TAP and Go. A pipe or a script may swallow their exit code.
_SOME_FAILED = re.compile(
    r"^(FAILED \((failures|errors)=|\s*[1-9]\d* failing$|[#\u2139] fail [1-9]|--- FAIL: )", re.M
)
_RAN = re.compile(
    r"^(?:Ran (\d+) tests? in |\s*(\d+) (?:pass|fail)ing\b|[#\u2139] (?:pass|fail) (\d+)$)", re.M
)
_UNITTEST_SKIPS = re.compile(r"^(?:OK|FAILED) \(.*\bskipped=(\d+)", re.MULTILINE)
_SKIPPED = " -o ".join(f"-name {name}" for name in sorted(SKIPPED_FOLDERS))
_SCRIPT = """\
export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --junitxml='$ACP_OUT/pytest' -o junit_family=xunit1"
touch "$ACP_TMP/start"; sleep 0.02
(eval {command})
code=$?
find . {named} \\( {skipped} \\) -prune -o \\
  -type f -name '*.xml' -newer "$ACP_TMP/start" -exec grep -l '<testsuite' {{}} + 2>/dev/null |
  sort -u | while IFS= read -r file; do n=$((n + 1)); cp "$file" "$ACP_OUT/junit$n"; done
exit $code"""


class Plain(Driver):
    """Reads the JUnit XML that a command wrote. With none, the whole command counts as one test."""

    def script(self) -> str:
        named = shlex.join(re.findall(r"(?<![\w.])/[\w./-]+\.xml", self.suite.command))
        return _SCRIPT.format(
            command=shlex.quote(self.suite.command), named=named, skipped=_SKIPPED
        )

    def read(self, output: str, reports: list[str], exit_code: int) -> Report:
        if results := [result for report in reports for result in self._junit(report)]:
            stopped = re.search(r"!!! (stopping after|Interrupted|_pytest\.outcomes\.Exit)", output)
            return report_of(results, complete=not stopped)
        if (cargo := read_cargo(output)).tests:
            return cargo
        if reports or _NONE_RAN.search(output):
            return Report(complete=exit_code in (0, 5))
        if exit_code in (126, 127) or "test session starts" in output:
            return Report()  # It could not be started, or pytest died before its report.
        status: Status = "failed" if exit_code or _SOME_FAILED.search(output) else "passed"
        return Report(
            {self.suite.command: status}, complete=True, opaque=True, tally=_tally(output)
        )

    def _junit(self, xml: str) -> Iterator[Result]:
        from xml.etree import ElementTree

        with suppress(ElementTree.ParseError):
            for case in ElementTree.fromstring(xml.lstrip("\ufeff \r\n")).iter("testcase"):
                problems = [*case.findall("failure"), *case.findall("error")]
                skipped = case.find("skipped") is not None
                status: Status = "failed" if problems else "skipped" if skipped else "passed"
                detail = "\n".join(each.text or each.get("message", "") for each in problems)
                yield Result(self._name(case), status, detail)

    def _name(self, case: "Element") -> str:
        file, group, name = (case.get(key, "") for key in ("file", "classname", "name"))
        module = file.removesuffix(".py").replace("/", ".")
        if file and not group and name == module:
            return self.suite.name_of(file)
        if file and f"{group}.".startswith(f"{module}."):
            classes = group.removeprefix(module).split(".")
            return "::".join(filter(None, [self.suite.name_of(file), *classes, name]))
        return "::".join(filter(None, [group or file, name]))


def _tally(output: str) -> int | None:
    counts = [int("".join(groups)) for groups in _RAN.findall(output)]
    return sum(counts) - sum(map(int, _UNITTEST_SKIPS.findall(output))) if counts else None
