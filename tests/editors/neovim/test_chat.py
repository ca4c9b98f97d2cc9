"""The chat, the prompt and the agent's process in Neovim."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from tests.rig import Gate, calls, fails, is_running, says, stalls, thinks

pytestmark = pytest.mark.editor


def test_a_turn_shows_thoughts_plan_live_output_and_markdown(nvim, project):
    steps = [{"text": "Count up", "status": "in_progress"}, {"text": "Sum", "status": "pending"}]
    done = [step | {"status": "completed"} for step in steps]
    command = "seq 101 120; while [ ! -e go ]; do sleep 0.1; done; echo new >a.txt"
    answer = "# Result\n- **bold** `a_b` snake_case_name %{1+1}\n```python\nx = '*kept*'"
    script = [
        thinks("Secret musing") + calls("todo", items=steps),
        calls("shell", command=command),
        calls("todo", items=done),
        says(answer, usage=(64_000, 0)),
    ]
    nvim.start("a.txt", files={"a.txt": "old\n"}, model=script)
    nvim.command("AcpAgent")
    nvim.type("Count 100%{1+1}\n")

    nvim.sees("Run this command?", "ga allow", "Plan 0/2", "Count up", "Thought")
    nvim.until(lambda: nvim.lua("vim.fn.mode()") == "n")
    nvim.read_question()
    nvim.type("ga")
    nvim.sees("│ 120", "Working")
    assert "│ 101" not in nvim.screen
    project.write({"go": ""})

    nvim.sees("• bold a_b snake_case_name %{1+1}", "x = '*kept*'", "context 50%")
    nvim.idle()
    assert nvim.screen.count("Count 100%{1+1}") == 2  # The prompt, and the title above it.
    assert nvim.lines("a.txt") == ["new"]
    assert "Secret musing" not in nvim.screen
    nvim.press("C-w", "k")
    nvim.type("gg/Thought\n\n")
    nvim.sees("Secret musing")


def test_typing_joins_a_running_turn_and_ctrl_c_stops_it(nvim, project):
    gate = Gate()
    nvim.start(model=[stalls(says("First"), until=gate), stalls(says("Second"))])
    nvim.command("AcpAgent")
    nvim.type("Begin\n")
    nvim.sees("First", "Add to the running turn")

    nvim.type("And this\n")
    session = nvim.lua("require('acp-agent.state').id")
    nvim.until(lambda: "And this" in project.journal_file(session).read_text())
    gate.open()
    nvim.sees("Second")
    nvim.press("C-c")

    nvim.sees("Cancelled")
    assert "And this" in project.model.last_request.text
    nvim.press("Up")
    nvim.until(lambda: nvim.lines() == ["And this"])


def test_lines_files_and_diagnostics_are_attached(nvim, project):
    files = {
        "a.txt": "one\ntwo\nthree\n",
        "my docs/notes.txt": "from the notes\n",
        "c.txt": "third file\n",
    }
    init = "vim.keymap.set('x', ' Q', '<Plug>(acp-agent-prompt)')"
    nvim.start("a.txt", files=files, model=[says("Seen.")], init=init)
    found = "{ { lnum = 2, col = 0, message = 'three is odd' } }"
    nvim.lua(f"vim.diagnostic.set(vim.api.nvim_create_namespace('t'), 0, {found})")

    nvim.command("AcpAgentDiagnostics")
    nvim.command("AcpAgentAttach c.txt")
    nvim.type("jV Q")
    nvim.sees("+ 1 diagnostic in a.txt", "+ a.txt:2", "+ c.txt")
    nvim.type("Look at @no")
    nvim.sees('@"my docs/notes.txt"')
    nvim.type("\t please\n")
    nvim.sees("Seen.")

    told = project.model.last_request.texts("user")[-1]
    for part in ("a.txt:3:1: error: three is odd", "two\n", "from the notes", "third file"):
        assert part in told
    assert "one\n" not in told


def test_commands_complete_and_pickers_set_mode_model_and_session(nvim, project):
    nvim.start(model=[says("First answer."), says("Second answer.")])
    nvim.command("AcpAgent First question")
    nvim.idle()
    nvim.command("AcpAgentNew")
    nvim.loses("First answer.")
    nvim.type("/us")
    nvim.sees("/usage")
    nvim.press("C-u")

    nvim.command("AcpAgentMode plan")
    nvim.sees("plan · scripted")
    nvim.until(lambda: len(nvim.lua("require('acp-agent.pickers').values('model')")) > 1)
    nvim.type("gM")
    nvim.sees("2:   scripted-large")
    nvim.type("2\n")
    nvim.sees("plan · scripted-large")
    nvim.command("AcpAgent Second question")
    nvim.sees("Second answer.", "No files changed.")
    assert project.model.last_request.body["model"] == "scripted-large"
    assert "edit_file" not in project.model.last_request.tools

    nvim.idle()
    nvim.type("gs")
    nvim.sees("1: First question (")
    nvim.type("1\n")
    nvim.sees("First answer.", "ask · scripted")


def test_a_crash_is_explained_and_a_restart_resumes(nvim, project):
    script = [says("Remember me."), calls("write_file", path="a", content="a\n"), says("Back.")]
    nvim.start(model=script)
    nvim.command("AcpAgent One")
    nvim.idle()
    nvim.command("AcpAgent Two")
    nvim.sees("take hunk")

    os.kill(nvim.agent_pid(), signal.SIGKILL)
    nvim.sees("killed by signal 9", ":AcpAgentRestart restart and resume")
    nvim.command("AcpAgent Three")

    nvim.sees("Remember me.", "Three", "Back.")
    assert "Remember me." in project.model.last_request.text
    assert project.files == {}


def test_a_restart_asks_the_open_question_again(nvim, project):
    nvim.start(model=[calls("write_file", path="a", content="a\n"), says("Written.")])
    nvim.command("AcpAgent Write")
    nvim.sees("take hunk")
    first = nvim.agent_pid()

    nvim.command("AcpAgentRestart")
    nvim.until(lambda: not is_running(first))
    nvim.sees("take hunk")
    nvim.read_question()
    nvim.type("ga")

    nvim.sees("Written.", "created a  +1 -0")
    assert project.files == {"a": "a\n"}


def test_a_missing_agent_is_named_and_the_prompt_is_kept(nvim, project):
    nvim.start(init="require('acp-agent').setup({ cmd = 'later' })", model=[says("Here now.")])
    nvim.command("AcpAgent Hello")
    nvim.sees("`later` was not found", ":AcpAgentRestart try again")

    project.install("later", "echo 'No module named anyio' >&2; exit 1")
    nvim.command("AcpAgentRestart")
    nvim.sees("exited with code 1", "No module named anyio")

    project.install("later", 'exec acp-agent "$@"')
    nvim.command("AcpAgentRestart")
    nvim.sees("Here now.")


def test_signing_in_goes_on_with_the_prompt(nvim, project):
    nothing = {"ACP_AGENT_MODEL": None, "ACP_AGENT_BASE_URL": None}
    nvim.start(env=nothing, model=[says("Signed in."), fails(401, "Bad key")])
    nvim.command("AcpAgent Hello")
    nvim.sees("Sign-in needed", "No model")

    project.prepare(settings=f'model = "scripted"\nbase_url = "{project.model.url}"\n')
    nvim.command("AcpAgentRestart")
    nvim.sees("Signed in.")
    nvim.idle()

    nvim.command("AcpAgent Again")
    nvim.sees("sign-in needed", "needs an API key")


def test_a_model_is_set_up_in_a_terminal_window(nvim, project):
    nothing = {"ACP_AGENT_MODEL": None, "ACP_AGENT_BASE_URL": None}
    nvim.start(env=nothing, model={"check": [says("OK"), says("No.")], "step": [says("Ready.")]})
    nvim.command("AcpAgent Hello")
    nvim.sees(":AcpAgentLogin set up a model")
    nvim.command("AcpAgent")
    nvim.sees("Esc, then gL set up a model")
    nvim.press("C-\\", "C-n", "g", "L")
    nvim.sees("2. A server")
    nvim.type(f"2\n{project.model.url}\n1\n")

    nvim.sees("Ready.")
    assert "Which model?" not in nvim.screen


def test_health_asks_the_agent_and_bad_options_are_named(nvim):
    nvim.start()
    refusal = nvim.lua("select(2, pcall(require('acp-agent').setup, { keys = { acept = 'x' } }))")
    assert refusal == "acp-agent: there is no key `acept`"

    nvim.command("checkhealth acp-agent")

    nvim.sees("speaks ACP 1", "Model: scripted")


def test_the_models_questions_take_a_choice_or_words(nvim, project):
    ask = calls("ask_user", question="Which rounding?", choices=["Half up", "To even"])
    nvim.start(model=[ask, calls("ask_user", question="And its name?"), says("Thanks.")])
    nvim.command("AcpAgent Ask me")

    nvim.sees("• To even", "ga answer")
    nvim.until(lambda: nvim.lua("vim.bo.filetype") == "acp-agent-prompt")
    nvim.read_question()
    nvim.type("ga")
    nvim.sees("2: To even")
    nvim.type("2\n")
    nvim.sees("And its name?", "Answer in your own words")
    nvim.command("AcpAgent halve")
    nvim.sees("Thanks.", "answered: halve")

    assert project.model.tool_results == ["The user answered: To even", "The user answered: halve"]


def test_help_is_current_and_covers_every_command(nvim, tmp_path):
    nvim.start()
    doc = Path(nvim.lua("vim.api.nvim_get_runtime_file('doc/acp-agent.txt', false)")[0]).parent
    fresh = shutil.copytree(doc, tmp_path / "doc")
    nvim.lua(f"vim.cmd.helptags('{fresh}')")

    tags = (doc / "tags").read_text()
    assert tags == (fresh / "tags").read_text()
    commands = nvim.lua("vim.fn.getcompletion('AcpAgent', 'command')")
    assert sorted(commands) == re.findall(r"^:(\w+)", tags, re.MULTILINE)
