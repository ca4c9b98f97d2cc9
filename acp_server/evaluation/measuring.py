"""Runs a measurement: the controls first, then every run that has no result yet."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Protocol, TypeVar

import anyio

from acp_server.core.errors import AgentError, UsageError
from acp_server.evaluation.grading import Baseline, Control, control
from acp_server.evaluation.jobs import EvalJob, run_job
from acp_server.evaluation.results import ResultStore, Row, RunResult
from acp_server.evaluation.subjects import Models
from acp_server.evaluation.tasks import Task

Item = TypeVar("Item")
Say = Callable[[str], None]


class ControlsFailed(AgentError):
    """Some tasks failed their controls, so figures from them would mean nothing."""

    def __init__(self, tasks: Sequence[str]) -> None:
        super().__init__(
            f"The controls failed for {', '.join(tasks)}, so there are no figures. "
            "Correct those tasks, or choose others with --task."
        )


class Workers(Protocol):
    """Runs controls and jobs, on this machine or on a cluster."""

    @property
    def width(self) -> int:
        """How many pieces of work to hand over at once."""

    async def control(self, task: Task) -> Control: ...

    async def run(self, job: EvalJob, baseline: Baseline) -> RunResult: ...


class Here:
    """Runs controls and jobs on this machine."""

    def __init__(self, models: Models, width: int) -> None:
        self._models = models
        self.width = width

    async def control(self, task: Task) -> Control:
        return await control(task)

    async def run(self, job: EvalJob, baseline: Baseline) -> RunResult:
        return await run_job(job, baseline, self._models)


@asynccontextmanager
async def here(width: int) -> AsyncIterator[Workers]:
    async with anyio.create_task_group() as engines:
        yield Here(Models(engines), width)
        engines.cancel_scope.cancel()


async def check(tasks: Sequence[Task], workers: Workers, say: Say) -> list[Control]:
    controls: list[Control] = []

    async def one(task: Task) -> None:
        controls.append(found := await workers.control(task))
        words = f"FAILED: {found.problem}" if found.problem else "ok"
        say(f"[{len(controls)}/{len(tasks)}] controls of {task.id}: {words}")

    await _each(tasks, one, workers.width)
    return controls


async def measure(jobs: Sequence[EvalJob], store: ResultStore, workers: Workers, say: Say) -> None:
    left = remaining(jobs, store.rows())
    if len(left) < len(jobs):
        say(f"{len(jobs) - len(left)} of {len(jobs)} runs are in {store.folder} already.")
    doubted = store.vetoes()
    tasks = {job.task.id: job.task for job in jobs if job.task.id in doubted}
    tasks |= {job.task.id: job.task for job in left}
    controls = await check(list(tasks.values()), workers, say)
    store.note_controls({each.task: each.problem for each in controls})
    baselines = {each.task: each.baseline for each in controls if each.baseline}
    if failed := [name for name in tasks if name not in baselines]:
        raise ControlsFailed(failed)
    done = len(jobs) - len(left)

    async def one(job: EvalJob) -> None:
        nonlocal done
        store.add(result := await workers.run(job, baselines[job.task.id]))
        done, row = done + 1, result.row
        what = f"{row.task}, tier {row.tier}, {row.subject}"
        say(f"[{done}/{len(jobs)}] {what}: {row.outcome} in {row.seconds:.0f} s ({row.reason})")

    await _each(left, one, workers.width)


def remaining(jobs: Sequence[EvalJob], rows: Sequence[Row]) -> list[EvalJob]:
    """Returns the jobs that have no row yet.

    Raises `UsageError` if the rows come from other limits, settings or versions of a task, since
    old and new runs would be counted together.
    """
    conditions = {row.subject: row.conditions for row in rows}
    digests = {row.task: row.task_digest for row in rows}
    for job in jobs:
        if conditions.get(job.subject.label, job.conditions) != job.conditions:
            raise UsageError(
                f"The folder holds runs of {job.subject.label} with other limits or settings. "
                "Repeat the same flags, or choose another --out."
            )
        if digests.get(job.task.id, job.task.digest) != job.task.digest:
            raise UsageError(f"The task {job.task.id} has changed. Choose another --out.")
    done = {row.run for row in rows}
    return [job for job in jobs if job.name not in done]


@contextmanager
def first_error() -> Iterator[None]:
    """Unwraps an `AgentError` or Ctrl-C from the exception groups that task groups raise."""
    try:
        yield
    except BaseExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, AgentError | KeyboardInterrupt):
            raise error from None
        raise


async def _each(items: Sequence[Item], work: Callable[[Item], Awaitable[None]], width: int) -> None:
    queue = iter(items)

    async def take_turns() -> None:
        for item in queue:
            await work(item)

    async with anyio.create_task_group() as tasks:
        for _ in range(width):
            tasks.start_soon(take_turns)
