"""The agent through a real LiteLLM proxy, with scripted providers behind it.

scripts/test-real-gateways runs these. Everything stays on loopback.
"""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from itertools import pairwise
from types import SimpleNamespace

import httpx
import pytest

from tests.models.test_gateways import NEEDS_RESPONSES
from tests.rig import ScriptedModel, calls, fails, messages, responses, says, thinks

pytestmark = [pytest.mark.real_gateway, pytest.mark.timeout(600)]

KEY = "sk-master-0123456789abcdef"
CLAUDE, GPT = "claude-sonnet-5-5", "gpt-5.6"
# Each keeps LiteLLM from fetching a file as it starts.
OFFLINE = "MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES"
FILES = {"a.txt": "one\n"}
WORK = [
    thinks("Look first.") + calls("read_file", path="a.txt"),
    thinks("Now edit.") + calls("edit_file", path="a.txt", old_text="one", new_text="two"),
    says("Done."),
]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("litellm")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ExitStack() as stack:
        claude = stack.enter_context(ScriptedModel(wire=messages))
        gpt = stack.enter_context(ScriptedModel(wire=responses))
        gpt.routes["/v1/chat/completions"] = fails(400, NEEDS_RESPONSES)
        routes = [
            (CLAUDE, f"anthropic/{CLAUDE}", claude.origin),
            (GPT, f"openai/{GPT}", gpt.url),
            ("our-gpt", "openai/not-yet-known", gpt.url),
        ]
        config = {
            "model_list": [
                {
                    "model_name": name,
                    "litellm_params": {"model": to, "api_base": at, "api_key": "up"},
                }
                for name, to, at in routes
            ],
            "router_settings": {"num_retries": 0, "disable_cooldowns": True},
            "general_settings": {"master_key": KEY},
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        env = {f"LITELLM_LOCAL_{name}": "True" for name in OFFLINE.split()}
        env |= {"PATH": os.environ["PATH"], "HOME": str(folder)}
        flags = f"--config config.yaml --host 127.0.0.1 --port {port} --telemetry False"
        log = stack.enter_context((folder / "log").open("w"))
        command = [os.environ["ACP_AGENT_TEST_LITELLM"], *flags.split()]
        proxy = stack.enter_context(
            subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        )
        stack.callback(proxy.kill)
        origin = f"http://127.0.0.1:{port}"
        while not is_up(origin):
            assert proxy.poll() is None, (folder / "log").read_text()
            time.sleep(0.2)
        yield SimpleNamespace(origin=origin, claude=claude, gpt=gpt)


def is_up(origin):
    with suppress(httpx.TransportError):
        return httpx.get(f"{origin}/health/liveliness", trust_env=False).is_success
    return False


def as_any_server(gateway, name, key=KEY):
    return {"ACP_AGENT_MODEL": name, "ACP_AGENT_BASE_URL": gateway.origin, "ACP_AGENT_API_KEY": key}


def as_anthropic(gateway):
    unset = {"ACP_AGENT_MODEL": None, "ACP_AGENT_BASE_URL": None}
    return unset | {"ANTHROPIC_BASE_URL": gateway.origin, "ANTHROPIC_AUTH_TOKEN": KEY}


async def work(scenario, provider, env, name):
    provider.log.clear()
    provider.script(WORK)
    settings = f'[models."{name}"]\nreasoning = "high"\nretries = 0\n'
    run = await scenario(files=FILES, mode="auto", env=env, settings=settings, prompt="Make it two")
    provider.check()
    assert (run.error, run.files) == (None, {"a.txt": "two\n"})
    return run


def last_usage(run):
    return [update for update in run.updates if update["sessionUpdate"] == "usage_update"][-1]


def unmarked(request):
    text = json.dumps([request.body[part] for part in ("tools", "system", "messages")])
    tools, system, turns = json.loads(text.replace(', "cache_control": {"type": "ephemeral"}', ""))
    return [tools, system, *turns]


@pytest.mark.parametrize("api", ["chat", "messages"])
async def test_claude_has_its_window_its_price_its_cache_and_its_thinking(scenario, gateway, api):
    chat = api == "chat"
    env = as_any_server(gateway, CLAUDE) if chat else as_anthropic(gateway)
    run = await work(scenario, gateway.claude, env, CLAUDE if chat else f"anthropic/{CLAUDE}")

    assert last_usage(run)["size"] >= 200_000
    assert last_usage(run)["cost"]["amount"] > 0
    requests = gateway.claude.requests
    assert [request.data.count(b"cache_control") for request in requests] == [2, 3, 3]
    for earlier, later in pairwise(map(unmarked, requests)):
        assert later[: len(earlier)] == earlier
    assert requests[-1].data.count(b'"signature"') == 2


@pytest.mark.parametrize("name", [GPT, "our-gpt"])
async def test_a_new_gpt_works_with_tools(scenario, gateway, name):
    await work(scenario, gateway.gpt, as_any_server(gateway, name), "unused")

    assert len(gateway.gpt.requests) == len(WORK)


async def test_an_overflow_is_recognised_through_it(cli, gateway):
    gateway.claude.script([fails(400, "prompt is too long: 1200000 tokens > 200000 maximum")])

    done = await cli("ask", "Hi", env=as_any_server(gateway, CLAUDE))

    assert "does not fit the model's window" in done.text


async def test_doctor_names_a_wrong_key(cli, gateway):
    done = await cli("doctor", env=as_any_server(gateway, CLAUDE, "sk-wrong-0123456789"))

    assert "refused the API key" in done.stdout
