import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acp_server.core.messages import AssistantMessage, Text, Todo, ToolCall, ToolResult, UserMessage
from acp_server.core.tokens import message_tokens, shares
from acp_server.features.compaction.brief import BriefContents, brief
from acp_server.features.compaction.facts import runs_tests
from acp_server.features.compaction.shrinking import masked, size, squeezed, tail_start


def exchange(call_id, text, name="read_file", status="ok"):
    call = ToolCall(call_id, name, "{}")
    return [AssistantMessage(calls=(call,)), ToolResult(call_id, name, text, status)]


@pytest.mark.parametrize(
    ("total", "wants", "weights", "expected"),
    [
        (100, [10, 20], [1, 1], [10, 20]),
        (100, [10, 500, 500], [1, 1, 2], [10, 30, 60]),
        (-5, [10], [1], [0]),
    ],
)
def test_shares(total, wants, weights, expected):
    assert shares(total, wants, weights) == expected


def test_a_long_summary_cannot_crowd_out_the_facts():
    facts = BriefContents(
        requests=("Port the parser.\n  Keep   the API.", "Use tabs"),
        todos=(Todo("Port the lexer", "in_progress"),),
        changed=("lexer.py",),
        tests="1 failed",
        carried=("Running: npm start",),
        summary="word " * 5000,
    )

    text = brief(facts, 400).text

    for fact in (*facts.requests, "Port the lexer", "lexer.py", "1 failed", "npm start"):
        assert fact in text


def test_among_too_many_requests_the_goal_and_the_constraints_stay():
    chatter = [f"How far along is part {number} by now?" for number in range(300)]
    goal = "Rewrite the importer. " * 20
    requests = ("Hello", "Never touch vendor/.", goal, *chatter)

    text = brief(BriefContents(requests, goal), 600).text

    assert all(words in text for words in (goal, "Never touch vendor/.", chatter[-1]))
    assert "more are in the history" in text


def test_a_request_that_cannot_fit_keeps_its_ends_and_its_constraints():
    log = "A line of the log.\n" * 500
    request = f"Fix this crash.\n{log}Don't change the schema.\n{log}Thanks!"

    text = brief(BriefContents((request,), request), 300).text

    assert all(words in text for words in ("Fix this crash", "Don't change the schema", "Thanks!"))


texts = st.builds(str.__mul__, st.sampled_from(["no ", "word. ", "日本語"]), st.integers(1, 900))


@settings(max_examples=60, deadline=None)
@given(st.lists(texts, max_size=30), texts, st.integers(300, 3000))
def test_a_brief_stays_within_its_room(requests, other, tokens):
    todos = tuple(Todo(text, "pending") for text in requests)
    facts = BriefContents(
        tuple(requests), "", todos, tuple(requests), other, (other,), other, (other,)
    )

    assert message_tokens(brief(facts, tokens)) <= tokens + 20


def test_masking_spares_what_cannot_be_fetched_again():
    long = "x" * 1000
    messages = [
        *exchange("read", long),
        *exchange("tests", long, "shell"),
        *exchange("report", long, "subagent"),
        *exchange("refusal", long, "edit_file", "rejected"),
        *exchange("newest", long),
    ]

    after = masked(messages, tail_start(messages, 0), spared=["tests"])

    assert [new.call_id for old, new in zip(messages, after, strict=True) if old != new] == ["read"]


def test_a_tail_never_begins_between_a_call_and_its_result():
    messages = [m for number in range(5) for m in exchange(str(number), "x" * 100)]

    assert {tail_start(messages, tokens) for tokens in range(400)} == {0, 2, 4, 6, 8}


def test_squeezing_cuts_results_before_the_users_words():
    messages = [*exchange("a", "x" * 9000), UserMessage((Text("Stop and explain. " * 40),))]

    after = squeezed(messages, 500)

    assert size(after) <= 500
    assert after[-1] == messages[-1]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("python -m pytest -q tests", True),
        ("cd web && npm run test", True),
        ("scripts/test", True),
        ("go test ./...", True),
        ("cat pytest.ini", False),
        ("ls src/tests", False),
        ("test -f a.py", False),
    ],
)
def test_which_commands_run_tests(command, expected):
    assert runs_tests(command) == expected
