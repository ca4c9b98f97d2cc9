"""Runs a command that may start any test runner: a Makefile's target, a script, tox.

We cannot add flags to what such a command starts, so each runner is reached through a variable
that it reads. If none of them reports, the whole command counts as one test.
"""

import re
import shlex

from msgspec.structs import replace

from acp_server.core.patterns import lazy_pattern
from acp_server.core.places import SKIPPED_FOLDERS
from acp_server.verify.reports import Report, Status, report_of
from acp_server.verify.runners.base import Driver, helper, probe
from acp_server.verify.runners.cargo import read_cargo
from acp_server.verify.runners.ctest import read_ctest
from acp_server.verify.runners.formats import read_reports
from acp_server.verify.runners.go import read_verbose_go
from acp_server.verify.runners.python import keeping_python_path, watching_unittest
from acp_server.verify.runners.tap import read_tap

_NONE_RAN = lazy_pattern(
    r"^(Ran 0 tests in |\s*0 passing |[#\u2139] tests 0$|No tests were found)"
    r"|\Amake(\[\d+\])?: (Nothing to be done for \S+|\S+ is up to date\.)\s*\Z",
    re.MULTILINE,
)
# The summaries of unittest, mocha, TAP and Go. A pipe or a script may swallow their exit code.
_SOME_FAILED = lazy_pattern(
    r"^(FAILED \((failures|errors)=|\s*[1-9]\d* failing$|[#\u2139] fail [1-9]|--- FAIL: )", re.M
)
_RAN = lazy_pattern(
    r"^(?:Ran (\d+) tests? in |\s*(\d+) (?:pass|fail)ing\b|[#\u2139] (?:pass|fail) (\d+)$"
    r"|Files=\d+, Tests=(\d+)|OK \((\d+) tests?\b)",
    re.MULTILINE,
)
_UNITTEST_SKIPS = lazy_pattern(r"^(?:OK|FAILED) \(.*\bskipped=(\d+)", re.MULTILINE)
_PYTEST_STOPPED = lazy_pattern(r"!!! (stopping after|Interrupted|_pytest\.outcomes\.Exit)")
_SKIPPED = " -o ".join(f"-name {name}" for name in sorted(SKIPPED_FOLDERS))

_VARIABLES = """\
export ACP_TMP ACP_OUT ACP_FOLDER="$(pwd -P)" ACP_RUBY_PROBE=1 ACP_NODE_PROBE="$(pwd -P)"
export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --junitxml='$ACP_OUT/pytest' -o junit_family=xunit1"
export RUBYOPT="$RUBYOPT -r$ACP_TMP/probe.rb" CTEST_OUTPUT_ON_FAILURE=1
command -v go >/dev/null && export GOFLAGS="$(go env GOFLAGS) -v"
export NODE_OPTIONS="$NODE_OPTIONS --require $ACP_TMP/probe.cjs"
export TOX_OVERRIDE="${TOX_OVERRIDE:+$TOX_OVERRIDE;}testenv.pass_env+=PYTEST_ADDOPTS"
export TURBO_ENV_MODE=loose TURBO_FORCE=true NX_SKIP_NX_CACHE=true
"""
_RUN = """\
touch "$ACP_TMP/start"; sleep 0.02
(eval {command})
code=$?
[ "$(ls "$ACP_OUT")" ] || find . {named} \\( {skipped} \\) -prune -o \\
  -type f -name '*.xml' -newer "$ACP_TMP/start" -exec grep -l '<testsuite' {{}} + 2>/dev/null |
  sort -u | while IFS= read -r file; do n=$((n + 1)); cp "$file" "$ACP_OUT/junit$n"; done
exit $code"""


class Plain(Driver):
    """Reads what our probes reported, the JUnit XML that a command wrote, or what it printed."""

    compiles = True

    def command(self) -> str:
        """The shell lines that run the tests."""
        return keeping_python_path(self.suite.command)

    def files(self) -> list[str]:
        """The test files to which a JavaScript runner is limited."""
        return []

    def script(self) -> str:
        named = shlex.join(re.findall(r"(?<![\w.])/[\w./-]+\.xml", self.suite.command))
        run = _RUN.format(command=shlex.quote(self.command()), named=named, skipped=_SKIPPED)
        return self._probes() + _VARIABLES + run

    def _probes(self) -> str:
        return (
            helper("probe.cjs", probe("node_probe.cjs"))
            + helper("reporter.mjs", probe("node_reporter.mjs"))
            + helper("probe.rb", probe("ruby_probe.rb"))
            + f"printf '%s\\0' {shlex.join(self.files())} > \"$ACP_TMP/files\"\n"
            + f"printf '%s\\0' {self.arguments} > \"$ACP_TMP/arguments\"\n"
            + f"export ACP_RUNNER={self.suite.runner}\n"
            + watching_unittest()
        )

    def read(self, output: str, reports: list[str], exit_code: int) -> Report:
        reported = read_reports(self.suite, reports)
        if reported.tests:
            stopped = bool(_PYTEST_STOPPED.search(output))
            return replace(reported, complete=reported.complete and not stopped)
        for read in (read_cargo, read_verbose_go, read_ctest, _read_printed_tap):
            if (printed := read(output)).tests:
                return printed
        if reports or _NONE_RAN.search(output):
            return Report(complete=exit_code in (0, 5) and (reported.complete or not reports))
        if exit_code in (126, 127) or "test session starts" in output:
            return Report()  # It could not be started, or pytest died before its report.
        if exit_code and self.suite.runner != "plain":
            return Report()  # It would have reported its tests, had it come so far.
        return self._as_one_test(output, exit_code)

    def _as_one_test(self, output: str, exit_code: int) -> Report:
        command, tally = self.suite.command, _tally(output)
        status: Status = "failed" if exit_code or _SOME_FAILED.search(output) else "passed"
        doubt = ""
        if status == "passed" and tally is None and not self.suite.configured:
            doubt = (
                f"`{command}` passed, but showed no sign of running a test (if it does run tests, "
                "name it as `check` in the settings)"
            )
        return Report({command: status}, complete=True, opaque=True, tally=tally, doubt=doubt)


def _read_printed_tap(output: str) -> Report:
    return report_of(*read_tap(output)) if re.search(r"^1\.\.\d", output, re.M) else Report()


def _tally(output: str) -> int | None:
    counts = [int("".join(groups)) for groups in _RAN.findall(output)]
    return sum(counts) - sum(map(int, _UNITTEST_SKIPS.findall(output))) if counts else None
