import os
from contextlib import AsyncExitStack

import pytest

from acp_server.models.pool import ModelPool
from tests.models.support import WIRES, Client
from tests.rig import ScriptedModel


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_API_TOKEN", "_BASE_URL", "_PROXY")) or (
            name.startswith(("ANTHROPIC_", "AWS_", "AZURE_", "OLLAMA_"))
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring")


@pytest.fixture(params=WIRES)
def api(request):
    return request.param


@pytest.fixture
async def pool():
    pool = ModelPool()
    yield pool
    await pool.aclose()


@pytest.fixture
async def connect(pool):
    """Starts a scripted server, and gives a client of it. `provider` borrows a preset's ways."""
    async with AsyncExitStack() as stack:

        def connect(api="chat", *steps, provider=None, name="scripted", **own):
            server = stack.enter_context(ScriptedModel(list(steps), wire=WIRES[api]))
            if provider:
                name = f"{provider}/{name}"
                where = {"providers": {provider: {"base_url": server.url, "api": api}}}
            else:
                where = {"base_url": server.url, "api": api}
            return Client(pool, server, {"model": name, "models": {name: own}, **where})

        yield connect
