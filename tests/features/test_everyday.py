"""`/clear`, `/status`, `/cost`, `/add-dir` and `/init`."""

import pytest

from acp_server.core.errors import UsageError
from acp_server.features.agents_file import annotated, commands_in, unwrapped
from acp_server.session.arguments import read_arguments
from tests.rig import HOLD, calls, says


async def test_clear_forgets_the_conversation_but_keeps_it_and_its_undo(scenario):
    run = await scenario(
        files={"a.txt": "one\n"},
        mode="full",
        prompt="The secret word",
        model=[calls("write_file", path="b.txt", content="two\n"), says("Done.")],
    )
    await run.prompt("/status")
    assert "Latest verdict: unverified" in run.text
    await run.prompt("/clear")
    kept = run.text.split("`")[1]
    await run.prompt("Hello", model=[says("Hi.")])
    assert "secret" not in run.model.last_request.text
    await run.prompt("/cost")
    assert f"| {sum(len(request.data) // 4 for request in run.model.requests):,} |" in run.text
    await run.prompt("/undo")
    assert run.files == {"a.txt": "one\n"}
    assert "secret" in (await scenario(load=kept)).history.transcript


async def test_an_added_folder_is_open_until_removed_and_outlasts_a_restart(scenario, project):
    other = project.root.parent / "other lib"
    other.mkdir()
    run = await scenario(mode="auto", prompt="/add-dir ../missing")
    assert "cannot be added" in run.text
    await run.prompt("/add-dir '../other lib'")
    await run.editor.quit()

    run = await scenario(load=run.id, mode="auto")
    write = calls("write_file", path=str(other / "a.txt"), content="a\n")
    await run.prompt("Write", model=[write, says("Done.")])
    assert (other / "a.txt").exists()
    await run.prompt(f"/add-dir --remove {other}")
    write = calls("write_file", path=str(other / "b.txt"), content="b\n")
    await run.prompt("Again", model=[write, says("No.")], permissions=["reject_once"])
    assert len(run.questions) == 1


async def test_the_users_own_command_keeps_its_name(scenario):
    files = {"~/.claude/commands/init.md": "Say my own words."}
    run = await scenario(files=files, prompt="/init", model=[says("Fine.")])
    assert "Say my own words." in run.model.last_request.text
    await run.prompt("/acp:init", model=[says("# Ours\n")], permissions=["allow_once"])
    assert run.files["AGENTS.md"] == "# Ours\n"


async def test_init_runs_each_command_once_in_a_copy_before_it_proposes_the_file(scenario):
    draft = "Here:\n# App\n```sh\ntouch built\nexit 3\nno-such-program\n```\n"
    run = await scenario(files={"a.txt": "one\n"}, git=True)
    run.start("/init", model=[says(draft)], permissions=[_allow_commands] * 4)
    await run.until(lambda: any(each.diffs for each in run.questions))
    await run.editor.quit()

    run = await scenario(load=run.id, permissions=["allow_once"])
    await run.until(lambda: run.outcome == "unverified")
    text = (
        "# App\n```sh\ntouch built\nexit 3  # failed with exit code 3 when this was written\n```\n"
    )
    assert run.files == {"a.txt": "one\n", "AGENTS.md": text}
    assert "`no-such-program`: not found" in run.history.transcript


def _allow_commands(question):
    return HOLD if question.diffs else "allow_once"


def test_commands_are_read_from_shell_blocks_only():
    text = "# A\n```python\nx = 1\n```\n```bash\n# note\n$ make \\\n  all\nls\n```\nls"
    assert [command for _, command in commands_in(text)] == ["make all", "ls"]
    assert "all" not in annotated(text, {"make all": None})
    assert unwrapped(f"Sure.\n````markdown\n{text}\n````\nBye.") == f"{text}\n"
    assert unwrapped("I cannot.") == ""


def test_options_are_quoted_as_in_a_shell_and_the_text_is_not():
    found = read_arguments("--until 'make #1' --all --until b don't --stop", ["until"], ["all"])
    assert (found.all("until"), found.text) == (("make #1", "b"), "don't --stop")
    assert read_arguments("-- --odd").text == "--odd"
    for typed in ("--what x", "--until", "--until 'open"):
        with pytest.raises(UsageError):
            read_arguments(typed, ["until"])


async def test_no_verdict_outlasts_an_undo_and_init_keeps_an_edit_made_meanwhile(scenario, project):
    old = "# App\n\nOne.\n\nTwo.\n"
    settings = 'check = "true"\n[checks]\nevidence = false'
    script = [calls("write_file", path="b.py", content="b = 1\n"), says("Done.")]
    run = await scenario(files={"AGENTS.md": old}, git=True, mode="full", settings=settings)
    await run.prompt("Add b", model=script)
    for typed in ("/verify", "/undo", "/status"):
        await run.prompt(typed)
    assert "Latest verdict: none since the last undo" in run.text

    def draft(_):
        project.write({"AGENTS.md": f"{old}\nMine.\n"})
        return says(old.replace("One", "First"))

    await run.prompt("/init", model=[draft])
    assert run.files["AGENTS.md"] == "# App\n\nFirst.\n\nTwo.\n\nMine.\n"
