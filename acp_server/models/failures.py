"""Classifies a server's error, and decides whether a retry may help. All of it is pure."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from acp_server.core.errors import ContextOverflow, ModelError, SignInNeeded, ToolsUnsupported
from acp_server.core.patterns import lazy_pattern
from acp_server.models import signs
from acp_server.models.addresses import BASE_URL
from acp_server.models.signs import Action
from acp_server.models.wire import Draft, count, dig

LONGEST_WAIT = 300  # Seconds. A server that asks for more is reported instead.
SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}

WINDOW = lazy_pattern(
    r"(?:\"n_ctx\": |n_ctx: |maximum (?:context|prompt|model) length (?:is |of |\()|tokens > "
    r"|context length of only |context size \(|tokens allowed \(|model with "
    r"|context length is only |model's context length \(|allowed input length of |supports up to "
    r"|model token limit: |TPM\): Limit |configured limit of |while limit is "
    r"|maximum input length is |`max_new_tokens` must be <= )(\d{3,})"
)
# Signs that an overflow counts the reply's limit as well as the prompt.
COUNTS_REPLY = lazy_pattern(r"TPM|max_(new_)?tokens|in the completion|output tokens")
# What an error inside a 200 would have been as a status, by the words in its code or type.
STATUSES = {
    "authentication": 401,
    "permission": 403,
    "not_found": 404,
    "rate_limit": 429,
    "overloaded": 529,
    "invalid|image|policy|residency": 400,
}


class Transient(ModelError):
    """A failure that a retry may fix. Its text completes "The server ..."."""

    def __init__(
        self, what: str, wait: float | None = None, retries: int = 5, cure: str = ""
    ) -> None:
        super().__init__(what)
        self.cure = cure  # For when the retries are spent.
        self.wait = wait
        self.retries = retries


class Rejected(ModelError):
    """The server refused the request as written. `detail` is its whole error."""

    def __init__(self, cause: str, detail: str, status: int = 400, cure: str = "") -> None:
        super().__init__(cause, cure)
        self.detail = detail
        self.status = status


class TooManyBytes(Rejected):
    """The request is larger than the server takes, whatever its tokens."""


def failure(
    status: int, body: Any, headers: Mapping[str, str], host: str, setting: str = BASE_URL
) -> ModelError:
    """The error for a response. With the status 200, `body` is an error event in the stream.

    `setting` is where the user gave the server's address.
    """
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    error = dig(body, "error") or body
    said, detail = _words(error), json.dumps(error, ensure_ascii=False)
    if status == 200:
        status = _implied_status(error)
    wait, refused = _asked_wait(headers, detail), f"{host} refused the request ({status}): {said}"
    action = next(signs.actions(status, detail), None)
    if status == 402 and wait is None and not isinstance(action, Action):
        action = Action.STOP
    match action:
        case Action.ASK_AGAIN:
            return Transient("could not read the model's tool call", wait=0, retries=3)
        case Action.SIGN_IN:
            return SignInNeeded(f"{host} refused the API key: {said}")
        case Action.COMPACT:
            window = int(found[1]) if (found := WINDOW.search(detail)) else None
            room = "a minute's quota" if "TPM" in detail else "the model's window"
            return ContextOverflow(f"The conversation does not fit {room}: {said}", window)
        case Action.SHED_IMAGES:
            return TooManyBytes(refused, detail, status)
        case Action.TOOLS_AS_TEXT:
            return ToolsUnsupported(f"{host} does not support tools for this model: {said}")
        case Action.STOP:
            return ModelError(f"The credit or quota at {host} is used up: {said}")
    if not _can_pass(status, headers, action):
        return Rejected(refused, detail, status, _cure(status, headers, setting))
    if wait is not None and wait > LONGEST_WAIT:
        return ModelError(f"{host} says to try again in {wait / 60:.0f} minutes ({status}): {said}")
    state = {429: "is limiting requests", 503: "is not ready", 529: "is overloaded"}
    what = f"{state.get(status, 'failed')} ({status}: {said.rstrip('.')})"
    return Transient(what, wait, retries=8 if status in (429, 529) or "Loading" in said else 5)


def end_reply(draft: Draft, reason: object, why: object = None) -> None:
    """Record the reason that the server gives for a reply's end. Raises if it was broken off."""
    finish = signs.finish_for(str(reason))
    if finish == "broken":
        raise Transient(f"broke off its reply ({_words(why or reason).rstrip('.')})")
    if draft.finish in (None, "stop"):
        draft.finish = "refusal" if draft.refused else finish or "stop"
        draft.unknown_finish = draft.unknown_finish if finish else _words(reason).rstrip(".")


def address_hint(setting: str) -> str:
    """Name the place of what may be a wrong address. Other variables get their path from us."""
    hint = ", which usually ends in /v1" if setting in (BASE_URL, "OPENAI_BASE_URL") else ""
    return setting + hint


def _cure(status: int, headers: Mapping[str, str], setting: str) -> str:
    if 300 <= status < 400:  # Not followed, since the key is for this address alone.
        return f"Check {setting}: it redirects to {_words(headers.get('location'))}"
    if status == 407:
        return "The proxy wants a password. Name it as http://USER:PASSWORD@HOST:PORT."
    if status == 403:
        return "Check that the key is right and may use this model, and that no proxy bars the way."
    return f"Check the model's name, and {address_hint(setting)}." if status in (404, 405) else ""


def _words(error: Any) -> str:
    said = dig(error, "message") or dig(error, "detail") or error or "no reason given"
    text = said if isinstance(said, str) else json.dumps(said)
    if upstream := dig(error, "metadata", "raw"):  # OpenRouter
        text = f"{text}: {upstream}"
    if title := re.search(r"<title>(.*?)</title>", text, re.I | re.S):
        text = title[1]
    text = " ".join("".join(c if c.isprintable() else " " for c in text[:2000]).split())
    return (text[:400] + "…" if len(text) > 400 else text.rstrip(".") + ".") if text else ""


def _implied_status(error: Any) -> int:
    if 400 <= (code := count(error, "code")) < 600:
        return code
    names = f"{dig(error, 'code')} {dig(error, 'type')}"
    return next((status for sign, status in STATUSES.items() if re.search(sign, names)), 500)


def _can_pass(status: int, headers: Mapping[str, str], action: Action | str | None) -> bool:
    if (advice := headers.get("x-should-retry")) in ("true", "false"):
        return advice == "true"
    if action is Action.NO_RETRY:
        return False
    return status in (402, 408, 409, 429) or (status >= 500 and status != 501)


def _asked_wait(headers: Mapping[str, str], detail: str) -> float | None:
    in_body = re.search(r'"retryDelay": "([\d.]+)s"', detail)
    for text, scale in (
        (headers.get("retry-after-ms"), 0.001),
        (headers.get("retry-after"), 1),
        (in_body[1] if in_body else None, 1),
    ):
        if text and (seconds := _seconds(text)) is not None:
            return max(seconds * scale, 0)
    # Inside a 200 there are no headers, and OpenAI says it in words.
    if in_words := re.search(r"try again in ((?:\d+(?:\.\d+)?(?:ms|s|m|h))+)\b", detail):
        parts = re.findall(r"([\d.]+)([a-z]+)", in_words[1])
        return sum(float(number) * SECONDS_IN[unit] for number, unit in parts)
    return None


def _seconds(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        try:
            return parsedate_to_datetime(text).timestamp() - time.time()
        except ValueError:
            return None
