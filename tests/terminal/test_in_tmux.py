"""The command itself, started from a shell in a real terminal of 80 by 24."""

import re
import signal

import psutil

from tests.rig import calls, needs, says
from tests.rig.samples import APP, EDIT, EDITED

pytestmark = needs("tmux")

CALC = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}
COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:[34][0-8]|9[0-7]|10[0-7])[;m]")
READY, ASKED = "What shall we do?", "> 1 y"


def test_from_a_prompt_to_the_verdict_and_back_the_next_day(shell, project):
    fix = calls("edit_file", path="calc.py", old_text="a - b", new_text="a + b")
    user = shell("acp-agent; echo status $?", files=CALC, git=True, model=[fix, says("It adds.")])
    user.sees(READY)
    user.paste("Fix add.\nKeep its name.")
    user.sees("Keep its name.")
    user.press("Enter")
    user.sees("-     return a - b", "+     return a + b", ASKED)
    assert project.files == CALC
    assert COLOUR.search(user.styled_screen)

    user.type("y\n")
    user.sees("It adds.", "Run the checks", ASKED)
    user.type("y\n")
    user.sees("✓ Verified", "ctrl+x undo")
    assert "a + b" in project.files["calc.py"]
    assert "Fix add.\nKeep its name." in project.model.last_request.text

    user.press("C-d")
    user.sees("To continue: acp-agent --resume", "status 0")
    user.type("acp-agent --continue\n")
    user.sees("It adds.", "✓ Verified", READY)
    user.press("C-x")
    user.until(lambda: project.files == CALC)


def test_a_piped_task_without_colour_in_a_window_that_shrinks(shell, project):
    line = "echo three times | NO_COLOR=1 acp-agent 'Retry more'"
    user = shell(line, files=APP, model=[EDIT, says("Done.")])
    user.sees("> Retry more", "three times", ASKED)
    assert not COLOUR.search(user.styled_screen)

    user.resize(44, 16)
    user.sees(f"╰{'─' * 42}╯", "+ retries = 3", ASKED)
    user.type("y\n")
    user.sees("Changed: app.py")
    assert not COLOUR.search(user.styled_screen)
    assert project.files == EDITED


def test_an_editor_gets_the_terminal_and_gives_it_back(shell, project):
    project.install("amend", 'printf "New text: "; read -r line; echo "$line" > "$1"')
    user = shell("EDITOR=amend acp-agent", files=APP, model=[EDIT, says("Done.")])
    user.sees(READY)
    user.type("Retry more\n")
    user.sees(ASKED)
    user.type("e\n")
    user.sees("New text:")
    user.type("retries = 7\n")
    user.sees("as amended", "+ retries = 7", ASKED)
    user.type("y\n")
    user.sees("Changed: app.py")
    assert project.files == {"app.py": "retries = 7\n"}


def test_it_survives_a_suspension_and_leaves_the_terminal_tidy_when_terminated(shell):
    user = shell("acp-agent 'Retry more'", files=APP, model=[EDIT])
    user.sees(ASKED)
    user.press("C-z")
    user.sees("Stopped")
    user.type("fg\n")
    user.sees(ASKED, "ask · scripted")

    (interface,) = psutil.Process(int(user.tmux("display", "-p", "#{pane_pid}"))).children()
    interface.send_signal(signal.SIGTERM)
    user.sees("To continue:")
    assert user.tmux("display", "-p", "#{alternate_on} #{mouse_any_flag}").split() == ["0", "0"]
    user.type("acp-agent -c\n")
    user.sees("+ retries = 3", ASKED)


def test_the_first_run_sets_up_a_model_and_goes_on(shell, project):
    nothing = {"ACP_AGENT_MODEL": None, "ACP_AGENT_BASE_URL": None}
    script = {"check": [says("OK"), says("No.")], "step": [says("Here.")]}
    user = shell("acp-agent", env=nothing, model=script)
    user.sees("Welcome.", "2. A server")
    user.type("2\n")
    user.sees("Its address:")
    user.type(f"{project.model.url}\n")
    user.sees("Which of its models?")
    user.type("\n")
    user.sees(READY, "! Tool calls: The model did not call a test tool")
    user.type("Hello\n")
    user.sees("Here.", "No files changed.")
