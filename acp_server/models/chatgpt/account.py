"""Keeps a ChatGPT sign-in usable, and ends it. Everything here blocks."""

import time

from acp_server.core.errors import SignInNeeded
from acp_server.models import keys
from acp_server.models.chatgpt import SIGN_IN, stored
from acp_server.models.presets import CHATGPT

RENEW_BEFORE = 300  # Seconds before a token expires.


def access_token(refused: str | None) -> str:
    """A token for the API. It is renewed if it is old, or is the one that was just `refused`."""
    with stored.locked():
        tokens = stored.load()
        if not tokens:
            raise SignInNeeded("You are not signed in with ChatGPT.", f"{SIGN_IN}.")
        if tokens.access == refused or tokens.expires_at < time.time() + RENEW_BEFORE:
            from acp_server.models.chatgpt.oauth import renewed

            stored.save(tokens := renewed(tokens))
        return tokens.access


def sign_out() -> None:
    with stored.locked():
        tokens = stored.load()
        keys.forget_key(CHATGPT)
    if tokens:
        from acp_server.models.chatgpt.oauth import revoke

        revoke(tokens)
