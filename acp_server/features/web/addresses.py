"""Checks URLs from the model, and tells which addresses are not on the public internet."""

import ipaddress
import socket
from fnmatch import fnmatchcase

import anyio
import httpx

from acp_server.core.errors import ToolError
from acp_server.core.patterns import lazy_pattern

_SCHEME = lazy_pattern(r"[A-Za-z][\w+.-]*:(?![0-9])")  # Unlike a host with its port.
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def web_url(text: str) -> httpx.URL:
    """Parse and normalise a URL, so that a rule and the connection mean the same host."""
    text = text.strip()
    try:
        url = httpx.URL(text if _SCHEME.match(text) else f"https://{text}")
        host = url.raw_host.decode("ascii").rstrip(".")
        sound = host and url.host and "%" not in host and 0 < (url.port or 80) < 65536
        if url.scheme not in ("http", "https") or not sound:
            raise ValueError("it must be http or https, and name a host")
        if url.userinfo:  # Which also lets a URL seem to lead to another host than it does.
            raise ValueError("it holds a user name")
        return url.copy_with(host=_dotted(host), fragment=None)
    except (httpx.InvalidURL, ValueError) as error:
        raise ToolError("bad_arguments", f"Cannot fetch {text[:200]!r}: {error}.") from error


def is_private(address: str) -> bool:
    """Whether an address is loopback, local, link-local or reserved, also when wrapped in IPv6."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip in _NAT64:
            return is_private(str(ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)))
        if inner := ip.ipv4_mapped or ip.sixtofour:
            return is_private(str(inner))
        if ip.is_site_local:
            return True
    return not ip.is_global or ip.is_multicast or ip.is_reserved


def is_listed(url: httpx.URL, globs: tuple[str, ...]) -> bool:
    names = (url.host, url.netloc.decode())
    return any(fnmatchcase(name, glob.lower()) for name in names for glob in globs)


async def resolve(url: httpx.URL) -> list[str]:
    """Look up the host's addresses. Empty if it is unknown here, as it may be behind a proxy."""
    try:
        found = await anyio.getaddrinfo(url.raw_host.decode(), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def _dotted(host: str) -> str:
    """Normalise an IPv4 address, since the resolver also accepts 127.1 and 0x7f000001."""
    try:
        return socket.inet_ntoa(socket.inet_aton(host))
    except OSError:
        return host
