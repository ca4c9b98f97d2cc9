"""The log file, and the `--trace` file of all traffic with the editor and the model.

Invariant: every line passes through `without_keys`, and neither file can fail the agent.
"""

import json
import logging
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from acp_server.config import paths
from acp_server.core.errors import UsageError
from acp_server.core.patterns import lazy_pattern
from acp_server.core.text import inert

LOG_SIZE = 2 * 2**20  # Bytes. A longer log is renamed, in the place of the one before it.
TRACE_VERSION = 1

_SECRET_NAME = lazy_pattern("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL")
_SECRET_SHAPES = (
    r"\b(?:sk-|xai-|AIza|ghp_|hf_)[\w-]{20,}"
    r"|(?<=://)[^\s/@\"\\]+:[^\s/@\"\\]+(?=@)"  # A password in an address.
)
# How an editor sends the headers and variables of an MCP server.
_NAMED_VALUE = lazy_pattern(r'("value"\s*:\s*)"(?:[^"\\]|\\.)*"')

_keys: set[str] = set()
_trace_file: Path | None = None


def keep_out(key: str) -> None:
    if len(key) >= 6:
        _keys.update((key, json.dumps(key)[1:-1]))


def without_keys(text: str) -> str:
    named = (v for name, v in os.environ.items() if len(v) >= 8 and _SECRET_NAME.search(name))
    for key in sorted({*_keys, *named}, key=len, reverse=True):
        text = text.replace(key, "[key]")
    if '"mcpServers"' in text:
        text = _NAMED_VALUE.sub(r'\1"[key]"', text)
    return re.sub(_SECRET_SHAPES, "[key]", text)


def start_log(tracebacks: bool) -> None:
    """Start logging to the log file.

    Warnings and bugs also go to stderr, with or without their tracebacks.
    """
    logging.basicConfig(handlers=[_LogFile(), _Echo(tracebacks)])
    logging.getLogger("acp_server").setLevel(logging.INFO)


def start_trace(file: Path) -> None:
    global _trace_file
    create_trace(file)
    _trace_file = file


def create_trace(file: Path) -> None:
    try:
        _append(file, "")
    except OSError as error:
        raise UsageError(f"Cannot write the trace to {file}: {error.strerror}.") from error


def tracing() -> bool:
    return _trace_file is not None


def trace(
    wire: Literal["acp", "model"], way: Literal["sent", "received"], data: bytes, about: str = ""
) -> None:
    if _trace_file:
        text = without_keys(data.decode(errors="replace").rstrip("\n"))
        line: dict[str, object]
        line = {"version": TRACE_VERSION, "time": round(time.time(), 3), "wire": wire, "way": way}
        line |= {"about": without_keys(about), "text": text}
        with suppress(OSError):
            _append(_trace_file, json.dumps(line) + "\n")


class _LogFile(logging.Handler):
    """Opens the file for each record, since several agents write to it and any may rename it."""

    def emit(self, record: logging.LogRecord) -> None:
        layout = logging.Formatter("%(asctime)s [%(process)d] %(levelname)s %(name)s: %(message)s")
        file = paths.log_file()
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            if file.exists() and file.stat().st_size > LOG_SIZE:
                file.replace(f"{file}.1")
            _append(file, inert(without_keys(layout.format(record))) + "\n")


class _Echo(logging.Handler):
    def __init__(self, tracebacks: bool) -> None:
        super().__init__(logging.WARNING)
        self._tracebacks = tracebacks

    def emit(self, record: logging.LogRecord) -> None:
        details = f" (details in {paths.log_file()})" if record.exc_info else ""
        brief = f"acp-agent: {record.getMessage()}{details}"
        text = self.format(record) if self._tracebacks else brief
        with suppress(OSError):
            print(inert(without_keys(text)), file=sys.stderr, flush=True)


def _append(file: Path, text: str) -> None:
    with open(file, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
        stream.write(text.encode(errors="replace"))
