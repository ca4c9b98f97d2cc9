"""The base class and helpers for test runners."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from acp_server.core.json_text import parse_json
from acp_server.verify.reports import Report, Suite, as_runner_knows


class Driver(ABC):
    """Builds the shell script for one test run, and reads its results.

    `only` holds test names or files. A runner that cannot select so finely runs more. `arguments`
    are shell words for the runner itself, wherever in the command it is started.
    """

    selects = False  # Whether `only` can limit a run to some test files.
    compiles = False  # Whether a run may build in silence for long before any test starts.

    def __init__(self, suite: Suite, only: Sequence[str] = (), arguments: str = "") -> None:
        self.suite = suite
        self.only = [as_runner_knows(name) for name in only]
        self.arguments = arguments

    @abstractmethod
    def script(self) -> str:
        """Return shell lines to run in the suite's folder, which leave reports in `$ACP_OUT`."""

    @abstractmethod
    def read(self, output: str, reports: list[str], exit_code: int) -> Report: ...

    def report(self, output: str, reports: list[str], exit_code: int) -> Report:
        """Read the run's results, treating unreadable ones as an incomplete run.

        The project's code can write anything into the output and the reports.
        """
        try:
            found = self.read(output, reports, exit_code)
            return msgspec.convert(msgspec.to_builtins(found), Report)
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            return Report()

    def shown(self, text: str) -> str:
        """A piece of output, as the user should see it."""
        return text


def helper(name: str, text: str) -> str:
    """A shell line that puts a file into `$ACP_TMP`."""
    return f'printf %s {shlex.quote(text)} > "$ACP_TMP/{name}"\n'


@cache
def probe(name: str) -> str:
    """The source of a program that reports results from inside the project's own runner."""
    return Path(__file__).with_name(name).read_text()


def json_lines(text: str) -> Iterator[dict[str, Any]]:
    for line in text.split("\n"):
        with suppress(ValueError):
            if line.startswith("{"):
                yield parse_json(line)
