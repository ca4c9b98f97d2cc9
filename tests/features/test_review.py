"""The review of a turn, as an editor asks for it."""

import random

import pytest

from acp_server.features.review.files import describe, moved_lines, spans, without
from acp_server.snapshots.changes import FileChange
from acp_server.snapshots.versions import Version
from tests.rig import HOLD, RpcError, calls, choose, says

NOTES = "one\n-\n-\ntwo\n"
SHOUTED = "ONE\n-\n-\nTWO\nTHREE\n"
TEST = "from shop import price\n\n\ndef test_price():\n    assert price() == 1\n"


def writes(name, text):
    return calls("write_file", path=name, content=text)


async def review_of(run, **params):
    return (await run.request("_acp-agent/review", **params))["review"]


async def take_back(run, **params):
    return (await run.request("_acp-agent/take_back", **params))["review"]


def totals(review):
    return {f["name"]: (f["status"], f["added"], f["removed"]) for f in review["files"]}


async def test_a_review_lists_every_change_and_takes_back_a_hunk_or_a_file(scenario):
    command = r"rm old.txt; echo more >> log.txt; printf '\0\1' > data.bin"
    run = await scenario(
        files={"notes.txt": NOTES, "old.txt": "gone\n", "log.txt": "first\n"},
        mode="full",
        prompt="Change things",
        model=[
            calls("read_file", path="notes.txt"),
            writes("notes.txt", SHOUTED) + calls("shell", command=command),
            says("Done."),
        ],
    )
    review = await review_of(run)
    assert totals(review) == {
        "data.bin": ("created", 0, 0),
        "log.txt": ("changed", 1, 0),
        "notes.txt": ("changed", 3, 2),
        "old.txt": ("deleted", 0, 1),
    }
    assert (review["added"], review["removed"], review["outdated"]) == (4, 3, False)
    assert review["verdict"] == run.verdict
    notes = review["files"][2]
    assert (notes["before"], notes["after"]) == (NOTES, SHOUTED)
    await run.prompt("/diff")
    assert run.text.startswith("4 files, +4 -3\n\n- `data.bin`: created, no lines to show\n")

    first, second = (hunk["id"] for hunk in notes["hunks"])
    left = await take_back(run, path=notes["path"], hunk=first)
    assert run.files["notes.txt"] == "one\n-\n-\nTWO\nTHREE\n"
    assert [hunk["id"] for hunk in left["files"][2]["hunks"]] == [second]
    assert left["outdated"]
    with pytest.raises(RpcError, match="has changed since"):
        await take_back(run, path=notes["path"], hunk=first)
    await run.prompt("/redo")
    assert run.files["notes.txt"] == SHOUTED

    assert "old.txt" not in totals(await take_back(run, path="old.txt"))
    assert run.files["old.txt"] == "gone\n"
    await run.prompt("More", model=[writes("later.txt", "x\n"), says("Done.")])
    assert "took back some or all of your changes to `old.txt`" in run.model.last_request.text
    assert list(totals(await review_of(run))) == ["later.txt"]
    assert len((await review_of(run, turn=review["turn"]))["files"]) == 3


async def test_undo_keeps_what_the_user_typed_into_a_proposal_or_shows_it_first(scenario):
    typed = {"beside.txt": "ONE\n-\nmine\n-\ntwo\n", "inside.txt": "ONE!\n-\n-\ntwo!\n"}
    edits = [calls("edit_file", path=name, old_text="one", new_text="ONE") for name in typed]
    run = await scenario(
        files=dict.fromkeys(typed, NOTES),
        prompt="Shout",
        model=[*(calls("read_file", path=name) for name in typed), *edits, says("Done.")],
        permissions=[choose("allow_once", amended=text) for text in typed.values()],
    )
    await run.prompt("/undo", permissions=[choose("overwrite", amended="one\n-\n-\ntwo!\n")])
    assert run.questions[0].diffs[0]["oldText"] == typed["inside.txt"]
    assert run.files == {"beside.txt": "one\n-\nmine\n-\ntwo\n", "inside.txt": "one\n-\n-\ntwo!\n"}
    review = await review_of(run)
    assert (review["turn"], len(review["undone"])) == (None, 1)


async def test_an_edit_of_which_nothing_is_taken_counts_as_rejected(scenario):
    run = await scenario(
        files={"notes.txt": NOTES},
        prompt="Shout",
        model=[calls("read_file", path="notes.txt"), writes("notes.txt", SHOUTED), says("No.")],
        permissions=[choose("allow_once", amended=NOTES)],
    )
    assert "Write notes.txt: failed" in run.transcript
    assert "took none of the edit" in run.model.last_tool_result


async def test_a_failing_tests_place_follows_later_typing(scenario, project):
    edit = calls("edit_file", path="shop.py", old_text="1", new_text="2")
    run = await scenario(
        files={"shop.py": "def price():\n    return 1\n", "test_shop.py": TEST},
        mode="full",
        prompt="Raise the price",
        model=[calls("read_file", path="shop.py"), edit, *[says("Done.")] * 3],
    )
    project.write({"test_shop.py": f"# Prices.\n{TEST}"})
    (failure,) = (await review_of(run))["failures"]
    assert (failure["path"], failure["line"]) == (str(run.root / "test_shop.py"), 6)
    assert "2 == 1" in failure["message"]


async def test_the_questions_of_one_reply_are_numbered(scenario):
    patch = "*** Begin Patch\n*** Add File: b\n+b\n*** Add File: c\n+c\n*** End Patch"
    reply = writes("a", "a\n") + calls("list_files") + calls("apply_patch", input=patch)
    run = await scenario(model=[reply + calls("shell", command="touch d"), writes("e", "e\n")])
    run.start("Write", permissions=[*["allow_once"] * 4, HOLD])
    await run.until(lambda: len(run.questions) == 5)
    positions = [each.params.get("_meta", {}).get("acp-agent/position") for each in run.questions]
    assert positions == [*({"number": n, "total": 4} for n in (1, 2, 3, 4)), None]
    with pytest.raises(RpcError, match="A turn is running"):
        await take_back(run, path="a")
    await run.cancel()


@pytest.mark.parametrize("seed", range(30))
def test_taking_back_every_hunk_gives_the_old_text(seed):
    dice = random.Random(seed)
    before, text = ("".join(dice.choices(["a\n", "b\n", "c\n", "d"], k=12)) for _ in range(2))
    for _ in range(30):
        file = describe(FileChange("f", Version.of_text(before), Version.of_text(text)), "/f", "f")
        text = without(file, dice.choice(file.hunks)) if file.hunks else text
    assert text == before


def test_lines_follow_an_edit_unless_it_changed_them():
    moved = moved_lines("a\nb\nc\nd\n", "new\na\nB\nc\nd\n")
    assert moved == {1: 2, 3: 4, 4: 5}
    assert list(spans(moved.values())) == [(2, 2), (4, 5)]
