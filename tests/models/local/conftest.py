"""A hub on loopback, and a Llama so small that it can only say "OK"."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

SIZE = 32
TEMPLATE = "{% for m in messages %}{{ m.content }}{% endfor %}:"


@pytest.fixture(scope="session")
def tiny_llama():
    """Its layer does nothing, so each token decides the next: anything, O, K, the end."""
    np = pytest.importorskip("numpy")
    pytest.importorskip("xllamacpp")
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [*map(chr, visible), *(chr(256 + n) for n in range(68)), "~~", "<end>"]
    embedding, head = np.zeros((2, len(tokens), SIZE), "<f4")
    embedding[:, 0] = 1
    for state, token in enumerate(["O", "K", "<end>"]):
        head[tokens.index(token), state] = 20
        embedding[tokens.index(token)] = np.eye(SIZE)[state + 1]
    tensors = {"model.embed_tokens": embedding, "lm_head": head, "model.norm": np.ones(SIZE, "<f4")}
    for name in ("input_layernorm", "post_attention_layernorm"):
        tensors[f"model.layers.0.{name}"] = np.ones(SIZE, "<f4")
    for name in (*(f"self_attn.{x}" for x in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"):
        tensors[f"model.layers.0.{name}_proj"] = np.zeros((SIZE, SIZE), "<f4")
    described = {
        "config.json": {
            "model_type": "llama",
            "vocab_size": len(tokens),
            "max_position_embeddings": 8192,
            "hidden_size": SIZE,
            "intermediate_size": SIZE,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "rms_norm_eps": 1e-5,
            "eos_token_id": len(tokens) - 1,
        },
        "tokenizer.json": {
            "model": {"vocab": {t: n for n, t in enumerate(tokens)}, "merges": ["~ ~"]},
            "added_tokens": [{"id": len(tokens) - 1, "content": "<end>", "special": True}],
            "pre_tokenizer": {"type": "ByteLevel"},
        },
        "tokenizer_config.json": {"chat_template": TEMPLATE},
    }
    files = {name: json.dumps(content).encode() for name, content in described.items()}
    return files | {"model.safetensors": safetensors(tensors)}


def safetensors(tensors):
    index, data = {}, b""
    for name, values in tensors.items():
        offsets = [len(data), len(data) + values.nbytes]
        index[f"{name}.weight"] = {"dtype": "F32", "shape": values.shape, "data_offsets": offsets}
        data += values.tobytes()
    header = json.dumps(index).encode()
    return len(header).to_bytes(8, "little") + header + data


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.fetched = []  # Each file's name, and the byte from which it was asked for.
        self.stops_at = None  # The connection breaks at this byte of any file.
        self.stalls = False  # At `stops_at`, the connection stays open until the client leaves.
        self.client_left = threading.Event()
        self.corrupts = self.ignores_ranges = False


def entry(path, data):
    large = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}
    return {"type": "file", "path": path, "size": len(data), "oid": "0" * 40, "lfs": large}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        owner, name, *rest = self.path.removeprefix("/api/models")[1:].split("/")
        files = hub.repositories.get(f"{owner}/{name}")
        if files is None:
            return self.send_error(403)
        if rest[0] == "tree":
            listing = [entry(path, data) for path, data in files.items()]
            return self.reply(200, json.dumps(listing).encode())
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        hub.fetched.append((rest[-1], start))
        data = files[rest[-1]][::-1] if hub.corrupts else files[rest[-1]]
        start = 0 if hub.ignores_ranges else start
        return self.reply(206 if start else 200, data[start : hub.stops_at], len(data) - start)

    def reply(self, status, data, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(data)))
        self.end_headers()
        self.wfile.write(data)
        if self.server.stalls and length:
            self.rfile.read()
            self.server.client_left.set()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(project, monkeypatch):
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(project.user_home))
        monkeypatch.delenv("HF_TOKEN", raising=False)
        project.env |= {
            "HF_ENDPOINT": hub.url,
            "ACP_AGENT_MODEL": None,
            "ACP_AGENT_BASE_URL": None,
            "ACP_AGENT_LOCAL_ENGINE": None,
            "ACP_AGENT_LOCAL_THREADS": 1,
        }
        yield hub
        hub.shutdown()
