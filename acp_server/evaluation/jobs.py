"""Carries out one run of a measurement: sets it up, runs the agent and grades the result."""

from contextlib import AsyncExitStack
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.errors import AgentError, ContextOverflow
from acp_server.core.messages import Data
from acp_server.evaluation import trees
from acp_server.evaluation.driving import AgentRun, drive
from acp_server.evaluation.grading import Baseline, counted, grade
from acp_server.evaluation.launching import agent_launch, own_settings
from acp_server.evaluation.meter import Exchange, MeteredRelay
from acp_server.evaluation.outcomes import outcome_of
from acp_server.evaluation.projects import TaskProject, project_of, scratch
from acp_server.evaluation.prompts import file_in, prompt_for
from acp_server.evaluation.results import (
    Limits,
    Row,
    RunResult,
    RunUsage,
    TranscriptEntry,
    short_hash,
)
from acp_server.evaluation.subjects import Contestant, Models, Ready, ask
from acp_server.evaluation.tasks import Task, Tier
from acp_server.evaluation.trees import Changes, File
from acp_server.models.keys import KeySource
from acp_server.models.pool import ModelPool
from acp_server.processes.git import run_git

_AUTHOR = {"user.name": "acp-agent eval", "user.email": "eval@localhost"}
_CUT_SHORT = ("error", "timeout")

Relay = tuple[Ready, MeteredRelay]


class EvalJob(Data):
    """One run to do: a task, at a tier, by a subject.

    It is plain data, so any machine can take it.
    """

    task: Task
    tier: Tier
    subject: Contestant
    repeat: int
    limits: Limits
    hidden: tuple[str, ...] = ()  # The task files and the results, which hold solutions.
    timed: bool = True  # Whether it has the model to itself.

    @property
    def name(self) -> str:
        return f"{self.task.id}-tier-{self.tier}-{short_hash(self.subject.label)}-{self.repeat}"

    @property
    def conditions(self) -> str:
        # A server may come back at another address.
        subject = replace(self.subject, connection=self.subject.connection | {"base_url": ""})
        return short_hash((subject, self.limits))


async def run_job(job: EvalJob, baseline: Baseline, models: Models) -> RunResult:
    """Runs and grades one job.

    Raises `AgentError` if the run cannot be set up, since that says nothing about the subject.
    """
    ready, project = await models.ready(job.subject), await project_of(job.task)
    prompt = prompt_for(job.task, job.tier, project.start, baseline)
    if job.subject.attempts > 1:
        prompt = f"/attempts {job.subject.attempts} -- {prompt}"
    meter = ready and MeteredRelay(ready.choice, job.limits.steps if job.subject.agent else None)
    relay = (ready, meter) if ready and meter else None
    async with AsyncExitStack() as stack:
        if meter:
            await stack.enter_async_context(meter.serving())
        if job.tier == "1.6" and relay:
            turn, changes = await _one_call(job, prompt, project, relay)
        else:
            turn, changes = await _agent_turn(job, prompt, project, relay)
    graded = counted(job.task, project.start, changes)
    mark = await grade(job.task, project, baseline, graded) if graded else None
    exchanges = meter.exchanges if meter else []
    last = _last_step(exchanges)
    if last and last.error and not turn.verdict:  # Some agents end such a turn normally.
        turn.error = str(last.error)
    outcome, reason = outcome_of(turn, last.reply if last else None, mark)
    unfit = bool(meter and meter.overflowed_at_once) and outcome in _CUT_SHORT and not graded
    if unfit:
        outcome, reason = "error", f"the prompt does not fit the window: {_overflow(exchanges)}"
    # llama.cpp drops tools without a word if the model's template has no place for them.
    dropped = bool(ready and not ready.info.tools) and any(e.body.get("tools") for e in exchanges)
    if dropped and outcome == "no_changes":
        outcome, reason = "error", "the server does not pass tools on to this model"
    spent = meter.spent() if meter else RunUsage()
    row = Row(
        task=job.task.id,
        tier=job.tier,
        outcome=outcome,
        reason=reason,
        subject=job.subject.label,
        repeat=job.repeat,
        run=job.name,
        task_digest=job.task.digest,
        conditions=job.conditions,
        agent=turn.agent,
        model=ready.choice.name if ready else "",
        settings=job.subject.settings,
        limits=_limits(job.limits, ready),
        sampling=meter.sampling() if meter else {},
        verdict=turn.verdict,
        changed=tuple(name.encode(errors="replace").decode() for name in sorted(changes)),
        prompt_fits=not unfit,
        tools_dropped=dropped,
        seconds=round(turn.seconds, 1),
        spent=spent if job.timed else replace(spent, reading=(0, 0), writing=(0, 0)),
    )
    replies = [TranscriptEntry("model", _spelt(each)) for each in exchanges]
    return RunResult(row, (*turn.entries, *replies), trees.diff(project.start, changes))


async def _agent_turn(
    job: EvalJob, prompt: str, project: TaskProject, relay: Relay | None
) -> tuple[AgentRun, Changes]:
    with scratch() as folder:
        workspace = folder / "project"
        await run_sync(project.write, project.start, workspace)
        if project.start:  # A history of one commit, which holds the defect and no solution.
            for command in ("init -q --template=", "add -A", "commit -q -m Start"):
                await run_git(workspace, command.split(), settings=_AUTHOR)
        settings = own_settings(job.subject, job.limits, relay)
        settings |= {"check": job.task.check} if job.task.source else {}
        hidden = [Path(name) for name in job.hidden]
        stop = relay[1].exhausted if relay else anyio.Event()
        with agent_launch(job.subject, settings, relay, project, folder, hidden) as launch:
            turn = await drive(launch, workspace, prompt, job.limits.seconds, stop)
        return turn, await run_sync(trees.changes_in, workspace, project.start)


async def _one_call(
    job: EvalJob, prompt: str, project: TaskProject, relay: Relay
) -> tuple[AgentRun, Changes]:
    """Runs tier 1.6, which asks the model for the whole file in one request, with no agent."""
    choice, pool = relay[0].choice, ModelPool()
    server = replace(choice.server, base_url=relay[1].url, key=KeySource("relayed"), headers=())
    turn, text, started = AgentRun([TranscriptEntry("prompt", prompt)]), "", anyio.current_time()
    try:
        with anyio.fail_after(job.limits.seconds):
            text = await ask(await pool.open(replace(choice, server=server)), prompt, "step")
    except TimeoutError:
        turn.cut = f"the limit of {job.limits.seconds:g} seconds was reached"
    except AgentError as error:
        turn.error = str(error)
    finally:
        await pool.aclose()
    turn.seconds = anyio.current_time() - started
    name, code = job.task.paths[0], file_in(text)
    before = project.start[name]
    if code is None or code.strip() == before.text.strip():
        return turn, {}
    return turn, {name: File(code.encode(), before.executable)}


def _last_step(exchanges: list[Exchange]) -> Exchange | None:
    """Finds the last request that was a step of the agent's work.

    Requests for titles and summaries are told apart: they offer fewer tools, or are left
    unfinished.
    """
    most = max((len(each.body.get("tools") or ()) for each in exchanges), default=0)
    steps = (each for each in reversed(exchanges) if len(each.body.get("tools") or ()) == most)
    return next((each for each in steps if each.error or each.draft.finish), None)


def _overflow(exchanges: list[Exchange]) -> str:
    return next(str(each.error) for each in exchanges if isinstance(each.error, ContextOverflow))


def _limits(asked: Limits, ready: Ready | None) -> Limits:
    if not ready:
        return asked
    return replace(asked, max_output=ready.info.max_output, context_window=ready.info.window)


def _spelt(exchange: Exchange) -> str:
    reply = exchange.reply
    calls = (f"{call.name}({call.arguments})" for call in reply.calls)
    ending = f"[{exchange.error or reply.finish}]"
    return "\n".join(filter(None, [reply.reasoning, reply.text, *calls, ending]))
