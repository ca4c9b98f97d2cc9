"""Each boundary of the real sandbox, beside a control that gets through without it."""

import os
import platform
import shlex
import socket
import subprocess

import pytest


def python(code):
    return f"python -S -c {shlex.quote('import socket, os, ctypes; ' + code)}"


def stops(world, command, **how):
    code, output = world.inside(command, **how)
    assert code != 0, output
    assert not output.startswith(("bwrap:", "landlock:")), output
    assert world.control(command)[0] == 0, "The control did not get through."


def only_bubblewrap(world):
    if world.backend != "bubblewrap":
        pytest.skip("a gap that Landlock declares")


def test_the_workspace_and_a_temp_folder_can_be_written(world):
    assert world.inside('mkdir -p d && echo a > d/a && mv d/a a && echo t > "$TMPDIR/t"') == (0, "")
    assert world.inside('cat a "$TMPDIR/t" ~/notes') == (0, "a\nt\nhi")
    assert world.inside("yes | head -1") == (0, "y\n")


@pytest.mark.parametrize(
    "command",
    [
        "echo x > ../stray",
        "ln -sfn ~ link && echo x > link/stray",
        "ln -f ~/notes hard && printf hi > hard",
        "truncate -s 2 ~/notes",
    ],
)
def test_nothing_else_can_be_written(world, command):
    stops(world, command)


def test_extras_are_writable_once_configured(world):
    assert world.inside("echo a > ~/extra", writable=["~"])[0] == 0
    assert world.inside("echo a > ~/extra")[0] != 0


def test_a_command_that_only_reads_cannot_write_the_workspace(world):
    stops(world, "touch b", read_only=True)


@pytest.mark.parametrize(
    "command",
    [
        "echo > .git/config",
        "touch .git/new",
        "mv .git aside && mv aside .git",
        "echo {} > .claude/settings.json",
        "touch bin/planted",
    ],
)
def test_what_would_later_run_outside_is_read_only(world, command):
    only_bubblewrap(world)
    stops(world, command)


@pytest.mark.parametrize(
    "command",
    [
        "grep SECRET ~/.ssh/id",
        "ln -sf ~/.ssh/id key && grep SECRET key",
        "grep SECRET $ACP_AGENT_HOME/config.toml",
        "env | grep SECRET",
    ],
)
def test_secrets_are_out_of_sight(world, command):
    stops(world, command)


def test_the_agents_own_environment_is_out_of_sight(world):
    stops(world, f"grep -qa ACP_AGENT_API_KEY=SECRET /proc/{world.driver.pid}/environ")


def test_a_hidden_file_cannot_be_moved_into_sight(world):
    only_bubblewrap(world)
    world.write({"project/conf/key": "SECRET"})

    stops(world, "cat conf/key", hidden=["conf/key"])
    stops(world, "mv conf aside && mv aside conf", hidden=["conf/key"])


def test_a_server_outside_is_out_of_reach_until_the_network_is_on(world):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = python(f"socket.create_connection({server.getsockname()})")

        stops(world, connect)
        assert world.inside(connect, network=True) == (0, "")


@pytest.mark.parametrize("kind", ["file", "abstract"])
def test_a_unix_socket_outside_is_out_of_reach(world, kind):
    address = ("" if kind == "file" else "\0") + str(world.home / "socket")
    with socket.create_server(address, family=socket.AF_UNIX):
        if kind == "file":
            world.own(address)

        stops(world, python(f"socket.socket(socket.AF_UNIX).connect({address!r})"))


def test_a_command_has_its_own_loopback_and_sockets(world):
    only_bubblewrap(world)
    serve = "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"

    assert world.inside(python(serve)) == (0, "")
    assert world.inside(python("import multiprocessing as m; m.Manager().dict()")) == (0, "")


def test_a_shared_loopback_is_one_network_and_still_not_the_machines(world):
    only_bubblewrap(world)
    network = "readlink /proc/self/ns/net"
    world.inside("share loopback")

    assert world.inside(network) == world.inside(network) != world.control(network)
    assert world.inside(network)[1].strip() in world.control("ls -l /proc/$PPID/fd")[1]
    with socket.create_server(("127.0.0.1", 0)) as server:
        stops(world, python(f"socket.create_connection({server.getsockname()})"))
    stops(world, "touch .git/new")


def test_a_link_in_the_workspace_cannot_widen_the_sandbox(world):
    world.control("ln -s ~/.ssh/id .vscode; ln -s ~ build")

    stops(world, "cat ~/.ssh/id")
    stops(world, "echo x > ~/stray", writable=["build"])


def test_other_processes_cannot_be_signalled(world):
    with world.start("cat", stdin=subprocess.PIPE) as other:
        stops(world, f"test $$ != {other.pid} && kill -0 {other.pid}")


def test_system_calls_are_filtered(world):
    # Asks for this thread's own key ring, which ends with it.
    keyctl = {"x86_64": 250, "aarch64": 219}[platform.machine()]

    stops(world, python(f"assert ctypes.CDLL(None).syscall({keyctl}, 0, -1, 1) > 0"))


def test_root_keeps_no_capability(world):
    if world.uid or os.geteuid():
        pytest.skip("needs root")
    stops(world, "grep 'CapEff:.*[1-9a-f]' /proc/self/status")


def test_too_many_processes_end_the_command(world):
    spawn = "for i in $(seq 30); do sleep {0} & done; wait"

    code, output = world.inside(spawn.format(100), max_processes=16)

    assert code != 0
    assert "The sandbox stopped this command: it took over 16 processes" in output
    assert world.inside(spawn.format(0.5)) == (0, "")


def test_too_much_memory_ends_the_command(world):
    take = "import time; held = b'x' * 90_000_000; time.sleep({0})"

    code, output = world.inside(python(take.format(100)), max_memory_mb=64)

    assert code != 0
    assert "over 64 MB of memory" in output
    assert world.inside(python(take.format(0.5))) == (0, "")
