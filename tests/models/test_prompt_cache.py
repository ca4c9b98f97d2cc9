"""Each request of a session extends the one before, so that the server's cache holds."""

import json
import re
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from acp_server.core.model import ToolSpec
from tests.models.support import READ, WIRES, results, user
from tests.models.test_hosted import fits, official_type
from tests.rig import calls, fails, says, thinks

MODELS = {"messages": "claude-sonnet-5-5", "responses": "gpt-6.2-sol", "chat": "scripted"}
SHOP = {
    "name": "shop",
    "command": sys.executable,
    "args": [str(Path(__file__).parents[1] / "features/mcp/server.py"), "stdio"],
    "env": [{"name": "MORE_TOOLS", "value": "100"}],
}
ADD = ToolSpec("mcp__shop__add", "Add.", {"type": "object", "properties": {}})


def prompt(request):
    """What the server caches, in its order and without the marks that move."""
    body = json.loads(re.sub(rb',"cache_control":\{"type":"ephemeral"\}', b"", request.data))
    start = [body.get(field) for field in ("tools", "system", "instructions")]
    return [*start, *body.get("messages", ()), *body.get("input", ())]


def extends(earlier, later):
    return prompt(later)[: len(prompt(earlier))] == prompt(earlier)


@pytest.mark.parametrize("api", MODELS)
async def test_only_compaction_changes_the_start_of_a_long_session(scenario, model, api):
    model.wire = WIRES[api]
    can_add_tools = api != "chat"
    think = thinks("Hm.")
    run = await scenario(
        settings=f'api = "{api}"\nmcp_wait = 90\n',
        env={"ACP_AGENT_MODEL": MODELS[api]},
        mode="auto",
        files={"a.py": "def f():\n    return 1\n", "lib/AGENTS.md": "Be brief.", "lib/b.py": ""},
        mcp_servers=[SHOP] if can_add_tools else [],
        permissions="allow_once",
        prompt="Look around",
        model=[
            think + calls("find_tools", query="outline"),
            think + calls("outline", path="a.py") + calls("read_file", path="lib/b.py"),
            think + calls("shell", command="true", background=True),
            think + calls("remember", note="The tests need no network."),
            think + calls("write_file", path="notes.txt", content="Seen.\n"),
            says("Seen."),
        ],
    )
    if can_add_tools:
        await run.prompt(
            "Add two numbers",
            model=[
                think + calls("find_tools", query=ADD.name) + calls("read_file", path="a.py"),
                think + calls(ADD.name, a=2),
                think + calls(ADD.name, a=3) + calls("find_tools", query=ADD.name),
                says("Added."),
            ],
        )
        assert [ADD.name in r.tools for r in model.requests[5:8]] == [False, False, True]
    (run.root / "a.py").write_text("def f():\n    return 2\n")
    await run.prompt("And now?", model=[think + calls("list_files"), says("Changed.")])
    before = list(model.requests)
    await run.prompt("/compact", model={"summary": says("Looked around.")})
    await run.prompt("Go on", model=[think + calls("read_file", path="a.py"), says("Done.")])

    breaks = [n for n, pair in enumerate(pairwise(model.requests), 1) if not extends(*pair)]
    assert breaks == [len(before)]
    assert before[-1].data.count(b"Hm.") >= 6, "Earlier thinking was dropped."
    assert (ADD.name in model.last_request.tools) == can_add_tools
    if can_add_tools:
        assert fits(before[-1].body, official_type(api))


@pytest.mark.parametrize(
    ("api", "word"), [("messages", "defer_loading"), ("responses", "additional_tools")]
)
async def test_a_server_that_cannot_add_a_tool_later_gets_it_with_the_others(connect, api, word):
    steps = calls("find_tools", query="add"), fails(400, f"Unknown: {word}"), says("Done.")
    client = connect(api, *steps, name=MODELS[api])
    found = await client.ask()

    history, loads = (user("Hello"), found, *results(found)), {found.calls[0].id: (ADD.name,)}
    await client.ask(*history, tools=(READ, ADD), deferred=(ADD,), loads=loads)

    assert [word in r.data.decode() for r in client.server.requests[1:]] == [True, False]
    assert [tool["name"] for tool in client.sent["tools"]] == [READ.name, ADD.name]


@pytest.mark.parametrize(("name", "marked"), [("gpt-5.5", False), ("gpt-5.6", True)])
async def test_sessions_share_the_system_prompt_on_newer_gpts(connect, name, marked):
    client = connect("responses", says("Hi."), name=name)

    await client.ask()

    assert ("prompt_cache_breakpoint" in str(client.sent["input"][0])) == marked
    assert (client.server.last_request.system, "instructions" in client.sent) == (
        "Be careful.",
        not marked,
    )
