from pathlib import Path

import pytest

from acp_server.features.memory import recall, revised, save
from tests.rig import calls, says

NOTE = "Deploy with make ship"


def test_saving_leaves_what_a_person_wrote(tmp_path):
    file = tmp_path / "memory.md"
    file.write_bytes(b"# Mine\r\n\r\n- caf\xe9\r\n- old")

    save(file, "new\nnote")
    save(file, "new note", forget="OLD")

    assert file.read_bytes() == b"# Mine\r\n\r\n- caf\xe9\r\n- new note\n"


@pytest.mark.parametrize("words", ["tabs", "nothing"])
def test_forgetting_must_single_out_one_note(words):
    with pytest.raises(ValueError, match="match just one"):
        revised("- tabs in Go\n- no tabs in Python\n", "", words)


def test_recall_prefers_what_the_request_is_about_and_then_the_newest():
    notes = ["- the lexer is generated", *(f"- note {n}" for n in range(100))]

    assert recall(notes, "Fix the lexer", 16) == [notes[0], "- note 98", "- note 99"]


async def test_a_note_is_saved_in_view_and_recalled_by_later_sessions(scenario):
    run = await scenario(prompt="Note it", model=[calls("remember", note=NOTE), says("Noted.")])
    (diff,) = run.calls[0].diffs
    assert (NOTE in diff["newText"], run.outcome, run.files) == (True, "no_changes", {})
    await run.prompt("More", model=[says("Yes.")])
    assert len({request.system for request in run.model.requests}) == 1

    later = await run.another()
    await later.prompt("Hello", model=[says("Hello.")])
    assert NOTE in run.model.last_request.system

    Path(diff["path"]).write_text("- Deploy by hand\n")
    await later.prompt("Again", model=[says("Hello.")])
    assert "Deploy by hand" in run.model.last_request.system


async def test_a_note_for_all_projects_is_asked_about(scenario, tmp_path):
    note = calls("remember", note="Writes British English", scope="user")
    run = await scenario(prompt="Note it", model=[note, says("Ok")], permissions=["allow_once"])
    await run.prompt(f"/memory add {NOTE}")
    assert NOTE in run.text

    (tmp_path / "other").mkdir()
    elsewhere = await run.another(cwd=tmp_path / "other")
    await elsewhere.prompt("Hello", model=[says("Hello.")])

    assert "British" in run.model.last_request.system
    assert NOTE not in run.model.last_request.system


async def test_compaction_flushes_lasting_facts(scenario):
    run = await scenario(prompt="Look", model=[calls("list_files"), says("Seen.")])

    await run.prompt("/compact", model={"summary": [says(f"Looked.\nREMEMBER: {NOTE}")]})

    assert run.calls[-1].title == f"Remember: {NOTE}"
    await run.prompt("/memory")
    assert NOTE in run.text


async def test_memory_can_be_turned_off(scenario):
    run = await scenario(settings="memory = false", prompt=f"/memory add {NOTE}")

    await run.prompt("Note it", model=[calls("remember", note="Other"), says("Ok")])

    assert NOTE not in run.model.last_request.text
    assert "cannot be changed" in run.model.last_tool_result


async def test_a_note_may_start_like_the_option(scenario):
    run = await scenario(prompt="/memory add --userland is our flag")

    assert "- --userland is our flag" in run.text
