import pytest

from acp_server.features.guards.shortening import Count, likely_window, was_shortened
from tests.rig import calls, says

NOTES = "".join(f"Note {n}: the quick brown fox jumps over {n * 7} dogs.\n" for n in range(450))
READ = calls("read_file", path="notes.txt")


async def test_a_shortened_prompt_is_named_and_the_next_request_fits(scenario):
    def like_ollama(request):
        if len(request.data) // 4 > 4096:
            return says("", usage=(21, 5)) + calls("write_file", path="lost.txt", content="")
        return says("It is about a fox.")

    run = await scenario(
        files={"notes.txt": NOTES},
        mode="full",
        prompt="What are the notes about?",
        model={"step": [READ, like_ollama, like_ollama], "summary": says("Read the notes.")},
    )

    assert "context window is probably 4,096 tokens" in run.transcript
    assert "What are the notes about?" in run.model.last_request.text
    assert "It is about a fox." in run.text
    assert list(run.files) == ["notes.txt"]


@pytest.mark.parametrize(
    ("notes", "tokens"),
    [(NOTES, 4500), ("".join(f"{n}{' ' * 70}{'=' * 70}\n" for n in range(200)), 2200)],
    ids=["a thrifty tokenizer", "runs of one character"],
)
async def test_a_low_but_honest_count_is_believed(scenario, notes, tokens):
    script = [READ, says("Foxes.", usage=(tokens, 2))]
    run = await scenario(files={"notes.txt": notes}, prompt="What is it about?", model=script)

    assert run.outcome == "no_changes"
    assert "context window" not in run.transcript


@pytest.mark.parametrize(
    ("last", "now", "window"),
    [
        (None, Count(5000, 21), 4096),
        (None, Count(3500, 21), 2048),
        (None, Count(9000, 2048), 2048),
        (None, Count(30_000, 8000), 8192),
        (Count(4000, 3900), Count(6000, 3800), 4096),
        (Count(20_000, 20_000), Count(45_000, 900), 20_000),
        (Count(4000, 3900), Count(6000, 5800), None),
        (Count(9000, 9000), Count(3000, 2900), None),  # After compaction.
        (Count(4000, 9000), Count(4600, 4500), None),  # Earlier reasoning was left out.
        (Count(1500, 10), Count(9000, 10), None),  # A server that does not count.
        (None, Count(1500, 100), None),  # No window is that small.
    ],
)
def test_the_window_that_the_counts_point_to(last, now, window):
    assert (likely_window(now, last) if was_shortened(now, last) else None) == window
