"""Finds the proxy to use for a server, and the certificate authorities to trust."""

import ipaddress
import os
import re
import ssl
import urllib.request
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from acp_server.core.errors import UsageError
from acp_server.core.messages import Data

PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


class Proxy(Data):
    """A proxy's address, and the environment variable that names it."""

    url: str
    variable: str

    def __str__(self) -> str:
        """The proxy as messages show it, without any password."""
        return f"the proxy {urlsplit(self.url).netloc.rpartition('@')[2]} ({self.variable})"


def proxy_for(url: str) -> Proxy | None:
    """The proxy that the environment names for this address, if any.

    It is chosen here because httpx reads every proxy variable, and fails on values that are common
    and have no bearing on the address, such as an IPv6 range in NO_PROXY.
    """
    target, proxies = urlsplit(url), urllib.request.getproxies()
    kind = next((kind for kind in (target.scheme, "all") if proxies.get(kind, "").strip()), None)
    exempt = re.split(r"[,\s]+", proxies.get("no", "").lower())
    if not kind or is_loopback(url) or any(_exempts(entry, target) for entry in exempt):
        return None
    address, variable = proxies[kind].strip(), f"{kind}_proxy"
    variable = variable if variable in os.environ else variable.upper()  # Lower case wins.
    address = address if "://" in address else f"http://{address}"
    address = re.sub(r"^socks://", "socks5://", address, flags=re.I)  # As GNOME writes it.
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in PROXY_SCHEMES and parts.hostname and parts.port != 0:
            return Proxy(address, variable)
    raise UsageError(
        f"{variable} does not name a usable proxy.",
        "Write it as http://HOST:PORT or socks5://HOST:PORT, or unset it.",
    )


def proxy_url(url: str) -> str | None:
    """The address of `proxy_for(url)`, as an HTTP client takes it."""
    proxy = proxy_for(url)
    return proxy.url if proxy else None


def _exempts(entry: str, target: SplitResult) -> bool:
    """Whether an entry of NO_PROXY covers the target: `*`, a domain, an address or a range."""
    host = (target.hostname or "").rstrip(".")
    name = entry.rpartition("://")[2]
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", name):
        if int(with_port[2]) != (target.port or (443 if target.scheme == "https" else 80)):
            return False
        name = with_port[1]
    with suppress(ValueError):
        network = ipaddress.ip_network(re.sub(r"[][]", "", name), strict=False)
        return ipaddress.ip_address(host) in network
    domain = name.lstrip("*").strip(".")
    return name == "*" or bool(domain and f".{host}".endswith(f".{domain}"))


def certificates(ca_file: str | None = None) -> ssl.SSLContext:
    """The certificate authorities to trust: the system's, certifi's and the user's own.

    Python's own context would not do. It does not read macOS's keychain, and from 3.13 it refuses
    many companies' authorities for small faults of form.
    """
    import certifi
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for path in (certifi.where(), os.environ.get("SSL_CERT_FILE"), ca_file):
        try:
            if path:
                context.load_verify_locations(os.path.expanduser(path))
        except OSError as error:
            raise UsageError(
                f"Cannot read the certificates in {path}: {error}.",
                "Name a file of PEM certificates in SSL_CERT_FILE or `ca_file`.",
            ) from None
    return context


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
