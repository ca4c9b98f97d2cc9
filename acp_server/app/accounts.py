"""Signs the user in and out, for `setup` and for editors."""

import logging
import shlex
from collections.abc import Mapping
from importlib import import_module
from typing import Literal

from anyio.to_thread import run_sync

from acp_server.config import paths
from acp_server.config.saving import with_model
from acp_server.config.settings import Settings
from acp_server.core.errors import SignInNeeded, UsageError
from acp_server.models import keys
from acp_server.models.chatgpt import SIGN_IN, account, stored
from acp_server.models.choice import DEFAULT, ModelChoice, configured_model
from acp_server.models.presets import CHATGPT
from acp_server.workspace import disk
from acp_server.workspace.encoding import Document

log = logging.getLogger(__name__)

State = Literal["authenticated", "unauthenticated", "not_required", "unknown"]


def save_model(model: str, provider: Mapping[str, str]) -> None:
    """Set the model in the user's settings, keeping the file's comments and layout."""
    path = paths.user_config_file().resolve()  # A link into a dotfiles repository stays a link.
    old = disk.load(path)
    text = with_model(old.text if old else "", model, provider)
    if not old or text != old.text:
        disk.check_writable(path)
        disk.store(path, (old or Document()).encode(text), old.data if old else None)


def key_file_command(name: str) -> str:
    """The `api_key_command` for a key that `setup` keeps in a file."""
    return f"cat {shlex.quote(str(keys.key_file(name)))}"


async def continue_with_chatgpt(settings: Settings) -> None:
    """Sign in with the browser, and make the plan's model the user's."""
    if not (keys.key_file(CHATGPT).exists() or await run_sync(keys.has_key_store)):
        cure = f"{SIGN_IN}: it can use a file."
        raise SignInNeeded("This system has no key store to keep the sign-in in.", cure)
    browser = await run_sync(import_module, "acp_server.models.chatgpt.browser")
    tokens = await browser.sign_in(lambda url: log.warning("To sign in, open %s", url))
    await run_sync(stored.save, tokens)
    if not (settings.model or "").startswith(f"{CHATGPT}/"):
        await run_sync(save_model, f"{CHATGPT}/{DEFAULT}", {})


async def sign_out(settings: Settings) -> None:
    """Remove the ChatGPT sign-in, and the key that `setup` stored for the model in use.

    Raises if that model's key comes from somewhere else, since the user is then still signed in.
    """
    await run_sync(account.sign_out)
    if not (choice := configured_model(settings)):
        return
    source = choice.server.key
    if source.account:
        await run_sync(keys.forget_key, source.account)
    if source.value or (source.command and not _is_from_key_file(choice)):
        place = f"{source.variable} or `api_key`" if source.value else "`api_key_command`"
        raise UsageError(f"The key for {choice.name} comes from {place}.", "Remove it there.")


async def state(settings: Settings) -> State:
    """Whether the model can be used without signing in. No command is run and no server asked."""
    if not (choice := configured_model(settings)):
        return "unknown"  # One may be found running on this machine.
    source = choice.server.key
    if _is_from_key_file(choice):
        return "authenticated" if keys.key_file(source.account).exists() else "unauthenticated"
    if source.value or source.command:
        return "authenticated"
    if source.account == CHATGPT:
        return "authenticated" if await run_sync(stored.load) else "unauthenticated"
    if source.account and await run_sync(keys.stored_key, source.account):
        return "authenticated"
    return "unauthenticated" if choice.server.preset.hosted else "not_required"


def _is_from_key_file(choice: ModelChoice) -> bool:
    source = choice.server.key
    return not source.value and source.command == key_file_command(source.account)
