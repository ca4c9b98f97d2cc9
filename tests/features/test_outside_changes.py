from tests.rig import Buffers, calls, says

FILES = {"app.py": "a = 1\nb = 2\n"}
READ = calls("read_file", path="app.py")
THEIRS = "a = 1\nb = 2\nc = 3\n"


async def test_a_change_between_turns_is_told_once_with_its_diff(scenario):
    run = await scenario(files=FILES, prompt="Look", model=[READ, says("Seen.")])
    run.project.write({"app.py": THEIRS, "unread.py": "x = 1\n"})

    await run.prompt("Again", model=[calls("list_files", pattern="*.md"), says("Seen.")])

    assert "+c = 3" in run.model.requests[-2].text
    assert run.model.last_request.text.count("has changed since") == 1
    assert "unread.py" not in run.model.last_request.text


async def test_the_models_own_edits_are_no_news(scenario):
    edit = calls("edit_file", path="app.py", old_text="1", new_text="5")
    write = calls("write_file", path="app.py", content="z = 0\n")
    run = await scenario(
        files=FILES, mode="full", prompt="Go", model=[READ, edit, write, says("Ok")]
    )

    assert "has changed" not in run.model.last_request.text
    assert run.files["app.py"] == "z = 0\n"


async def test_a_file_is_not_replaced_from_a_stale_reading(scenario, project):
    def overwrite(_):
        project.write({"app.py": THEIRS})
        return calls("write_file", path="app.py", content="a = 5\nb = 2\n")

    run = await scenario(files=FILES, mode="full", prompt="Go", model=[READ, overwrite, says("Oh")])

    assert run.files["app.py"] == THEIRS
    assert "+c = 3" in run.model.last_tool_result


async def test_an_edit_beside_unsaved_typing_is_made_and_the_typing_is_told(scenario):
    buffers = Buffers(dict(FILES))

    def edit(_):
        buffers["app.py"] = THEIRS
        return calls("edit_file", path="app.py", old_text="1", new_text="5")

    script = [READ, edit, says("Ok")]
    run = await scenario(files=FILES, buffers=buffers, mode="full", prompt="Go", model=script)

    assert buffers["app.py"] == "a = 5\nb = 2\nc = 3\n"
    assert "+c = 3" in run.model.last_tool_result


async def test_a_change_while_the_agent_was_not_running_is_told(scenario):
    run = await scenario(files=FILES, prompt="Look", model=[READ, says("Seen.")])
    await run.editor.quit()

    run = await scenario(files={"app.py": THEIRS}, load=run.id, prompt="Go", model=[says("Ok")])

    assert "app.py has changed since you last saw it. Read it" in run.model.last_request.text


async def test_a_link_in_a_files_place_is_not_followed(scenario):
    run = await scenario(
        files=FILES | {"~/key": "secret\n"}, prompt="Look", model=[READ, says("Ok")]
    )
    (run.root / "app.py").unlink()
    (run.root / "app.py").symlink_to(run.project.user_home / "key")

    await run.prompt("Again", model=[says("Ok")])

    assert "deleted or replaced" in run.model.last_request.text
    assert "secret" not in run.model.last_request.text
