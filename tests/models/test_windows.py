"""What is learned from a server before the first request."""

import json
import socket

import pytest

from acp_server.core.errors import ContextOverflow, ModelError, ToolsUnsupported
from acp_server.core.model import ModelInfo
from tests.models.support import Client, captured, choose
from tests.rig import fails, says

LLAMA = {
    "/v1/models": json.loads(captured("llamacpp/models.json")),
    "/props": json.loads(captured("llamacpp/props_stock_template.json")),
}


def listing(**fields):
    return {"data": [{"id": "scripted", **fields}, {"id": "other", "context_length": 999}]}


@pytest.mark.parametrize(
    ("routes", "window", "source"),
    [
        ({"/v1/models": LLAMA["/v1/models"]}, 4096, "the server"),
        ({"/v1/models": listing(max_model_len=32_768)}, 32_768, "the server"),
        ({"/v1/models": listing(max_input_tokens=200_000)}, 200_000, "the server"),
        ({"/v1/models": listing(meta={"n_ctx_train": 131_072})}, 8192, "assumed"),
        ({"/v1/models": listing(context_length="large")}, 8192, "assumed"),
        ({"/v1/models": fails(500)}, 8192, "assumed"),
        (
            {
                "/v1/models": listing(),
                "/api/v0/models": listing(
                    state="loaded", loaded_context_length=6000, max_context_length=131_072
                ),
            },
            6000,
            "the server",
        ),
    ],
)
async def test_the_window(connect, routes, window, source):
    client = connect()
    client.server.routes.update(routes)

    info = (await client.open()).info

    assert (info.window, info.window_source) == (window, source)


async def test_tools_are_not_sent_to_a_llama_cpp_that_would_drop_them(connect):
    client = connect(name="default", context_window=100_000)
    client.server.routes.update(LLAMA)

    model = await client.open()

    stated = ModelInfo(4096, "the server", 1024, False, False, 1_711_376_384, steerable=True)
    assert (model.name, model.info) == ("smol", stated)
    with pytest.raises(ToolsUnsupported):
        await client.ask()


@pytest.mark.parametrize(
    ("largest", "asked", "window"),
    [(131_072, None, 16_384), (8192, None, 8192), (131_072, 64_000, 64_000), (8192, 64_000, 8192)],
)
async def test_ollama_is_recognised_and_told_the_window(connect, largest, asked, window):
    client = connect("ollama", says("Hi."), context_window=asked)
    client.server.window = largest
    del client.settings["api"]

    await client.ask()

    assert client.sent["options"]["num_ctx"] == (await client.open()).info.window == window
    assert (client.sent["truncate"], client.sent["shift"]) == (False, False)


@pytest.mark.parametrize(("servers_own", "window"), [(65_536, 65_536), (4096, 16_384)])
async def test_ollamas_own_window_is_never_lowered(connect, servers_own, window):
    client = connect("ollama", says("Hi."))

    def load(request):
        assert "options" not in request.body
        loaded = {"name": "scripted:latest", "context_length": servers_own}
        client.server.routes["/api/ps"] = {"models": [loaded]}
        return {"done": True, "done_reason": "load"}

    client.server.routes["/api/generate"] = load
    await client.ask()

    assert client.sent["options"]["num_ctx"] == window


async def test_ollamas_other_apis_get_only_the_window_that_it_loads(connect):
    client = connect("ollama", context_window=64_000)
    client.settings["api"] = "chat"

    assert (await client.open()).info.window == 4096


async def test_an_overflow_corrects_the_window(connect):
    client = connect("chat", fails(400, captured("llamacpp/context_overflow.json")))

    with pytest.raises(ContextOverflow):
        await client.ask()

    assert (await client.open()).info.window == 4096


async def test_a_server_that_is_loading_is_waited_for_in_view(connect):
    client = connect("chat", says("Hi."))
    answers = [*[fails(503, "Loading model")] * 2, listing(max_model_len=5000)]
    client.server.routes["/v1/models"] = lambda request: answers.pop(0)

    await client.ask()

    assert "Loading model" in client.notices[0]
    assert (await client.open()).info.window == 5000


async def test_a_server_that_is_down(pool):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        settings = {"base_url": url, "models": {"default": {"retries": 0}}}

        with pytest.raises(ModelError, match="is it running"):
            await Client(pool, None, settings).ask()
        assert await pool.names(choose(**settings)) == []


async def test_listed_names_can_be_chosen(connect, pool, api):
    client = connect(api, provider="work")
    client.server.names.append("text-embedding-3")

    names = await pool.names(choose(**client.settings))

    assert names == ["work/scripted", "work/scripted-large"]
    assert choose(names[1], **client.settings).id == "scripted-large"
