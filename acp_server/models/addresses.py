"""Checks a server's address, and reads the ones that providers' own variables name."""

import os
import re
from urllib.parse import urlsplit

from acp_server.core.errors import UsageError

OLLAMA_PORT = 11434
SHORTEST_SECRET = 12  # Characters. A shorter header or query value is a name or a version.
BASE_URL = "`base_url`"  # Our own setting, as messages name it.
# The variables in which providers' own tools look for an address.
VARIABLES = {
    "anthropic": ("ANTHROPIC_BASE_URL",),
    "azure": ("AZURE_OPENAI_ENDPOINT",),
    "bedrock": ("AWS_REGION", "AWS_DEFAULT_REGION"),
    "ollama": ("OLLAMA_HOST",),
    "openai": ("OPENAI_BASE_URL",),
}


def checked(base_url: str, setting: str = BASE_URL) -> str:
    """The address in its one spelling: with a path, without the endpoint, and its query last."""
    base, mark, query = base_url.strip().partition("?")
    base = re.sub(r"/(chat/completions|responses|messages)$", "", base.rstrip("/"))
    try:
        parts = urlsplit(base)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not (base + query).isprintable():
        raise UsageError(f"{setting} must be an address such as http://127.0.0.1:8080/v1.")
    return (base if parts.path else f"{base}/v1") + mark + query


def joined(base_url: str, path: str) -> str:
    """The address of a path: under `base_url`, or under its root if it starts with a slash."""
    base, _, query = base_url.partition("?")
    url = base.removesuffix("/v1") + path if path.startswith("/") else f"{base}/{path}"
    return f"{url}{'&' if '?' in path else '?'}{query}" if query else url


def secrets_in(url: str) -> list[str]:
    """What may be a key in an address: its password, and the long values of its query."""
    passwords = re.findall(r"://[^/:]*:([^/]+)@", url)
    pairs = re.findall(r"[?&]([^=&]*)=([^&]+)", url)
    values = (value for name, value in pairs if name != "api-version")
    return passwords + [value for value in values if len(value) >= SHORTEST_SECRET]


def from_environment(provider: str, model_id: str) -> tuple[str, str] | None:
    """The provider's address and the variable that names it, if one of `VARIABLES` does."""
    for variable in VARIABLES.get(provider, ()):
        if value := os.environ.get(variable, "").strip():
            return _address(provider, value, model_id), variable
    return None


def _address(provider: str, value: str, model_id: str) -> str:
    match provider:
        case "anthropic":
            return _ending_in(value, "/v1")
        case "ollama":
            return _ending_in(_ollama(value), "/v1")
        case "azure" | "bedrock":
            return cloud_address(provider, value, model_id)
    return value


def cloud_address(provider: str, place: str, model_id: str) -> str:
    """A model's address, from Azure's endpoint or from Bedrock's region."""
    if provider == "azure":
        return place if "/deployments/" in place else _ending_in(place, "/openai", "/v1")
    maker = "anthropic" if "claude" in model_id else "openai"
    return f"https://bedrock-mantle.{place}.api.aws/{maker}/v1"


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
