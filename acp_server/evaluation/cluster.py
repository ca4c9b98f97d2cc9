"""Runs controls and jobs on a Dask cluster.

Results come back to the caller, so no disk is shared. A job carries no API key: each worker reaches
the model by its own settings and environment. If a worker dies, Dask gives its job to another.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import anyio

from acp_server import __version__
from acp_server.core.errors import AgentError, UsageError
from acp_server.core.installing import INSTALL_EXTRA
from acp_server.evaluation.grading import Baseline, Control, control
from acp_server.evaluation.jobs import EvalJob
from acp_server.evaluation.measuring import Workers, first_error, here
from acp_server.evaluation.results import RunResult
from acp_server.evaluation.tasks import Task

Done = TypeVar("Done")

CONNECT_PATIENCE = 15


class Cluster:
    """Hands controls and jobs to the workers of a Dask cluster."""

    def __init__(self, client: Any, width: int) -> None:
        self._client = client
        self.width = width

    async def control(self, task: Task) -> Control:
        return await self._submit(_control, task)

    async def run(self, job: EvalJob, baseline: Baseline) -> RunResult:
        return await self._submit(_run, job, baseline)

    async def _submit(self, work: Callable[..., Done], *arguments: object) -> Done:
        from distributed import CancelledError, KilledWorker

        try:
            done: Done = await self._client.submit(work, __version__, *arguments, pure=False)
        except (KilledWorker, CancelledError, OSError) as error:
            raise AgentError(f"The cluster failed: {error} Repeat the command to resume.") from None
        return done


@asynccontextmanager
async def on_cluster(address: str, width: int | None) -> AsyncIterator[Workers]:
    """Connects to a Dask scheduler. Without `width`, each worker thread takes one job at a time."""
    try:
        from distributed import Client
    except ImportError:
        advice = INSTALL_EXTRA.format(extra="cluster")
        raise UsageError(f"--cluster needs Dask: {advice}.") from None
    try:
        client = await Client(address, asynchronous=True, timeout=CONNECT_PATIENCE)
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"No Dask scheduler answers at {address}: {error}") from None
    try:
        if not (threads := sum((await client.nthreads()).values())):
            raise UsageError(f"The cluster at {address} has no workers. Start `dask worker`.")
        yield Cluster(client, width or threads)
    finally:
        with anyio.CancelScope(shield=True):
            await client.close()


def _control(version: str, task: Task) -> Control:
    _require(version)
    return anyio.run(control, task)


def _run(version: str, job: EvalJob, baseline: Baseline) -> RunResult:
    async def work() -> RunResult:
        async with here(1) as worker:
            return await worker.run(job, baseline)

    _require(version)
    with first_error():
        return anyio.run(work)


def _require(version: str) -> None:
    if version != __version__:
        raise UsageError(
            f"A worker has acp-agent {__version__}, and this machine has {version}. "
            "Install the same release on both."
        )
