import re
from itertools import pairwise

import pytest

from tests.rig import calls, endless, error, fails, says, stalls

GOAL = "Port the parser. Never touch vendor/."
FILES = {f"f{n}.txt": f"needle-{n}-end\n" + f"line of file {n}\n" * 200 for n in range(40)}
SMALL = {"ACP_AGENT_CONTEXT_WINDOW": "8192"}


def reads(count, talk=0):
    """`talk` is text that no masking removes."""
    return [says(f"Step {n}. " * talk) + calls("read_file", path=f"f{n}.txt") for n in range(count)]


async def test_old_output_is_masked_in_batches_and_can_be_fetched_again(scenario):
    def fetch(request):
        return calls("search_history", query=re.search(r"finds it by (\w+)", request.text)[1])

    run = await scenario(
        files=FILES,
        env={"ACP_AGENT_CONTEXT_WINDOW": "32000"},
        prompt=GOAL,
        model=[*reads(30), fetch, says("Done.")],
    )

    sent = [request.messages for request in run.model.requests]
    breaks = sum(later[: len(earlier)] != earlier for earlier, later in pairwise(sent))
    assert 1 <= breaks <= 3
    assert "search_history" not in run.model.requests[0].tools
    assert "needle-0-end" not in run.model.requests[-2].text
    assert "needle-0-end" in run.model.last_tool_result


@pytest.mark.parametrize(
    "summary", [says("ok"), says(""), fails(400, "No"), endless(says("More and more. "))]
)
async def test_the_facts_outlast_any_summary_in_8k(scenario, project, summary):
    project.install("pytest", "echo FAILED test_lexer; exit 1")
    work = [
        calls("todo", items=[{"text": "Port the lexer", "status": "in_progress"}]),
        calls("write_file", path="lexer.txt", content="ported\n"),
        calls("shell", command="pytest"),
        *reads(20, talk=150),
        stalls(says("Going on")),
    ]
    run = await scenario(files=FILES, env=SMALL, mode="full", model={"summary": summary})
    run.start(GOAL, model=work)
    await run.model.asked(len(work))
    await run.cancel()

    assert len(run.model.requests_for("summary")) >= 2
    for fact in (GOAL, "[in_progress] Port the lexer", "changed: lexer.txt", "FAILED test_lexer"):
        assert fact in run.model.last_request.text
    assert max(len(request.data) for request in run.model.log) // 4 < 8192


async def test_compact_takes_a_focus_and_leaves_the_replay_whole(scenario):
    run = await scenario(files=FILES, prompt=GOAL, model=[*reads(3, talk=1), says("Read them.")])

    await run.prompt("/compact the lexer", model={"summary": [says("We chose recursion.")]})
    assert "focus on: the lexer" in run.model.requests_for("summary")[0].text
    assert "Compacted the context from about" in run.text
    await run.prompt("/context")
    assert "of 128,000 tokens" in run.text
    await run.editor.quit()

    run = await scenario(load=run.id)
    assert "needle-0-end" in run.calls[0].text
    assert "We chose recursion." in run.calls[-1].text
    await run.prompt("Go on", model=[calls("search_history", query="needle-1-end"), says("Found.")])
    before = run.model.requests[-2].text
    assert (GOAL in before, "We chose recursion." in before) == (True, True)
    assert "needle" not in before
    assert "line of file 1" in run.model.last_tool_result


@pytest.mark.parametrize(
    "words", ["This model's maximum context length is 6000 tokens.", "context length exceeded"]
)
async def test_an_overflow_lowers_the_window_and_the_turn_goes_on(scenario, words):
    script = [*reads(20, talk=30), says("Done.")]

    def server(request):
        return fails(400, words) if len(request.data) // 3 > 6000 else script.pop(0)

    run = await scenario(files=FILES, prompt=GOAL, model={"step": server, "summary": says("ok")})

    assert (run.outcome, script) == ("no_changes", [])
    assert 1 <= len(run.notices) <= 3
    assert run.updates_of("usage_update")[-1]["size"] < 8000
    assert GOAL in run.model.last_request.text


async def test_an_overflow_that_nothing_cures_is_an_error(scenario):
    run = await scenario(prompt=GOAL, model=fails(400, "context length exceeded"))

    assert run.outcome == "error"
    assert "does not fit" in run.verdict["reason"]


async def test_a_prompt_larger_than_the_window_is_cut_and_the_user_told(scenario):
    prompt = "Explain this log.\n" + "noise\n" * 9000 + "the-middle\n" + "noise\n" * 9000 + "Thanks"
    script = [calls("search_history", query="the-middle"), says("Noise.")]
    run = await scenario(env=SMALL, prompt=prompt, model={"step": script, "summary": says("ok")})

    first = run.model.requests[0]
    assert "Explain this log" in first.text
    assert "Thanks" in first.text
    assert len(first.data) // 4 < 8192
    assert "does not fit" in run.notices[0]
    assert "the-middle" in run.model.last_tool_result


async def test_a_call_larger_than_the_window_leaves_the_context(scenario):
    script = [calls("write_file", path="big.txt", content="text\n" * 9000), says("Done.")]
    model = {"step": script, "summary": says("ok")}
    run = await scenario(env=SMALL, mode="full", prompt=GOAL, model=model)

    assert len(run.model.last_request.data) // 4 < 8192
    assert "Files changed: big.txt" in run.model.last_request.text


async def test_a_parked_turn_can_be_compacted_and_resumed(scenario, cli):
    script = [*reads(2), calls("write_file", path="new.txt", content="x\n"), says("Done.")]
    run = await scenario(files=FILES, prompt=GOAL, model=script, permissions=[error()])
    await run.prompt("/compact", model={"summary": says("ok")})
    await run.editor.quit()

    done = await cli("resume", run.id, "--approve")

    assert done.files["new.txt"] == "x\n"
    assert run.model.tool_results == ["Created new.txt."]


async def test_cancelling_a_summary_loses_nothing(scenario):
    run = await scenario(files=FILES, prompt=GOAL, model=[*reads(2), says("Read.")])
    run.start("/compact", model={"summary": [stalls(says("So far"))]})
    await run.until(lambda: run.calls)
    await run.cancel()
    assert run.calls[0].status == "failed"

    await run.prompt("Go on", model=[says("Yes.")])
    assert "needle-0-end" in run.model.last_request.text


async def test_compact_never_makes_the_context_larger(scenario):
    run = await scenario(prompt="Hello", model=[says("Hi.")])
    await run.prompt("/compact", model={"summary": says("The user greeted us. " * 20)})
    assert "would not make it smaller" in run.text

    await run.prompt("Go on", model=[says("Yes.")])
    assert run.model.last_request.texts("user") == ["Hello", "Go on"]
