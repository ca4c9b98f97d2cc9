"""Runs one test suite in a trial tree, plainly, traced, or to screen edits."""

import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import anyio
import msgspec
from anyio.to_thread import run_sync

from acp_server.core.messages import Data
from acp_server.features.fix.ranking import Trace
from acp_server.snapshots.trial import Trial
from acp_server.verify.reports import Report, Suite
from acp_server.verify.running import Checker
from acp_server.workspace.encoding import Document, decode

PLUGIN = ".acp-agent-trace"
WHOLE_TEST = 5_000_000  # Lines executed, for the one test that matters most.

Result = TypeVar("Result")


class Screening(Data):
    """What `screen.py` is asked to do. Tests are named as their traces are."""

    test: str  # The one that must come to pass.
    guards: list[str]  # Tests that must go on passing.
    # Each one's first and last line, and the other failing tests that a fix of it must mend.
    functions: list[tuple[int, int, list[str]]]
    sources: dict[str, str]
    # A file, a range of its bytes, what replaces them, and the function's place in `functions`.
    edits: list[tuple[str, int, int, str, int]]
    seconds: float
    wanted: int  # It stops when it has found so many that pass.


@dataclass
class TrialSuite:
    """A test suite, and the trial tree in which it runs."""

    checker: Checker
    suite: Suite
    trial: Trial

    async def run(self, only: Sequence[str], timeout: float, setup: str = "") -> Report:
        return await self.checker.run(
            self.suite,
            only,
            trial=self.trial,
            timeout=timeout,
            quiet=True,
            setup=f"{_memory_limit()}\n{setup}",
        )

    async def trace(self, only: str | None, timeout: float) -> tuple[Report, list[Trace]]:
        """Run the tests, recording which lines each executes. Only Python gives traces."""
        events = f" ACP_TRACE_EVENTS={WHOLE_TEST}" if only else ""
        setup = await self._install("tracer.py") + events
        report = await self.run([only] if only else (), timeout, setup)
        return report, await run_sync(_collect, self.trial.folder / PLUGIN, Trace)

    async def screen(self, job: Screening, files: Sequence[str]) -> list[bool]:
        """Say for the first edits, as many as it gets to, whether the job's tests pass with them.

        `files` hold the job's tests. The list is empty if the runner does not let us in.
        """
        setup = await self._install("screen.py")
        folder = self.trial.folder / PLUGIN
        await anyio.Path(folder / "job.json").write_bytes(msgspec.json.encode(job))
        await self.run(files, 2 * job.seconds + 10, setup)
        return await run_sync(_collect, folder, bool)

    def read(self, name: str) -> Document | None:
        """Read a text file of the trial tree; None for a link or anything else. This blocks."""
        path = self.trial.folder / name
        if path.resolve() != path or not path.is_file():
            return None
        return decode(path.read_bytes())

    async def _install(self, script: str) -> str:
        """Put a script into the trial tree, and return the shell line that has Python load it."""
        await run_sync(_copy_in, script, self.trial.folder / PLUGIN)
        place = shlex.quote(str(self.trial.place / PLUGIN))
        return (
            f'export PYTHONPATH={place}"${{PYTHONPATH:+:$PYTHONPATH}}" '
            'PYTEST_PLUGINS="${PYTEST_PLUGINS:+$PYTEST_PLUGINS,}acp_agent_plugin"'
        )


def _memory_limit() -> str:
    """A shell line that limits memory to half the machine's.

    Runtimes reserve far more than they use, so `ulimit -v` would not work.
    """
    kibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2048
    return f"ulimit -d {min(kibibytes, 8 << 20)} 2>/dev/null"


def _copy_in(script: str, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).with_name(script), folder / "acp_agent_plugin.py")
    shutil.copyfile(Path(__file__).with_name("customize.py"), folder / "sitecustomize.py")


def _collect(folder: Path, kind: type[Result]) -> list[Result]:
    """Read the lines that the script has written, and remove its folder."""
    results = []
    for file in sorted(folder.glob("*.jsonl")):
        for line in file.read_bytes().splitlines():
            try:
                results.append(msgspec.json.decode(line, type=kind))
            except msgspec.DecodeError:
                continue  # The last line of a run that was stopped.
    shutil.rmtree(folder, ignore_errors=True)
    return results
