"""OAuth for remote servers. A browser opens only when the user asks. Import this in a thread."""

import threading
import webbrowser
from collections.abc import Awaitable, Callable
from dataclasses import replace
from urllib.parse import urlsplit

from mcp.client.oauth import (
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
)

from acp_server.config import paths
from acp_server.config.mcp import McpServerSettings
from acp_server.core.errors import AgentError
from acp_server.models.network import is_loopback


async def tokens_for(settings: McpServerSettings) -> UserAuth | None:
    """A server's OAuth tokens. None if it has its own credentials or its URL is unencrypted."""
    safe = urlsplit(settings.url).scheme == "https" or is_loopback(settings.url)
    if not safe or "authorization" in map(str.lower, settings.headers):
        return None
    oauth = settings.oauth
    wishes = ServerSettings(scopes=oauth.scopes or None)
    if oauth.callback_port:
        address = f"http://localhost:{oauth.callback_port}/callback"
        wishes = replace(wishes, redirect_uri=address, allow_fixed_redirect_uri=True)
    if oauth.client_id:
        issuer = (await _tokens(settings.url, wishes).discover()).authorization_server.issuer
        wishes = replace(wishes, client=RegisteredClient(issuer=issuer, client_id=oauth.client_id))
    return _tokens(settings.url, wishes)


async def sign_in(settings: McpServerSettings, show: Callable[[str], Awaitable[None]]) -> None:
    """Sign in with the browser. `show` gets the address, in case the browser does not open."""

    async def open_url(url: str) -> None:
        await show(url)
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    try:
        await authorize_in_browser(await _required(settings), open_url=open_url)
    except OAuthError as error:
        raise AgentError(f"Signing in failed: {error}") from error


async def sign_out(settings: McpServerSettings) -> None:
    try:
        await (await _required(settings)).delete_tokens()
    except OAuthError as error:
        raise AgentError(f"Signing out failed: {error}") from error


async def _required(settings: McpServerSettings) -> UserAuth:
    if tokens := await tokens_for(settings):
        return tokens
    raise AgentError("Signing in needs a server on HTTPS that has no Authorization header.")


def _tokens(url: str, wishes: ServerSettings) -> UserAuth:
    store = FileOAuthStore(paths.state_dir() / "mcp-tokens", encryption_key=None)
    return OAuthApp("acp-agent", store=store, server_settings={url: wishes}).auth(
        url, user_id="local"
    )
