"""Encodes and decodes the lines of a journal."""

import json
from typing import TypeVar

import msgspec

from acp_server.core.errors import AgentError
from acp_server.core.messages import Data
from acp_server.core.versions import refuse_newer
from acp_server.journal.entries import VERSION, Header

Stored = TypeVar("Stored", bound=Data)


def encode(value: Data) -> bytes:
    try:
        return msgspec.json.encode(value) + b"\n"
    except UnicodeEncodeError:
        # A lone surrogate, as in a file name that is not UTF-8. Only an escape can hold it.
        return json.dumps(msgspec.to_builtins(value)).encode() + b"\n"


def decode(raw: bytes, kind: type[Stored]) -> Stored:
    """Decode one line as `kind`. Raises `ValueError`."""
    try:
        return msgspec.json.decode(raw, type=kind)
    except ValueError:
        return msgspec.convert(json.loads(raw), kind)


def decode_header(raw: bytes, source: object) -> Header:
    try:
        header = decode(raw, Header)
    except ValueError as error:
        raise AgentError(f"{source} is not a journal: {error}") from error
    refuse_newer(header.version, VERSION, source)
    return header
