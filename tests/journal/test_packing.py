import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acp_server.core.effects import Change
from acp_server.journal import packing
from acp_server.journal.entries import Edited
from acp_server.journal.store import Store

texts = st.none() | st.text("ab\n\udc80é", max_size=30)


def edits(journal):
    return [line.entry for line in journal.all_lines()]


@given(st.lists(st.tuples(st.sampled_from("xy"), texts, texts)))
def test_every_edit_comes_back_as_it_was_given(changes):
    writer, reader = packing.Texts(), packing.Texts()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "SMALLEST", 3)
        for change in changes:
            stored = writer.pack(edit := Edited("call", Change(*change)))
            assert writer.unpack(stored) == reader.unpack(stored) == edit


@pytest.mark.parametrize("line_end", ["\n", ";"])
def test_small_edits_of_a_large_file_are_small_also_after_reopening(tmp_path, line_end):
    store, given = Store(tmp_path), []
    journal = store.create(tmp_path)
    text = "".join(f"value_{n} = {n}{line_end}" for n in range(5000))
    for n in range(10):
        given.append(Edited("call", Change("/a", text, text := text.replace(f"= {n}00", "= x", 1))))
        journal.append(given[-1])
        journal.close()
        journal = store.open(journal.header.id)

    assert edits(journal) == given
    assert journal.path.stat().st_size < 1.2 * len(text)
    journal.close()


def test_an_edit_is_never_built_on_a_damaged_one(tmp_path):
    store, text = Store(tmp_path), "line\n" * 2000
    journal = store.create(tmp_path)
    for before, after in ("ab", "bc", "cd"):
        journal.append(Edited("call", Change("/a", text + before, text + after)))
    journal.close()
    lines = journal.path.read_bytes().splitlines(keepends=True)
    journal.path.write_bytes(b"".join([*lines[:2], b"\0\n", lines[3]]))

    journal = store.open(journal.header.id)
    journal.append(Edited("call", Change("/a", text + "d", text + "e")))

    assert [edit.change.after[-1] for edit in edits(journal)] == ["b", "e"]
    assert journal.damaged == {3, 4}
    journal.close()


async def test_old_sessions_are_deleted_on_request_unless_they_are_open(cli, project):
    store = Store(project.home / "sessions")
    old, busy, new, elsewhere = (store.create(at) for at in (*[project.root] * 3, project.home))
    for journal in (old, busy, elsewhere):
        os.utime(journal.path, (time.time() - 40 * 86400,) * 2)
    for journal in (old, new, elsewhere):
        journal.close()

    assert "Would delete 2 sessions" in (await cli("sessions", "--prune", "30", "--dry-run")).stdout
    done = await cli("sessions", "--prune", "30")

    assert "Deleted 1 session of this workspace" in done.stdout
    assert f"Kept {busy.header.id}" in done.stderr
    assert [j.path.exists() for j in (old, busy, new, elsewhere)] == [False, True, True, True]
    busy.close()
