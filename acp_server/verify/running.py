"""Runs tests as a tool call, under the same permissions and sandbox as any other command.

Invariant: no test runs unless the policy or the user has allowed its suite's command. All the runs
of one piece of work share one call, and a turn asks about the same commands once.
"""

import math
import os
import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from dataclasses import replace as copy_with
from typing import Generic, TypeVar

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.effects import Run
from acp_server.core.errors import AgentError, ToolError
from acp_server.core.events import Event
from acp_server.core.frontend import User
from acp_server.core.messages import Data
from acp_server.core.questions import Answer, Question
from acp_server.journal.journal import Journal
from acp_server.processes.running import Exit, run_process
from acp_server.snapshots.trial import Trial
from acp_server.tools.call import Call
from acp_server.tools.runtime import ToolRuntime
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.verify.recording import CHECKS
from acp_server.verify.reports import Report, Suite
from acp_server.verify.runners import DRIVERS
from acp_server.workspace.workspace import Workspace

Done = TypeVar("Done")

OUTPUT_KEPT = 6000
_OUTPUT_READ = 50_000_000
# Bytecode is kept from the user's folders, and from one shared cache for two states of a file.
_SCRIPT = """\
ACP_TMP=$(mktemp -d) || exit 126
trap 'rm -rf "$ACP_TMP"' EXIT
ACP_OUT=$ACP_TMP/out; mkdir "$ACP_OUT"
unset PYTHONPYCACHEPREFIX
export CI=true {variables}
(cd {folder} || exit 126
{script}
)
code=$?
for file in "$ACP_OUT"/*; do test -f "$file" && printf '\\036%s' {mark} && cat "$file"; done
exit $code"""


class NotRun(AgentError):
    """The checks were not allowed, or could not start. The text says why, as a clause."""


class ChecksAnswered(Data, tag="checks_answered"):
    """Journal record: the user's answer about running the checks, reused for the whole turn."""

    title: str
    answer: Answer


def typed(suite: Suite) -> str:
    """The suite's command, as a user would type it in the workspace."""
    return f"cd {shlex.quote(suite.folder)} && {suite.command}" if suite.folder else suite.command


class Checker:
    """Runs the suites that were allowed, as often as the work needs."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self.summary = ""  # Closes the call's output.
        self.failed = False  # Whether the call is shown as failed.

    async def say(self, line: str) -> None:
        await self._call.stream(f"{line}\n")

    async def run(
        self,
        suite: Suite,
        only: Sequence[str] = (),
        *,
        trial: Trial | None = None,
        timeout: float = 600,
        quiet: bool = False,
        setup: str = "",
        silence: float = math.inf,
    ) -> Report:
        """Run a suite once. `only` holds test names or files, but the report may hold more.

        `setup` is a shell line to run first, such as a `ulimit`. A run also times out once it has
        printed nothing for `silence` seconds.
        """
        driver = DRIVERS[suite.runner](suite, only)
        stream, listening = _Stream(), anyio.CancelScope()

        async def on_output(text: str) -> None:
            listening.deadline = anyio.current_time() + silence
            if (shown := driver.shown(stream.add(text))) and not quiet:
                await self._call.stream(shown.replace("\0", "\N{SYMBOL FOR NULL}"))

        script = _SCRIPT.format(
            variables=_variables(trial),
            folder=shlex.quote(f"./{suite.folder}"),
            script=f"{setup}\n{driver.script()}",
            mark=stream.mark[1:],
        )
        launch = copy_with(self._call, trial=trial or self._call.trial).launch(script)
        started = anyio.current_time()
        listening.deadline, ended = started + silence, Exit(1, timed_out=True)
        with self._call.workspace.running_command(), listening:
            ended = await run_process(launch, on_output, timeout)
        output, reports = stream.parts()
        report = await run_sync(driver.report, output, reports, ended.code)
        report = replace(
            report,
            complete=report.complete and not ended.timed_out,
            timed_out=ended.timed_out,
            exit_code=ended.code,
            output=DRIVERS[suite.runner](suite).shown(output[-OUTPUT_KEPT * 5 :])[-OUTPUT_KEPT:],
            seconds=anyio.current_time() - started,
        )
        return _with_unexplained_failure(report, suite)


async def with_checker(
    tools: ToolRuntime,
    suites: Sequence[Suite],
    call_id: str,
    work: Callable[[Checker], Awaitable[Done]],
) -> Done:
    """Get permission to run the suites, then call `work` with a `Checker`.

    `call_id` must be the same on resume. Raises `NotRun`.
    """
    tool = _Checks(work)
    runtime = copy_with(tools, user=_AskedOnce(tools.user, tools.journal, call_id))
    result = await runtime.perform(tool, _Suites(tuple(suites)), call_id)
    if tool.done:
        return tool.done[0]
    if result.status == "rejected":
        raise NotRun("the user declined the checks")
    raise NotRun(f"the checks were not run ({result.text.strip().splitlines()[-1].rstrip('.')})")


class _Suites(Data):
    """Run the project's tests."""

    suites: tuple[Suite, ...]


class _Checks(Tool[_Suites], Generic[Done]):
    name = CHECKS
    arguments = _Suites
    kind = "execute"
    timeout = None

    def __init__(self, work: Callable[[Checker], Awaitable[Done]]) -> None:
        self._work = work
        self.done: list[Done] = []

    def intent(self, args: _Suites, workspace: Workspace) -> Intent:
        commands = [typed(suite) for suite in args.suites]
        if any("\0" in command for command in commands):
            raise ToolError("bad_arguments", "The check command holds a NUL character.")
        return Intent(f"Run the checks: {'; '.join(commands)}", tuple(map(Run, commands)))

    async def run(self, args: _Suites, call: Call) -> Output:
        checker = Checker(call)
        self.done.append(await self._work(checker))
        return Output(checker.summary or "[Done]", checker.failed, int(checker.failed))


@dataclass
class _AskedOnce:
    """Reuses the user's answer about the checks, which run as a new call after each attempt."""

    user: User
    journal: Journal
    call_id: str

    async def emit(self, event: Event) -> None:
        await self.user.emit(event)

    async def ask(self, question: Question) -> Answer:
        about = question.about
        if about.id != self.call_id or about.changes:
            return await self.user.ask(question)
        for earlier in self.journal.history.turn.records.all(ChecksAnswered):
            if earlier.title == about.title and earlier.answer.option in question.options:
                return earlier.answer
        answer = await self.user.ask(question)
        self.journal.keep(ChecksAnswered(about.title, answer))
        return answer


class _Stream:
    """Splits what a run prints into its output and the reports that follow, each after a marker."""

    def __init__(self) -> None:
        self.mark = f"\x1e{os.urandom(8).hex()}"
        self._pieces: list[str] = []
        self._size = 0
        self._held = ""
        self._past_output = False

    def add(self, text: str) -> str:
        """Take a piece of text, and return the part that may be shown."""
        if not self._past_output:
            text, mark, rest = (self._held + text).partition(self.mark)
            cut = text.rfind("\x1e")
            begun = not mark and cut >= 0 and self.mark.startswith(text[cut:])
            text, self._held = (text[:cut], text[cut:]) if begun else (text, "")
            self._size += len(text)
            self._past_output = bool(mark)
            self._pieces += [text if self._size < _OUTPUT_READ else "", mark, rest]
            return text
        self._pieces.append(text)
        return ""

    def parts(self) -> tuple[str, list[str]]:
        output, *reports = "".join(self._pieces).split(self.mark)
        return output, reports


def _variables(trial: Trial | None) -> str:
    if not trial:
        return "PYTHONDONTWRITEBYTECODE=1"
    # cargo goes by file times, so two states of a project must not share a build.
    return 'UV_NO_SYNC=1 CARGO_TARGET_DIR="$PWD/target"'


def _with_unexplained_failure(report: Report, suite: Suite) -> Report:
    """Add a failure if the command failed though each test passed, as for too little coverage."""
    no_tests = not report.tests and suite.runner != "go"
    if not report.complete or not report.exit_code or no_tests or report.named("failed"):
        return report
    return replace(report, tests=report.tests | {suite.command: "failed"})
