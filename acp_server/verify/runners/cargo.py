"""Runs `cargo test` and parses its text output, the only stable format that it has."""

import re
import shlex

from acp_server.core.patterns import lazy_pattern
from acp_server.verify.reports import Report, Result, Status, report_of
from acp_server.verify.runners.base import Driver

_STATUSES: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_TARGET = lazy_pattern(r"^ +(?:Running .*[/\\](\w+)-[0-9a-f]+\)?|Doc-tests (\S+))$", re.MULTILINE)
_TEST = lazy_pattern(r"^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b", re.MULTILINE)
_DETAIL = lazy_pattern(r"^---- (.+?) stdout ----\n(.*?)(?=^---- |^failures:)", re.M | re.DOTALL)


class Cargo(Driver):
    """The driver for `cargo test`."""

    compiles = True

    def script(self) -> str:
        command = self.suite.command
        flags = "" if "--no-fail-fast" in command else " --no-fail-fast"
        flags += f" {self.arguments}"
        # The filters are parts of a test's path, which do not hold the crate's name.
        filters = [name.rpartition("::")[2] for name in self.only]
        if filters and all(each.isidentifier() for each in filters):
            flags += f" -- {shlex.join(filters)}"
        return f"export CARGO_TERM_COLOR=never CARGO_TERM_QUIET=false\n{command}{flags}"

    def read(self, output: str, reports: list[str], exit_code: int) -> Report:
        return read_cargo(output)


def read_cargo(output: str) -> Report:
    results = []
    _, *parts = _TARGET.split(output)
    for binary, documented, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        details = dict(_DETAIL.findall(text))
        for test, word in _TEST.findall(text):
            stable = re.sub(r" \(line \d+\)", "", test)  # An edit above a doctest moves it.
            name = f"{binary or documented}::{stable}"
            results.append(Result(name, _STATUSES[word], details.get(test, "").strip()))
    started = len(re.findall(r"^running \d+ tests?$", output, re.MULTILINE))
    return report_of(results, complete=0 < started == output.count("\ntest result: "))
