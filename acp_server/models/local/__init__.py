"""Runs models on this machine, on a server that is already running or on the built-in engine.

Invariant: no weights are downloaded without a yes, and a file under its final name is whole.
The engine's libraries are imported only in child processes, which end with the daemon.
"""

from importlib.util import find_spec

from acp_server.core.errors import UsageError
from acp_server.core.installing import INSTALL_ENGINE

# For coding on a laptop: it calls tools, is Apache-licensed, and at 4 bits needs about 3 GB.
DEFAULT_MODEL = "unsloth/Qwen3.5-4B-GGUF"
FALLBACK_MODEL = "HuggingFaceTB/SmolLM3-3B"


def engine_installed() -> bool:
    return find_spec("xllamacpp") is not None


def require_engine() -> None:
    if not engine_installed():
        raise UsageError(f"The built-in engine is not installed. To add it, {INSTALL_ENGINE}.")
