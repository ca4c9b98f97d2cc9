import pytest

from tests.rig import Gate, calls, eventually, needs, says, stalls
from tests.rig.support import is_running

# It waits for the test, which creates the file `go`.
BUILD = "echo started; until [ -e go ]; do sleep 0.02; done; echo compiled; exit 3"
SERVER = "echo $$ > pid; echo Listening; exec sleep 600"


def task_lists(run):
    infos = run.history.updates_of("session_info_update")
    return [[t["title"] for t in u["_meta"]["acp-agent/tasks"]] for u in infos if "_meta" in u]


async def pid_of(run):
    return await eventually(lambda: run.files.get("pid", "").strip())


async def test_a_server_is_started_awaited_read_and_stopped(scenario):
    server = "echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo Listening; sleep 600"
    run = await scenario(
        mode="full",
        prompt="Serve",
        model=[
            calls("shell", command=server, background=True),
            calls("shell", command="touch go"),
            calls("task", id=1, action="wait", until="listening"),
            calls("task", id=1),
            calls("task", id=1, action="stop"),
            calls("task", id=7),
            says("Done."),
        ],
    )

    started, _, waited, read, stopped, unknown = run.model.tool_results
    assert "Task 1 is running" in started
    assert waited.startswith("Listening\n[Task 1 is running")
    assert "no new output" in read
    assert "was stopped" in stopped
    assert "no task 7" in unknown
    assert not is_running(await pid_of(run))
    assert "task" in run.model.requests[0].tools
    assert [len(titles) for titles in task_lists(run)] == [1, 0]
    assert "Background task" not in run.model.last_request.text


async def test_the_model_hears_once_that_a_task_has_ended(scenario):
    gate = Gate()
    run = await scenario(mode="full")
    look = calls("list_files")
    start = calls("shell", command=BUILD, background=True)
    run.start("Build", model=[start, stalls(look, until=gate), look, says("It failed.")])
    await run.model.asked(2)

    run.project.write({"go": ""})
    await run.until(lambda: task_lists(run)[-1] == [])
    gate.open()
    await run.finish()

    assert run.model.requests[2].messages[-1][1].endswith("compiled")
    assert run.model.last_request.text.count("exited with code 3") == 1


async def test_a_task_outlives_its_turn_and_the_user_can_stop_it(scenario):
    start = calls("shell", command=SERVER, background=True)
    talk = says(" ".join(f"Thought {n}." for n in range(100)))  # So that a brief is shorter.
    run = await scenario(mode="full", prompt="Serve", model=[talk + start, says("Up.")])
    await run.prompt("/compact", model={"summary": says("ok")})
    await run.prompt("/tasks")
    assert "is running" in run.text

    await run.prompt("/tasks stop 1")
    assert not is_running(await pid_of(run))
    await run.prompt("And now?", model=[says("Down.")])
    assert "Running in the background:\n- task 1" in run.model.last_request.text
    assert "was stopped" in run.model.last_request.text


@pytest.mark.parametrize(
    "start",
    [
        calls("shell", command=SERVER, background=True),
        calls("shell", command="setsid sleep 600 & echo $! > pid"),
    ],
)
async def test_nothing_outlives_the_session(scenario, start):
    run = await scenario(mode="full", prompt="Serve", model=[start, says("Up.")])
    pid = await pid_of(run)
    assert is_running(pid)

    await run.request("session/close")

    assert not is_running(pid)


async def test_after_a_crash_the_task_is_gone_and_the_model_is_told(scenario):
    start = calls("shell", command=SERVER, background=True)
    run = await scenario(mode="full", prompt="Serve", model=[start, says("Up.")])
    pid = await pid_of(run)

    await run.editor.kill()
    await eventually(lambda: not is_running(pid))

    run = await scenario(load=run.id, prompt="Is it up?", model=[says("No.")])
    assert "ended when the agent last stopped" in run.model.last_request.text


async def test_a_prompt_cuts_a_wait_short_and_both_requests_are_answered(scenario):
    run = await scenario(mode="full")
    wait = calls("task", id=1, action="wait", timeout=3000)
    run.start("Serve", model=[calls("shell", command=SERVER, background=True), wait, says("8080")])
    first = run._turn
    await run.until(lambda: len(run.calls) == 2)

    await run.prompt("Which port?")

    assert (await run.editor.response(first))["result"] == run.result
    assert run.model.last_request.messages[-1] == ("user", "Which port?")


async def test_a_flood_of_output_is_read_from_its_end(scenario):
    flood = "until [ -e go ]; do sleep 0.02; done; seq 200000"
    start = calls("shell", command=flood, background=True)
    wait = calls("shell", command="touch go") + calls("task", id=1, action="wait")
    run = await scenario(mode="full", prompt="Count", model=[start, wait, says("Done.")])

    assert "characters left out. The whole output is in" in run.model.last_tool_result
    assert run.model.last_tool_result.endswith("200000\n[Task 1 exited with code 0.]")


@needs("bwrap")
@pytest.mark.parametrize("first", ["", "until [ -e go ]; do sleep 0.02; done; "])
async def test_the_sandbox_is_named_when_it_stops_a_background_command(scenario, first):
    run = await scenario(
        files={"a.txt": ""},
        git=True,
        mode="auto",
        prompt="Tag it",
        model=[
            calls("shell", command=f"{first}mktemp -p .git", background=True),
            calls("shell", command="touch go"),
            calls("task", id=1, action="wait"),
            says("Stopped."),
        ],
    )

    assert "This ran in the sandbox" in run.model.last_request.text
    assert sum("The sandbox seems to have stopped" in text for text in run.notices) == 1
