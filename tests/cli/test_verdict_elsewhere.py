"""The verdict where people already work: on a pull request, and as Claude Code's hook."""

import json
import subprocess
import sys
from pathlib import Path

import yaml

from acp_server.cli.pull_requests import annotations, comment
from acp_server.cli.setup_claude_hook import with_hooks
from acp_server.core.verdict import Evidence, Lines, Problem, Verdict
from tests.rig.support import ROOT
from tests.verify.turns import GREEN

BROKEN = {"calc.py": GREEN["calc.py"].replace("a * 2", "a * 3")}


def test_text_from_the_project_starts_no_command_and_no_markup():
    problem = Problem("lint", "100%\n::stop-commands::x", "a,b:c.py", 2)
    evidence = Evidence(unrun=(Lines("a.py", 3, 5),), problems=(problem,))
    verdict = Verdict("unverified", "<img src=x>", evidence=evidence)

    assert list(annotations(verdict, Path("app")))[1:] == [
        "::warning title=acp-agent,file=app/a%2Cb%3Ac.py,line=2::100%25%0A::stop-commands::x",
        "::warning title=acp-agent,file=app/a.py,line=3,endLine=5::"
        "No passing test runs this change.",
    ]
    assert " <img" not in comment(verdict)


def test_the_action_fails_a_broken_change_and_points_to_the_test(project, tmp_path):
    project.prepare(files=GREEN, git=True)
    project.prepare(files=BROKEN, git=True)
    program = tmp_path / "acp-agent/bin/acp-agent"
    program.parent.mkdir(parents=True)
    program.write_text(f'#!/bin/sh\nexec {sys.executable} -P -m acp_server "$@"\n')
    program.chmod(0o755)
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    files = {"GITHUB_OUTPUT": tmp_path / "output", "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
    inputs = {"BASE": "HEAD~1", "CHECK": "", "DEEP": "false", "FAIL_ON": "failed"}
    env = project.environment() | files | inputs | {"RUNNER_TEMP": tmp_path}

    done = subprocess.run(
        ["bash", "-ec", step["run"]], cwd=project.root, env=env, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "::error title=acp-agent,file=test_calc.py,line=" in done.stdout
    assert files["GITHUB_OUTPUT"].read_text() == "outcome=failed\n"
    assert "**Failed:** 1 test that passed before" in files["GITHUB_STEP_SUMMARY"].read_text()


def test_the_hooks_join_the_users_own_and_replace_an_older_installation():
    theirs, older = ({"hooks": [{"command": c}]} for c in ("say done", "/old/acp-agent hook"))
    text = with_hooks(json.dumps({"hooks": {"Stop": [theirs, older]}}), "settings.json")

    hooks = json.loads(text)["hooks"]
    assert (hooks["Stop"][0], len(hooks["Stop"]), len(hooks["UserPromptSubmit"])) == (theirs, 2, 1)
    assert with_hooks(text, "settings.json") == text


async def test_claude_is_sent_back_once_and_only_for_its_own_change(cli, project):
    project.prepare(files=GREEN, git=True)
    assert (await cli("setup", "claude-hook", "--yes")).code == 0
    hooks = json.loads((project.root / ".claude/settings.local.json").read_text())["hooks"]

    def fire(event, **more):
        given = {"session_id": "s", "cwd": str(project.root), "hook_event_name": event} | more
        command, env = hooks[event][0]["hooks"][0]["command"], project.environment()
        said = subprocess.check_output(
            command, shell=True, env=env, input=json.dumps(given), text=True
        )
        return json.loads(said or "{}")

    assert fire("UserPromptSubmit") == fire("Stop") == {}
    project.prepare(files=BROKEN, git=True)  # A commit does not hide it.
    reply = fire("Stop")
    assert reply["decision"] == "block"
    assert "Broken: test_calc.py::test_double" in reply["reason"]
    assert fire("Stop", stop_hook_active=True).keys() == {"systemMessage"}
