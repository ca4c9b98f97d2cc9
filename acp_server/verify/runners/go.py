"""Runs `go test` and reads its JSON events."""

import re
import shlex
from collections import defaultdict

from acp_server.verify.reports import Report, Result, Status, report_of
from acp_server.verify.runners.base import Driver, json_lines

_STATUSES: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}


class Go(Driver):
    """The driver for `go test`."""

    selects = compiles = True
    _unfinished_line = ""

    def script(self) -> str:
        command = self.suite.command.replace("go test", f"go test -json {self.arguments}", 1)
        if self.only and all(name.endswith(".go") for name in self.only):
            folders = {f"./{self.suite.local(name)}".rpartition("/")[0] for name in self.only}
            return command.replace("./...", shlex.join(sorted(folders)))
        tests = {name.rpartition("::")[2].partition("/")[0] for name in self.only}
        if tests and all(re.fullmatch(r"(Test|Example|Fuzz)\w*", test) for test in tests):
            return f"{command} -run '^({'|'.join(sorted(tests))})$'"
        return command

    def shown(self, text: str) -> str:
        *lines, self._unfinished_line = (self._unfinished_line + text).split("\n")
        said = (next(json_lines(line), {"Output": f"{line}\n"}).get("Output", "") for line in lines)
        return "".join(line for line in map(str, said) if not line.startswith("=== "))

    def read(self, output: str, reports: list[str], exit_code: int) -> Report:
        said: dict[str, list[str]] = defaultdict(list)
        running: set[str] = set()
        results: list[Result] = []
        ended = False
        for event in json_lines(output):
            package = event.get("Package") or event.get("ImportPath", "").partition(" ")[0]
            name = f"{package}::{event['Test']}" if "Test" in event else package
            said[name].append(event.get("Output", ""))
            if event.get("Action") in ("start", "run"):
                running.add(name)
            elif status := _STATUSES.get(event.get("Action", "")):
                running.discard(name)
                ended = True
                if name != package or (status == "failed" and not _explains(results, package)):
                    results.append(Result(name, status, "".join(said[name])))
        # A panic ends a package's run, and leaves its later tests unmentioned.
        panicked = '"Output":"panic: ' in output
        return report_of(results, complete=ended and not running and not panicked)


def _explains(results: list[Result], package: str) -> bool:
    return any(r.status == "failed" and r.name.startswith(f"{package}::") for r in results)


def read_verbose_go(output: str) -> Report:
    """Read the text of `go test -v`, for a command that we cannot add `-json` to."""
    results: list[Result] = []
    parts = re.split(r"^(ok|FAIL) *\t(\S+).*$", output, flags=re.MULTILINE)
    for text, word, package in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        said = dict(re.findall(r"^=== \w+ +(\S+)\n((?: {4}.*\n)+)", text, re.MULTILINE))
        for end, test in re.findall(r"^ *--- (PASS|FAIL|SKIP): (\S+)", text, re.MULTILINE):
            results.append(Result(f"{package}::{test}", _STATUSES[end.lower()], said.get(test, "")))
        if word == "FAIL" and not _explains(results, package):
            results.append(Result(package, "failed", text[-2000:]))
    return report_of(results, complete="\npanic: " not in output)
