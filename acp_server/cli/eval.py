"""The command `acp-agent eval`, which measures a model: run, check, mine, report and list."""

import argparse
import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acp_server.cli.options import SETTING_FLAGS, workspace_from
from acp_server.core.errors import AgentError, UsageError
from acp_server.core.text import count, inert, one_line
from acp_server.evaluation.tasks import (
    PYTEST,
    TIERS,
    Package,
    Repository,
    Task,
    load_tasks,
    pinned,
    save_tasks,
    task_files,
)

if TYPE_CHECKING:
    from acp_server.evaluation.measuring import Workers

CONTROLS_FAILED = 1
_CONNECTION = ("base_url", "api", "context_window")
_SAMPLING: tuple[str, ...] = ("max_output", "temperature")
_MANY: dict[str, Any] = {"action": "append", "default": []}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "examples:\n  acp-agent eval run --model ollama/NAME --tier 1 --out results\n"
        "  acp-agent eval mine --out tasks.json\n"
        "  acp-agent eval run --tasks tasks.json --out results"
    )
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, act: Callable[[argparse.Namespace], int], summary: str) -> Any:
        added = actions.add_parser(name, help=summary, description=summary)
        added.set_defaults(act=act)
        return added

    run = action("run", _run, "check the tasks, then measure; repeat the command to resume")
    check = action("check", _check, "check that each task can both pass and fail (the controls)")
    for each in (run, check, action("list", _list, "list the tasks")):
        add = each.add_argument
        add("--tasks", metavar="PATH", type=Path, help="a task file or folder", **_MANY)
        add("--task", metavar="ID", help="only tasks that match this pattern", **_MANY)
        add("--tier", choices=TIERS, help="only this tier; may be repeated", **_MANY)
    for each in (run, check):
        each.add_argument("--jobs", metavar="N", type=_positive, help="runs at once (default: 1)")
        each.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler to run them on")
    _add_run_flags(run)
    _add_mine_flags(action("mine", _mine, "make tasks from this repository"))
    report = action("report", _report, "print the results, and write them as an HTML page")
    report.add_argument("folder", metavar="DIR", type=Path, help="the --out of a measurement")
    report.add_argument("--html", metavar="FILE", type=Path, help="default: DIR/report.html")


def _add_run_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", metavar="DIR", type=Path, required=True, help="where the results go")
    add("--repeat", metavar="N", type=_positive, default=1, help="runs of each task and tier")
    add = parser.add_argument_group(
        "subjects (repeat one of the first four to compare)"
    ).add_argument
    add("--model", dest="models", metavar="NAME", help="default: the configured one", **_MANY)
    add("--agent", metavar="CMD", help="another ACP agent; `acp-agent` is this one", **_MANY)
    add("--set", metavar="NAME=VALUE,...", help="settings to measure with", **_MANY)
    add("--attempts", metavar="N", type=_positive, help="the best of N tries", **_MANY)
    for name in _CONNECTION:
        add(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, **SETTING_FLAGS[name])
    add = parser.add_argument_group("limits of one run").add_argument
    add("--timeout", metavar="SECONDS", type=_positive, default=1800, help="default: 1800")
    add("--max-steps", dest="steps", metavar="N", type=_positive, default=40, help="default: 40")
    add("--samples", metavar="N", type=_positive, default=40, help="in tier fix (default: 40)")
    add("--max-output", metavar="TOKENS", type=_positive, help="the longest reply allowed")
    add("--temperature", metavar="T", type=float, help="default: the agent's own")


def _add_mine_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", metavar="FILE", type=Path, required=True, help="the task file to write, in JSON")
    add("--fixes", metavar="N", type=int, default=10, help="past fixes to undo (default: 10)")
    add("--mutations", metavar="N", type=int, default=10, help="default: 10")
    add("--seed", metavar="N", type=int, default=1, help="another one picks other mutations")
    add("--check", default=argparse.SUPPRESS, **SETTING_FLAGS["check"])
    add("--cwd", metavar="DIR", type=Path, default=argparse.SUPPRESS, help="default: here")
    add("--package", metavar="NAME==VERSION", help="mutate this package, in place of a repository")
    add("--requirement", metavar="NAME==VERSION", help="install this for the tests", **_MANY)


def main(args: argparse.Namespace) -> int:
    code: int = args.act(args)
    return code


def _list(args: argparse.Namespace) -> int:
    for task in _tasks(args):
        print(inert(f"{task.id}\t{' '.join(task.tiers)}\t{task.test or one_line(task.prompt)}"))
    return 0


def _check(args: argparse.Namespace) -> int:
    from acp_server.evaluation.measuring import check

    async def work() -> int:
        async with _workers(args) as workers:
            controls = await check(tasks, workers, _say)
        failed = sum(bool(each.problem) for each in controls)
        how = f"failed for {failed} of" if failed else "passed for"
        print(f"The controls {how} {count(len(tasks), 'task')}.")
        return CONTROLS_FAILED if failed else 0

    tasks = _tasks(args)
    return _complete(work)


def _run(args: argparse.Namespace) -> int:
    from acp_server.evaluation.jobs import EvalJob
    from acp_server.evaluation.measuring import measure
    from acp_server.evaluation.planning import runs_of, subjects_of
    from acp_server.evaluation.results import Limits, ResultStore

    given = {name: value for name, value in vars(args).items() if value is not None}
    connection = {name: given[name] for name in (*_CONNECTION, "model") if name in given}
    sampling = {name: given[name] for name in _SAMPLING if name in given}
    subjects = subjects_of(args.models, args.agent, args.set, connection, sampling, args.attempts)
    limits = Limits(args.timeout, args.steps, args.samples)
    hidden = tuple(map(str, [args.out.resolve(), *task_files(args.tasks)]))
    alone = (args.jobs or 1) == 1 and not args.cluster
    runs = runs_of(_tasks(args), args.tier, subjects, args.repeat)
    jobs, store = [EvalJob(*run, limits, hidden, alone) for run in runs], ResultStore(args.out)

    async def work() -> int:
        with store.writing():
            async with _workers(args) as workers:
                await measure(jobs, store, workers, _say)
        return _show(args.out, None)

    return _complete(work)


def _mine(args: argparse.Namespace) -> int:
    from acp_server.evaluation.mining import Miner, check_of, repository_at

    async def work() -> int:
        source = package or await repository_at(workspace_from(args))
        check = getattr(args, "check", "")
        if not check:
            check = check_of(Path(source.path)) if isinstance(source, Repository) else PYTEST
        miner, tasks = Miner(source, check, requirements, _say), []
        for vein in (miner.past_fixes(args.fixes), miner.mutations(args.mutations, args.seed)):
            async for task in vein:
                tasks.append(task)
                save_tasks(args.out, tasks)  # What was found outlasts an interruption.
        if not tasks:
            raise AgentError(
                "No task was found: the tests caught no undone fix and no mutation. "
                "Try more --mutations, or another --seed."
            )
        print(inert(f"Wrote {count(len(tasks), 'task')} to {args.out}."))
        return 0

    if args.out.exists() or args.out.suffix != ".json" or not args.out.parent.is_dir():
        raise UsageError("--out must name a new .json file, in a folder that exists.")
    package = Package(type="package", requirement=pinned(args.package)) if args.package else None
    requirements = list(map(pinned, args.requirement))
    return _complete(work)


def _report(args: argparse.Namespace) -> int:
    return _show(args.folder, args.html)


def _show(folder: Path, html: Path | None) -> int:
    from acp_server.evaluation.figures import table
    from acp_server.evaluation.page import page
    from acp_server.evaluation.results import ResultStore

    store = ResultStore(folder)
    rows = store.rows()
    if vetoes := {k: v for k, v in store.vetoes().items() if any(r.task == k for r in rows)}:
        for task, problem in vetoes.items():
            _say(f"The controls failed for {task}, so there are no figures: {problem}")
        return CONTROLS_FAILED
    if not rows:
        raise UsageError(f"{folder} holds no runs. Name the --out of an `eval run`.")
    print(inert(table(rows)))
    html = html or folder / "report.html"
    try:
        html.write_text(page([store.result(row) for row in rows]), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {html}: {error.strerror}.") from error
    _say(f"The chart and the transcripts are in {html}")
    return 0


def _tasks(args: argparse.Namespace) -> list[Task]:
    tasks = load_tasks(args.tasks, args.task)
    return [task for task in tasks if not args.tier or set(args.tier) & set(task.tiers)]


def _workers(args: argparse.Namespace) -> AbstractAsyncContextManager["Workers"]:
    from acp_server.evaluation.cluster import on_cluster
    from acp_server.evaluation.confinement import has_own_network
    from acp_server.evaluation.measuring import here

    if args.cluster:
        return on_cluster(args.cluster, args.jobs)
    if not has_own_network():
        _say("Without bubblewrap, the agent under test can reach the network.")
    return here(args.jobs or 1)


def _complete(work: Callable[[], Awaitable[int]]) -> int:
    import anyio

    from acp_server.evaluation.measuring import ControlsFailed, first_error

    try:
        with first_error():
            return anyio.run(work)
    except ControlsFailed as error:
        _say(str(error))
        return CONTROLS_FAILED


def _say(line: str) -> None:
    print(inert(one_line(line, 500)), file=sys.stderr, flush=True)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
