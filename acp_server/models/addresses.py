"""Checks a server's address, and reads the ones that providers' own variables name."""

import os
import re
from urllib.parse import urlsplit

from acp_server.core.errors import UsageError

OLLAMA_PORT = 11434


def checked(base_url: str) -> str:
    """The address in its one spelling: with a path, without the endpoint, and its query last."""
    base, mark, query = base_url.strip().partition("?")
    base = re.sub(r"/(chat/completions|responses|messages)$", "", base.rstrip("/"))
    try:
        parts = urlsplit(base)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not (base + query).isprintable():
        raise UsageError("`base_url` must be an address such as http://127.0.0.1:8080/v1.")
    return (base if parts.path else f"{base}/v1") + mark + query


def joined(base_url: str, path: str) -> str:
    """The address of a path: under `base_url`, or under its root if it starts with a slash."""
    base, _, query = base_url.partition("?")
    url = base.removesuffix("/v1") + path if path.startswith("/") else f"{base}/{path}"
    return f"{url}{'&' if '?' in path else '?'}{query}" if query else url


def from_environment(provider: str, model_id: str) -> str | None:
    """The provider's address, where the variables of its maker's own tools name one."""
    match provider:
        case "openai":
            return _variable("OPENAI_BASE_URL") or None
        case "anthropic" if url := _variable("ANTHROPIC_BASE_URL"):
            return _ending_in(url, "/v1")
        case "ollama" if host := _variable("OLLAMA_HOST"):
            return _ending_in(_ollama(host), "/v1")
        case "azure" if url := _variable("AZURE_OPENAI_ENDPOINT"):
            return cloud_address(provider, url, model_id)
        case "bedrock" if region := _variable("AWS_REGION") or _variable("AWS_DEFAULT_REGION"):
            return cloud_address(provider, region, model_id)
    return None


def cloud_address(provider: str, place: str, model_id: str) -> str:
    """A model's address, from Azure's endpoint or from Bedrock's region."""
    if provider == "azure":
        return place if "/deployments/" in place else _ending_in(place, "/openai", "/v1")
    maker = "anthropic" if "claude" in model_id else "openai"
    return f"https://bedrock-mantle.{place}.api.aws/{maker}/v1"


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _ending_in(url: str, *steps: str) -> str:
    base, mark, query = url.partition("?")
    base = base.rstrip("/")
    for step in reversed(steps):
        base = base.removesuffix(step)
    return base + "".join(steps) + mark + query


def _ollama(host: str) -> str:
    """Read OLLAMA_HOST as Ollama's client does: without a scheme, any part may be left out."""
    if "://" in host:
        return host
    place, slash, path = host.partition("/")
    if place.count(":") > 1 and "[" not in place:
        place = f"[{place}]"
    place = f"127.0.0.1{place}" if place.startswith(":") else place
    port = "" if re.search(r":\d+$", place) else f":{OLLAMA_PORT}"
    return f"http://{place}{port}{slash}{path}"
