import os
import shutil

import anyio
import pytest

from acp_server.processes.git import git
from acp_server.snapshots import Snapshots, Unavailable, shadow, store


@pytest.fixture
def snapshots(project, monkeypatch):
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    monkeypatch.setenv("HOME", str(project.user_home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return Snapshots(project.root)


@pytest.fixture(params=["no repository", "copied", "borrowed"])
def start(request, project, monkeypatch):
    def start(files):
        project.prepare(files=files, git=request.param != "no repository")

    if request.param == "borrowed":
        monkeypatch.setattr(shadow, "BORROW_FROM", 0)
    return start


async def changes(snapshots, before):
    async def text(entry):
        return entry and (await snapshots.read(entry) if entry.kind != "left_out" else "left out")

    found = await snapshots.differences(before, await snapshots.take())
    return {each.path: (await text(each.before), await text(each.after)) for each in found}


@pytest.mark.parametrize("overlay", [0, 100])
async def test_changes_are_seen_byte_for_byte(project, snapshots, start, monkeypatch, overlay):
    monkeypatch.setattr(store, "OVERLAY_FILES", overlay)
    odd = os.fsdecode(b"odd \n*\xff")
    start({".gitattributes": "* text=auto\n", "crlf": "a\r\n", "gone": "g", odd: "1", "d/f": "f"})
    project.write({"dirty": "the user's"})
    before = await snapshots.take()

    shutil.rmtree(project.root / "d")
    project.write({"crlf": "b\r\n", "gone": None, odd: "2", "new/bin": b"\0\1", "d": "file"})
    (project.root / "link").symlink_to("crlf")

    assert await changes(snapshots, before) == {
        "crlf": (b"a\r\n", b"b\r\n"),
        "d": (None, b"file"),
        "d/f": (b"f", None),
        "gone": (b"g", None),
        "link": (None, b"crlf"),
        "new/bin": (None, b"\0\1"),
        odd: (b"1", b"2"),
    }


async def test_ignored_files_caches_and_environments_are_passed_over(project, snapshots, start):
    start({".gitignore": "*.log\n", "~/.config/git/ignore": "*.mine\n"})
    before = await snapshots.take()
    clutter = ["a.log", "a.mine", "__pycache__/a.pyc", "e/pyvenv.cfg", "e/lib/x.py", ".coverage"]
    project.write(dict.fromkeys([*clutter, "target/CACHEDIR.TAG", "target/x", "real"], "x"))

    assert list(await changes(snapshots, before)) == ["real"]


async def test_a_tracked_file_counts_though_a_rule_ignores_it(project, snapshots):
    project.prepare(files={"a.log": "1"}, git=True)
    project.write({".gitignore": "*.log\n"})
    before = await snapshots.take()
    project.write({"a.log": "2"})

    assert await changes(snapshots, before) == {"a.log": (b"1", b"2")}


async def test_a_folder_of_a_repository_keeps_the_rules_above_it(project, snapshots):
    project.prepare(files={".gitignore": "*.log\n/app/out\n/src\n", "app/a": "1"}, git=True)
    inner = Snapshots(project.root / "app")
    before = await inner.take()
    project.write(dict.fromkeys(["app/a", "app/x.log", "app/out/o", "app/src/s", "beside"], "2"))

    assert list(await changes(inner, before)) == ["a", "src/s"]


async def test_inner_repositories_are_entered(project, snapshots, start):
    start({"a": "1"})
    project.write({"lib/code": "1"})
    project.git("init", "-q", "lib")
    before = await snapshots.take()
    project.write({"lib/code": "2", "later/code": "3"})
    project.git("init", "-q", "later")

    assert await changes(snapshots, before) == {
        "later/code": (None, b"3"),
        "lib/code": (b"1", b"2"),
    }


async def test_a_large_file_is_left_out_but_its_change_is_seen(project, snapshots, start):
    start({"a": "1"})
    project.write({"big": bytes(10_000_001)})
    before = await snapshots.take()
    assert await changes(snapshots, before) == {}
    project.write({"big": None})

    assert await changes(snapshots, before) == {"big": ("left out", None)}


async def test_the_users_repository_is_neither_changed_nor_obeyed(project, snapshots, start):
    start({"a": "1", ".gitattributes": "* filter=spy\n"})
    project.commit()
    spy = project.user_home / "spy"
    spy.write_text(f"#!/bin/sh\ntouch {spy}.ran\ncat\n")
    spy.chmod(0o755)
    for name in ("core.fsmonitor", "filter.spy.clean", "diff.external"):
        project.git("config", name, str(spy))
    project.write({"a": "2"})
    repository = project.root / ".git"
    before = {path: path.read_bytes() for path in repository.rglob("*") if path.is_file()}

    await snapshots.take()
    assert await git(project.root, "status", "--short") == b" M a\n"
    assert b"+2" in await git(project.root, "diff")

    assert not spy.with_suffix(".ran").exists()
    assert before == {path: path.read_bytes() for path in repository.rglob("*") if path.is_file()}
    project.git("-c", "core.fsmonitor=false", "diff")
    assert spy.with_suffix(".ran").exists()


async def test_kept_files_outlive_every_repository(project, snapshots, start):
    start({"a": "precious"})
    entry = (await snapshots.entries(await snapshots.take(), ["a"]))["a"]
    await snapshots.keep([entry])
    shutil.rmtree(project.root)
    shutil.rmtree(snapshots.folder)

    assert await snapshots.read(entry) == b"precious"


async def test_a_damaged_git_directory_is_made_again(project, snapshots, start):
    start({"a": "1"})
    await snapshots.take()
    (snapshots.shadow.folder / "index").write_text("junk")

    assert await snapshots.names(await snapshots.take()) == ["a"]


async def test_sessions_can_share_a_workspace(project, snapshots, start):
    start({"a": "1"})
    keys = []

    async def take():
        keys.append((await Snapshots(project.root).take()).key)

    async with anyio.create_task_group() as group:
        for _ in range(3):
            group.start_soon(take)
    assert keys == [keys[0]] * 3


async def test_limits_are_named(project, snapshots, monkeypatch):
    with pytest.raises(Unavailable, match="home folder"):
        await Snapshots(project.user_home).take()
    monkeypatch.setattr(store, "MAX_FILES", 2)
    project.write(dict.fromkeys("abc", "x"))
    with pytest.raises(Unavailable, match="over 2 files"):
        await snapshots.take()
