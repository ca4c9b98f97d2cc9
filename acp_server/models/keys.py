"""Finds API keys, and keeps them out of everything else."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import anyio

from acp_server.config import paths
from acp_server.config.settings import Settings
from acp_server.core.errors import SignInNeeded, UsageError
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.models import addresses
from acp_server.models.chatgpt import SIGN_IN
from acp_server.models.presets import CHATGPT, HEADERS_VARIABLE, PRESETS

OWN_VARIABLE = "ACP_AGENT_API_KEY"
STORE = "acp-agent"
PATIENCE = 120  # Seconds: a password manager may wait for a fingerprint.
# What the model sees in a key's place. It is not spelt out, so that the agent can edit this file.
MASK = "hidden-key".join("<>")
_KEY_VARIABLES = (OWN_VARIABLE, *(name for p in PRESETS.values() for name in p.key_variables))
_KEY_SHAPE = lazy_pattern(r"(?=.*\d)[\w.+/=:~-]{20,}", re.ASCII)  # Unlike "sk-no-key-required".


def secret_variables(settings: Settings) -> frozenset[str]:
    """The environment variables that commands must not see."""
    names = {*_KEY_VARIABLES, settings.web.search_key_env, HEADERS_VARIABLE}
    names |= {p.api_key_env for p in settings.providers.values() if p.api_key_env}
    places = ("ACP_AGENT_BASE_URL", *(n for each in addresses.VARIABLES.values() for n in each))
    names |= {name for name in places if addresses.secrets_in(os.environ.get(name, ""))}
    keys = {settings.api_key, *map(os.environ.get, names)}
    # A copy under another name is as secret. A placeholder such as "1" is not.
    copies = {name for name, value in os.environ.items() if len(value) >= 16 and value in keys}
    return frozenset(names | copies)


def masked(body: bytes, keys: Iterable[str]) -> bytes:
    """A request's body without these keys, nor any provider's that is in the environment.

    They get there when the model reads a file such as `.env`, or a command prints one.
    """
    every = {*keys, *(os.environ.get(name, "").strip() for name in _KEY_VARIABLES)}
    for key in sorted(filter(_KEY_SHAPE.fullmatch, every), key=len, reverse=True):
        body = body.replace(key.encode(), MASK.encode())
    return body


class KeySource(Data):
    """The places to look for an API key. The first that has one is used."""

    value: str = ""
    command: str = ""
    account: str = ""  # In the OS key store.
    variable: str = OWN_VARIABLE  # The one to tell the user about.

    def __repr__(self) -> str:
        return f"KeySource(variable={self.variable!r})"

    @property
    def is_plan(self) -> bool:
        """Whether a ChatGPT sign-in stands in for the key."""
        return self.account == CHATGPT and not (self.value or self.command)

    async def fetch(self, refused: str | None = None) -> str:
        """The key. `refused` is one that the server has just turned down."""
        if self.value:
            key = self.value
        elif self.command:
            key = await _run(self.command)
        elif self.is_plan:  # Never abandoned half-way, or the renewed tokens would be lost.
            key = await anyio.to_thread.run_sync(_plan_token, refused)
        else:
            key = await _stored(self.account) if self.account else ""
        key = key.strip()
        if not (key.isascii() and key.isprintable()):
            raise SignInNeeded("The API key contains invalid characters.", self.advice)
        return key

    @property
    def advice(self) -> str:
        if self.is_plan:
            return f"{SIGN_IN}, then send your message again."
        if self.command and not self.value:
            return "Check what `api_key_command` prints, then send your message again."
        return f"Run `acp-agent setup` or set {self.variable}, then send your message again."


def store_key(account: str, key: str) -> None:
    """Save a key in the OS key store, under a provider's name. It may block."""
    import keyring
    from keyring.errors import KeyringError

    try:
        keyring.set_password(STORE, account, key)
        if stored_key(account) != key:  # Some backends drop it in silence.
            raise KeyringError
    except KeyringError as error:
        raise UsageError(
            f"The system's key store could not save the key ({type(error).__name__}). "
            "Use an environment variable or `api_key_command` instead."
        ) from None


def stored_key(account: str) -> str:
    """The key in the OS key store, or nothing. It may block."""
    import keyring

    # Each backend fails in its own way, and all of them mean that there is no key here.
    with suppress(Exception):
        return keyring.get_password(STORE, account) or ""
    return ""


def forget_key(account: str) -> None:
    """Remove a key from the OS key store, and the file that stands in for that. It may block."""
    import keyring
    from keyring.errors import KeyringError

    key_file(account).unlink(missing_ok=True)
    try:
        if stored_key(account):
            keyring.delete_password(STORE, account)
    except KeyringError as error:
        cause = f"The system's key store could not remove the key ({type(error).__name__})."
        raise UsageError(cause, f"Remove the entry {STORE}/{account} there.") from None


def has_key_store() -> bool:
    import keyring

    return bool(keyring.get_keyring().priority > 0)


def key_file(account: str) -> Path:
    """Where a key is kept if there is no key store, and the user agrees."""
    return paths.config_dir() / "keys" / account


def _plan_token(refused: str | None) -> str:
    from acp_server.models.chatgpt.account import access_token

    return access_token(refused)


async def _stored(account: str) -> str:
    with anyio.move_on_after(PATIENCE):
        return await anyio.to_thread.run_sync(stored_key, account, abandon_on_cancel=True)
    return ""


async def _run(command: str) -> str:
    import subprocess

    with anyio.move_on_after(PATIENCE):
        # Our stdin is the editor's. The output may hold the key, so it is never quoted.
        done = await anyio.run_process(command, stdin=subprocess.DEVNULL, check=False)
        lines = done.stdout.decode(errors="replace").strip().splitlines()
        if done.returncode == 0 and lines:
            return lines[0]
        problem = f"exited with status {done.returncode}" if done.returncode else "printed nothing"
        raise SignInNeeded(f"`api_key_command` {problem}. Run it in a terminal to see why.")
    raise SignInNeeded(f"`api_key_command` did not finish in {PATIENCE} seconds.")
