"""Talks to OpenAI's sign-in service: gets, renews and revokes tokens. Everything here blocks."""

import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import OAuth2Client
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from msgspec.structs import replace

from acp_server.config import logs
from acp_server.core.errors import ModelError, SignInNeeded, UsageError
from acp_server.core.text import one_line
from acp_server.models.chatgpt import SIGN_IN, stored
from acp_server.models.chatgpt.stored import Tokens
from acp_server.models.network import certificates, is_loopback, proxy_url

ISSUER = "https://auth.openai.com"
ISSUER_VARIABLE = "ACP_AGENT_CHATGPT_ISSUER"  # For tests.
RESOURCE = "https://api.openai.com/v1"
PLAN_SCOPE = "chatgpt.tokens.use.direct"
SCOPE = f"openid profile email offline_access resource.invoke {PLAN_SCOPE}"
FIRST_CLIENT = "dynamic_agent_client"
CLOCK_SLACK = 120  # Seconds.


class Attempt:
    """One sign-in: send the browser to `url`, then `finish` with the query that comes back."""

    def __init__(self, redirect_uri: str) -> None:
        self.state, self._nonce, self._verifier = (secrets.token_urlsafe(48) for _ in range(3))
        self._redirect_uri = redirect_uri
        self._issuer = os.environ.get(ISSUER_VARIABLE) or ISSUER
        self._known = known = stored.registration()
        discovery = f"{self._issuer}/.well-known/openid-configuration"
        with _client(discovery, known.client_id or FIRST_CLIENT) as client:
            self._endpoints = _get(client, discovery)
            self.url: str = client.create_authorization_url(
                self._endpoints["authorization_endpoint"],
                self.state,
                self._verifier,
                scope=SCOPE,
                redirect_uri=redirect_uri,
                nonce=self._nonce,
                resource=RESOURCE,
                ext_agent_host_id=known.host_id,
                **({} if known.client_id else {"agent_name_hint": "acp-agent"}),
            )[0]

    def finish(self, query: Mapping[str, str]) -> Tokens:
        client_id = query.get("client_id") or self._known.client_id
        if "error" in query or not (query.get("code") and client_id):
            # It may have been removed, or belong to another account. The next attempt starts anew.
            stored.register(replace(self._known, client_id=""))
            why = query.get("error_description") or query.get("error") or "no code came back"
            raise SignInNeeded(f"ChatGPT did not sign you in: {one_line(why, 200)}.", "Try again.")
        stored.register(replace(self._known, client_id=client_id))
        endpoint = self._endpoints["token_endpoint"]
        with _client(endpoint, client_id) as client:
            granted = client.fetch_token(
                endpoint,
                grant_type="authorization_code",
                code=query["code"],
                code_verifier=self._verifier,
                redirect_uri=self._redirect_uri,
                resource=RESOURCE,
            )
            email = self._identity(client, granted["id_token"], client_id).get("email", "")
            if PLAN_SCOPE not in granted.get("scope", "").split():
                cure = "Sign in with a Plus or Pro plan, and allow its use."
                raise SignInNeeded("ChatGPT did not grant the use of your plan.", cure)
            revocation = self._endpoints.get("revocation_endpoint", "")
            empty = Tokens(stored.VERSION, client_id, endpoint, "", "", 0, revocation, str(email))
            return _updated(empty, granted)

    def _identity(self, client: OAuth2Client, id_token: str, client_id: str) -> dict[str, Any]:
        keys = KeySet.import_key_set(_get(client, self._endpoints["jwks_uri"]))
        claims = jwt.decode(id_token, keys, ["RS256"]).claims
        jwt.JWTClaimsRegistry(
            leeway=CLOCK_SLACK,
            iss={"essential": True, "values": [self._issuer, f"{self._issuer}/"]},
            aud={"essential": True, "value": client_id},
            nonce={"essential": True, "value": self._nonce},
            exp={"essential": True},
        ).validate(claims)
        return claims


def renewed(tokens: Tokens) -> Tokens:
    with _client(tokens.token_endpoint, tokens.client_id) as client:
        granted = client.refresh_token(tokens.token_endpoint, tokens.refresh, resource=RESOURCE)
        return _updated(tokens, granted)


def revoke(tokens: Tokens) -> None:
    """End the sign-in at OpenAI too, if that can be reached."""
    if endpoint := tokens.revocation_endpoint:
        with suppress(ModelError), _client(endpoint, tokens.client_id) as client:
            client.revoke_token(endpoint, tokens.refresh, "refresh_token")


def _updated(tokens: Tokens, granted: Mapping[str, Any]) -> Tokens:
    access, refresh = granted["access_token"], granted.get("refresh_token") or tokens.refresh
    logs.keep_out(access)
    logs.keep_out(refresh)
    expires_at = time.time() + float(granted.get("expires_in") or 3600)
    return replace(tokens, access=access, refresh=refresh, expires_at=expires_at)


def _get(client: OAuth2Client, url: str) -> Any:
    return client.request("GET", url, withhold_token=True).raise_for_status().json()


@contextmanager
def _client(url: str, client_id: str) -> Iterator[OAuth2Client]:
    """An OAuth client whose failures come out as ours, without any reply that may hold a token."""
    if not (url.startswith("https:") or is_loopback(url)):
        raise UsageError(f"ChatGPT's sign-in service must use HTTPS, not {url}.")
    try:
        with OAuth2Client(
            client_id,
            token_endpoint_auth_method="none",
            revocation_endpoint_auth_method="none",
            code_challenge_method="S256",
            verify=certificates(),
            proxy=proxy_url(url),
            trust_env=False,
            timeout=30,
        ) as client:
            yield client
    except (AuthlibBaseError, JoseError) as error:
        cause = f"The sign-in with ChatGPT is not valid ({one_line(str(error.error), 60)})."
        raise SignInNeeded(cause, f"{SIGN_IN}.") from None
    except httpx2.HTTPError as error:
        cause = f"ChatGPT's sign-in service failed: {str(error).partition(chr(10))[0]}."
        raise ModelError(cause, "Check your network and proxy, then try again.") from None
    except (LookupError, TypeError, ValueError):
        raise ModelError("ChatGPT's sign-in service gave an answer of an unknown shape.") from None
