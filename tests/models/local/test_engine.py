"""The real engine, with a tiny model."""

import json

import httpx
import psutil
import pytest

from acp_server.models.local import FALLBACK_MODEL
from tests.rig.support import eventually, is_running


def engines():
    started = (p for p in psutil.Process().children(recursive=True) if is_running(p.pid))
    return [p for p in started if any(word.endswith("local/serve.py") for word in p.cmdline())]


async def test_with_nothing_configured_a_model_is_offered_fetched_and_run(
    scenario, hub, tiny_llama
):
    hub.repositories[FALLBACK_MODEL] = tiny_llama
    run = await scenario(prompt="Hello", permissions=["reject_once"])
    assert "built-in engine" in run.notices[0]
    assert "is not available" in run.notices[1] and "small model" in run.notices[1]
    assert f"Download {FALLBACK_MODEL} (0.1 MB)" in str(run.questions[0])
    assert ("declined" in run.error["message"], hub.fetched) == (True, [])

    await run.prompt("Hello", permissions=["allow_once"])
    assert run.text == "OK"
    assert "100% of 0.1 MB" in str(run.updates)

    (engine,) = engines()
    (address,) = [c.laddr for c in engine.net_connections() if c.status == "LISTEN"]
    async with httpx.AsyncClient(trust_env=False) as client:
        keyless = await client.post(f"http://127.0.0.1:{address.port}/v1/chat/completions", json={})
    assert (address.ip, keyless.status_code) == ("127.0.0.1", 401)

    engine.kill()
    await eventually(lambda: "engine ended" in run.editor.stderr)
    await run.prompt("Again")
    assert (run.text, len(hub.fetched)) == ("OK", len(tiny_llama))

    (engine,) = engines()
    await run.editor.kill()
    await eventually(lambda: not is_running(engine.pid))


async def test_a_folder_is_converted_once_and_a_gguf_is_used_as_it_is(
    cli, project, hub, tiny_llama
):
    files = {f"tiny/{name}": data for name, data in tiny_llama.items()}
    first = await cli("ask", "Hello", "--model", "local:tiny", files=files)
    second = await cli("ask", "Hello", "--model", "local:tiny")
    assert ("Convert" in first.stderr, "Convert" in second.stderr) == (True, False)

    (converted,) = project.home.rglob("*.gguf")
    hub.repositories["a/b"] = {"b-Q8_0.gguf": b"other", "b-Q4_K_M.gguf": converted.read_bytes()}
    parked = await cli("ask", "Hello", "--model", "local:a/b", "--output", "json")
    assert (parked.code, hub.fetched) == (3, [])
    third = await cli("resume", parked.json["session_id"], "--approve")

    assert [done.stdout[:2] for done in (first, second, third)] == ["OK"] * 3
    assert hub.fetched == [("b-Q4_K_M.gguf", 0)]


@pytest.mark.parametrize("kind", ["smollm3", "granite"])
async def test_the_other_architectures_are_converted_and_run(cli, hub, tiny_llama, kind):
    scales = ("attention_multiplier", "embedding_multiplier", "residual_multiplier")
    config = json.loads(tiny_llama["config.json"]) | dict.fromkeys((*scales, "logits_scaling"), 1.0)
    model = tiny_llama | {"config.json": json.dumps(config | {"model_type": kind})}
    files = {f"tiny/{name}": data for name, data in model.items()}
    done = await cli("ask", "Hello", "--model", "local:tiny", files=files)

    assert done.stdout[:2] == "OK", done.text


async def test_a_model_at_hand_is_loaded_before_the_first_prompt_and_doctor_names_the_gpu(
    cli, scenario, project, hub, tiny_llama
):
    files = {f"tiny/{name}": data for name, data in tiny_llama.items()}
    done = await cli("doctor", "--model", "local:tiny", "--output", "json", files=files)
    assert "gpu" in [each["check"] for each in done.json["checks"]]

    (converted,) = project.home.rglob("*.gguf")
    project.env["ACP_AGENT_MODEL"] = f"local:{converted}"
    run = await scenario()
    await eventually(engines)
    await run.prompt("Hello")

    assert (run.text, "Loading" in str(run.notices)) == ("OK", False)


async def test_bad_models_are_named(cli, hub, tiny_llama):
    short = tiny_llama | {"model.safetensors": tiny_llama["model.safetensors"][:-9]}
    other = tiny_llama | {"config.json": b'{"model_type": "gpt2"}'}
    files = {"text.gguf": "words", "torn.gguf": b"GGUF\3\0\0\0"}
    files |= {f"short/{name}": data for name, data in short.items()}
    files |= {f"other/{name}": data for name, data in other.items()}
    for source, words in {
        "missing.gguf": "There is no file",
        "text.gguf": "not a GGUF file",
        "torn.gguf": "could not load",
        "short": "is cut short",
        "other": "Only Llama, SmolLM3 and Granite",
        "no/such": "HTTP 403",
    }.items():
        done = await cli("ask", "Hello", "--model", f"local:{source}", files=files)
        assert words in done.stdout
        assert "Traceback" not in done.text
