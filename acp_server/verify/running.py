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
from pathlib import Path
from typing import Generic, TypeVar

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.effects import Run
from acp_server.core.errors import AgentError, ToolError
from acp_server.core.events import Event
from acp_server.core.frontend import User
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.core.questions import Answer, Question
from acp_server.journal.journal import Journal
from acp_server.processes.running import Exit, Launch, run_process
from acp_server.snapshots.trial import Trial
from acp_server.tools.call import Call
from acp_server.tools.runtime import ToolRuntime
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.verify import obstacles, surroundings
from acp_server.verify.recording import CHECKS
from acp_server.verify.reports import Report, Suite
from acp_server.verify.runners import DRIVERS
from acp_server.verify.runners.base import Driver
from acp_server.workspace.workspace import Workspace

Done = TypeVar("Done")

OUTPUT_KEPT = 6000
_OUTPUT_READ = 50_000_000
# Bytecode is kept from the user's folders, and from one shared cache for two states of a file.
_SCRIPT = """\
ACP_TMP=$(mktemp -d) || exit 126
trap 'rm -rf "$ACP_TMP"' EXIT
ACP_OUT=$ACP_TMP/out ACP_KEEP=$ACP_TMP/keep; mkdir "$ACP_OUT" "$ACP_KEEP"
unset PYTHONPYCACHEPREFIX
export ACP_TMP ACP_OUT ACP_KEEP {variables}
(cd {folder} || exit 126
{script}
)
code=$?
for file in "$ACP_OUT"/* "$ACP_KEEP"/*; do
  test -f "$file" && printf '\\036%s%s\\n' {mark} "${{file#"$ACP_TMP"/}}" && cat "$file"
done
exit $code"""
_COLOURS = lazy_pattern(r"\x1b(\[[0-?]*[ -/]*[@-~]|\(B)")
_RETRIES = 2  # A tool may write in a second place once it gets past the first.


class NotRun(AgentError):
    """The checks were not allowed, or could not start. The text says why, as a clause."""


class ChecksAnswered(Data, tag="checks_answered"):
    """Journal record: the user's answer about running the checks, reused for the whole turn."""

    title: str
    answer: Answer


def typed(suite: Suite) -> str:
    """The suite's command, as a user would type it in the workspace."""
    return suite.typed


class Checker:
    """Runs the suites that were allowed, as often as the work needs."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self.summary = ""  # Closes the call's output.
        self.failed = False  # Whether the call is shown as failed.
        self._home_entries: list[str] = []  # What the suites write in the home folder.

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
        arguments: str = "",
        silence: float = math.inf,
    ) -> Report:
        """Run a suite. `only` holds test names or files, but the report may hold more.

        `setup` is shell lines to run first, such as a `ulimit`, and `arguments` is shell words for
        the runner. What they make it write into `$ACP_KEEP` comes back as the report's attachments.
        A run also times out once it has printed nothing for `silence` seconds.

        If the run fails because we kept it from writing somewhere, it gets a copy of that place and
        another try.
        """
        call = copy_with(self._call, trial=trial or self._call.trial)
        bare = call.launch("true")
        if bare.confined and suite.runner == "go":
            await run_sync(surroundings.seed_go_cache, Path(bare.env["GOCACHE"]))
        for retries in reversed(range(_RETRIES + 1)):
            driver, stream = DRIVERS[suite.runner](suite, only, arguments), _Stream()
            lines = [self._surroundings(suite, bare), setup, driver.script()]
            script = _script(lines, suite, _variables(trial, bare), stream)
            report = await self._once(call.launch(script), driver, stream, timeout, silence, quiet)
            if report.passed or not (retries and await self._lend(report, bare, call.trial)):
                break
            await self.say("\n[Running again, with a copy of what the tests write to]")
        return _explained(report, suite, self._call.workspace.root, bare.confined)

    async def output_of(
        self, suite: Suite, trial: Trial | None, timeout: float
    ) -> tuple[str, Exit]:
        """Run an allowed command that is no test suite, and return all that it printed."""
        call, stream = copy_with(self._call, trial=trial or self._call.trial), _Stream()
        lines = [surroundings.terminal(suite), suite.command]
        script = _script(lines, suite, _variables(trial, call.launch("true")), stream)

        async def on_output(text: str) -> None:
            stream.add(text)

        with self._call.workspace.running_command():
            ended = await run_process(call.launch(script), on_output, timeout)
        return _plain(stream.parts()[0]), ended

    async def _once(
        self,
        launch: Launch,
        driver: Driver,
        stream: "_Stream",
        timeout: float,
        silence: float,
        quiet: bool,
    ) -> Report:
        listening = anyio.CancelScope()

        async def on_output(text: str) -> None:
            listening.deadline = anyio.current_time() + silence
            if (shown := driver.shown(stream.add(text))) and not quiet:
                await self._call.stream(_plain(shown).replace("\0", "\N{SYMBOL FOR NULL}"))

        started = anyio.current_time()
        listening.deadline, ended = started + silence, Exit(1, timed_out=True)
        with self._call.workspace.running_command(), listening:
            ended = await run_process(launch, on_output, timeout)
        report = await run_sync(_read, driver, stream, ended)
        return replace(report, seconds=anyio.current_time() - started)

    def _surroundings(self, suite: Suite, bare: Launch) -> str:
        lines = surroundings.terminal(suite)
        if self._home_entries:
            lines += f"\n{surroundings.private_home(self._home_entries, bare.env)}"
        return lines

    async def _lend(self, report: Report, bare: Launch, trial: Trial | None) -> bool:
        """Arrange copies of the places that a run could not write. Says whether any is new."""
        lent, home = False, bare.env.get("HOME", "")
        for path in obstacles.refused_writes(report):
            if trial and await trial.make_writable(Path(path)):
                lent = True
            elif (
                bare.confined and home and not Path(path).is_relative_to(self._call.workspace.root)
            ):
                entry = surroundings.home_entry(path, home)
                if entry and entry not in self._home_entries:
                    self._home_entries.append(entry)
                    lent = True
        return lent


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

    def parts(self) -> tuple[str, dict[str, str]]:
        """The output, and the text of each file by its path in `$ACP_TMP`."""
        output, *files = "".join(self._pieces).split(self.mark)
        return output, dict(file.partition("\n")[::2] for file in files)


def _read(driver: Driver, stream: _Stream, ended: Exit) -> Report:
    output, files = stream.parts()
    output = _plain(output)
    kept = {name[5:]: files.pop(name) for name in list(files) if name.startswith("keep/")}
    report = driver.report(output, list(files.values()), ended.code)
    shown = type(driver)(driver.suite).shown
    said = shown(output if len(output) < 40 * OUTPUT_KEPT else output[-40 * OUTPUT_KEPT :])
    unexplained = ended.code and not (ended.timed_out or report.named("failed"))
    return replace(
        report,
        details={name: _plain(text) for name, text in report.details.items()},
        complete=report.complete and not ended.timed_out,
        timed_out=ended.timed_out,
        exit_code=ended.code,
        output=said[-OUTPUT_KEPT:],
        error=obstacles.error_line(said) if unexplained else "",
        attachments=kept,
    )


def _plain(text: str) -> str:
    return _COLOURS.sub("", text)


def _script(lines: Sequence[str], suite: Suite, variables: str, stream: _Stream) -> str:
    """A shell script that runs the lines in the suite's folder, and then prints their reports."""
    folder, mark = shlex.quote(f"./{suite.folder}"), stream.mark[1:]
    return _SCRIPT.format(variables=variables, folder=folder, script="\n".join(lines), mark=mark)


def _variables(trial: Trial | None, bare: Launch) -> str:
    offline = f"ACP_OFFLINE={'1' if bare.confined else ''}"
    if not trial:
        return f"{offline} ACP_TRIAL= PYTHONDONTWRITEBYTECODE=1"
    # cargo goes by file times, so two states of a project must not share a build.
    return f'{offline} ACP_TRIAL=1 UV_NO_SYNC=1 CARGO_TARGET_DIR="$PWD/target"'


def _explained(report: Report, suite: Suite, root: Path, confined: bool) -> Report:
    """Add what the results alone do not say: that the command failed, and what was in its way.

    A command can fail though each test passed, as for a lint error or too little coverage.
    """
    no_tests = not report.tests and suite.runner != "go"
    if report.complete and report.exit_code and not (no_tests or report.named("failed")):
        tests, details = {suite.command: "failed"}, {suite.command: report.error}
        report = replace(report, tests=report.tests | tests, details=report.details | details)
    if confined and not report.passed:
        return replace(report, hindrance=obstacles.hindrance(report, root))
    return report
