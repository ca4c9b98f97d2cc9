"""The shell as a daily user expects it: its folder, its variables and what it leaves running."""

import json

import pytest

from acp_server.core.terminal_text import PlainStream, plain
from acp_server.processes.running import command_environment
from acp_server.sandbox import sandbox_support
from tests.rig import calls, says

confined = pytest.mark.skipif(sandbox_support().backend != "bubblewrap", reason="needs bubblewrap")
MODES = [pytest.param("auto", marks=confined), "full"]


def shell(command, **more):
    return calls("shell", command=command, **more)


def program(project, name, says):
    project.write({name: f"#!/bin/sh\necho {says}\n"})
    (project.root / name).chmod(0o755)


@pytest.mark.parametrize("mode", MODES)
async def test_the_folder_variables_and_functions_last(scenario, mode):
    script = "readonly PLAIN='a\n$b'\nshopt -s extglob\ngreet() { case a in @(a)) echo hi; esac; }"
    files = {"out/a": "", "pkg/out/b": "", "pkg/env.sh": script}
    steps = (
        "cd pkg; export ONE='1 \"'; unset LANG; source env.sh; set -eux; false",
        'rm -r out; echo "$PLAIN|${LANG-unset}"; printenv ONE; greet',
        "mkdir gone; cd gone; rmdir ../gone",
        "rm -r out",
        "ls",
    )
    run = await scenario(
        files=files, mode=mode, prompt="Go", model=[*map(shell, steps), says("Ok")]
    )

    results = run.model.tool_results
    assert "_acp" not in results[0]
    assert results[1] == 'a\n$b|unset\n1 "\nhi\n[Exit code 0]\n[The shell is in pkg.]'
    assert "the command was not run" in results[3]
    assert results[4] == "out\npkg\n[Exit code 0]"
    assert set(run.files) == {"out/a", "pkg/env.sh"}


async def test_the_folder_outlasts_a_restart_and_lost_variables_are_named(scenario):
    model = [shell("cd pkg; export WORD=sesa$(echo me)"), says("Ok")]
    first = await scenario(files={"pkg/a": ""}, mode="full", prompt="Go", model=model)
    await first.editor.quit()

    run = await scenario(load=first.id, prompt="On", model=[shell("ls"), says("Ok")])

    assert run.model.last_tool_result.startswith("a\n")
    assert "no longer set: WORD" in run.model.last_tool_result
    assert "sesame" not in str(run.journal)


@confined
async def test_the_projects_programs_come_first_but_nothing_planted_gets_out(scenario, project):
    for name in (".venv/bin/python", "node_modules/.bin/tsc", ".venv/bin/uname"):
        program(project, name, "own")
    inside = "python; tsc; touch .venv/bin/new; export PLANTED=1"
    run = await scenario(
        mode="auto",
        prompt="Go",
        model=[shell(inside), shell("uname; echo ${PLANTED-no}", unsandboxed=True), says("Ok")],
        permissions=["allow_once"],
    )

    assert run.model.tool_results[0] == "own\nown\n[Exit code 0]"
    assert run.model.tool_results[1].startswith("Linux\nno\n")
    assert "not for this command: PLANTED" in run.model.tool_results[1]


async def test_a_desktop_start_gets_the_login_shells_path(scenario, project):
    program(project, "tools/mine", "found")
    files = {"~/.bash_profile": f"echo Welcome\nPATH={project.root}/tools:$PATH\n"}
    env = {"TERM": None, "SHELL": "/bin/bash"}
    model = [shell("mine"), says("Ok")]
    run = await scenario(files=files, env=env, mode="full", prompt="Go", model=model)

    assert run.model.last_tool_result == "found\n[Exit code 0]"


def test_search_paths_in_settings_are_expanded_and_other_values_are_not(monkeypatch):
    monkeypatch.setenv("PATH", "/bin")
    monkeypatch.setenv("KEY", "secret")
    monkeypatch.delenv("NODE_PATH", raising=False)
    given = {"PATH": "/a:$PATH:${PATH}/b", "NODE_PATH": "$KEY:$NODE_PATH", "PASSWORD": "a$PATH"}
    found = command_environment(["KEY"], given)
    assert [found[name] for name in given] == ["/a:/bin:/bin/b", "$KEY", "a$PATH"]


@pytest.mark.parametrize(
    ("mode", "start"),
    [
        ("full", "{} &"),
        pytest.param("auto", "(setsid {} &)", marks=confined),
    ],
)
async def test_a_server_left_behind_becomes_a_task(scenario, mode, start):
    server = start.format("python -m http.server 0 --bind 127.0.0.1 >log 2>&1")
    port = "$(grep -om1 'port [0-9]*' log | cut -c6-)"
    fetch = f"import urllib.request as r; print(r.urlopen('http://127.0.0.1:{port}/a').read())"
    run = await scenario(
        files={"a": "served"},
        mode=mode,
        prompt="Go",
        model=[
            shell(f"{server}\nuntil grep -qs port log; do sleep 0.05; done; exit 3"),
            shell(f'python -c "{fetch}"'),
            calls("task", id=1, action="stop"),
            says("Ok"),
        ],
    )

    started, fetched, stopped = run.model.tool_results
    assert "[Exit code 3, no output]\n[What it left running is now task 1" in started
    assert "served" in fetched
    assert "Task 1 was stopped" in stopped


@confined
async def test_file_tools_and_commands_share_one_tmp(scenario):
    run = await scenario(
        mode="auto",
        prompt="Go",
        model=[
            calls("write_file", path="/tmp/acp-test-note.py", content="written\n"),
            shell("tr a-z A-Z < /tmp/acp-test-note.py > /tmp/acp-test-loud"),
            calls("read_file", path="/tmp/acp-test-loud"),
            says("Ok"),
        ],
    )

    assert "WRITTEN" in run.model.last_tool_result
    assert not run.questions
    assert run.outcome == "no_changes"


@pytest.mark.parametrize(
    ("written", "left"),
    [
        ("\x1b[1;31mFAIL\x1b[0m a\r\nb", "FAIL a\r\nb"),
        ("10%\r50%\r100%\r\r\ndone\r", "100%\r\ndone"),
        ("a\nx 1\ny 1\n\x1b[2A\x1b[Jx 2\ny 2\n", "a\nx 2\ny 2\n"),
        ("wait\x1b[2K\x1b[1Gok |\x08/\x08\x1b[?25h", "ok "),
        ("\x1b]8;;http://a\x1b\\link\x1b]8;;\x07 \x1b(B", "link "),
    ],
)
def test_only_what_stays_on_the_screen_is_kept(written, left):
    stream = PlainStream()
    assert plain(written) == left
    assert "".join(map(stream.add, written)) + stream.flush() == left


@pytest.mark.parametrize("size", [4096, 40_000])
def test_a_body_between_two_frames_is_kept(size):
    written, stream = f"\r  0%{'x' * size}" + "\r 50%" * 5000 + "\r100%\nend", PlainStream()
    left = stream.add(written) + stream.flush()
    assert left == plain(written) == f"  0%{'x' * size}\n100%\nend"


async def test_a_typed_command_runs_unasked_and_the_model_hears_of_it_later(scenario):
    command = r"printf '\033[31m%s\033[0m\r' $(seq 9999); echo done$((1+1)); mkdir d; cd d"
    run = await scenario(prompt=f"!{command}")

    assert not run.questions and not run.model.requests
    assert "done2" in json.dumps(run.updates)

    await run.prompt("![a picture](a.png)", model=[says("Ok")])
    sent = json.dumps(run.model.requests[-1].body)
    assert r"\ndone2\n[Exit code 0]\n[The shell is in d.]" in sent
    assert "9998" not in sent and "u001b" not in sent


async def test_a_deny_rule_holds_for_a_typed_command(scenario):
    run = await scenario(settings='permissions.deny = ["Bash(touch *)"]', prompt="! touch a")
    assert run.outcome == "failed" and not run.files


@confined
async def test_plan_mode_runs_the_tests_and_changes_nothing(scenario):
    files = {"test_a.py": "def test_a():\n    open('left', 'w').write('x')\n"}
    model = [shell("python -m pytest -q"), shell("python test_a.py"), says("Ok")]
    run = await scenario(files=files, mode="plan", prompt="Do they pass?", model=model)

    assert "1 passed" in run.model.tool_results[0]
    assert "Denied" in run.model.tool_results[1]
    assert [path.name for path in run.root.iterdir()] == ["test_a.py"]


@pytest.mark.parametrize(("typed", "code"), [("!echo hi", 0), ("/verfy", 2)])
async def test_a_script_gets_an_exit_code_for_a_typed_or_mistyped_command(cli, typed, code):
    assert (await cli("run", typed)).code == code
