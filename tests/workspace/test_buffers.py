"""The workspace beside editors with every habit that we know of."""

import itertools
import tempfile
from pathlib import Path

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acp_server.core.effects import Change
from acp_server.core.errors import ToolError
from acp_server.workspace.workspace import Workspace
from tests.rig import Buffers

TEXT = "a\nb\nc\n"
HABITS = [
    dict(zip(("saves", "stale", "normalises"), values, strict=True))
    for values in itertools.product([True, False], repeat=3)
]
every_editor = pytest.mark.parametrize("habits", HABITS, ids=str)


class Desk:
    """One file, `f`, open in the rig's editor, which is called directly instead of over ACP."""

    patience = 10

    def __init__(self, root, data=TEXT, **habits):
        self.editor = Buffers(**habits)
        self.editor.root = root
        self.workspace = Workspace(root, self)
        self.path = self.workspace.root / "f"
        if data is not None:
            self.path.write_bytes(data if isinstance(data, bytes) else data.encode())

    async def read(self, path):
        try:
            return self.editor.read({"path": path})["content"]
        except OSError:
            return None

    async def write(self, path, text):
        try:
            return self.editor.write({"path": path, "content": text}) == {}
        except OSError:
            return False

    async def text(self):
        return await self.workspace.read(self.path)

    async def edit(self, old, new):
        before = await self.text()
        return await self.workspace.apply(Change(str(self.path), before, before.replace(old, new)))

    async def unsaved(self):
        return await self.workspace.unsaved([self.path]) == [self.path]

    def command(self, old, new):
        with self.workspace.running_command():
            self.path.write_bytes(self.path.read_bytes().replace(old.encode(), new.encode()))


@every_editor
async def test_an_edit_reaches_both_the_editor_and_the_disk(tmp_path, habits):
    desk = Desk(tmp_path, **habits)

    await desk.edit("b", "B")

    assert desk.editor.writes == [("f", "a\nB\nc\n")]
    assert desk.path.read_text() == await desk.text() == "a\nB\nc\n"
    assert not await desk.unsaved()


@every_editor
async def test_typing_a_command_and_an_edit_all_survive(tmp_path, habits):
    desk = Desk(tmp_path, **habits)
    await desk.text()
    desk.editor["f"] = "typed\nb\nc\n"
    desk.command("c", "ran")

    change = await desk.edit("b", "B")

    assert change.before == "typed\nb\nran\n"
    assert change.after == desk.editor["f"] == await desk.text() == "typed\nB\nran\n"
    assert await desk.unsaved() != habits["saves"]


@every_editor
@pytest.mark.parametrize(
    "data",
    [
        b"a\r\nb\r\n",
        b"a\r\nb\nc\r\n",
        b"\xef\xbb\xbfa\nb\n",
        b"caf\xe9\nb\n",
        "é\nb\n".encode("utf-16"),
    ],
)
@pytest.mark.parametrize("saved_by_now", [True, False])
async def test_bytes_that_an_editor_might_spoil_are_kept(tmp_path, habits, data, saved_by_now):
    desk = Desk(tmp_path, data, **habits)
    if not saved_by_now:
        await desk.edit("b", "x")

    await desk.edit("b" if saved_by_now else "x", "B")

    assert (desk.path.read_bytes(), desk.editor.writes) == (data.replace(b"b", b"B"), [])
    assert not await desk.unsaved()


@pytest.mark.parametrize(
    ("data", "typed", "saved"),
    [
        (b"a\r\nb\r\n", "typed\na\nb\n", b"typed\r\na\r\nB\r\n"),
        (b"\xef\xbb\xbfb\r\n", "\ufeffb\r\ntyped\r\n", b"\xef\xbb\xbfB\r\ntyped\r\n"),
        (b"caf\xe9\nb\n", "caf\ufffd\nb\ntyped\n", b"caf\xe9\nB\ntyped\n"),
    ],
)
async def test_bytes_are_mended_after_the_editor_saves_typing(tmp_path, data, typed, saved):
    desk = Desk(tmp_path, data, unsaved={"f": typed})

    await desk.edit("b", "B")

    assert desk.path.read_bytes() == saved
    assert not await desk.unsaved()


async def test_a_collision_of_buffer_and_disk_waits_for_the_user(tmp_path):
    desk = Desk(tmp_path)
    await desk.text()
    desk.editor["f"] = "typed\nb\nc\n"
    desk.command("a", "ran")

    with pytest.raises(ToolError, match="save or reload"):
        await desk.edit("c", "C")
    assert (desk.editor["f"], desk.path.read_text()) == ("typed\nb\nc\n", "ran\nb\nc\n")

    desk.editor.save("f")
    assert (await desk.edit("c", "C")).after == "typed\nb\nC\n"


async def test_with_no_common_text_the_disk_is_edited_and_the_buffer_left(tmp_path):
    desk = Desk(tmp_path, unsaved={"f": "typed\nb\nc\n"})
    desk.command("c", "ran")

    await desk.edit("b", "B")
    await desk.edit("B", "BB")

    assert (desk.editor["f"], desk.path.read_text()) == ("typed\nb\nc\n", "a\nBB\nran\n")
    assert desk.workspace.diverged(desk.path)
    assert await desk.unsaved()


async def test_a_file_remembered_before_a_command_can_be_merged(tmp_path):
    desk = Desk(tmp_path, unsaved={"f": "typed\nb\nc\n"})
    await desk.workspace.remember(["sed", "", "..", "f"])
    desk.command("c", "ran")

    assert await desk.text() == "typed\nb\nran\n"


async def test_format_on_save_is_reported(tmp_path):
    desk = Desk(tmp_path, formats=str.upper)

    assert (await desk.edit("b", "x")).after == desk.path.read_text() == "A\nX\nC\n"


async def test_an_editor_that_drops_the_last_newline_is_not_dirty(tmp_path):
    desk = Desk(tmp_path, unsaved={"f": TEXT.rstrip()}, formats=str.rstrip)
    assert not await desk.unsaved()

    await desk.edit("b", "B")

    assert desk.path.read_text() == "a\nB\nc\n"


async def test_an_editor_that_adds_an_empty_last_line_does_not_change_the_file(tmp_path):
    desk = Desk(tmp_path, formats=lambda text: text + "\n")

    await desk.edit("b", "B")
    await desk.edit("c", "C")

    assert desk.path.read_text() == "a\nB\nC\n"
    assert not await desk.unsaved()


async def test_an_editor_that_refuses_keeps_its_typing_off_the_disk(tmp_path):
    desk = Desk(tmp_path, unsaved={"f": "typed\nb\nc\n"}, fails="write")

    await desk.edit("c", "C")

    assert (desk.path.read_text(), await desk.text()) == ("a\nb\nC\n", "typed\nb\nC\n")


async def test_an_editor_that_never_answers_is_gone_around(tmp_path):
    desk = Desk(tmp_path)
    desk.patience = 0.01
    desk.read = desk.write = lambda *_: anyio.sleep_forever()

    await desk.edit("b", "B")

    assert desk.path.read_text() == "a\nB\nc\n"


@every_editor
@pytest.mark.parametrize("missing", [None, ""])
@pytest.mark.parametrize("content", [TEXT, ""])
async def test_a_file_is_created_and_deleted(tmp_path, habits, missing, content):
    desk = Desk(tmp_path, None, missing=missing, **habits)
    assert await desk.text() is None

    await desk.workspace.apply(Change(str(desk.path), None, content))
    assert desk.path.read_text() == content

    await desk.workspace.apply(Change(str(desk.path), content, None))
    assert await desk.text() is None


async def test_a_buffer_that_was_never_saved_is_a_file(tmp_path):
    desk = Desk(tmp_path, None)
    assert await desk.text() is None
    desk.editor["f"] = "typed\n"

    assert await desk.text() == "typed\n"


async def test_the_editor_is_asked_by_the_name_it_knows(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    desk = Desk(tmp_path / "link", unsaved={"f": "typed\nb\n"})

    await desk.edit("b", "B")

    assert desk.editor.writes == [("f", "typed\nB\n")]


@settings(deadline=None, max_examples=200)
@given(
    habits=st.sampled_from([*HABITS, {"fails": "write", "stale": True}]),
    end=st.sampled_from(["\n", "\r\n"]),
    moves=st.lists(st.sampled_from(["type", "command", "edit", "save", "read"]), max_size=12),
)
async def test_no_order_of_events_loses_or_doubles_a_line(habits, end, moves):
    with tempfile.TemporaryDirectory() as folder:
        expected = "".join(f"<{n}>\n" for n in range(12))
        desk = Desk(Path(folder), expected.replace("\n", end), **habits)
        await desk.text()
        for number, move in enumerate(moves):
            old = f"<{number}>"
            new = f"{move}{number}" if move in ("type", "command", "edit") else old
            if move == "type":
                desk.editor["f"] = desk.editor["f"].replace(old, new)
            elif move == "command":
                desk.command(old, new)
            elif move == "edit":
                await desk.edit(old, new)
            elif move == "save" and desk.editor["f"].replace(end, "\n") == expected:
                desk.editor.save("f")
            elif move == "read":
                assert await desk.text() == expected
            expected = expected.replace(old, new)

        assert await desk.text() == expected
