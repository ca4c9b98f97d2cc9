import sys

import pytest

from acp_server.features.mcp.mending import with_structured
from tests.rig import calls, says

SLOPPY = """
import json, sys
tools = [
    {"name": "empty", "inputSchema": {}},
    {"name": "bare", "description": None, "outputSchema": {"type": "array"}},
    {"name": "odd", "inputSchema": {"properties": {"a": True}, "required": True}},
    {"description": "No name"},
]
info = {"capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
answers = {
    "initialize": info | {"protocolVersion": "2025-06-18"},
    "tools/list": {"tools": tools},
    "tools/call": {"content": [{"type": "text", "text": "One"}], "structuredContent": {"id": 7}},
}
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        answer = {"jsonrpc": "2.0", "id": asked["id"], "result": answers[asked["method"]]}
        print(json.dumps(answer), flush=True)
"""


async def test_sloppy_schemas_cost_no_tool_and_structured_content_is_kept(scenario):
    server = {"name": "s", "command": sys.executable, "args": ["-c", SLOPPY], "env": []}
    steps = [calls(f"mcp__s__{name}") for name in ("empty", "bare", "odd")]
    run = await scenario(
        settings="mcp_wait = 90",
        mode="full",
        mcp_servers=[server],
        prompt="Go",
        model=[*steps, says("Ok")],
    )

    assert run.model.tool_results == ['One\n{"id": 7}'] * 3


@pytest.mark.parametrize(
    ("text", "structured"),
    [("a", None), ("a", {"result": "a"}), ("7", {"result": 7}), ('{\n"a": 1}', {"a": 1})],
)
def test_structured_content_that_repeats_the_text_is_not_sent_twice(text, structured):
    assert with_structured(text, structured) == text
