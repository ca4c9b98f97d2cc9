import threading

import pytest

from acp_server.core.errors import ToolError
from acp_server.features.subagents.merging import merged
from tests.rig import HOLD, Buffers, calls, eventually, fails, needs, says, stalls
from tests.rig.support import PATIENCE, is_running

APP = "a = 1\nb = 2\nc = 3\nd = 4\n"
FILES = {"app.txt": APP}
STOP_HOOK = '{"hooks": {"SubagentStop": [{"hooks": [{"command": "true"}]}]}}'


def edit(old, new):
    return calls("edit_file", path="app.txt", old_text=old, new_text=new)


def cast(**scripts):
    """One script for each conversation, found by the first word of its prompt."""
    return lambda request: scripts[request.texts("user")[0].split()[0]].pop(0)


def of(model, word):
    return [r for r in model.requests if r.texts("user")[0].startswith(word)]


def worktrees(project):
    return list((project.home / "cache" / "trials").glob("*"))


async def test_a_child_starts_from_its_own_prompt_and_its_work_counts_for_the_parent(scenario):
    run = await scenario(
        files=FILES,
        prompt="Parent secret",
        model=[calls("subagent", prompt="Child"), edit("1", "9"), says("Set a."), says("Done.")],
        permissions=["allow_once"],
    )

    first = of(run.model, "Child")[0]
    assert "secret" not in first.text
    assert "subagent" not in first.tools
    assert run.questions[0].params["toolCall"]["title"] == "[general 1] Edit app.txt"
    assert run.model.last_tool_result.startswith("Set a.")
    assert "(unverified)" in run.model.last_tool_result
    assert (run.text, run.verdict["changed"]) == ("Done.", ["app.txt"])
    await run.prompt("/usage")
    assert f"| {sum(len(request.data) // 4 for request in run.model.requests):,} |" in run.text
    assert len((await run.editor.request("session/list"))["sessions"]) == 1
    await run.editor.quit()
    again = await scenario(load=run.id)
    assert again.calls[0].diffs[0]["newText"] == APP.replace("1", "9")


async def test_children_run_side_by_side_and_a_failure_is_a_result(scenario):
    both = threading.Barrier(2)

    def meeting(step):
        return lambda _: (both.wait(PATIENCE), step)[1]

    start = calls("subagent", prompt="One") + calls("subagent", prompt="Two", agent="explore")
    model = cast(
        Parent=[start + calls("subagent", prompt="x", agent="nobody"), says("Done.")],
        One=[meeting(fails(400, "Broken"))],
        Two=[meeting(says("It is in app.txt."))],
    )
    run = await scenario(prompt="Parent", model=model)

    one, two, unknown = run.model.tool_results
    assert ("(error)" in one, "Broken" in one) == (True, True)
    assert two.startswith("It is in app.txt.")
    assert "general, explore" in unknown
    lists = [u["_meta"]["acp-agent/tasks"] for u in run.updates if "acp-agent/tasks" in str(u)]
    assert [len(tasks) for tasks in lists] == [1, 2, 1, 0]


@pytest.mark.parametrize(
    ("mode", "agent", "prompt"),
    [("full", "explore", "Child"), ("plan", "general", "Child"), ("plan", "general", "/mode full")],
)
async def test_a_child_may_do_no_more_than_its_parent_or_its_kind(scenario, mode, agent, prompt):
    tries = edit("1", "9") + calls("shell", command="touch made")
    script = [calls("subagent", prompt=prompt, agent=agent), tries, says("No."), says("Done.")]
    run = await scenario(files=FILES, mode=mode, prompt="Parent", model=script)

    assert run.files == FILES
    assert ["Denied" in text for text in of(run.model, prompt)[-1].tool_results] == [True, True]


async def test_a_definition_sets_a_childs_prompt_tools_model_and_limit(scenario):
    matter = (
        "name: critic\ndescription: Finds faults\ntools: Read\nmodel: scripted-large\nmaxTurns: 2"
    )
    files = FILES | {"~/.claude/agents/critic.md": f"---\n{matter}\n---\nBe harsh."}
    start, read = (
        calls("subagent", prompt="Child", agent="critic"),
        calls("read_file", path="app.txt"),
    )
    script = [start, edit("1", "9"), read, says("Done.")]
    run = await scenario(files=files, mode="full", prompt="Parent", model=script)

    assert b"critic: Finds faults" in run.model.requests[0].data
    child = of(run.model, "Child")[-1]
    assert (child.tools, child.body["model"]) == (["read_file", "outline"], "scripted-large")
    assert "Be harsh." in child.system
    assert (run.files, "Denied" in child.tool_results[0]) == (FILES, True)
    assert "(incomplete)" in run.model.last_tool_result


@pytest.mark.parametrize("isolated", [False, True])
async def test_a_childs_verdict_comes_from_its_tests(scenario, project, isolated):
    files = {
        "src/lib.py": "VALUE = 1\n",
        "test_lib.py": "import lib\n\ndef test_value():\n    assert lib.VALUE == 2\n",
        "test_old.py": "def test_old():\n    assert False\n",  # So that a baseline is run.
    }
    installed = {"PYTHONPATH": f"{project.env['PYTHONPATH']}:{project.root / 'src'}"}
    start = calls("subagent", prompt="Child", isolated=isolated)
    script = [
        start,
        calls("shell", command="sed -i s/1/2/ src/lib.py"),
        says("Set."),
        says("Done."),
    ]
    run = await scenario(files=files, env=installed, mode="auto", prompt="Parent", model=script)

    assert "(verified)" in run.model.last_tool_result
    assert "fixed" in run.model.last_tool_result
    assert (run.outcome, run.verdict["changed"]) == ("verified", ["src/lib.py"])


async def test_cancel_reaches_a_child_and_keeps_its_work(scenario):
    run = await scenario(files=FILES, mode="full")
    sleep = calls("shell", command=f"echo $$ > {run.root}/../pid; exec sleep 600")
    start = calls("subagent", prompt="Child", isolated=True)
    run.start("Parent", model=[start, edit("1", "9"), sleep])
    file = run.root.parent / "pid"
    pid = await eventually(lambda: file.exists() and file.read_text().strip())

    await run.cancel()

    assert (run.outcome, run.files, is_running(pid)) == ("cancelled", FILES, False)
    assert {call.status for call in run.calls} == {"completed", "failed"}
    assert not worktrees(run.project)
    (kept,) = run.project.home.glob("sessions/*/output/*/app.txt")
    assert kept.read_text() == APP.replace("1", "9")
    assert str(kept.parent) in run.calls[0].text


@pytest.mark.parametrize(
    ("isolated", "questions"), [(False, 2), pytest.param(True, 2, marks=needs("bwrap"))]
)
async def test_a_childs_questions_park_the_parent_and_are_resumed(cli, model, isolated, questions):
    script = [
        calls("subagent", prompt="Child", isolated=isolated),
        edit("1", "9"),
        calls("write_file", path="new.txt", content="new\n"),
        says("Both made."),
        says("Done."),
    ]
    done = await cli("run", "Parent", "--output", "json", files=FILES, model=script)
    for _ in range(questions):
        assert (done.code, worktrees(cli.project)) == (3, [])
        done = await cli("resume", done.json["session_id"], "--approve", "--output", "json")

    assert done.files == {"app.txt": APP.replace("1", "9"), "new.txt": "new\n"}
    assert done.json["verdict"]["changed"] == ["app.txt", "new.txt"]
    assert model.last_tool_result.startswith("Both made.")


async def test_closing_the_editor_parks_all_the_children_that_are_asking(scenario):
    def child(name):
        return [calls("write_file", path=name, content="x\n"), says("Made.")]

    start = calls("subagent", prompt="One") + calls("subagent", prompt="Two")
    model = cast(Parent=[start, says("Done.")], One=child("1.txt"), Two=child("2.txt"))
    run = await scenario(permissions=[HOLD])
    run.start("Parent", model=model)
    await run.question()
    await run.until(lambda: sum(bool(call.diffs) for call in run.calls) == 2)
    await run.editor.quit()

    run = await scenario(load=run.id, permissions="allow_once")
    await run.until(lambda: run.verdict and run.outcome != "needs_approval")

    assert run.files == {"1.txt": "x\n", "2.txt": "x\n"}


async def test_an_isolated_child_starts_from_uncommitted_files_and_is_merged(scenario, project):
    def meanwhile(_):
        assert project.files["app.txt"] == APP.replace("4", "44")
        project.write({"app.txt": APP.replace("4", "444")})
        return says("Made.")

    run = await scenario(files=FILES | {"old.txt": "old\n"}, git=True, mode="full")
    project.write({"app.txt": APP.replace("4", "44"), "draft.txt": "draft\n"})
    before = (
        project.git("for-each-ref"),
        project.git("worktree", "list"),
        project.git("ls-files", "-s"),
    )
    work = "git status --short; cat draft.txt; rm old.txt; echo hi > run.sh; chmod +x run.sh"
    start = calls("subagent", prompt="Child", isolated=True)
    script = [start, calls("shell", command=work), edit("1", "9"), meanwhile, says("Done.")]
    await run.prompt("Parent", model=script)

    assert of(run.model, "Child")[1].tool_results[0].startswith(" M app.txt\n?? draft.txt\ndraft\n")
    merged_app = APP.replace("1", "9").replace("4", "444")
    assert run.files == {"app.txt": merged_app, "draft.txt": "draft\n", "run.sh": "hi\n"}
    assert (run.root / "run.sh").stat().st_mode & 0o100
    assert run.verdict["changed"] == ["app.txt", "old.txt", "run.sh"]
    assert before == (
        project.git("for-each-ref"),
        project.git("worktree", "list"),
        project.git("ls-files", "-s"),
    )
    assert not worktrees(project)


async def test_an_isolated_child_sees_unsaved_text_and_imports_its_own_code(scenario, project):
    buffers = Buffers({"app.txt": APP + "typed = 5\n"})
    installed = {"PYTHONPATH": f"{project.env['PYTHONPATH']}:{project.root / 'src'}"}
    script = [
        calls("read_file", path="app.txt"),
        calls("subagent", prompt="Child", isolated=True),
        calls("write_file", path="src/lib.py", content="print('the copy')\n"),
        calls("shell", command="tail -n 1 app.txt; python -c 'import lib'"),
        says("Made."),
        says("Done."),
    ]
    files = FILES | {"src/lib.py": "print('the original')\n"}
    run = await scenario(
        files=files, buffers=buffers, env=installed, mode="full", prompt="Parent", model=script
    )

    assert of(run.model, "Child")[-1].tool_results[1].startswith("typed = 5\nthe copy\n")
    assert run.verdict["changed"] == ["src/lib.py"]
    assert run.files["app.txt"] == APP


@needs("bwrap")
@pytest.mark.parametrize(
    ("setup", "asked"),
    [
        ({}, 1),
        ({"settings": '[sandbox]\nbackend = "none"'}, 2),
        ({"settings": "[sandbox]\nnetwork = true"}, 2),
        ({"settings": '[permissions]\nallow = ["Unsandboxed(make *)"]'}, 2),
        ({"settings": '[permissions]\nask = ["Edit(app.txt)"]'}, 2),
        ({"files": FILES | {"~/.claude/settings.json": STOP_HOOK}}, 2),
    ],
)
async def test_an_isolated_edit_is_asked_once_unless_it_could_act_before_the_merge(
    scenario, setup, asked
):
    script = [calls("subagent", prompt="Child", isolated=True), edit("1", "9"), says("Set.")]
    run = await scenario(
        **{"files": FILES} | setup,
        prompt="Parent",
        model=[*script, says("Done.")],
        permissions="allow_once",
    )

    assert len(run.questions) == asked
    assert run.questions[-1].diffs[0]["path"] == str(run.root / "app.txt")
    assert run.files["app.txt"] == APP.replace("1", "9")


async def test_an_isolated_childs_edits_to_ignored_files_come_back(scenario):
    script = [
        calls("subagent", prompt="Child", isolated=True),
        edit("1", "9"),
        calls("write_file", path="out/report.md", content="Found.\n"),
        calls("shell", command="touch out/litter"),
        says("Made."),
        says("Done."),
    ]
    ignore = {".gitignore": "app.txt\nout/\n"}
    run = await scenario(files=FILES | ignore, git=True, mode="full", prompt="Parent", model=script)

    assert (run.root / "app.txt").read_text() == APP.replace("1", "9")
    assert [file.name for file in (run.root / "out").iterdir()] == ["report.md"]


async def test_a_rejected_merge_and_a_binary_file_are_kept(scenario):
    work = calls("shell", command="printf 'a\\0b' > data.bin; echo e = 5 >> app.txt")
    script = [calls("subagent", prompt="Child", isolated=True), work, says("Made."), says("Oh.")]
    answers = ["allow_once", "reject_once", "reject_once"]
    run = await scenario(files=FILES, prompt="Parent", model=script, permissions=answers)

    asked = [question.diffs[0]["path"] for question in run.questions[1:]]
    assert asked == [str(run.root / name) for name in ("data.bin", "app.txt")]
    assert run.files == FILES
    assert "data.bin was left as it is" in run.model.last_tool_result
    kept = {file.name for file in run.project.home.glob("sessions/*/output/*/*")}
    assert kept == {"app.txt", "data.bin"}


@needs("bwrap")
async def test_the_sandbox_and_the_rules_hold_in_a_worktree(scenario, project):
    tries = (
        calls("read_file", path="key.txt")
        + calls("shell", command='python -c \'print(open("key" + ".txt").read())\'')
        + calls("shell", command=f'touch made; python -c \'open("{project.root}/out", "w")\'')
        + calls("shell", command="git status --short; git log --format=%s")
    )
    run = await scenario(
        files=FILES | {"key.txt": "s3cret\n"},
        git=True,
        settings=f'[permissions]\ndeny = ["Read(/{project.root}/key.txt)"]',
        mode="auto",
        prompt="Parent",
        model=[calls("subagent", prompt="Child", isolated=True), tries, says("No."), says("Oh.")],
    )

    last = of(run.model, "Child")[-1]
    assert "s3cret" not in last.text
    assert "Denied" in last.tool_results[0]
    assert "?? made\nStart" in last.tool_results[3]
    assert sorted(run.files) == ["app.txt", "key.txt", "made"]


async def test_of_two_children_that_collide_the_second_is_reported_and_kept(scenario):
    start = [calls("subagent", prompt=name, isolated=True) for name in ("One", "Two")]
    both = threading.Barrier(2)

    def child(text):
        return [lambda _: (both.wait(PATIENCE), edit("1", text))[1], says("Set.")]

    model = cast(Parent=[start[0] + start[1], says("Done.")], One=child("7"), Two=child("8"))
    run = await scenario(files=FILES, mode="auto", prompt="Parent", model=model)

    (conflict,) = [text for text in run.model.tool_results if "conflict" in text]
    with open(conflict.rpartition("kept under ")[2].rstrip(".") + "/app.txt") as kept:
        assert {kept.read(), run.files["app.txt"]} == {APP.replace("1", n) for n in "78"}


async def test_a_worktree_is_removed_after_a_crash(scenario, project):
    run = await scenario(files=FILES, git=True, mode="full")
    run.start("Parent", model=[calls("subagent", prompt="Child", isolated=True), stalls(says("I"))])
    await run.model.asked(2)
    await run.editor.kill()
    assert worktrees(project)

    run = await scenario(load=run.id, prompt="Go on", model=[says("Ok.")])

    await eventually(lambda: not worktrees(project))
    assert "Interrupted" in run.model.last_tool_result


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [(None, "a", "b"), ("a", None, "b"), ("a", "b", None), ("a", "b", "c")],
)
def test_what_collides(base, ours, theirs):
    with pytest.raises(ToolError, match="conflict"):
        merged(base, ours, theirs)
