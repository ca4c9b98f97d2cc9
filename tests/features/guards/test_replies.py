import itertools
import json
import random
from pathlib import Path

import pytest

from acp_server.features.guards.repetition import Repetition
from tests.rig import calls, cut_off, endless, fails, says, thinks

WRITE = calls("write_file", path="a.txt", content="one\ntwo\n")
TABLE = "".join(f"| {n} | item {n} | in stock | yes | no | none |\n" for n in range(1500))


def bodies(run):
    return [request.body for request in run.model.requests]


async def test_a_cut_off_reply_runs_nothing_and_ends_truncated(scenario):
    whole_then_cut = cut_off(calls("write_file", path="b.txt", content="b") + WRITE)
    run = await scenario(mode="full", prompt="Write", model=whole_then_cut)

    assert (run.outcome, run.result["stopReason"]) == ("truncated", "max_tokens")
    assert run.files == {}
    first, second, third = run.model.requests
    assert second.body["max_tokens"] > first.body.get("max_tokens", 0)
    assert "smaller step" in second.text
    assert third.data != second.data


async def test_a_retry_that_is_whole_goes_on(scenario):
    run = await scenario(mode="full", prompt="Write", model=[cut_off(WRITE), WRITE, says("Done.")])

    assert run.files == {"a.txt": "one\ntwo\n"}
    _, retry, last = run.model.requests
    assert last.messages[: len(retry.messages)] == retry.messages


async def test_a_server_that_refuses_more_room_still_gets_the_advice(scenario):
    script = [cut_off(WRITE), fails(400, "That limit is too large"), says("In short: no.")]
    run = await scenario(prompt="Write", model=script)

    assert run.outcome == "no_changes"
    assert "max_tokens" not in bodies(run)[-1]


async def test_reasoning_without_an_answer_ends_empty(scenario):
    run = await scenario(prompt="Why?", model=thinks("Let me see.") + says("\n"))

    assert run.outcome == "empty"
    assert [body.get("reasoning_effort") for body in bodies(run)] == [None, "low", "none"]


async def test_reasoning_and_a_call_without_words_is_an_answer(scenario):
    script = [thinks("Write it.") + WRITE, thinks("Done?") + says("Yes")]
    run = await scenario(mode="full", prompt="Write", model=script)

    assert (len(run.model.requests), list(run.files)) == (2, ["a.txt"])


@pytest.mark.parametrize("stream", [says, thinks])
async def test_endless_repetition_is_stopped_and_ends_degenerate(scenario, stream):
    varied = "".join(f"Wait, let me check this {w} once more. " for w in ("file", "test", "line"))
    run = await scenario(prompt="Why?", model=endless(stream(varied)))

    assert run.outcome == "degenerate"
    assert [body.get("temperature") for body in bodies(run)] == [None, 0.7, 1.0]
    assert len(run.text) < 20_000


async def test_a_long_regular_table_is_no_loop(scenario):
    script = [says(TABLE) + calls("write_file", path="t.md", content=TABLE), says("Done.")]
    run = await scenario(mode="full", prompt="List them", model=script)

    assert (len(run.model.requests), run.files) == (2, {"t.md": TABLE})


def stopped_at(kind, pieces, most=400_000):
    watch, size = Repetition(kind), 0
    for piece in pieces:
        for start in range(0, len(piece), 7):
            size += len(piece[start : start + 7])
            if watch.feed(piece[start : start + 7]):
                return size
        if size > most:
            break
    return None


def musing(rng):
    opener = rng.choice(["Wait", "Hmm", "Actually", "Okay", "But"])
    how = rng.choice(["again", "carefully", "once more", "first"])
    return f"{opener}, I should check {how} whether the {rng.choice(['sum', 'test'])} is right. "


PARAGRAPH = Path("LICENSE").read_text()[400:2000]


@pytest.mark.parametrize(
    ("kind", "piece", "within"),
    [
        ("text", lambda n, rng: "I will now fix the bug.\n", 5000),
        ("text", lambda n, rng: "ha", 8000),
        ("text", lambda n, rng: "\n", 8000),
        ("text", lambda n, rng: " ", 10_000),
        ("text", lambda n, rng: "让我再检查一下这个文件。", 5000),
        ("text", lambda n, rng: PARAGRAPH, 15_000),
        ("text", lambda n, rng: f"Attempt {n}: let me try that again.\n", 15_000),
        ("reasoning", lambda n, rng: f"Step {n}: I need to look at the code again. ", 10_000),
        ("reasoning", lambda n, rng: musing(rng), 12_000),
        ("arguments", lambda n, rng: "    print(x)\\n", 20_000),
        ("arguments", lambda n, rng: f"assert f({n}) == {n}\\n", 500_000),
    ],
)
def test_loops_are_stopped_early(kind, piece, within):
    rng = random.Random(1)
    assert stopped_at(kind, (piece(n, rng) for n in itertools.count()), within)


RECORDS = json.dumps([{"id": n} | dict.fromkeys("abcdefghij") for n in range(400)], indent=2)


@pytest.mark.parametrize("kind", ["text", "reasoning", "arguments"])
@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "".join(f"{n},{n * n},widget,true\n" for n in range(2000)),
        "".join(f"{n}. Server web-{n} is healthy and answered in 12 ms\n" for n in range(600)),
        RECORDS,
        " ".join(map(str, range(8000))),
        "```\n" + "0, 0, 0, 0, 0, 0, 0, 0,\n" * 300 + "```\n",
        Path("LICENSE").read_text() * 3,
        Path("schemas/journal.schema.json").read_text(),
    ],
    ids=["table", "csv", "list", "records", "numbers", "zeros", "drafts", "schema"],
)
def test_regular_text_is_left_alone(kind, text):
    assert stopped_at(kind, [json.dumps(text) if kind == "arguments" else text]) is None
