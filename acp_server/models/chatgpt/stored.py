"""Stores a ChatGPT sign-in. Everything here may block."""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from acp_server.config import logs, paths
from acp_server.core.messages import Data
from acp_server.models import keys
from acp_server.models.presets import CHATGPT

VERSION = 1


class Registration(Data):
    """How OpenAI knows this machine and this installation. It is no secret, and it stays."""

    version: int
    host_id: str
    client_id: str = ""  # Issued at the first sign-in.


class Tokens(Data):
    """One sign-in."""

    version: int
    client_id: str
    token_endpoint: str
    access: str
    refresh: str
    expires_at: float
    revocation_endpoint: str = ""
    email: str = ""

    def __repr__(self) -> str:
        return f"Tokens({self.email!r})"


def registration() -> Registration:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(_registration_file().read_bytes(), type=Registration)
    register(new := Registration(VERSION, uuid.uuid4().urn))
    return new


def register(new: Registration) -> None:
    _write(_registration_file(), msgspec.json.encode(new))


def load() -> Tokens | None:
    file = keys.key_file(CHATGPT)
    with suppress(msgspec.DecodeError):
        text = file.read_bytes() if file.exists() else keys.stored_key(CHATGPT)
        tokens = msgspec.json.decode(text, type=Tokens)
        logs.keep_out(tokens.access)
        logs.keep_out(tokens.refresh)
        return tokens
    return None


def save(tokens: Tokens, in_file: bool = False) -> None:
    """Store the tokens where they were before. Raises `UsageError` if the key store fails."""
    file, text = keys.key_file(CHATGPT), msgspec.json.encode(tokens)
    if in_file or file.exists():
        _write(file, text)
    else:
        keys.store_key(CHATGPT, text.decode())


@contextmanager
def locked() -> Iterator[None]:
    """Keep other processes out. A refresh token works once, and a second use ends the sign-in."""
    paths.state_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
    with _registration_file().with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _registration_file() -> Path:
    return paths.state_dir() / "chatgpt.json"


def _write(file: Path, data: bytes) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = file.with_suffix(f".{os.getpid()}")
    draft.touch(mode=0o600)
    draft.write_bytes(data)
    draft.replace(file)
