"""Seeded damage to what our parsers read. `ACP_AGENT_TEST_FUZZ=100` does a hundred times as much.

Patches, front matter and calls in text have their property tests beside their other tests.
"""

import json
import os
import random
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import anyio
import httpx
import pytest

from acp_server.acp.rpc import RpcConnection
from acp_server.config.models import ModelSettings
from acp_server.core.effects import Read, Run
from acp_server.core.errors import ModelError
from acp_server.core.json_text import DEEPEST, parse_json
from acp_server.core.messages import AssistantMessage
from acp_server.core.model import ModelInfo, Request
from acp_server.journal import codec
from acp_server.models import bodies
from acp_server.models.failures import Transient, failure
from acp_server.models.framing import Framing
from acp_server.models.stream import read_reply
from acp_server.models.wire import Draft, Served
from acp_server.policy.rules import parse_rule, touches
from acp_server.verify.reports import Report, Suite
from acp_server.verify.runners import DRIVERS
from tests.models.support import WIRES, user
from tests.rig import calls, says, thinks
from tests.rig.model import ScriptedModel

ROUNDS = 300 * int(os.environ.get("ACP_AGENT_TEST_FUZZ", 1))
ODD = [
    *("null", "true", "0", "-1", "1.5", "1e999", "NaN", "9" * 400, '""', '"x"', '"\\ud83d"'),
    *("[]", "{}", "[null]", "[[]]", '{"type": 1}', "[" * 90 + "]" * 90, "[" * 950 + "]" * 950),
]


def places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def reshaped(text, rng):
    """JSON in which one value has gone, or is of another kind."""
    value = json.loads(text)
    holder, key = rng.choice(list(places(value)))
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = "ODD"
    return json.dumps(value).replace('"ODD"', rng.choice(ODD))


def damaged(data, rng):
    """One line's JSON is reshaped, or some bytes are dropped, doubled or replaced."""
    lines = data.split(b"\n")
    objects = [n for n, line in enumerate(lines) if line.endswith(b"}") and b'{"' in line]
    if objects and rng.random() < 0.7:
        label, brace, rest = lines[number := rng.choice(objects)].partition(b"{")
        lines[number] = label + reshaped(brace + rest, rng).encode()
        return b"\n".join(lines)
    start = rng.randrange(len(data))
    end = start + rng.choice([0, 1, 5, 50, len(data)])
    return data[:start] + rng.choice([b"", rng.randbytes(3), data[start:end] * 2]) + data[end:]


def nested(depth):
    return "[" * depth + "]" * depth


def test_json_is_taken_up_to_the_stated_depth():
    assert json.dumps(parse_json(nested(DEEPEST))) == nested(DEEPEST)
    for depth in (DEEPEST + 1, 10**6):
        with pytest.raises(ValueError, match="more than 100 levels"):
            parse_json(nested(depth))


async def test_any_line_gets_at_most_one_answer_in_strict_json():
    request = {"jsonrpc": "2.0", "id": 7, "method": "echo", "params": {"a": [1, {"b": "c"}]}}
    cancel = {"jsonrpc": "2.0", "method": "$/cancel_request", "params": {"requestId": 7}}
    answer = {"jsonrpc": "2.0", "id": 1, "error": {"code": 1, "message": "No"}}
    rng = random.Random(0)

    async def echo(_, params):
        return params

    async def exchange(line):
        async def lines():
            yield line
            yield json.dumps(request | {"id": "last"}).encode()

        sent = []
        async with anyio.create_task_group() as tasks:
            await RpcConnection(SimpleNamespace(put=sent.append)).listen(lines(), echo, tasks)
        return [parse_json(frame) for frame in sent]

    for _ in range(ROUNDS):
        line = damaged(json.dumps(rng.choice([request, request, cancel, answer])).encode(), rng)
        *answers, last = await exchange(line)
        assert (last["id"], last["result"]) == ("last", request["params"]), line
        assert len(answers) <= 1, line
        assert all(("result" in each) != ("error" in each) for each in answers), line
        assert answers or b'"id": 7, "method": "echo"' not in line, line


def streamed(api):
    reply = (
        thinks("Hm, é.") + says("Look 😀.") + calls("grep", pattern="a") + calls("todo", items=[])
    )
    body = bodies.write(Request("", (user("Go"),)), "m", served(api), ModelSettings())
    with ScriptedModel(reply, wire=WIRES[api]) as model:
        return body, httpx.post(model.origin + model.wire.PATH, json=body, trust_env=False).content


def served(api):
    return Served("m", api, ModelInfo(8192, "", 1024))


async def read(api, body, data, rng):
    async def pieces():
        rest = data
        while rest:
            size = rng.choice([1, 7, 300, 5000])
            yield rest[:size]
            rest = rest[size:]

    async def listen(_):
        pass

    draft, response = Draft(body), SimpleNamespace(aiter_bytes=pieces, headers={})
    server = SimpleNamespace(failure=lambda s, text, h: failure(s, json.loads(text), h, "host"))
    server.server = SimpleNamespace(setting="`base_url`")
    await read_reply(response, server, bodies.ADAPTERS[api], draft, listen)
    return draft.message("m")


def substance(reply):
    return reply.text, reply.reasoning, [(c.name, json.loads(c.arguments)) for c in reply.calls]


@pytest.mark.parametrize("api", WIRES)
async def test_a_stream_that_ends_at_any_byte_is_whole_or_tried_again(api):
    body, data = streamed(api)
    rng = random.Random(0)
    whole, kept = substance(await read(api, body, data, rng)), 0
    assert (whole[0], len(whole[2])) == ("Look 😀.", 2)

    for end in range(len(data)):
        with suppress(Transient):
            assert substance(await read(api, body, data[:end], rng)) == whole, data[:end]
            kept += 1
    assert 0 < kept < len(data) / 2


@pytest.mark.parametrize("api", WIRES)
async def test_a_damaged_stream_fails_clearly_or_can_be_stored_and_sent_back(api):
    body, data = streamed(api)
    rng = random.Random(0)
    for _ in range(ROUNDS):
        try:
            reply = await read(api, body, damaged(data, rng), rng)
        except ModelError:
            continue
        stored = codec.decode(codec.encode(reply), AssistantMessage)
        request = Request("", (user("Go"), stored))
        json.dumps(bodies.write(request, "m", served(api), ModelSettings()), allow_nan=False)


@pytest.mark.parametrize(
    "line", [b"data: {}}\n\n" * 1000, b"x" * 2**20, b"x" * 2**20 + b"\n"], ids=len
)
def test_an_event_without_end_is_given_up(line):
    framing = Framing()
    with pytest.raises(Transient):
        for _ in range(70):
            framing.feed(line)


def as_lines(*events):
    return "".join(f"{json.dumps(event)}\n" for event in events)


REPORTS = {
    "pytest": as_lines({"name": "a.py::b", "status": "failed", "detail": "No"}, {"end": True}),
    "jest": as_lines(
        {"file": "a.js", "titles": ["a", "b"], "status": "failed", "detail": "No"}, {"end": True}
    ),
    "ava": "TAP version 13\nnot ok 1 - a\n  ---\n  message: No\n  ...\n1..1\n",
    "ctest": "1/1 Test #1: a ...***Failed    0.00 sec\nNo\n\n0% tests passed",
    "go": as_lines(
        {"Action": "run", "Package": "p", "Test": "TestA"},
        {"Action": "output", "ImportPath": "p", "Test": "TestA", "Output": "No\n"},
        {"Action": "fail", "Package": "p", "Test": "TestA"},
    ),
    "cargo": (
        "   Running unittests (target/deps/a-1f)\n\nrunning 1 test\ntest b ... FAILED\n\n"
        "---- b stdout ----\nNo\nfailures:\n\ntest result: FAILED."
    ),
    "plain": (
        '<?xml version="1.0" encoding="utf-8"?><testsuite>'
        '<testcase classname="a" name="b"><failure message="No"/></testcase></testsuite>'
    ),
}


@pytest.mark.parametrize("runner", REPORTS)
def test_a_damaged_test_report_is_still_a_report(runner):
    def report(text):
        driver = DRIVERS[runner](Suite(runner, "run"))
        assert isinstance(driver.shown(text), str)
        return driver.report(text, [text], 1)

    rng = random.Random(0)
    assert "No" in str(report(REPORTS[runner]).details)
    for _ in range(ROUNDS):
        text = damaged(REPORTS[runner].encode(), rng).decode(errors="replace")
        assert codec.decode(codec.encode(found := report(text)), Report) == found, text


def test_any_rule_is_refused_with_a_cause_or_can_be_matched():
    rng, root = random.Random(0), Path("/project")
    pieces = [*"*?[]!^-\\/.~:( )#\n\0é", "**", "//", "..", "domain:", "git", "[z-a]", "*a" * 40]
    effects = [("shell", Run("git " + "a" * 200)), ("read_file", Read(root / ("a" * 200)))]
    accepted = 0
    for _ in range(ROUNDS):
        tool = rng.choice(["Bash", "Read", "Edit", "WebFetch", "mcp__a", "*"])
        text = f"{tool}({''.join(rng.choices(pieces, k=rng.randint(0, 6)))})"
        try:
            rule = parse_rule(text, rng.choice(["allow", "deny"]), "settings", root, root)
        except ValueError as error:
            assert str(error), text
            continue
        accepted += 1
        assert {touches(rule, name, effect) for name, effect in effects} <= {True, False}, text
    assert accepted > ROUNDS / 4
