"""`/goal` and `run --goal`."""

import pytest

from acp_server.features.goal.progress import REACHED, Round, why_to_stop
from tests.rig import calls, says, stalls

FILES = {"check.sh": "! grep -q bad *.py\n", "a.py": "a = 'bad'\n", "b.py": "b = 1\n"}
SETTINGS = 'check = "sh check.sh"'


def write(path, text):
    return calls("write_file", path=path, content=text)


async def test_a_goal_outlasts_a_kill_and_a_compaction_and_ends_on_facts(scenario):
    options = {"mode": "full", "settings": SETTINGS}
    run = await scenario(files=FILES, git=True, **options)
    first = [calls("edit_file", path="a.py", old_text="bad", new_text="good"), says("All done!")]
    run.start("/goal --until 'test -f c.py' Mend it all", model=[*first, stalls(says("Hm"))])
    await run.until(lambda: len(run.model.requests) == 3 or "Hm" in run.text)
    assert "test -f c.py must succeed" in run.model.last_request.text
    await run.editor.kill()

    run = await scenario(load=run.id, **options)
    await run.prompt("/goal")
    assert "Not done:\n\n- test -f c.py fails" in run.text
    await run.prompt("/compact", model={"summary": [says("Some work.")]})
    script = [write("c.py", "c = 1\n"), says("LEFT: the docs"), says("Nothing is left.")]
    await run.prompt("Go on", model=script)

    assert "The user's goal: Mend it all" in run.model.last_request.text
    assert "Still open: the docs" in run.model.last_request.text
    assert (run.outcome, run.verdict["changed"]) == ("verified", ["a.py", "c.py"])
    assert "**Goal reached** (3 rounds" in run.text
    await run.prompt("Thanks", model=[says("Welcome.")])
    assert run.outcome == "no_changes"


async def test_a_model_that_only_claims_success_ends_with_an_account(cli):
    words = "run", "--goal", "--output", "json", "Mend a.py"
    done = await cli(*words, files=FILES, mode="full", settings=SETTINGS, model=says("Done."))

    assert done.code != 0
    assert "Goal not reached: 3 rounds brought no progress" in done.json["text"]
    assert "- no file has changed" in done.json["text"]


async def test_checks_that_held_all_along_earn_no_verified(cli):
    words = "run", "--goal", "--until", "true", "Add a feature"
    done = await cli(*words, mode="full", settings='check = "true"', model=says("Done."))

    assert (done.code, len(done.model.requests)) == (5, 2)


def played(*states):
    return [Round((), ("open",), files, results) for files, results in states]


@pytest.mark.parametrize(
    ("rounds", "why"),
    [
        ([*played("a1"), Round()], REACHED),
        (played("a1", "b2", "c3", "d4"), ""),
        (played("a1", "b2", "c3", "d4", "e5"), "its budget of 5 rounds is spent"),
        (played("a1", "b1", "c1"), ""),
        (played("a1", "b1", "c1", "d1"), "3 rounds brought no progress"),
        (played("a1", "b2", "a1", "b2", "a1"), "3 rounds brought no progress"),
    ],
)
def test_when_a_goal_ends(rounds, why):
    assert why_to_stop(rounds, 5) == why


async def test_a_goal_is_not_reached_over_an_objection_or_an_earlier_turns_damage(scenario):
    settings = f"{SETTINGS}\n[checks]\nretries = 0\nevidence = false"
    run = await scenario(
        files=FILES | {"a.py": "a = 1\n"}, git=True, mode="full", settings=settings
    )
    script = [write("c.py", "c = 1\n"), says("OBJECTION: half cannot be done")]
    await run.prompt("/goal --rounds 1 Add c", model=script)
    assert (run.outcome, run.verdict["objection"]) == ("unverified", "half cannot be done")

    await run.prompt("Break it", model=[write("d.py", "d = 'bad'\n"), says("Done.")])
    await run.prompt("/goal --rounds 1 Add e", model=[write("e.py", "e = 1\n"), says("Done.")])
    assert (run.outcome, run.verdict["changed"]) == ("failed", ["e.py"])
