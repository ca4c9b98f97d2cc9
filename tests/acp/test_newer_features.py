"""Further directories, titles, and compactions and subagents as ACP's own updates."""

import pytest

from tests.rig import calls, says
from tests.rig.scenario import Run
from tests.rig.support import RpcError


def updates(editor):
    frames = (entry["params"] for entry in editor.log if entry.get("method") == "session/update")
    return [(frame["sessionId"], frame["update"]) for frame in frames]


def of_kind(editor, kind):
    return [update for _, update in updates(editor) if update["sessionUpdate"] == kind]


async def test_further_directories_count_as_the_workspace_until_they_are_left_out(
    scenario, tmp_path
):
    (library := tmp_path.resolve() / "library").mkdir()
    editor = await scenario.editor(mode="auto")
    await editor.initialize()
    run, place = Run(editor), {"cwd": str(scenario.project.root), "mcpServers": []}
    for wrong in ("relative", f"{library}/missing"):
        with pytest.raises(RpcError, match="absolute path"):
            await editor.request("session/new", **place, additionalDirectories=[wrong])
    opened = await editor.request("session/new", **place, additionalDirectories=[str(library)])
    run.id = opened["sessionId"]
    write = calls("write_file", path=f"{library}/a.txt", content="A")

    await run.prompt(
        "Go", model=[write, calls("shell", command=f"touch {library}/b.txt"), says(".")]
    )

    assert (sorted(path.name for path in library.iterdir()), run.questions) == (
        ["a.txt", "b.txt"],
        [],
    )
    assert str(library) in run.model.last_request.system
    (listed,) = (await editor.request("session/list"))["sessions"]
    assert listed["additionalDirectories"] == [str(library)]

    await run.open(resume=run.id)
    write = calls("write_file", path=f"{library}/c.txt", content="C")
    await run.prompt("Again", model=[write, says(".")], permissions=["reject_once"])
    assert len(run.questions) == 1


async def test_the_editors_system_prompt_is_added_and_its_plans_go_by_id(scenario):
    editor = await scenario.editor(capabilities={"plan": {}})
    await editor.initialize()
    run, place = Run(editor), {"cwd": str(scenario.project.root), "mcpServers": []}
    given = {"mode": "append", "content": [{"type": "text", "text": "Answer in Welsh."}]}
    with pytest.raises(RpcError, match="override"):
        await editor.request("session/new", **place, systemPrompt=given | {"mode": "override"})
    run.id = (await editor.request("session/new", **place, systemPrompt=given))["sessionId"]
    await run.open(resume=run.id)

    done = calls("todo", items=[{"text": "Greet", "status": "completed"}])
    await run.prompt("Hi", model=[done, says("Helo.")])

    assert "Answer in Welsh." in run.model.last_request.system
    assert of_kind(editor, "plan_update")[0]["plan"]["entries"][0]["content"] == "Greet"


async def test_a_title_can_be_set_whether_or_not_the_session_is_open(scenario):
    run = await scenario(prompt="First words", model=[says("Hi.")])

    async def listed():
        return [each["title"] for each in (await run.editor.request("session/list"))["sessions"]]

    assert await run.request("session/set_title", title=" Two\nlines ") == {"title": "Two lines"}
    await run.prompt('"kind":"titled"', model=[says("Hi.")])
    assert await listed() == ["Two lines"]
    with pytest.raises(RpcError, match="empty"):
        await run.request("session/set_title", title=" ")
    await run.request("session/close")
    await run.request("session/set_title", title="Closed")
    assert await listed() == ["Closed"]
    await run.open(load=run.id)
    assert of_kind(run.editor, "session_info_update")[-1]["title"] == "Closed"


async def test_a_compaction_is_its_own_update_where_the_editor_offers_that(scenario):
    offered = {"session": {"compaction": {}}}
    run = await scenario(
        capabilities=offered, prompt="Talk", model=[says(" ".join(map(str, range(3000))))]
    )
    await run.prompt("More", model=[says("Yes.")])

    await run.prompt("/compact", model={"summary": says("We talked.")})

    begun, ended = of_kind(run.editor, "compaction_update")
    assert (begun["status"], ended["status"]) == ("in_progress", "completed")
    assert "We talked." in ended["summary"][0]["text"]
    assert of_kind(run.editor, "tool_call") == []


async def test_a_subagent_is_a_session_of_its_own_where_the_editor_offers_that(scenario):
    script = [calls("subagent", prompt="Look"), calls("list_files"), says("None."), says("Done.")]
    run = await scenario(capabilities={"subagents": {}}, prompt="Go", model=script)

    def story(editor):
        told = ("subagent_update", "tool_call")
        return [
            (session == run.id, update.get("name") or update["state"]["state"])
            for session, update in updates(editor)
            if update["sessionUpdate"] in told
        ]

    child = of_kind(run.editor, "subagent_update")[0]
    assert "Look" in child["title"]
    assert {session for session, _ in updates(run.editor)} == {run.id, child["sessionId"]}
    assert story(run.editor) == [
        (True, "subagent"),
        (True, "running"),
        (False, "list_files"),
        (True, "idle"),
    ]

    await run.editor.kill()
    again = await scenario(capabilities={"subagents": {}}, load=run.id)
    assert story(again.editor)[:2] == [(True, "idle"), (False, "list_files")]
