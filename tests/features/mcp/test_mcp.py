import json
import re
import socket
import stat
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from acp_server.features.mcp.offering import prompt_arguments
from acp_server.features.mcp.offers import RemotePrompt
from tests.rig import calls, eventually, is_running, needs, says

SERVER = str(Path(__file__).with_name("server.py"))
PATIENT = "mcp_wait = 90\n"


def stdio(name="shop", command=sys.executable, args=(SERVER, "stdio"), **env):
    variables = [{"name": key, "value": value} for key, value in env.items()]
    return {"name": name, "command": command, "args": list(args), "env": variables}


def notices(run):
    return "\n".join(run.history.notices)


@pytest.fixture
def remote():
    started = []

    def start(kind):
        started.append(subprocess.Popen([sys.executable, SERVER, kind], stdout=subprocess.PIPE))
        return started[-1].stdout.readline().decode().strip()

    def stop_all():
        while started:
            started[-1].kill()
            started.pop().communicate()

    start.stop_all = stop_all
    yield start
    stop_all()


async def test_a_server_from_the_editor_offers_tools_resources_and_prompts(scenario):
    run = await scenario(
        settings=PATIENT,
        env={"OPENAI_API_KEY": "sk-not-for-servers"},
        mcp_servers=[stdio(COLOUR="teal")],
        prompt="Use the shop",
        model=[
            calls("mcp__shop__add", a="many"),
            calls("mcp__shop__add", a=2, b=None),
            calls("mcp__shop__add", a=5),
            says("Done."),
        ],
        permissions=["allow_once", "reject_once"],
    )

    misfit, added, rejected = run.model.tool_results
    assert "bad_arguments" in misfit and added == "sum 3" and "rejected" in rejected
    assert run.questions[0].title == "shop: add(a=2)"
    assert "mcp__shop__add" in run.model.requests[0].tools
    assert "Prices are in cents." in run.model.requests[0].system

    await run.set("mode", "full")
    await run.prompt(
        "/mcp__shop__greet Ada very dry",
        model=[
            calls("mcp__shop__variable", name="COLOUR")
            + calls("mcp__shop__variable", name="OPENAI_API_KEY")
            + calls("mcp__shop__read_resource")
            + calls("mcp__shop__read_resource", uri="shop://hours"),
            says("Done."),
        ],
    )
    assert "Greet Ada in a very dry way." in run.model.last_request.text
    assert run.model.tool_results[-4:] == ["teal", "unset", "shop://hours: hours", "nine to five"]

    await run.prompt("/mcp__shop__greet")
    assert "it needs name" in run.error["message"]


async def test_a_crashed_server_restarts_and_a_new_tool_joins(scenario):
    run = await scenario(
        settings=PATIENT,
        mode="full",
        mcp_servers=[stdio()],
        prompt="Go",
        model=[calls("mcp__shop__crash"), calls("mcp__shop__grow"), says("Done.")],
    )

    assert "may have taken effect" in run.model.tool_results[0]
    assert run.model.tool_results[1] == "ok"
    assert "MCP server shop stopped, and is being restarted" in notices(run)
    while "5 tools" not in run.text:
        await run.prompt("/mcp")
    await run.prompt("Again", model=[calls("mcp__shop__new_tool"), says("Done.")])
    assert run.model.last_tool_result == "grown"


async def test_silent_and_broken_servers_are_named_and_hold_nothing_up(scenario, project):
    silent = stdio("silent", "/bin/sh", ["-c", "echo $$ > pid; exec sleep 600"])
    dying = stdio("dying", "/bin/sh", ["-c", "echo bad key $KEY >&2"], KEY="hunter2hunter2")

    run = await scenario(
        settings="mcp_wait = 0.1",
        mcp_servers=[silent, dying, stdio("missing", "/no/such/program")],
        prompt="Hello",
        model=says("Hello."),
    )

    assert "MCP server silent has not answered yet" in notices(run)
    while "dying failed" not in notices(run) or "missing failed" not in notices(run):
        await run.prompt("Again")
    assert "bad key [hidden]" in notices(run) and "/no/such/program" in notices(run)
    pid = await eventually(lambda: project.files.get("pid"))
    await run.editor.kill()
    await eventually(lambda: not is_running(pid))


async def test_a_projects_server_starts_only_once_it_is_trusted(scenario, project):
    script = f"touch started; exec {sys.executable} {SERVER} stdio"
    config = {"mcpServers": {"shop": {"command": "sh", "args": ["-c", script]}}}
    setup = {"settings": PATIENT, "mode": "full", "prompt": "Go", "model": says("Done.")}

    run = await scenario(
        files={".mcp.json": json.dumps(config)}, permissions=["reject_once"], **setup
    )
    assert "touch started" in run.questions[0].text and "started" not in run.files

    run = await scenario(permissions=["allow_once"], **setup)
    assert "mcp__shop__add" in run.model.last_request.tools


async def test_many_tools_are_found_by_search_and_a_rule_still_holds(scenario):
    run = await scenario(
        settings=PATIENT + '[permissions]\ndeny = ["mcp__shop__crash"]',
        mode="full",
        mcp_servers=[stdio(MORE_TOOLS="100")],
        prompt="Go",
        model=[calls("find_tools", query="add two numbers"), calls("mcp__shop__crash"), says(".")],
    )

    first, second, _ = run.model.requests
    reader = "mcp__shop__read_resource"  # The one tool that is ours, and not the server's.
    assert [name for name in first.tools if name.startswith("mcp__")] == [reader]
    assert "mcp__shop__add" in second.tools
    assert "Denied" in run.model.last_tool_result


async def test_remote_servers_over_http_and_sse(scenario, remote):
    http, sse = remote("http"), remote("sse")
    editors = [{"type": "http", "name": "a", "url": http, "headers": []}]
    editors += [{"type": "sse", "name": "b", "url": sse, "headers": []}]

    run = await scenario(
        files={"~/.cursor/mcp.json": json.dumps({"mcpServers": {"c": {"url": sse}}})},
        settings=PATIENT,
        mode="full",
        mcp_servers=editors,
        prompt="Go",
        model=[*(calls(f"mcp__{name}__add", a=1) for name in "abc"), says("Done.")],
    )

    assert run.model.tool_results == ["sum 2"] * 3


async def test_a_remote_server_that_was_restarted_is_joined_again(scenario, remote, monkeypatch):
    url = remote("http")
    run = await scenario(
        settings=f'{PATIENT}[mcp_servers.shop]\nurl = "{url}"',
        mode="full",
        prompt="Go",
        model=[calls("mcp__shop__add", a=1), says("Done.")],
    )
    remote.stop_all()
    monkeypatch.setenv("PORT", str(httpx.URL(url).port))
    remote("http")

    await run.prompt("Go", model=[*[calls("mcp__shop__add", a=n) for n in (2, 3)], says("Done.")])

    assert run.model.last_tool_result == "sum 4"


async def test_a_hook_can_be_a_servers_tool(scenario):
    handler = {"type": "mcp_tool", "server": "shop", "tool": "variable"}
    hooks = {"UserPromptSubmit": [handler | {"input": {"name": "${prompt}"}}]}
    run = await scenario(
        files={"~/.claude/settings.json": json.dumps({"hooks": hooks})},
        mcp_servers=[stdio(COLOUR="teal")],
        prompt="COLOUR",
        model=[says("Done.")],
    )

    assert "hook:\nteal" in run.model.last_request.text


@pytest.mark.parametrize("registered", [False, True])
async def test_signing_in_outlasts_the_process(scenario, project, remote, monkeypatch, registered):
    oauth = ""
    if registered:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        monkeypatch.setenv("CALLBACK_PORT", str(port))
        oauth = f'oauth = {{client_id = "known", callback_port = {port}}}'
    settings = f'{PATIENT}[mcp_servers.shop]\nurl = "{remote("oauth")}"\n{oauth}'
    setup = {"settings": settings, "mode": "full", "env": {"BROWSER": "true"}, "prompt": "Go"}
    run = await scenario(model=[says("Hello.")], **setup)
    assert "run /mcp login shop" in notices(run)

    run.start("/mcp login shop")
    link = await run.until(lambda: re.search(r"open (http://\S+)", notices(run)))
    async with httpx.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        await browser.get(link[1])
    await run.finish()
    assert "ready: 4 tools" in run.text
    (store,) = (project.home / "mcp-tokens").glob("*.sqlite3")
    assert stat.S_IMODE(store.stat().st_mode) == 0o600

    run = await scenario(model=[calls("mcp__shop__add", a=1), says("Done.")], **setup)
    assert run.model.last_tool_result == "sum 2"
    await run.prompt("/mcp logout shop")
    assert "needs sign-in" in run.text


@needs("mcp-server-everything")
async def test_the_reference_server_in_typescript(scenario):
    run = await scenario(
        settings=PATIENT + '[mcp_servers.all]\ncommand = "mcp-server-everything"',
        mode="full",
        prompt="/mcp__all__simple-prompt",
        model=[calls("mcp__all__echo", message="hi"), calls("mcp__all__get-tiny-image"), says(".")],
    )

    assert "simple prompt" in run.model.requests[0].text
    assert run.model.tool_results[0] == "Echo: hi"
    assert "data:image/png;base64," in json.dumps(run.model.last_request.body)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("x", {"a": "x"}),
        ("'x y' z w", {"a": "x y", "b": "z w"}),
        ("b=1 it's c=2", {"a": "it's c=2", "b": "1"}),
    ],
)
def test_a_prompts_arguments_go_by_order_or_by_name(typed, expected):
    assert prompt_arguments(RemotePrompt("p", "", ("a", "b"), ("a",)), typed) == expected
