"""Runs one test suite in a trial tree, with or without tracing."""

import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from anyio.to_thread import run_sync

from acp_server.features.fix.ranking import Trace
from acp_server.snapshots.trial import Trial
from acp_server.verify.reports import Report, Suite
from acp_server.verify.running import Checker
from acp_server.workspace.encoding import Document, decode

TRACER = ".acp-agent-trace"
WHOLE_TEST = 5_000_000  # Lines executed, for the one test that matters most.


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
        folder = self.trial.folder / TRACER
        await run_sync(_install_tracer, folder)
        place = shlex.quote(str(self.trial.place / TRACER))
        setup = (
            f'export PYTHONPATH={place}"${{PYTHONPATH:+:$PYTHONPATH}}" '
            'PYTEST_PLUGINS="${PYTEST_PLUGINS:+$PYTEST_PLUGINS,}acp_agent_tracer"'
            + (f" ACP_TRACE_EVENTS={WHOLE_TEST}" if only else "")
        )
        report = await self.run([only] if only else (), timeout, setup)
        return report, await run_sync(_collect_traces, folder)

    def read(self, name: str) -> Document | None:
        """Read a text file of the trial tree; None for a link or anything else. This blocks."""
        path = self.trial.folder / name
        if path.resolve() != path or not path.is_file():
            return None
        return decode(path.read_bytes())


def _memory_limit() -> str:
    """A shell line that limits memory to half the machine's.

    Runtimes reserve far more than they use, so `ulimit -v` would not work.
    """
    kibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2048
    return f"ulimit -d {min(kibibytes, 8 << 20)} 2>/dev/null"


def _install_tracer(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).with_name("tracer.py"), folder / "acp_agent_tracer.py")
    (folder / "sitecustomize.py").write_text(
        "import acp_agent_tracer\nacp_agent_tracer.install()\n"
    )


def _collect_traces(folder: Path) -> list[Trace]:
    traces = []
    for file in sorted(folder.glob("*.jsonl")):
        for line in file.read_bytes().splitlines():
            try:
                traces.append(msgspec.json.decode(line, type=Trace))
            except msgspec.DecodeError:
                continue  # The last line of a run that was stopped.
    shutil.rmtree(folder, ignore_errors=True)
    return traces
