"""Walking through earlier prompts loses nothing that was typed."""

from acp_server.terminal.history import PromptHistory


def test_a_draft_and_edits_outlast_the_walk_through_earlier_prompts(tmp_path, monkeypatch):
    monkeypatch.setenv("ACP_AGENT_HOME", str(tmp_path))
    history = PromptHistory(tmp_path)
    history.add("one")
    history.add("two")

    assert history.step(-1, "draft") == "two"
    assert history.step(-1, "two, edited") == "one"
    assert history.step(1, "one") == "two, edited"
    assert history.step(-1, "two, edited") == "one"
    history.add("one")

    assert PromptHistory(tmp_path).latest_first() == ["one", "two, edited", "draft", "two"]
