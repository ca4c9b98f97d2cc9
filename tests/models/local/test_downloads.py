import hashlib
from pathlib import Path

import anyio
import pytest

from acp_server.core.errors import ModelError, UsageError
from acp_server.models.local import hub as client
from acp_server.models.local.hub import HubFile
from acp_server.models.local.weights import pick_files
from tests.rig import eventually

DATA = bytes(range(256)) * 40


async def fetch(hub, folder):
    hub.repositories["a/b"] = {"m.gguf": DATA}
    counted = []

    async def on_bytes(size):
        counted.append(size)

    (file,) = await client.list_files("a/b")
    await client.download("a/b", file, folder, on_bytes)
    return sum(counted)


@pytest.mark.parametrize("ignores_ranges", [False, True])
async def test_a_broken_download_goes_on_where_it_stopped(
    hub, project, monkeypatch, ignores_ranges
):
    monkeypatch.setattr(client, "ATTEMPTS", 1)
    hub.stops_at = 4000
    with pytest.raises(ModelError, match="Try again to resume"):
        await fetch(hub, project.root)
    assert "m.gguf" not in project.files

    hub.stops_at, hub.ignores_ranges = None, ignores_ranges
    assert await fetch(hub, project.root) == len(DATA) - 4000
    assert hub.fetched[-1] == ("m.gguf", 4000)
    assert project.files == {"m.gguf": DATA}


async def test_a_cancelled_download_stops_and_keeps_its_bytes(hub, project):
    hub.stops_at, hub.stalls = 4000, True
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(fetch, hub, project.root)
        await eventually(lambda: DATA[:4000] in project.files.values())
        tasks.cancel_scope.cancel()
    await eventually(hub.client_left.is_set)

    hub.stops_at, hub.stalls = None, False
    assert await fetch(hub, project.root) == len(DATA) - 4000


async def test_a_download_outlasts_odd_proxy_variables(hub, project, monkeypatch):
    monkeypatch.setenv("no_proxy", "fd00::/8,[::1]")
    monkeypatch.setenv("all_proxy", "socks://proxy.invalid:1080")

    assert await fetch(hub, project.root) == len(DATA)


async def test_a_damaged_download_is_not_kept(hub, project):
    hub.corrupts = True
    with pytest.raises(ModelError, match="checksum"):
        await fetch(hub, project.root)
    assert project.files == {}


async def test_a_file_in_hugging_faces_own_cache_is_found(hub, project):
    hub.repositories["a/b"] = {"m.gguf": DATA, "other.gguf": b"other"}
    blob = project.user_home / "hub/models--a--b/blobs" / hashlib.sha256(DATA).hexdigest()
    blob.parent.mkdir(parents=True)
    blob.write_bytes(DATA)

    cached, other = await client.list_files("a/b")

    assert (Path(cached.cached), other.cached) == (blob, None)


GGUFS = ["m-Q8_0.gguf", "m-UD-Q4_K_M.gguf", "m-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf"]
SHARDS = ["Q4_0/m-Q4_0-00001-of-00002.gguf", "Q4_0/m-Q4_0-00002-of-00002.gguf"]
SOURCE = ["config.json", "model-1.safetensors", "tokenizer.json"]


@pytest.mark.parametrize(
    ("names", "tag", "expected"),
    [
        (GGUFS, None, ["m-Q4_K_M.gguf"]),
        (GGUFS, "q8_0", ["m-Q8_0.gguf"]),
        (GGUFS, "m-UD-Q4_K_M.gguf", ["m-UD-Q4_K_M.gguf"]),
        ([*SHARDS, "m-F16.gguf"], None, SHARDS),
        (["only.gguf", *SOURCE], None, ["only.gguf"]),
        ([*SOURCE, "onnx/config.json", "consolidated.safetensors"], None, SOURCE),
        (GGUFS, "Q2_K", "That repository has m-Q4_K_M.gguf"),
        (["config.json", "pytorch_model.bin"], None, "neither GGUF nor safetensors"),
    ],
)
def test_which_files_are_taken(names, tag, expected):
    files = list(map(HubFile, names))
    if isinstance(expected, str):
        with pytest.raises(UsageError, match=expected):
            pick_files("a/b", files, tag)
    else:
        assert [file.path for file in pick_files("a/b", files, tag)] == expected
