import os
import subprocess
import sys
import time
import uuid

import pytest

from acp_server.processes import reaper

# So many, with ids so far apart, that no accident of ordering puts all parents first.
NESTED = """
nest() {
    (:); (:); (:); (:); (:); (:)
    if [ $1 = 0 ]; then echo ready; sleep 600; else (nest $(($1 - 1))); fi
    : > late
}
nest 25
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_shell_outside_our_groups_does_not_go_on_to_its_next_command(tmp_path, monkeypatch):
    """That is where a sandboxed command is: the sandbox gives it a session of its own."""
    kill, mark = os.kill, uuid.uuid4().hex

    def slow_kill(target, number):
        kill(target, number)
        time.sleep(0.005)  # As on a busy machine.

    env = os.environ | {"MARK": mark}
    command = ["sh", "-c", NESTED]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE) as shell:
        shell.stdout.readline()
        monkeypatch.setattr(os, "kill", slow_kill)
        reaper.end_processes((), mark.encode())

    assert not (tmp_path / "late").exists()


def test_a_process_is_ended_even_if_finding_it_outlasts_the_grace(monkeypatch):
    monkeypatch.setattr(reaper, "GRACE", 0)
    with subprocess.Popen(["sleep", "20"], start_new_session=True) as process:
        reaper.end_processes([process.pid], b"NO_SUCH_MARK=1")

        assert process.wait() < 0
