import itertools

import pytest

from tests.rig import calls, choose, says

MISSING = calls("read_file", path="missing.py")


def cycling(*steps):
    played = itertools.cycle(steps)
    return lambda request: next(played)


def setting(old, new):
    return calls("edit_file", path="a.txt", old_text=str(old), new_text=str(new))


@pytest.mark.parametrize("mode", ["plan", "full"])
async def test_a_repeated_failing_call_is_nudged_and_then_the_user_ends_it(scenario, mode):
    run = await scenario(mode=mode, prompt="Fix it", model=MISSING, permissions=["reject_once"])

    assert ["repeating" in r.text for r in run.model.requests] == [False] * 4 + [True] * 3
    assert run.outcome == "incomplete"


@pytest.mark.parametrize(
    "steps",
    [
        [MISSING, calls("grep", pattern="x"), calls("read_file", path="a.txt")],
        [setting(0, 1), setting(1, 0)],
        [setting(f"absent {n}", 1) for n in range(20)],
        [calls("shell", command='echo "1 failed in 0.$RANDOM"s; exit 1')],
    ],
    ids=["three calls", "there and back", "other guesses", "timings"],
)
async def test_a_cycle_is_a_loop(scenario, steps):
    run = await scenario(
        files={"a.txt": "0\n"},
        mode="full",
        prompt="Fix it",
        model=cycling(*steps),
        permissions=["reject_once"],
    )

    assert run.outcome == "incomplete"
    assert len(run.model.requests) <= 10


async def test_the_user_can_let_it_go_on_with_advice(scenario):
    run = await scenario(
        prompt="Fix it",
        model=[*[MISSING] * 9, says("It is not there.")],
        permissions=[choose("allow_once", feedback="Try lib/")],
    )

    assert "Try lib/" in run.model.requests[7].text
    assert run.outcome == "no_changes"


async def test_headless_it_parks_and_can_be_resumed(cli, model):
    script = [*[MISSING] * 7, says("It is not there.")]
    parked = await cli("ask", "Where is it?", "--output", "json", model=script)
    assert (parked.code, len(model.requests)) == (3, 7)

    done = await cli("resume", parked.json["session_id"], "--approve")
    assert "It is not there." in done.stdout


async def test_polling_is_no_loop(scenario):
    poll = calls("shell", command="echo >> ~/ticks; wc -l < ~/ticks; exit 1")
    run = await scenario(mode="full", prompt="Wait", model=[*[poll] * 10, says("Ready.")])

    assert "repeating" not in run.model.last_request.text


async def test_editing_and_testing_is_no_loop(scenario):
    test = calls("shell", command="echo 1 failed; exit 1")
    script = [step for n in range(6) for step in (setting(n, n + 1), test)]
    run = await scenario(
        files={"a.txt": "0\n"}, mode="full", prompt="Fix it", model=[*script, says("No luck.")]
    )

    assert "repeating" not in run.model.last_request.text
    assert run.files == {"a.txt": "6\n"}


async def test_a_silent_command_that_changes_files_is_no_loop(scenario):
    grow = calls("shell", command="echo more >> a.txt")
    run = await scenario(mode="full", prompt="Grow it", model=[*[grow] * 8, says("Grown.")])

    assert "repeating" not in run.model.last_request.text
