"""Explains why a request got no answer, and what to do about it. All of it is pure."""

import ssl

import httpx
from socksio import SOCKSError

from acp_server.config.logs import without_keys
from acp_server.core.errors import ModelError
from acp_server.models.choice import Server
from acp_server.models.failures import Transient
from acp_server.models.network import Proxy, is_loopback

# httpx lets a damaged TLS record, and a SOCKS proxy's bad answer, through as they are.
BROKEN = (httpx.RequestError, ssl.SSLError, SOCKSError)
_UNREACHED = (httpx.ProxyError, httpx.ConnectError, httpx.ConnectTimeout, SOCKSError)


def outage(error: Exception, server: Server, proxy: Proxy | None, timeout: float) -> ModelError:
    """The error for one of `BROKEN`."""
    cause = without_keys(str(error)) or type(error).__name__
    if refusal := _certificate_error(error):
        return _untrusted(getattr(refusal, "verify_message", None) or cause, server)
    if isinstance(error, _UNREACHED):
        return _blocked(error, cause, proxy) if proxy else _unreachable(cause, server)
    cure = _suspects(server, proxy)
    if isinstance(error, httpx.TimeoutException):
        return Transient(f"sent nothing for {timeout:g} seconds", retries=2, cure=cure)
    return Transient("dropped the connection", cure=cure)


def _certificate_error(error: BaseException | None) -> BaseException | None:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error


def _untrusted(why: str, server: Server) -> ModelError:
    cure = (
        "Add your certificate authority to the system's store, or name its file in "
        "SSL_CERT_FILE or the provider's `ca_file`."
    )
    if "mismatch" in why:
        cure = f"In {server.setting}, use the name that the certificate was issued for."
    elif "expired" in why or "not yet valid" in why:
        cure = "Check this machine's clock, or have the certificate renewed."
    return ModelError(f"The certificate of {server.host} is not trusted: {why.rstrip('.')}.", cure)


def _blocked(error: Exception, cause: str, proxy: Proxy) -> Transient:
    how = "refused to connect" if isinstance(error, httpx.ProxyError) else "does not answer"
    what = f"cannot be reached, because {proxy} {how} ({cause})"
    if cause.startswith("407") or "username/password" in cause:
        cure = f"Give the proxy's password in {proxy.variable}, as USER:PASSWORD@HOST:PORT."
        return Transient(what, retries=0, cure=cure)
    cure = f"Correct or unset {proxy.variable}, or add the server to NO_PROXY."
    return Transient(what, retries=2, cure=cure)


def _unreachable(cause: str, server: Server) -> Transient:
    if "WRONG_VERSION_NUMBER" in cause or "RECORD_LAYER_FAILURE" in cause:
        cure = f"Check {server.setting}: it may need http:// in place of https://."
        return Transient("cannot be reached with TLS", retries=0, cure=cure)
    if is_loopback(server.base_url):
        cure = f"Start it, or correct the port in {server.setting}."
        return Transient("cannot be reached (is it running?)", retries=3, cure=cure)
    cure = f"Check {server.setting} and your network. Behind a proxy, set HTTPS_PROXY."
    return Transient(f"cannot be reached ({cause})", cure=cure)


def _suspects(server: Server, proxy: Proxy | None) -> str:
    """What to check when something took the connection and then failed."""
    if proxy:
        return f"Check the server, and {proxy} on the way to it."
    if server.base_url.startswith("http:"):
        return f"See the server's log, and check whether {server.setting} needs https://."
    return f"See the server's log, and check {server.setting}."
