import os
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

import acp_server
from acp_server.core.errors import ToolError
from acp_server.processes.running import (
    Exit,
    Launch,
    ask_process,
    command_environment,
    run_process,
    shell_launch,
)
from tests.rig import eventually, is_running

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")

# Each prints the id of a process that would run for long.
LINGERERS = [
    pytest.param("sleep 600 & echo $!", id="child"),
    pytest.param("sh -c 'trap \"\" TERM; echo $$; exec sleep 600' &", id="ignores SIGTERM"),
    pytest.param("set -m; env -i sleep 600 & echo $!", id="own group", marks=linux),
    pytest.param("setsid sh -c 'echo $$; exec sleep 600' &", id="own session", marks=linux),
]
DAEMON = """
import sys, anyio, pathlib
from acp_server.processes.running import *

async def show(text):
    print(text, end="", flush=True)

launch = shell_launch(sys.argv[1] + "\\nsleep 0.2", pathlib.Path(), command_environment(()))
anyio.run(run_process, launch, show, None)
sys.stdin.read()
"""


@pytest.fixture
def run(tmp_path):
    async def run(command, *, timeout=None, on_output=None, hidden=()):
        chunks = []

        async def collect(text):
            chunks.append(text)

        if isinstance(command, str):
            command = shell_launch(command, tmp_path, command_environment(hidden))
        ended = await run_process(command, on_output or collect, timeout)
        return ended, "".join(chunks)

    return run


@pytest.mark.parametrize(
    ("command", "code", "output"),
    [
        ("echo out; echo err >&2; exit 3", 3, "out\nerr\n"),
        ("cat; read line", 1, ""),
        ("sleep 600 & echo ok", 0, "ok\n"),
        ("exec >&- 2>&-; sleep 0.1; exit 4", 4, ""),
        ("kill -9 $$", 137, ""),
        (r"printf '\xc3'; sleep 0.1; printf '\xa9 \xff \xc3'", 0, "é \ufffd \ufffd"),
        ("yes | head -1", 0, "y\n"),
        ("{ : </dev/tty; } 2>/dev/null || echo no terminal", 0, "no terminal\n"),
    ],
)
async def test_output_and_exit_code(run, command, code, output):
    assert await run(command) == (Exit(code), output)


async def test_all_of_a_large_output_arrives(run):
    _, output = await run("seq 1000000")

    assert output.split() == [str(n) for n in range(1, 1_000_001)]


async def test_a_background_child_can_go_on_writing(run, tmp_path):
    await run("(until [ -e go ]; do sleep 0.01; done; seq 100000 && touch survived) &")
    (tmp_path / "go").touch()

    await eventually((tmp_path / "survived").exists)


async def test_a_noisy_background_child_does_not_hold_the_result(run, tmp_path):
    ended, _ = await run("yes & echo $! > pid")
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)

    assert ended == Exit(0)


@pytest.mark.parametrize("lingerer", LINGERERS)
async def test_cancelling_ends_all_that_the_command_started(run, lingerer):
    pids = []

    async def cancel(text):
        pids.append(int(text))
        scope.cancel()

    with anyio.CancelScope() as scope:
        await run(f"{lingerer}\nwait; sleep 600", on_output=cancel)

    assert not is_running(pids[0])


@pytest.mark.parametrize("command", ["sleep 600", "yes"])
async def test_a_timeout_spares_what_other_commands_started(run, command):
    _, other = await run("sleep 600 & echo $!")

    ended, _ = await run(command, timeout=0.05)

    assert ended.timed_out
    assert is_running(int(other))


async def test_an_error_in_the_listener_ends_the_command_and_propagates(run):
    async def fail(text):
        raise LookupError(int(text))

    with pytest.raises(LookupError) as raised:
        await run("echo $$; sleep 600", on_output=fail)

    assert not is_running(raised.value.args[0])


@pytest.mark.parametrize("lingerer", LINGERERS)
@pytest.mark.parametrize("killed", [False, True])
async def test_nothing_outlives_the_daemon(lingerer, killed):
    home = Path(acp_server.__file__).parent.parent
    command = [sys.executable, "-c", DAEMON, lingerer]
    async with await anyio.open_process(command, cwd=home, stderr=subprocess.STDOUT) as daemon:
        pid = int(await daemon.stdout.receive())
        assert is_running(pid)
        if killed:
            daemon.kill()
        await daemon.stdin.aclose()
        await daemon.wait()

    await eventually(lambda: not is_running(pid))


async def test_hidden_variables_and_pagers_are_gone(run, monkeypatch):
    monkeypatch.setenv("SECRET", "key")
    monkeypatch.setenv("GIT_PAGER", "less")

    assert (await run("echo $SECRET $GIT_PAGER", hidden={"SECRET"}))[1] == "cat\n"


async def test_a_launch_can_hand_over_a_file(run, tmp_path):
    argv = ("bash", "-c", 'cat <&"$0"', "{filter}")

    launch = Launch(argv, tmp_path, command_environment(()), {"{filter}": b"rules"})

    assert await run(launch) == await run(launch) == (Exit(0), "rules")


async def test_a_program_that_cannot_start_is_a_tool_error(run, tmp_path):
    with pytest.raises(ToolError, match="gone"):
        await run(shell_launch("true", tmp_path / "gone", {}))


async def test_a_program_is_given_input_and_its_two_streams_stay_apart(tmp_path):
    launch = shell_launch("cat; echo why >&2; sleep 600 & kill $!; exit 2", tmp_path, {})

    assert await ask_process(launch, b"question", 60) == (Exit(2), "question", "why\n")
