"""Runs pytest and unittest, with `python_probe` reporting each result."""

import json
import re
from functools import cache
from pathlib import Path

from acp_server.verify.reports import Report, Result, report_of
from acp_server.verify.runners.base import Driver, helper, json_lines


@cache
def _probe() -> str:
    return Path(__file__).with_name("python_probe.py").read_text()


class _Python(Driver):
    def read(self, output: str, reports: list[str], exit_code: int) -> Report:
        lines = list(json_lines("".join(reports)))
        results = (
            Result(self.suite.name_of(line["name"]), line["status"], line.get("detail", ""))
            for line in lines
            if "name" in line
        )
        return report_of(results, complete=any("end" in line for line in lines))

    def _helpers(self) -> str:
        only = json.dumps([self.suite.local(name) for name in self.only])
        return helper("acp_probe.py", _probe()) + helper("only", only)


class Pytest(_Python):
    """The driver for pytest, which loads the probe as a plugin."""

    def script(self) -> str:
        # A fresh cache leaves nothing behind, and gives a configured `--lf` nothing to go by.
        flags = '-p acp_probe -o cache_dir="$ACP_TMP/cache" --maxfail=0'
        return (
            f"{self._helpers()}"
            'export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$ACP_TMP"\n'
            f"{self.suite.command} {flags} --continue-on-collection-errors{self._files()}"
        )

    def _files(self) -> str:
        """Return the selected files as arguments, so that pytest collects no others."""
        files = dict.fromkeys(self.suite.local(name).partition("::")[0] for name in self.only)
        if not all(re.fullmatch(r"[\w./-]+\.py", file) for file in files):
            return ""
        # In a trial tree some may not exist, and pytest would then run none at all.
        return "".join(f" $(test -f ./{file} && echo ./{file})" for file in files)


class Unittest(_Python):
    """The driver for unittest, which runs the probe in its place."""

    def script(self) -> str:
        command = self.suite.command.replace("-m unittest", '"$ACP_TMP/acp_probe.py"', 1)
        return self._helpers() + command
