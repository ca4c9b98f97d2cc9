"""Runs vitest, jest and `node --test`, and reads their JSON reports."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from typing import Any

from acp_server.verify.reports import Report, Result, Status, report_of
from acp_server.verify.runners.base import Driver, helper, json_lines

_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed"}
_SOURCE = re.compile(r".*\.[cm]?[jt]sx?")
_WHERE = 'pwd -P > "$ACP_OUT/folder"\n'  # Files are reported by their full paths.

_NODE_REPORTER = """\
export default async function* (events) {
  const titles = new Map();
  for await (const { type, data } of events) {
    if (type === "test:start") {
      titles.set(data.file, [...(titles.get(data.file) ?? []).slice(0, data.nesting), data.name]);
    }
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error, type: kind } = data.details ?? {};
    if (error ? error.failureType === "subtestsFailed" : kind === "suite" && !data.skip) continue;
    yield JSON.stringify({
      file: data.file,
      titles: [...(titles.get(data.file) ?? []).slice(0, data.nesting), data.name],
      status: data.skip || data.todo ? "skipped" : error ? "failed" : "passed",
      detail: error ? String(error.cause?.stack ?? error.cause ?? error) : "",
    }) + "\\n";
  }
  yield '{"end": true}\\n';
}
"""


class _JavaScript(Driver):
    def _name(self, folder: str, file: str, titles: list[str]) -> str:
        local = os.path.relpath(os.path.join(folder, file.removeprefix("file://")), folder)
        return "::".join([self.suite.name_of(local), *titles])


class Jest(_JavaScript):
    """The driver for jest."""

    flags = '--ci --bail=0 --watchAll=false --json --outputFile="$ACP_OUT/results"'

    def script(self) -> str:
        files = dict.fromkeys(self.suite.local(name).partition("::")[0] for name in self.only)
        named = files if all(map(_SOURCE.fullmatch, files)) else ()
        through_npm = " --" if self.suite.command.startswith("npm ") else ""
        return f"{_WHERE}{self.suite.command}{through_npm} {shlex.join(named)} {self.flags}"

    def read(self, output: str, reports: list[str], exit_code: int) -> Report:
        folder, whole = reports[0].strip(), json.loads(reports[1])
        results = [r for file in whole["testResults"] for r in self._results(folder, file)]
        return report_of(results, complete=not whole.get("wasInterrupted"))

    def _results(self, folder: str, file: dict[str, Any]) -> Iterator[Result]:
        tests = file["assertionResults"]
        for test in tests:
            titles = [*filter(None, test["ancestorTitles"]), test["title"]]
            name = self._name(folder, file["name"], titles)
            detail = "\n".join(test.get("failureMessages") or ())
            yield Result(name, _STATUSES.get(test["status"], "skipped"), detail)
        if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            yield Result(self._name(folder, file["name"], []), "failed", file.get("message", ""))


class Vitest(Jest):
    """The driver for vitest, whose JSON report has jest's format."""

    flags = '--run --reporter=default --reporter=json --outputFile.json="$ACP_OUT/results"'


class Node(_JavaScript):
    """The driver for `node --test`, with a small reporter of our own."""

    def script(self) -> str:
        shown = "--test-reporter=spec --test-reporter-destination=stdout"
        read = "--test-reporter=$ACP_TMP/reporter.mjs --test-reporter-destination=$ACP_OUT/results"
        options = f'export NODE_OPTIONS="$NODE_OPTIONS {shown} {read}"\n'
        return helper("reporter.mjs", _NODE_REPORTER) + _WHERE + options + self.suite.command

    def read(self, output: str, reports: list[str], exit_code: int) -> Report:
        lines = list(json_lines("".join(reports[1:])))
        results = [r for line in lines if (r := self._result(reports[0].strip(), line))]
        return report_of(results, complete=any("end" in line for line in lines))

    def _result(self, folder: str, line: dict[str, Any]) -> Result | None:
        if "titles" not in line:
            return None
        file, titles = line.get("file") or "", line["titles"]
        if self._name(folder, titles[0], []) == self._name(folder, file, []):
            # Node counts a file without results as a test. One that exits early even passes.
            status: Status = "failed" if line["status"] == "failed" else "skipped"
            return Result(self._name(folder, file, []), status)
        return Result(self._name(folder, file, titles), line["status"], line["detail"])
