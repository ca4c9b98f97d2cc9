import os
import time

import pytest

from acp_server.snapshots.pruning import prune
from tests.rig import Buffers, calls, error, says

LINES = "one\ntwo\nthree\nfour\n"
DONE = says("Done.")


def edits(old, new, path="a.txt"):
    return calls("edit_file", path=path, old_text=old, new_text=new)


def shell(command):
    return calls("shell", command=command)


@pytest.fixture
def turn(scenario):
    async def turn(*steps, files=None, **more):
        files = files or {"a.txt": LINES}
        return await scenario(
            files=files, prompt="First", mode="full", model=[*steps, DONE], **more
        )

    return turn


async def test_undo_covers_commands_without_git_and_after_a_restart(turn, scenario):
    files = {"a.txt": LINES, "crlf": b"a\r\nb\r\n", "d/bin": b"\0\xff", "run": "x", ".env": "KEY"}
    files[".gitignore"] = ".env\n"
    wrecks = "rm -r d .env; echo x > d; chmod +x run; ln -s a.txt link; mkdir n; echo x > n/new"
    run = await turn(edits("one", "1"), shell(wrecks), edits("a", "c", "crlf"), files=files)
    before, after = dict(files), run.files
    before["crlf"] = "a\r\nb\r\n"
    await run.editor.kill()

    run = await scenario(load=run.id, prompt="/undo")
    assert run.files == before
    assert not os.access(run.root / "run", os.X_OK)
    assert not (run.root / "n").exists()

    await run.prompt("/redo")
    assert run.files == after
    assert (run.root / "link").is_symlink()
    assert os.access(run.root / "run", os.X_OK)


async def test_later_edits_are_kept_and_the_model_is_told(turn, project):
    run = await turn(shell("sed -i s/one/1/ a.txt"))
    project.write({"a.txt": "1\ntwo\nthree\nmine\n", "b.txt": "mine"})

    await run.prompt("/undo")
    assert run.files == {"a.txt": "one\ntwo\nthree\nmine\n", "b.txt": "mine"}
    assert run.text == "Undid `First`.\n\nRestored: `a.txt`.\n\nKept later changes in: `a.txt`."
    await run.prompt("/undo")
    assert "nothing to undo" in run.text
    await run.prompt("Why?", model=[DONE])
    assert "undid your changes to `a.txt`" in run.model.last_request.text


async def test_unsaved_typing_survives_in_the_editor(turn):
    run = await turn(edits("one", "1"), buffers=Buffers({"a.txt": LINES + "typed\n"}, saves=False))
    await run.prompt("/undo")
    assert (run.buffers["a.txt"], run.files["a.txt"]) == (LINES + "typed\n", LINES)


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        ("keep", {"a.txt": "mine\n"}),
        ("overwrite", {"a.txt": LINES}),
        ("stop", {"a.txt": "mine\n", "A": "x\n"}),
        (error(), {"a.txt": "mine\n", "A": "x\n"}),
    ],
)
async def test_a_conflict_is_asked_about_before_anything_is_written(turn, project, answer, result):
    run = await turn(edits("one", "1"), shell("echo x > A"))
    project.write({"a.txt": "mine\n"})

    await run.prompt("/undo", permissions=[answer])
    assert run.questions[0].diffs[0]["newText"] == LINES
    assert run.files == result
    await run.prompt("/redo")
    assert run.files == {"a.txt": "mine\n", "A": "x\n"}


async def test_what_snapshots_leave_out_comes_back(turn):
    files = {"big": bytes(10_000_001), ".gitignore": "data\n", "data/x": "1"}
    run = await turn(shell("mv big moved; rm -r data"), files=files)
    await run.prompt("/undo")

    assert "Restored: `big`" in run.text
    assert (run.root / "data/x").read_text() == "1"
    assert (run.root / "big").exists()


async def test_a_file_that_is_no_longer_ignored_is_not_taken_for_new(turn):
    files = {".gitignore": "*.key\n", "my.key": "secret"}
    run = await turn(shell("rm .gitignore"), files=files)
    await run.prompt("/undo")
    assert run.files == files


@pytest.mark.parametrize(
    "command",
    [
        "mv data samples",
        "echo more >> my.key; rm .gitignore",
        "echo a.txt | tee -a .gitignore a.txt",
    ],
)
async def test_what_a_command_moves_into_or_out_of_gits_sight_comes_back(turn, command):
    files = {".gitignore": "*.key\ndata\n", "my.key": "secret", "data/in/x": "1", "a.txt": LINES}
    run = await turn(shell(command), files=files)
    await run.prompt("/undo")
    assert run.files == files


async def test_nothing_is_written_through_a_link(turn, project):
    run = await turn(shell("rm d/a"), files={"d/a": "1"})
    (project.root / "d").rmdir()
    (project.root / "d").symlink_to(project.user_home)
    await run.prompt("/undo")
    assert "symbolic link" in run.text
    assert not (project.user_home / "a").exists()


@pytest.mark.parametrize("part", ["", "files", "conversation"])
async def test_rewind(turn, part):
    run = await turn(edits("one", "1"))
    await run.prompt("Second", model=[edits("two", "2"), DONE])
    await run.prompt("Third", model=[shell("sed -i s/three/3/ a.txt"), DONE])
    await run.prompt("/rewind")
    assert "2. `Second`: unverified" in run.text

    await run.prompt(f"/rewind 2 {part}")
    await run.prompt("Fourth", model=[DONE])
    asked = run.model.last_request.text
    assert ("First" in asked, "Second" in asked) == (True, part == "files")
    kept = part == "conversation"
    assert run.files["a.txt"] == ("1\n2\n3\nfour\n" if kept else "1\ntwo\nthree\nfour\n")

    await run.prompt("/undo")
    assert run.files["a.txt"] == ("1\n2\nthree\nfour\n" if kept else LINES)


async def test_bad_arguments_change_nothing(turn):
    run = await turn(edits("one", "1"))
    for typed in ("/rewind 0", "/rewind 2", "/rewind x", "/rewind 1 file", "/undo 2", "/fork x"):
        await run.prompt(typed)
        assert run.text.startswith(("Use", "There is no turn", "This session has no change"))
    assert run.files["a.txt"].startswith("1")


async def test_a_fork_goes_its_own_way(turn, scenario):
    run = await turn(edits("one", "1"))
    await run.prompt("Second", model=[DONE])
    await run.prompt("/fork 2")

    fork = await scenario(load=run.text.split("`")[1], prompt="Other", model=[DONE])
    assert "First" in fork.model.last_request.text
    assert "Second" not in fork.model.last_request.text
    await run.prompt("Third", model=[DONE])
    assert "Second" in run.model.last_request.text
    assert "Other" not in run.model.last_request.text


async def test_a_subagents_commands_are_its_parents_changes(turn):
    child = [shell("sed -i s/one/1/ a.txt"), DONE]
    run = await turn(calls("subagent", prompt="Do it"), *child)
    assert run.verdict["changed"] == ["a.txt"]
    await run.prompt("/undo")
    assert run.files == {"a.txt": LINES}


async def test_the_command_line(cli, project):
    assert (await cli("undo")).code == 2
    await cli("run", "First", files={"a.txt": LINES}, mode="full", model=[edits("one", "1"), DONE])
    assert (await cli("undo")).files == {"a.txt": LINES}
    assert (await cli("redo")).files["a.txt"].startswith("1\n")

    project.write({"a.txt": "mine\n"})
    stuck = await cli("rewind", "--to", "1")
    assert (stuck.code, stuck.files) == (3, {"a.txt": "mine\n"})
    fork = (await cli("fork")).stdout.strip()
    assert (await cli("rewind", fork)).stdout == "1. `First`: unverified\n"
    done = await cli("rewind", fork, "--to", "1", "--on-conflict", "overwrite")
    assert (done.code, done.files) == (0, {"a.txt": LINES})


async def test_pruned_files_are_named(turn, project, monkeypatch):
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    run = await turn(shell("echo new > a.txt"))
    for path in (project.home / "snapshots").rglob("*"):
        os.utime(path, (0, 0))
    prune(30, 1000)

    await run.prompt("/undo")
    assert "Left alone: `a.txt`" in run.text
    assert run.files == {"a.txt": "new\n"}


def test_over_the_size_limit_the_oldest_go_but_none_in_use(project, monkeypatch):
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    blobs = project.home / "snapshots/1/blobs"
    blobs.mkdir(parents=True)
    for hours in (0, 2, 3, 4):
        (blobs / str(hours)).write_bytes(bytes(1000))
        os.utime(blobs / str(hours), (0, time.time() - hours * 3600))

    prune(30, 0.002)
    assert sorted(os.listdir(blobs)) == ["0", "2"]
    (blobs.parent / "pruned").unlink()
    prune(30, 0.0001)
    assert os.listdir(blobs) == ["0"]
