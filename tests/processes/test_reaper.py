import subprocess

from acp_server.processes import reaper


def test_a_process_is_ended_even_if_finding_it_outlasts_the_grace(monkeypatch):
    monkeypatch.setattr(reaper, "GRACE", 0)
    with subprocess.Popen(["sleep", "20"], start_new_session=True) as process:
        reaper.end_processes([process.pid], b"NO_SUCH_MARK=1")

        assert process.wait() < 0
