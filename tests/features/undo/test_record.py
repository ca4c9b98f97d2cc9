"""Whatever a process of ours changes comes back, or is asked about before it runs."""

import gzip
import json
import os
import shutil

import anyio
import pytest

from acp_server.core.effects import Change
from acp_server.core.files import pair_moves
from acp_server.policy.shell.targets import targets_of
from acp_server.snapshots.blobs import LARGEST_KEPT, Blobs
from acp_server.workspace.workspace import Workspace
from tests.rig import calls, eventually, says

DONE = says("Done.")
WAITS = "touch ../started; until [ -e ../go ]; do sleep 0.02; done"


def shell(command, **more):
    return calls("shell", command=command, **more)


def edits(old, new, path="a.txt"):
    return calls("edit_file", path=path, old_text=old, new_text=new)


def state(root):
    """Each file's and folder's permissions and bytes, without the project's own repository."""
    paths = (path for path in root.rglob("*") if not path.is_relative_to(root / ".git"))
    return {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


def make_huge(path):
    with path.open("wb") as file:
        file.truncate(LARGEST_KEPT + 1)


async def test_ignored_large_and_odd_files_come_back_with_their_permissions(scenario, project):
    files = {".gitignore": ".env\ndata\n*.txt\n", "app/example": "E", "app/.env": "KEY"}
    project.prepare(files=files | {"odd\nname": "1", "secret": "s"}, git=True)
    project.write({"data/a.csv": "1", "my notes.txt": "n", "big": bytes(12_000_000), "lib/x": "x"})
    project.write({"data/target/labels": "not a build's"})
    project.git("init", "-q", "lib")
    project.git("-C", "lib", "add", "x")
    for name, mode in {"app/.env": 0o600, "secret": 0o640, "app": 0o750}.items():
        (project.root / name).chmod(mode)
    before = state(project.root)
    run = await scenario(mode="full")

    for command in (
        "cd app && cp example .env",
        "rm data/*.csv 'my notes.txt' odd* secret; gzip big",
        "mkdir out; mv data/*.csv out/; rm -rf app lib",
        "rm -r lib/.git/objects",
        "git clean -ffdx",
    ):
        command = f"(cd {project.root}; {command})"
        await run.prompt("Go", model=[shell(command), DONE])
        assert state(project.root) != before
        assert run.outcome != "no_changes", command
        await run.prompt("/undo")
        assert state(project.root) == before, command


async def test_undo_leaves_the_empty_folders_that_the_user_had(scenario, project):
    for name in ("uploads", "logs"):
        (project.root / name).mkdir(0o700)
    before = state(project.root)
    writes = [calls("write_file", path=path, content="x") for path in ("logs/a/b", "ours/c")]
    model = [shell("mkdir ours; touch uploads/a"), *writes, DONE]
    run = await scenario(mode="full", prompt="Go", model=model)
    await run.prompt("/undo logs/a/b")
    await run.prompt("/undo")
    assert state(project.root) == before


async def test_a_further_directory_comes_back(scenario, project):
    further = project.root.parent / "further"
    further.mkdir()
    (further / "notes").write_text("mine")
    settings = f'permissions.additional_directories = ["{further}"]'
    model = [shell(f"rm {further}/notes"), DONE]
    run = await scenario(mode="auto", settings=settings, prompt="Go", model=model)
    assert not (further / "notes").exists()
    await run.prompt("/undo")
    assert (further / "notes").read_text() == "mine"


async def test_what_cannot_be_kept_is_asked_about_and_its_archive_stays(scenario, project):
    files = {"small": "1", "node_modules/x": "1", "Makefile": "", ".gitignore": "dist\n"}
    run = await scenario(files=files | {"dist/x": ""}, mode="auto")
    make_huge(project.root / "dist/x")
    make_huge(project.root / "huge")
    await run.prompt("Go", model=[shell("rm -r small node_modules dist"), DONE])
    assert run.questions == []

    await run.prompt("Go", model=[shell("rm huge"), DONE], permissions=["reject_once"])
    assert (len(run.questions), (project.root / "huge").exists()) == (1, True)

    await run.set("mode", "full")
    await run.prompt("Go", model=[shell("rm huge"), DONE])  # Nobody is asked, so it is rescued.
    await run.prompt("/undo")
    assert (project.root / "huge").stat().st_size > LARGEST_KEPT

    await run.prompt("Go", model=[shell("gzip -1 < huge > huge.gz; : > huge; rm huge"), DONE])
    assert any("`huge`" in notice and "no copy" in notice for notice in run.notices)
    await run.prompt("/undo")
    assert "only copy of huge" in run.text
    assert (project.root / "huge.gz").exists()


async def test_a_huge_file_that_a_script_deletes_or_replaces_is_rescued(scenario, project):
    run = await scenario(files={"clean.sh": "rm a; rm b; echo new > b; echo new > c"}, mode="auto")
    for name in "abc":
        make_huge(project.root / name)
    (project.root / "a").chmod(0o640)
    before = (project.root / "a").stat()
    await run.prompt("Go", model=[shell("sh clean.sh"), DONE])
    assert [notice.split()[0] for notice in run.notices if "no copy" in notice] == ["`c`"]

    await run.prompt("/undo overwrite")
    after = (project.root / "a").stat()
    assert (after.st_mode, after.st_mtime_ns) == (before.st_mode, before.st_mtime_ns)
    assert (project.root / "b.restored").stat().st_size == after.st_size == before.st_size


@pytest.mark.parametrize(
    ("gone", "arrived", "pairs"),
    [
        ("a", "out/b", {"a": "out/b"}),
        ("d/a d/b", "out/b out/a", {"d/a": "out/a", "d/b": "out/b"}),
        ("d/x e/x", "out/e/x out/d/x", {"d/x": "out/d/x", "e/x": "out/e/x"}),
        ("a b", "out/b", {"b": "out/b"}),
        ("a b", "c d", {}),
    ],
)
def test_moved_files_of_one_size_and_time_are_never_mixed_up(gone, arrived, pairs):
    assert pair_moves(dict.fromkeys(gone.split()), dict.fromkeys(arrived.split())) == pairs


async def test_with_a_full_state_folder_a_command_is_asked_about(scenario, project):
    run = await scenario(files={"a": "1"}, mode="auto", prompt="Hello", model=[DONE])
    (project.journal_file(run.id).parent / f"running_{run.id}.json").mkdir()
    await run.prompt("Go", model=[shell("rm a"), DONE], permissions=["reject_once"])
    assert (len(run.questions), run.files) == (1, {"a": "1"})


async def test_what_checks_and_hooks_change_comes_back_and_is_not_in_the_verdict(scenario):
    formatter = {"matcher": "Edit", "hooks": [{"type": "command", "command": "echo 22 > a.py"}]}
    hooks = {"~/.claude/settings.json": json.dumps({"hooks": {"PostToolUse": [formatter]}})}
    files = {"a.py": "1\n", "notes": "mine"}
    settings = 'check = "rm -f notes; touch report"'
    model = [edits("1", "2", "a.py"), DONE]
    run = await scenario(
        files=files | hooks, settings=settings, mode="full", prompt="Go", model=model
    )
    assert (run.files, run.verdict["changed"]) == ({"a.py": "22\n", "report": ""}, ["a.py"])
    assert "Deleted while the checks ran: `notes`" in str(run.notices)

    await run.prompt("/undo")
    assert (run.files, run.questions) == (files | {"report": ""}, [])


async def test_what_a_background_command_deletes_after_the_turn_comes_back(scenario, project):
    model = [shell(f"{WAITS}; rm a", background=True), DONE]
    run = await scenario(files={"a": "1"}, mode="full", prompt="Go", model=model)
    (project.root.parent / "go").touch()
    await eventually(lambda: not (project.root / "a").exists())
    await run.prompt("/undo")
    assert run.files == {"a": "1"}


async def test_what_a_command_did_before_a_kill_comes_back(scenario, project):
    files = {".gitignore": ".env\n", ".env": "KEY", "a": "1"}
    run = await scenario(files=files, mode="full")
    run.start("Go", model=[shell(f"rm a .env; {WAITS}")])
    await eventually((project.root.parent / "started").exists)
    await run.editor.kill()

    run = await scenario(load=run.id, prompt="/undo")
    assert run.files == files


async def test_a_save_during_a_command_is_asked_about(scenario, project):
    run = await scenario(files={"a": "1", "b": "1"}, mode="full")
    run.start("Go", model=[shell(f"echo 2 > a; {WAITS}")])
    await eventually((project.root.parent / "started").exists)
    other = await run.another()
    await other.prompt("Other", model=[edits("1", "theirs", "b"), DONE])
    run.script(model=[DONE])
    project.write({"new": "mine", "../go": ""})
    await run.finish()

    await run.prompt("/undo", permissions=["keep"])
    assert [question.title for question in run.questions] == ["Undo b, new too"]
    assert run.files == {"a": "1", "b": "theirs", "new": "mine"}


async def test_an_undo_that_fails_is_finished_by_the_next(scenario, project):
    files = {"a.txt": "1\n", "d/b": "b", "c": "c"}
    run = await scenario(files=files, mode="full", prompt="One", model=[edits("1", "2"), DONE])
    await run.prompt("Two", model=[shell("rm -r d c"), DONE])
    project.write({"d": "in the way"})
    await run.prompt("/undo")
    assert run.text.startswith(
        "The undo is not finished.\n\nRestored: `c`.\n\nCould not write: `d/b`"
    )

    project.write({"d": None})
    await run.prompt("/undo")
    assert run.files == files | {"a.txt": "2\n"}


async def test_one_file_is_undone_and_a_commit_is_mentioned(cli, project):
    files = {"a.txt": "1\n2\n3\n4\n", "b": "b"}
    model = [edits("1", "one"), shell("echo new > b"), DONE]
    await cli("run", "Go", files=files, git=True, mode="full", model=model)
    project.commit()
    project.write({"a.txt": "one\n2\n3\nmine\n"})

    done = await cli("undo", "--file", "a.txt")
    assert done.files == {"a.txt": "1\n2\n3\nmine\n", "b": "new\n"}
    assert "was committed meanwhile" in done.stdout
    assert (await cli("undo", "--file", "a.txt")).code == 2
    assert (await cli("undo")).files == {"a.txt": "1\n2\n3\nmine\n", "b": "b"}


async def test_undoing_a_moved_file_moves_it_back(scenario):
    model = [shell("mv a b; rm c"), DONE]
    run = await scenario(files={"a": "1", "c": "2"}, mode="full", prompt="Go", model=model)
    await run.prompt("/undo b")
    assert run.files == {"a": "1"}


@pytest.mark.parametrize("how", ["copied", "renamed", "renamed, with an older journal"])
async def test_undo_follows_the_project(cli, project, how):
    await cli("run", "Go", files={"a.txt": "1\n"}, mode="full", model=[edits("1", "2"), DONE])
    [journal] = project.home.glob("sessions/*/journal.jsonl")
    if "older" in how:
        header, rest = journal.read_text().split("\n", 1)
        header = {key: value for key, value in json.loads(header).items() if key != "inodes"}
        journal.write_text(f"{json.dumps(header)}\n{rest}")
    old, project.root = project.root, project.root.with_name("elsewhere")
    (shutil.copytree if how == "copied" else os.rename)(old, project.root)

    done = await cli("undo", *([journal.parent.name] if how == "copied" else []))
    assert done.files == {"a.txt": "1\n"}
    assert (old / "a.txt").read_text() == "2\n" if how == "copied" else not old.exists()


async def test_an_isolated_subagent_loses_nothing(scenario, project):
    wide = "wide\n".encode("utf-16")
    files = {".gitignore": "data\n*.gz\n", "log": "text\n", "wide": wide, "data/a": "1"}
    run = await scenario(files=files, mode="full")
    make_huge(project.root / "data/huge")  # So the folder is linked, not copied.
    child = [shell("gzip -k log"), shell("rm log; mv wide renamed"), shell("rm data/*")]
    child.append(shell("$(echo rm) data/a"))
    start = calls("subagent", prompt="Child", isolated=True)
    await run.prompt("Parent", model=[start, *child, DONE, DONE])

    assert gzip.decompress((project.root / "log.gz").read_bytes()) == b"text\n"
    assert (project.root / "renamed").read_bytes() == wide
    assert (project.root / "data/huge").exists()
    (project.root / "data/huge").unlink()
    await run.prompt("/undo")
    assert run.files == files


async def test_two_sessions_on_one_file_keep_every_edit(tmp_path):
    file = tmp_path / "a"
    file.write_text("".join(f"line {number}\n-\n" for number in range(40)))

    async def session(numbers):
        workspace = Workspace(tmp_path, None)
        for number in numbers:
            text = await workspace.read(file)
            await workspace.apply(Change(str(file), text, text.replace(f"line {number}\n", "x\n")))

    async with anyio.create_task_group() as group:
        group.start_soon(session, range(20))
        group.start_soon(session, range(20, 40))
    assert "line" not in file.read_text()


@pytest.mark.parametrize("damage", [b"", b"x\x01", bytes(20)])
def test_a_blob_that_a_power_cut_spoiled_is_written_again(tmp_path, damage):
    name = Blobs(tmp_path).add(b"precious")
    (tmp_path / name).write_bytes(damage)
    blobs = Blobs(tmp_path)
    assert blobs.get(blobs.add(b"precious")) == b"precious"


@pytest.mark.parametrize(
    ("command", "endangers"),
    [
        ("rm data/*.csv", True),
        ("cd data && rm 'big one.csv'", True),
        ("rm -rf .", True),
        ("sudo rm -r data/", True),
        ("bash -c 'rm -r data'", True),
        ("echo > data/big\\ one.csv", True),
        ("cp a 'data/big one.csv'", True),
        ("gzip data/*", True),
        ("git clean -fdx", True),
        ("find . -name '*.csv' -delete", True),
        ("ls | xargs rm", True),
        ("rsync -a --delete src/ data", True),
        ('for f in data/*; do echo > "$f"; done', True),
        ('cp a "$PWD/data/big one.csv"', True),
        ("echo >> data/*.csv; echo > data/*.csv", True),
        ("curl -sLo 'data/big one.csv' $URL", True),
        ('for f in data/*; do echo >> "$f"; done', False),
        ("rm a", False),
        ("cp a data/", False),
        ("cp -r template/. .", False),
        ("cp data/*.csv /tmp", False),
        ("echo x >> 'data/big one.csv'", False),
        ("gzip -k data/*", False),
        ("git clean -fd", False),
        ("git clean -nx", False),
        ("find . -name '*.pyc' -delete", False),
        ("find . -name __pycache__ -exec rm -rf {} +", False),
        ("python train.py data > log", False),
        ("make clean && npm test", False),
    ],
)
def test_which_commands_may_destroy_an_ignored_file(tmp_path, command, endangers):
    file = tmp_path / "data/big one.csv"
    file.parent.mkdir()
    file.touch()
    assert targets_of(command, tmp_path).endangers(file, seen_by_git=False) == endangers
