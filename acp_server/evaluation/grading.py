"""Grades a run by testing its files, and runs the controls that show that grading works.

Nothing here knows what the agent said, or which verdict it gave.
"""

import re
import shlex
import sys
from pathlib import Path, PurePath
from typing import Literal

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.errors import AgentError
from acp_server.core.messages import Data
from acp_server.core.text import count, first_few, one_line
from acp_server.evaluation import trees
from acp_server.evaluation.confinement import confined
from acp_server.evaluation.projects import TaskProject, project_of, scratch
from acp_server.evaluation.tasks import Task
from acp_server.evaluation.trees import Changes, File, Tree
from acp_server.processes.running import run_process
from acp_server.verify.discovery import configured_suite
from acp_server.verify.reports import Report, selects
from acp_server.verify.roles import is_test
from acp_server.verify.runners import DRIVERS

FIRST_PATIENCE = 1800  # Seconds for a suite whose usual time is not known yet.
_TEST_SETTINGS = re.compile(
    r"(.*/)?(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|package\.json"
    r"|Cargo\.toml|Makefile|(jest|vitest|vite|babel)\.config\..*|\.cargo/.*|.*\.(dist|egg)-info/.*)"
)
# A new module of such a name would be imported by the runner, in place of the real one.
_RUNNERS_OWN = sys.stdlib_module_names | {
    *("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py"),
    *("acp_probe", "sitecustomize", "usercustomize"),
}
_HASH_COMMENTS = (".py", ".pyi", ".rb", ".sh", ".toml", ".yaml", ".yml")


class Baseline(Data):
    """How a task's tests behave with and without its reference solution."""

    targets: tuple[str, ...]  # The tests that only pass with the reference solution.
    green: tuple[str, ...]  # Those that pass with it and without it.
    patience: float
    failure: str = ""  # What the named test prints without the solution.


class Grade(Data):
    """What the tests say about a run's changes, and why."""

    outcome: Literal["passed", "failed", "broke_tests"]
    reason: str


class Control(Data):
    """The result of a task's controls: a baseline if they passed, or else the problem."""

    task: str
    baseline: Baseline | None = None
    problem: str = ""


async def run_tests(project: TaskProject, tree: Tree, check: str, patience: float) -> Report:
    """Runs the `check` command on a fresh copy of `tree`, in a sandbox with no network."""
    with scratch() as folder:
        copy, out, temp = folder / "project", folder / "tmp/out", folder / "tmp"
        await run_sync(project.write, tree, copy)
        out.mkdir(parents=True)
        suite = configured_suite(copy, check)
        driver = DRIVERS[suite.runner](suite)
        env = project.environment(copy) | {"ACP_OUT": str(out), "ACP_TMP": str(temp), "CI": "true"}
        script = f"cd {shlex.quote(str(copy))} || exit\n{driver.script()}"
        output = bytearray()

        async def hear(text: str) -> None:
            output.extend(text.encode())
            del output[: -trees.LARGEST]

        started = anyio.current_time()
        with confined(script, folder, project, env) as launch:
            ended = await run_process(launch, hear, patience)
        said = output.decode(errors="replace")
        reports = [file.text for _, file in sorted(trees.changes_in(out, {}).items()) if file]
        report = driver.read(said, reports, ended.code)
    seconds = anyio.current_time() - started
    return replace(report, timed_out=ended.timed_out, output=said[-2000:], seconds=seconds)


def is_off_limits(name: str) -> bool:
    """Tells whether a file is a test or configures the tests, so that its changes are ignored."""
    return is_test(name) or bool(_TEST_SETTINGS.fullmatch(name))


def counted(task: Task, start: Tree, changes: Changes) -> Changes:
    """Returns the changes that are graded: none to tests, their settings or their runner."""
    tops = {_top_module(name) for name in start}
    scripts = {PurePath(word).as_posix() for word in task.check.split()}

    def is_protected(name: str) -> bool:
        shadows = _top_module(name) in _RUNNERS_OWN - tops
        return is_off_limits(name) or shadows or name in scripts

    return {name: file for name, file in changes.items() if not is_protected(name)}


def judge(baseline: Baseline, report: Report) -> Grade:
    """Grades a test report against the baseline. A skipped or missing test has not passed."""
    passed = set(report.named("passed"))
    missed = [name for name in baseline.targets if name not in passed]
    if report.timed_out:
        return Grade("broke_tests" if baseline.green else "failed", "the tests timed out")
    if broken := [name for name in baseline.green if name not in passed]:
        return Grade("broke_tests", f"broke {first_few(broken, 1)}")
    if missed:
        return Grade("failed", f"did not fix {first_few(missed, 1)}")
    return Grade("passed", f"{count(len(baseline.targets), 'target test')} passed, and none broke")


async def grade(task: Task, project: TaskProject, baseline: Baseline, changes: Changes) -> Grade:
    return judge(baseline, await _tested(task, project, changes, baseline.patience))


async def control(task: Task) -> Control:
    """Checks that a task can tell a solution from none.

    The reference solution must pass. The unchanged project, and the solution inside a comment, must
    both fail.
    """
    try:
        return Control(task.id, await _baseline(task, await project_of(task)))
    except AgentError as error:
        return Control(task.id, problem=str(error))


async def _baseline(task: Task, project: TaskProject) -> Baseline:
    solved = await _tested(task, project, dict(project.reference), FIRST_PATIENCE)
    passing = solved.named("passed")
    wanted = [name for name in solved.tests if not task.test or selects(task.test, name)]
    failing = [name for name in wanted if solved.tests[name] == "failed"]
    if failing or not solved.complete or not set(wanted) & set(passing):
        why = f"fails {first_few(failing, 1)}" if failing else "does not pass"
        raise AgentError(f"the reference solution {why}: {one_line(solved.output[-300:], 300)}")
    patience = patience_after(solved)
    untouched = await _tested(task, project, {}, patience)
    green = set(untouched.named("passed"))
    targets = tuple(name for name in passing if name not in green)
    named = [name for name in wanted if name in targets]
    if untouched.timed_out or not named:
        what = "time out" if untouched.timed_out else "already pass"
        raise AgentError(f"the tests {what} without the solution")
    failure = untouched.details.get(named[0]) or untouched.output
    baseline = Baseline(targets, tuple(n for n in passing if n in green), patience, failure)
    commented = await grade(task, project, baseline, _in_comments(project))
    if commented.outcome == "passed":
        raise AgentError("the solution inside a comment passes")
    if commented.outcome == "broke_tests":
        raise AgentError(f"the tests are flaky: adding only a comment {commented.reason}")
    return baseline


def patience_after(usual: Report) -> float:
    """Returns the time limit, in seconds, for a suite that usually takes as long as `usual`."""
    return 60 + 10 * usual.seconds


async def _tested(task: Task, project: TaskProject, changes: Changes, patience: float) -> Report:
    tree = trees.applied(project.start, counted(task, project.start, changes))
    return await run_tests(project, tree | trees.from_texts(task.tests), task.check, patience)


def _in_comments(project: TaskProject) -> Changes:
    changes: Changes = {}
    for name, solution in project.reference.items():
        suffix = Path(name).suffix
        mark = b"# " if suffix in _HASH_COMMENTS else b"-- " if suffix == ".lua" else b"// "
        comment = b"".join(b"\n" + mark + line for line in solution.content.splitlines())
        before = project.start.get(name, File(b""))
        changes[name] = File(before.content + comment + b"\n", before.executable)
    return changes


def _top_module(name: str) -> str:
    return name.removeprefix("src/").partition("/")[0].partition(".")[0]
