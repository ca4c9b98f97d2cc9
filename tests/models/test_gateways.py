"""Well-known models behind gateways and clouds."""

import pytest

from acp_server.config import logs
from acp_server.config.settings import Settings
from acp_server.core.errors import ModelError, UsageError
from acp_server.models.keys import MASK, secret_variables
from tests.models.support import Client, choose, results, user
from tests.rig import ScriptedModel, calls, fails, messages, responses, says

KEY = "gateway-0123456789abcdef"
CLAUDE = "claude-sonnet-4-5"
NEEDS_RESPONSES = {
    "error": {
        "message": "Function tools with reasoning_effort are not supported for gpt-5.6 in "
        "/v1/chat/completions. Please use /v1/responses instead.",
        "param": "reasoning_effort",
    }
}


@pytest.mark.parametrize(
    ("name", "window", "priced"),
    [
        (CLAUDE, 200_000, True),
        (f"anthropic/{CLAUDE}", 200_000, True),
        (f"bedrock/us.anthropic.{CLAUDE}-20250929-v1:0", 200_000, True),
        ("azure/gpt-5.2", 272_000, True),
        ("claude-of-next-year", 200_000, False),
        ("our-own-model", 8192, False),
    ],
)
async def test_a_known_model_has_its_window_and_price_anywhere(connect, name, window, priced):
    client = connect("chat", says("Hi."), name=name)
    client.server.window = None

    reply = await client.ask()

    assert ((await client.open()).info.window, bool(reply.usage.cost)) == (window, priced)


@pytest.mark.parametrize("entry", [{"max_model_len": 4096}, {"meta": {"n_ctx": 4096}}])
async def test_an_engine_of_ones_own_has_no_price_whatever_the_name(connect, entry):
    client = connect("chat", says("Hi."), name=CLAUDE)
    client.server.routes["/v1/models"] = {"data": [{"id": CLAUDE, **entry}]}

    assert (await client.ask()).usage.cost is None
    assert (await client.open()).info.window == 4096
    assert b"cache_control" not in client.server.last_request.data


async def test_anthropics_variables_reach_its_gateway_and_nothing_else(pool, monkeypatch):
    with ScriptedModel([fails(400, f"No {KEY}2"), says("Hi.")], wire=messages) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.origin)
        monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token-0123456789")
        monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", f"X-Key: {KEY}2\r\n\nX-Via:http://a:1")
        with pytest.raises(ModelError, match=r"No \[key\]"):
            await Client(pool, server, {}).ask()
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        await Client(pool, server, {}).ask()

    by_token, by_key = (request.headers for request in server.requests)
    assert (by_token["Authorization"], by_token["x-api-key"]) == ("Bearer token-0123456789", None)
    assert (by_key["Authorization"], by_key["x-api-key"]) == (None, KEY)
    assert (by_key["X-Key"], by_key["X-Via"]) == (f"{KEY}2", "http://a:1")
    assert logs.without_keys(f"{KEY}2") == "[key]"
    assert "ANTHROPIC_CUSTOM_HEADERS" in secret_variables(Settings())
    assert choose("xai/grok").server.headers == ()


@pytest.mark.parametrize(
    "path", ["tools.0.custom.eager_input_streaming", "thinking.adaptive.display", "output_config"]
)
async def test_a_strict_gateway_gets_no_field_that_it_refuses(connect, path):
    field = path.rpartition(".")[2]
    strict = fails(400, f"{path}: Extra inputs are not permitted")
    client = connect("messages", provider="anthropic", name="claude-opus-5-5", reasoning="high")
    client.server.script(lambda request: strict if field in request.data.decode() else says("Hi."))

    await client.ask()
    await client.ask()

    assert (len(client.server.requests), client.sent["thinking"]["type"]) == (3, "adaptive")


@pytest.mark.parametrize("refusal", ["Unknown field cache_control", "content must be a string"])
async def test_claude_is_cached_on_any_chat_server_until_it_objects(connect, refusal):
    steps = calls("read_file", path="a"), fails(400, refusal), says("Done.")
    client = connect("chat", *steps, name="team-sonnet")

    reply = await client.ask()
    await client.ask(user("Hello"), reply, *results(reply))

    assert [request.data.count(b"cache_control") for request in client.server.requests] == [2, 3, 0]


@pytest.mark.parametrize(
    "refusal",
    [
        fails(400, NEEDS_RESPONSES),
        fails(404, "This model is only supported in v1/responses and not in v1/chat/completions."),
    ],
)
async def test_a_model_that_needs_responses_gets_it_from_then_on(connect, refusal):
    client = connect("responses", says("One."), says("Two."), name="gpt-5.6", reasoning="high")
    del client.settings["api"]
    client.server.routes["/v1/chat/completions"] = refusal

    assert [(await client.ask()).text for _ in range(2)] == ["One.", "Two."]

    assert sum(request.path.endswith("completions") for request in client.server.log) == 1
    assert client.sent["reasoning"] == {"effort": "high"}
    assert "Switching to the Responses API" in client.notices[0]


async def test_without_responses_it_goes_on_without_reasoning_and_says_so(connect):
    client = connect("chat", fails(400, NEEDS_RESPONSES), says("One."), says("Two."))

    await client.ask()
    await client.ask(reasoning="high")

    assert (client.sent["reasoning_effort"], len(client.notices)) == ("none", 2)
    assert "without reasoning" in client.notices[1]


@pytest.mark.parametrize(
    ("host", "address"),
    [
        ("box", "http://box:11434"),
        ("box:8000", "http://box:8000"),
        (":8000", "http://127.0.0.1:8000"),
        ("0.0.0.0", "http://0.0.0.0:11434"),
        ("[fd00::1]", "http://[fd00::1]:11434"),
        (" https://box/ollama/ ", "https://box/ollama"),
    ],
)
def test_ollama_host(monkeypatch, host, address):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert choose("ollama/qwen").server.base_url == f"{address}/v1"


@pytest.mark.parametrize("ending", ["/", "/openai", "/openai/v1/"])
async def test_azure(pool, monkeypatch, ending):
    with ScriptedModel(wire=responses) as server:
        server.routes["/openai/v1/responses"] = says("Hi.")
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.origin + ending)
        monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
        await Client(pool, server, {"model": "azure/our-deployment"}).ask()

    assert (server.log[-1].headers["api-key"], server.log[-1].body["model"]) == (
        KEY,
        "our-deployment",
    )


async def test_a_query_in_the_address_stays_after_the_path(connect):
    client = connect("chat")
    client.server.routes["/openai/deployments/d/chat/completions"] = says("Hi.")
    address = f"{client.server.origin}/openai/deployments/d/chat/completions?api-version=2024-10-21"
    client.settings |= {"base_url": address, "api_key": KEY}

    assert (await client.ask()).text == "Hi."
    sent = client.server.log[-1]
    assert (sent.query, sent.headers["api-key"]) == ("api-version=2024-10-21", KEY)


def test_bedrock_has_an_address_for_each_maker(monkeypatch):
    with pytest.raises(UsageError, match="AWS_REGION"):
        choose("bedrock/openai.gpt-5.5")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)

    claude, gpt = (choose(f"bedrock/{n}").server for n in (f"anthropic.{CLAUDE}", "openai.gpt-5.5"))

    host = "https://bedrock-mantle.eu-west-1.api.aws"
    assert (claude.base_url, claude.api, claude.key.value) == (
        f"{host}/anthropic/v1",
        "messages",
        KEY,
    )
    assert (gpt.base_url, gpt.api) == (f"{host}/openai/v1", "responses")
    assert choose() is None  # A cloud has no model that every account can use.


@pytest.mark.parametrize(
    ("variable", "model"),
    [("ANTHROPIC_BASE_URL", f"anthropic/{CLAUDE}"), ("AZURE_OPENAI_ENDPOINT", "azure/ours")],
)
async def test_a_wrong_address_is_named_by_its_variable(pool, monkeypatch, variable, model):
    with ScriptedModel() as server:
        monkeypatch.setenv(variable, f"{server.origin}/wrong")
        with pytest.raises(ModelError, match=rf"404.* and {variable}\.$"):
            await Client(pool, server, {"model": model}).ask()
    monkeypatch.setenv(variable, "no-scheme")
    with pytest.raises(UsageError, match=variable):
        choose(model)


async def test_a_key_in_the_address_reaches_no_message_and_no_command(connect, monkeypatch):
    key = "in-the-query-0123456789"
    moved = fails(308, "Moved", headers={"Location": f"https://new.invalid/v1?key={key}"})
    client = connect("chat", moved)
    client.settings["base_url"] += f"?key={key}"
    monkeypatch.setenv("OPENAI_BASE_URL", client.settings["base_url"])
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://a.invalid?api-version=2025-04-01-preview")

    with pytest.raises(ModelError, match=r"redirects to .*key=\[key\]"):
        await client.ask()

    hidden = secret_variables(Settings())
    assert ("OPENAI_BASE_URL" in hidden, "AZURE_OPENAI_ENDPOINT" in hidden) == (True, False)


def test_a_plan_never_gets_the_general_key():
    assert choose(model="chatgpt/gpt-6.2-sol", api_key=KEY).server.key.is_plan


async def test_a_key_in_a_file_is_neither_shown_to_the_model_nor_overwritten(scenario):
    other, placeholder = "other-provider-0123456789", "sk-no-key-is-required-here"
    text = f"A={KEY}\nB={other}\nC={placeholder}\nDEBUG=0\n"
    run = await scenario(
        files={"settings.txt": text},
        env={"ACP_AGENT_API_KEY": KEY, "XAI_API_KEY": other, "OPENAI_API_KEY": placeholder},
        mode="auto",
        prompt="Turn on DEBUG",
        model=[
            calls("read_file", path="settings.txt"),
            calls("write_file", path="settings.txt", content=f"A={MASK}\nB={MASK}\nDEBUG=1\n"),
            calls("edit_file", path="settings.txt", old_text="DEBUG=0", new_text="DEBUG=1"),
            says("Done."),
        ],
    )

    told = run.model.last_request.text
    assert (KEY in told, other in told, placeholder in told) == (False, False, True)
    assert "Edit only the text around it" in run.model.tool_results[1]
    assert run.files == {"settings.txt": text.replace("DEBUG=0", "DEBUG=1")}
