import json
import random

import pytest

from acp_server.core.errors import ToolError
from acp_server.core.messages import ToolCall
from acp_server.features.planning import SetTodos
from acp_server.features.small_models.repairs import repaired
from acp_server.tools.edit_file import EditFile
from acp_server.tools.function_edits import with_functions
from acp_server.tools.read_file import ReadFile
from tests.rig import calls, calls_raw, cut_off, endless, fails, says, thinks
from tests.rig.leaks import FORMS, awkward_text

FILES = {"app.py": "retries = 1\n"}
CHANGE = {"path": "app.py", "old_text": "1", "new_text": "3"}
LEAK = FORMS["hermes"]("edit_file", CHANGE)
EDIT = "EDIT app.py\n```python\nretries = 1\n```\n```python\nretries = 3\n```\n"
TEXT = 'tool_format = "text"'


@pytest.mark.parametrize("form", ["hermes", "qwen", "gpt-oss"])
async def test_a_leaked_call_is_asked_about_and_not_shown_as_prose(scenario, form):
    script = [says("I will edit it.\n" + FORMS[form]("edit_file", CHANGE)), says("Done.")]
    run = await scenario(files=FILES, prompt="Go", model=script, permissions=["allow_once"])

    assert run.questions[0].diffs[0]["newText"] == "retries = 3\n"
    assert "old_text" not in run.transcript
    sent_back = run.model.last_request.body["messages"][2]
    assert sent_back["content"] == "I will edit it."
    assert json.loads(sent_back["tool_calls"][0]["function"]["arguments"]) == CHANGE


async def test_an_echoed_result_is_no_answer_and_no_call(scenario):
    echo = f"<tool_response>\n{LEAK}\n</tool_response>\n"
    script = [says(echo), says(f"{echo}It is 1.")]
    run = await scenario(files=FILES, mode="full", prompt="How many?", model=script)

    assert "tool_response" not in run.transcript
    assert "It is 1." in run.text
    assert run.files == FILES


async def test_a_quoted_call_is_shown_and_not_run(scenario):
    explanation = f"Qwen writes:\n```\n{LEAK}\n```\nThat is all."
    run = await scenario(files=FILES, mode="full", prompt="How?", model=[says(explanation)])

    assert explanation in run.text
    assert run.files == FILES


@pytest.mark.parametrize(
    "reply",
    [
        thinks(f"Edit it.\n{LEAK}"),
        says(f"<think>Hm.</think>{LEAK}"),
        says(LEAK) + calls("edit_file", **CHANGE),
    ],
    ids=["in the reasoning", "after reasoning in the text", "parsed as well"],
)
async def test_a_call_in_an_odd_place_runs_once(scenario, reply):
    run = await scenario(files=FILES, mode="auto", prompt="Go", model=[reply, says("Done.")])

    assert run.model.tool_results == ["Edited app.py."]
    assert run.text.strip() == "Done."


@pytest.mark.parametrize(
    ("reply", "settings", "outcome"),
    [
        (cut_off(says(LEAK)), "", "truncated"),
        (cut_off(says(EDIT)), TEXT, "truncated"),
        (says(f"<think>I could call\n{LEAK}\nbut no.</think>"), "", "empty"),
        (endless(says(LEAK + "\n")), "", "degenerate"),
    ],
)
async def test_the_guards_see_calls_in_text(scenario, reply, settings, outcome):
    run = await scenario(files=FILES, mode="full", settings=settings, prompt="Go", model=reply)

    assert (run.outcome, run.files) == (outcome, FILES)


async def test_what_is_certain_is_mended_and_the_rest_gets_the_schema(scenario):
    script = [
        calls_raw("Edit", "{file_path: '/home/user/app.py', old_string: '1', new_string: '3',}"),
        calls_raw("write_file", '{"path": "app.py", "content": "retr'),
        calls("write_file", path="app.py", content="x = 1\n", append=True),
        says("Done."),
    ]
    run = await scenario(files=FILES, mode="auto", prompt="Go", model=script)

    assert run.files == {"app.py": "retries = 3\n"}
    assert ['"required"' in result for result in run.model.tool_results] == [False, True, True]


async def test_a_server_without_tools_gets_the_text_protocol(scenario, model):
    model.window = 8192
    script = [
        fails(400, "scripted does not support tools"),
        says("READ app.py"),
        says("Now I change it.\n" + EDIT),
        says("Done."),
    ]
    run = await scenario(files=FILES, prompt="Go", model=script, permissions=["allow_once"])

    assert run.files == {"app.py": "retries = 3\n"}
    assert "EDIT" not in run.text
    _, first, second, third = model.requests
    assert len(first.data) < 2500
    assert "retries = 1" in second.texts("user")[-1]
    assert third.messages[: len(second.messages)] == second.messages
    assert (third.tools, third.tool_results) == ([], [])


async def test_a_model_that_invents_the_result_is_cut_short(scenario):
    invention = "".join(f"Line {n} of the file says so.\n" for n in range(20))
    script = [endless(says(f"READ app.py\n{invention}")), says("It is 1.")]
    run = await scenario(files=FILES, settings=TEXT, prompt="How many?", model=script)

    assert "says so" not in run.transcript + run.model.last_request.text
    assert "retries = 1" in run.model.last_request.text


async def test_a_line_inside_a_leaked_call_is_no_action(scenario):
    docker = {"path": "Dockerfile", "content": "FROM debian\nRUN touch oops\n"}
    script = [says(FORMS["qwen"]("write_file", docker)), says("Done.")]
    run = await scenario(mode="full", settings=TEXT, prompt="Go", model=script)

    assert run.files == {"Dockerfile": docker["content"]}


SCHEMAS = {tool.name: tool.spec.parameters for tool in (ReadFile(), EditFile(), SetTodos())} | {
    "shell": {"properties": {"command": {"type": "string"}}},
    "mcp__db__query": {"properties": {"rows": {"type": "integer"}, "sql": {"type": "string"}}},
    "mcp__db__search": {},
    "mcp__web__search": {},
}


@pytest.mark.parametrize(
    ("name", "given", "meant", "arguments"),
    [
        ("functions.ReadFile", {"filePath": "a"}, "read_file", {"path": "a"}),
        ("read_file<|channel|>json", {"arguments": {"path": "a"}}, "read_file", {"path": "a"}),
        ("read_file", '{"path": "a"}', "read_file", {"path": "a"}),
        ("bash", {"cmd": ["sh", "-c", "a b"]}, "shell", {"command": "sh -c 'a b'"}),
        ("query", {"rows": "5", "sql": "5"}, "mcp__db__query", {"rows": 5, "sql": "5"}),
        (
            "TodoWrite",
            {"todos": '[{"content": "a", "status": "done"}]'},
            "todo",
            {"items": [{"text": "a", "status": "completed"}]},
        ),
    ],
)
def test_repairs(name, given, meant, arguments):
    call = repaired(ToolCall("1", name, json.dumps(given)), SCHEMAS)
    assert (call.name, json.loads(call.arguments)) == (meant, arguments)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("read_file", '{ "path":"é" }'),
        ("read_file", '{"file": "a", "filename": "b"}'),
        ("read_file", '{"path": "a", "file": "b"}'),
        ("read_file", '{"path": "a"'),
        ("shell", '{"command": ["ls", "pwd"]}'),
        ("search", "{}"),
        ("delete_file", '{"file": "a"}'),
    ],
)
def test_what_is_sound_or_in_doubt_is_left_alone(name, arguments):
    call = ToolCall("1", name, arguments)
    assert repaired(call, SCHEMAS) == call


CALC = "import os\n\ndef add(a, b):\n    # Both\n    return a - b\n\ndef double(x):\n    return x\n"
ADD = "def add(a, b):\n    return a + b\n"


@pytest.mark.parametrize("keyword", ["EDIT", "WRITE"])
async def test_a_file_is_shown_before_it_is_changed_and_a_function_is_spliced(scenario, keyword):
    block = f" calc.py\n```python\n{ADD}```"
    script = [says(keyword + block), says(f"EDIT{block}"), says("Done.")]
    run = await scenario(
        files={"calc.py": CALC}, mode="auto", settings=TEXT, prompt="Go", model=script
    )

    assert run.model.requests[1].texts("user")[-1] == f"Result of READ:\n{CALC.rstrip()}"
    assert run.files == {"calc.py": CALC.replace("a - b", "a + b")}


async def test_the_example_is_not_copied_into_the_project(scenario):
    script = [
        says(f"EDIT hi.py\n```\n{ADD}```"),
        says(f"EDIT new.py\n```\n{ADD}```"),
        says("Done."),
    ]
    run = await scenario(mode="auto", settings=TEXT, prompt="Create new.py", model=script)

    assert run.files == {"new.py": ADD}


def test_a_method_gets_its_new_docstring():
    source = "class A:\n    def f(self):\n        return 1\n"
    after = with_functions("a.py", source, 'def f(self):\n    """One."""\n    return 1\n')
    assert after == source.replace("return", '"""One."""\n        return')


def test_a_block_may_repeat_the_rest_of_the_file():
    fixed = CALC.replace("a - b", "a + b").replace("return x", "return 2 * x")
    assert with_functions("calc.py", CALC, fixed) == fixed


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("import sys\n" + ADD, "no other new code"),
        ("    return a + b\n", "whole functions"),
        (ADD.replace("add", "plus"), "It has: add, double"),
        (ADD.replace("+", "-"), "as it already is"),
    ],
)
def test_a_block_that_cannot_be_spliced_whole_changes_nothing(code, problem):
    with pytest.raises(ToolError, match=problem):
        with_functions("calc.py", CALC, code)


async def test_a_small_model_is_shown_the_file_that_the_request_names(scenario, model):
    model.window = 8192
    run = await scenario(
        files=FILES | {"other.py": "secret = 1\n"},
        settings=TEXT,
        prompt="How many retries are in app.py, or in gone.py?",
        model=[says("One.")],
    )

    assert run.model.last_request.text.endswith(
        "Result of READ:\nretries = 1\n\n"
        "Now, the request: How many retries are in app.py, or in gone.py?"
    )
    assert len(run.calls) == 1


async def test_a_file_that_the_request_quotes_is_not_read_again(scenario):
    run = await scenario(
        files={"calc.py": CALC},
        mode="auto",
        settings=f'{TEXT}\nprofile = "compact"',
        prompt=f"Mend calc.py:\n```\n{CALC}```",
        model=[says(f"EDIT calc.py\n```\n{ADD}```"), says("Done.")],
    )

    assert "Result of READ:\n" + CALC.splitlines()[0] not in run.model.last_request.text
    assert (len(run.calls), run.verdict["changed"]) == (1, ["calc.py"])


def test_repairing_any_call_twice_is_repairing_it_once():
    rng = random.Random(11)
    keys = ["path", "file", "cmd", "command", "todos", "content", "status", "rows"]

    def value(depth):
        plain = [awkward_text(rng), "done", "5", '["a"]', 5, None]
        nested = [lambda: [value(depth + 1)], lambda: fields(depth + 1)]
        return rng.choice(nested)() if depth < 3 and rng.random() < 0.4 else rng.choice(plain)

    def fields(depth):
        return {key: value(depth) for key in rng.sample(keys, rng.randint(0, 3))}

    for _ in range(2000):
        name = rng.choice([*SCHEMAS, "Bash", "TodoWrite", awkward_text(rng)])
        text = rng.choice([json.dumps, repr])(fields(0))[: rng.choice([None, None, -1])]
        once = repaired(ToolCall("1", name, text), SCHEMAS)
        assert repaired(once, SCHEMAS) == once, text


async def test_an_edit_in_text_is_held_to_the_rules_for_edit_file(scenario):
    run = await scenario(
        files={"calc.py": CALC},
        mode="full",
        settings=f'{TEXT}\npermissions.deny = ["edit_file"]',
        prompt="Go",
        model=[says("READ calc.py"), says(f"EDIT calc.py\n```\n{ADD}```"), says("I may not.")],
    )

    assert "Denied" in run.model.last_request.texts("user")[-1]
    assert run.model.last_request.texts("assistant")[-1] == f"EDIT calc.py\n```\n{ADD}```"
    assert run.files == {"calc.py": CALC}
