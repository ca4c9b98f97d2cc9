"""A script that runs llama.cpp's server for one model, on a free loopback port.

Its argument is a descriptor from which it reads its options, so that no other user sees the key.
With the argument `gpus`, it lists the graphics processors that this build can use.
"""

import json
import os
import re
import signal
import sys
from typing import Any

UNLOAD_AFTER = 900  # Idle seconds, after which the memory is freed until the next request.
SAMPLES_AT_ONCE = 4


def trained_window(path: str) -> int | None:
    """The context window that the model was trained with.

    It is read from the head of the file, because the `gguf` library would first parse the whole
    vocabulary.
    """
    with open(path, "rb") as file:
        head = file.read(1 << 16)
    if not head.startswith(b"GGUF"):
        sys.exit("It is not a GGUF file.")
    found = re.search(rb"\.context_length\x04\0\0\0(.{4})", head, re.DOTALL)
    return int.from_bytes(found[1], "little") if found else None


def gpus() -> list[str]:
    import xllamacpp

    devices = xllamacpp.get_device_info()
    return [each["description"] for each in devices if "GPU" in each["type"].name]


def speed_up(params: Any) -> None:
    from xllamacpp import common_speculative_type as kinds

    # Several samples are written at once. They share the window, and the prompt is read once.
    params.n_parallel, params.kv_unified = SAMPLES_AT_ONCE, True
    # An edit mostly copies its prompt. After `size_n` tokens that occurred before, the engine
    # guesses that the same `size_m` follow, and checks them all in one pass.
    drafting = params.speculative
    if gpus():
        drafting.types = [kinds.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
        drafting.ngram_simple.size_n, drafting.ngram_simple.size_m = 3, 15
        return
    # A processor pays for each token that it checks, so a long guess needs a long match. With the
    # token before it, a guess makes a multiple of four rows, which are multiplied together.
    drafting.types = [
        kinds.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE,
        kinds.COMMON_SPECULATIVE_TYPE_NGRAM_MAP_K,
    ]
    drafting.ngram_simple.size_n = drafting.ngram_simple.size_m = 7
    drafting.ngram_map_k.size_n = drafting.ngram_map_k.size_m = 3
    # Progress is reported, and a cancel noticed, only between two batches.
    params.n_batch = params.n_ubatch = 128


def serve(options: dict[str, Any]) -> None:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = options["path"]
    params.n_ctx = min(options["window"], trained_window(options["path"]) or options["window"])
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.api_keys = [options["key"]]
    params.ui = params.endpoint_slots = False
    speed_up(params)
    params.cache_ram_mib = 1024
    params.sleep_idle_seconds = UNLOAD_AFTER
    params.verbosity = 1  # Errors only.
    # On a CPU, reasoning takes minutes for each step. A model's `extra_body` can turn it on.
    params.default_template_kwargs = {"enable_thinking": "false"}
    if threads := options["threads"]:
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    server = xllamacpp.Server(params)
    print(f"\nlistening at {server.listening_address}", flush=True)
    while True:
        signal.pause()


if __name__ == "__main__":
    if sys.argv[1] == "gpus":
        print(f"\n{json.dumps(gpus())}")
        sys.exit()
    with os.fdopen(int(sys.argv[1])) as given:
        try:
            serve(json.load(given))
        except (OSError, RuntimeError) as error:
            sys.exit(str(error))
