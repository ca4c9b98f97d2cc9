"""What differs on macOS and Windows, as far as it can be shown here."""

import subprocess
import sys
from pathlib import Path

from acp_server.core.effects import Read, Write
from acp_server.policy.decisions import Ask
from acp_server.policy.files import FilePolicy


def test_a_secret_is_one_in_any_letter_case():
    home = Path("/Users/a")
    policy = FilePolicy("auto", home, secret=[home / ".ssh"], protected=[home / "hooks"])

    assert isinstance(policy.decide("read_file", Read(home / ".SSH/id_ed25519")), Ask)
    assert isinstance(policy.decide("write_file", Write(home / "Hooks/pre-commit")), Ask)


def test_windows_gets_one_line_that_names_wsl():
    script = (
        "import sys; sys.modules['fcntl'] = None\n"
        "from acp_server.cli import main\n"
        "sys.platform = 'win32'; main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "doctor"], capture_output=True, text=True)

    assert (done.returncode, done.stderr.count("\n"), "WSL" in done.stderr) == (2, 1, True)
