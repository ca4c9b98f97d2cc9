"""Times one edit in the built-in engine, and in the same llama.cpp at its defaults.

    python -m benchmarks.engine.speed MODEL.gguf THREADS

Each server runs in a process of its own, on loopback. A row of JSON is printed for each.
"""

import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import httpx
import xllamacpp

from acp_server.models.local.serve import speed_up

EDIT = """\
```python
def parse_settings(text, defaults):
    settings = dict(defaults)
    section = ""
    for number, line in enumerate(text.splitlines(), 1):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1].strip() + "."
            continue
        name, equals, value = line.partition("=")
        if not equals:
            raise ValueError(f"Line {number} has no equals sign.")
        settings[section + name.strip()] = value.strip()
    return settings
```
Request: Lines that start with a semicolon are comments too.
Rewrite `parse_settings` to do that. Answer with one block of code."""


def measure(path: str, threads: int, ours: bool) -> dict[str, object]:
    params = xllamacpp.CommonParams()
    params.model.path, params.n_ctx, params.verbosity = path, 4096, 1
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    params.default_template_kwargs = {"enable_thinking": "false"}
    if ours:
        speed_up(params)
    server = xllamacpp.Server(params)

    def ask(words: str, limit: int) -> httpx.Response:
        messages = [{"role": "user", "content": words}]
        body = {"messages": messages, "temperature": 0, "max_tokens": limit, "stop": ["\n```\n"]}
        url = f"{server.listening_address}/v1/chat/completions"
        return httpx.post(url, json=body, timeout=600, trust_env=False).raise_for_status()

    ask("Say OK.", 1)
    began = time.monotonic()
    reply = ask(EDIT, 300).json()
    timings = reply["timings"]
    return {
        "server": "acp-agent" if ours else "plain",
        "seconds": round(time.monotonic() - began, 1),
        "read": timings["prompt_n"],
        "read_per_second": round(timings["prompt_per_second"], 1),
        "written": timings["predicted_n"],
        "written_per_second": round(timings["predicted_per_second"], 1),
        "text": reply["choices"][0]["message"]["content"],
    }


def main() -> None:
    for ours in (False, True):
        with ProcessPoolExecutor(1) as process:
            row = process.submit(measure, sys.argv[1], int(sys.argv[2]), ours).result()
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
