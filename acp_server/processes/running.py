"""Starts commands, passes on their output, and ends them with all that they started.

Invariant: a command cannot wait for a keyboard, and nothing that it starts outlives the daemon.
Cancelling it, or its timeout, ends all that it started.
"""

import atexit
import codecs
import fcntl
import functools
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import termios
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from string import Template

import anyio
from anyio.abc import Process
from anyio.to_thread import run_sync
from msgspec import field

from acp_server.config import paths
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.processes import reaper
from acp_server.processes.limits import ProcessLimits, Watch

OnOutput = Callable[[str], Awaitable[None]]

_CHUNK = 64 * 1024
_ANSWER = 8_000_000  # Bytes.
_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "MANPAGER": "cat",
    "SYSTEMD_PAGER": "cat",
    "AWS_PAGER": "",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",  # Takes the prepared message, as `rebase --continue` needs.
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "SSH_ASKPASS_REQUIRE": "never",
    "PIP_NO_INPUT": "1",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
}
# Every descendant of a command inherits this variable, by which the reaper finds it. The name is
# this daemon's own, so that an agent started by a command does not overwrite it.
_MARK = f"ACP_AGENT_JOB_{os.urandom(6).hex().upper()}"
_job_numbers = itertools.count(1)


class Launch(Data):
    """A program to start.

    `files` hands it open files: a word of `argv` that is a key here is replaced by the number of a
    descriptor from which the program can read those bytes.
    """

    argv: tuple[str, ...]
    cwd: Path
    env: dict[str, str]
    files: dict[str, bytes] = field(default_factory=dict)
    limits: ProcessLimits | None = None  # Watched by `run_process`.
    confined: bool = False  # It runs in the sandbox.
    descriptors: tuple[int, ...] = ()  # Ours, which it inherits under the same numbers.


class Exit(Data):
    """How a program ended.

    `code` is 128 plus the signal's number if a signal ended it, as in a shell.
    """

    code: int
    timed_out: bool = False


def shell_launch(command: str, cwd: Path, env: dict[str, str]) -> Launch:
    # Models write bash, whichever shell the user prefers.
    return Launch((_bash() or "/bin/sh", "-c", command), cwd, env)


def has_bash() -> bool:
    return _bash() is not None


def _bash() -> str | None:
    return find_program("bash", os.environ.get("PATH", os.defpath))


@functools.lru_cache(maxsize=32)
def find_program(name: str, path: str = os.defpath) -> str | None:
    """Look for a program once, rather than for each command."""
    return shutil.which(name, path=path)


def command_environment(
    hidden: Collection[str], added: dict[str, str] | None = None
) -> dict[str, str]:
    """Our environment without the `hidden` names, and with no pagers, prompts or editors."""
    ours = {name: value for name, value in os.environ.items() if name not in hidden}
    given = {n: _expanded(n, value, ours) for n, value in (added or {}).items() if n not in hidden}
    return ours | given | _UNATTENDED


def _expanded(name: str, value: str, ours: dict[str, str]) -> str:
    """Fill in `$NAME` and `~` in a search path. In any other value, a `$` may be a password's."""
    if not name.endswith("PATH"):
        return value
    filled = Template(value).safe_substitute({name: ""} | ours)
    return os.pathsep.join(map(os.path.expanduser, filter(None, filled.split(os.pathsep))))


async def run_process(launch: Launch, on_output: OnOutput, timeout: float | None) -> Exit:
    """Run a program to its end, passing on its stdout and stderr as one stream of text.

    What it leaves in the background runs on, unheard, until the daemon exits at the latest.
    Raises `ToolError` if it cannot start.
    """
    with _Pipe(on_output) as pipe:
        async with open_process(launch, subprocess.DEVNULL, pipe.inlet, pipe.inlet) as process:
            watch = Watch(process.pid, launch.limits)
            with anyio.move_on_after(timeout) as limit, watch:
                await pipe.relay_while(process)
        await pipe.relay_rest()
    if watch.excess:
        await on_output(f"\n[The sandbox stopped this command: it took {watch.excess}.]\n")
    return _exit_of(process, limit)


async def ask_process(
    launch: Launch, given: bytes, timeout: float | None = None
) -> tuple[Exit, str, str]:
    """Run a program on this input. Gives its exit, and the start of its stdout and its stderr."""
    # Files, unlike pipes, cannot be held open against us by a child left in the background.
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(buffering=0)) for _ in range(3)]
        files[0].write(given)
        files[0].seek(0)
        async with open_process(launch, *(file.fileno() for file in files)) as process:
            with anyio.move_on_after(timeout) as limit:
                await process.wait()
        out, err = (os.pread(f.fileno(), _ANSWER, 0).decode(errors="replace") for f in files[1:])
    return _exit_of(process, limit), out, err


@asynccontextmanager
async def open_process(
    launch: Launch, stdin: int, stdout: int, stderr: int
) -> AsyncIterator[Process]:
    """Start a program for the length of a block.

    If the program is still running when the block is left, it ends with all that it started.
    """
    job = f"{next(_job_numbers)}."
    await anyio.lowlevel.checkpoint()
    with anyio.CancelScope(shield=True):  # Or there might be a process that we do not know of.
        process = await _start(launch, job, stdin, stdout, stderr)
    finished = False
    try:
        yield process
        finished = process.returncode is not None
    finally:
        with anyio.CancelScope(shield=True):
            if not finished:
                await _end([process.pid], job)
            await process.aclose()


class Supervised:
    """Tracks a program that a library starts.

    On Linux, with `mark` in its environment it can be ended with all that it started, and does not
    outlive the daemon.
    """

    def __init__(self) -> None:
        self._job = f"{next(_job_numbers)}."
        self.mark = {_MARK: self._job}
        start_reaper()

    async def end(self) -> None:
        with anyio.CancelScope(shield=True):
            await _end([], self._job)


def last_words(log: int, hide: Callable[[str], str] = str) -> str:
    """The end of what a program wrote to this file, on one line."""
    said = os.pread(log, _CHUNK, max(0, os.fstat(log).st_size - _CHUNK))
    return " ".join(hide(said.decode(errors="replace")).split())[-300:]


async def _end(groups: list[int], job: str) -> None:
    await run_sync(reaper.end_processes, groups, f"{_MARK}={job}".encode())


def _exit_of(process: Process, limit: anyio.CancelScope) -> Exit:
    code = process.returncode
    assert code is not None
    return Exit(code if code >= 0 else 128 - code, timed_out=limit.cancelled_caught)


async def _start(launch: Launch, job: str, stdin: int, stdout: int, stderr: int) -> Process:
    try:
        with ExitStack() as stack:
            descriptors = {}
            for word, content in launch.files.items():
                file = stack.enter_context(tempfile.TemporaryFile())
                file.write(content)
                file.seek(0)
                descriptors[word] = file.fileno()
            to_reaper = start_reaper()
            process = await anyio.open_process(
                [str(descriptors.get(word, word)) for word in launch.argv],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=launch.cwd,
                env=launch.env | {_MARK: job},
                start_new_session=True,  # Also parts it from our terminal: no password prompts.
                pass_fds=(*descriptors.values(), *launch.descriptors),
            )
    except (OSError, ValueError) as error:
        raise ToolError("failed", f"Cannot start {launch.argv[0]}: {error}.") from error
    with suppress(OSError):
        os.write(to_reaper, b"%d\n" % process.pid)
    return process


@functools.cache
def start_reaper() -> int:
    """Start the process that cleans up after us, and return the pipe on which it learns of new
    process groups.
    """
    outlet, inlet = os.pipe()
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", reaper.__file__, _MARK, paths.trials_dir()],
        stdin=outlet,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        # Without an outer agent's mark, which would end it before it has done its work.
        env={k: v for k, v in os.environ.items() if not k.startswith("ACP_AGENT_")},
        start_new_session=True,
    )
    os.close(outlet)
    atexit.register(process.wait)
    atexit.register(os.close, inlet)  # The last one registered runs first.
    return inlet


class _Pipe:
    """The pipe that carries a command's output.

    It may close before the command ends, or stay open afterwards.
    """

    def __init__(self, on_output: OnOutput) -> None:
        self._outlet, self.inlet = os.pipe()
        self._on_output = on_output
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def __enter__(self) -> "_Pipe":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.inlet)
        # A background child would die of SIGPIPE if nobody read on. With none, this ends at once.
        threading.Thread(target=self._discard, daemon=True).start()

    async def relay_while(self, process: Process) -> None:
        while process.returncode is None:
            await self._output_or_exit(process)
            await self._relay_waiting()

    async def relay_rest(self) -> None:
        await self._relay_waiting()
        if text := self._decoder.decode(b"", final=True):
            await self._on_output(text)

    async def _output_or_exit(self, process: Process) -> None:
        # `on_output` runs outside this group, so it is never cut short and its errors stay bare.
        async with anyio.create_task_group() as group:

            async def wake_on_exit() -> None:
                await process.wait()
                group.cancel_scope.cancel()

            group.start_soon(wake_on_exit)
            await anyio.wait_readable(self._outlet)
            group.cancel_scope.cancel()

    async def _relay_waiting(self) -> None:
        """Pass on what is in the pipe now, and no more: a background child may never stop."""
        size = int.from_bytes(fcntl.ioctl(self._outlet, termios.FIONREAD, bytes(4)), sys.byteorder)
        if size and (text := self._decoder.decode(os.read(self._outlet, size))):
            await self._on_output(text)

    def _discard(self) -> None:
        while os.read(self._outlet, _CHUNK):
            pass
        os.close(self._outlet)
