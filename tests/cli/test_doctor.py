import socket

import pytest

from tests.rig import ScriptedModel, calls, fails, says
from tests.rig.tls import with_tls


def by_name(done):
    return {finding["check"]: finding for finding in done.json["checks"]}


async def test_a_healthy_set_up(cli):
    script = [says("OK"), calls("read_file", path="notes.txt"), says("Once upon a time. " * 9)]
    files = {"pytest.ini": "", "test_a.py": "def test_a(): pass\n"}
    done = await cli("doctor", "--output", "json", files=files, model={"check": script})

    found = by_name(done)
    assert (done.code, done.json["ok"]) == (0, True)
    assert found["context window"]["value"] == 128_000
    assert "pytest" in found["check command"]["detail"]
    assert {found[name]["status"] for name in ("model", "tool calls", "settings")} == {"ok"}


async def test_each_fault_is_named_with_a_cure(cli, model):
    model.window = 2048
    settings = 'modle = "x"\ncheck = "nope -q"\n[mcp_servers.gone]\ncommand = "not-installed"\n'
    done = await cli("doctor", "--output", "json", settings=settings, model={"check": says("Hm")})

    faults = {name: f for name, f in by_name(done).items() if f["status"] != "ok"}
    assert done.code == 1
    assert faults.keys() >= {"settings", "context window", "tool calls", "check command"}
    assert faults["MCP server"]["status"] == "failed"
    assert all(fault["cure"] for fault in faults.values())


async def test_the_other_checks_outlast_a_model_that_fails(cli):
    done = await cli("doctor", model={"check": [fails(400, "Gone \x1b[2J")]})

    assert done.code == 1
    assert "✗ model" in done.stdout
    assert "sandbox" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


async def diagnosis(cli, check, base_url, **env):
    env |= {"ACP_AGENT_BASE_URL": base_url, "ACP_AGENT_API_KEY": "sk-wrong-0123456789"}
    done = await cli("doctor", "--output", "json", env=env)
    assert "sk-wrong" not in done.stdout + done.stderr
    finding = by_name(done)[check]
    assert finding["status"] != "ok"
    return finding["detail"], finding["cure"]


async def test_a_wrong_key(cli):
    with ScriptedModel(check=fails(401, "Bad key sk-wrong-0123456789")) as server:
        cause, cure = await diagnosis(cli, "model", server.url)
    assert "refused the API key" in cause
    assert "set ACP_AGENT_API_KEY" in cure


async def test_a_wrong_address(cli, model):
    cause, cure = await diagnosis(cli, "model", f"{model.origin}/api")
    assert "404" in cause
    assert "`base_url`, which usually ends in /v1" in cure


async def test_an_untrusted_certificate(cli, tmp_path):
    with with_tls(ScriptedModel(), tmp_path / "ca.pem") as server:
        cause, cure = await diagnosis(cli, "model", server.url)
    assert "certificate" in cause
    assert "SSL_CERT_FILE" in cure


async def test_a_dead_proxy(cli, closed_port):
    proxy = f"http://me:hunter2@127.0.0.1:{closed_port}"
    names = {"HTTPS_PROXY": proxy, "https_proxy": proxy, "NO_PROXY": "", "no_proxy": ""}
    cause, cure = await diagnosis(cli, "model", "https://models.invalid/v1", **names)
    assert f"the proxy 127.0.0.1:{closed_port} (https_proxy) does not answer" in cause
    assert "unset https_proxy" in cure


async def test_an_assumed_window(cli):
    with ScriptedModel(window=None, check=says("OK")) as server:
        cause, cure = await diagnosis(cli, "context window", server.url)
    assert cause == "8,192 tokens (assumed)."
    assert "Set `context_window`" in cure


async def test_unreadable_settings_are_a_finding(cli):
    done = await cli("doctor", "--output", "json", settings="model =")

    assert done.code == 1
    assert "config.toml" in by_name(done)["settings"]["detail"]
