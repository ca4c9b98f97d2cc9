"""Companies' proxies and certificate authorities."""

import ssl
import subprocess

import anyio
import pytest
from anyio.abc import SocketAttribute

from acp_server.core.errors import ModelError, UsageError
from acp_server.models.network import proxy_url
from tests.models.support import Client
from tests.rig import ScriptedModel, needs, says
from tests.rig.tls import with_tls

PROXY = "http://proxy.invalid:3128"


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("fd00::/8,::1/128,[::1]", "https://llm.corp.invalid", False),
        ("fd00::/8", "https://[fd12::1]:8443", True),
        ("[fd12::1]:8443", "https://[fd12::1]:8443", True),
        ("10.0.0.0/8", "https://10.1.2.3", True),
        ("10.0.0.0/8", "https://11.1.2.3", False),
        ("a.invalid, .Corp.invalid", "https://llm.corp.invalid", True),
        ("*.corp.invalid", "https://llm.corp.invalid", True),
        ("corp.invalid", "https://notcorp.invalid", False),
        ("corp.invalid:443", "https://corp.invalid", True),
        ("corp.invalid:8443", "https://corp.invalid", False),
        ("*", "https://corp.invalid", True),
        (",", "https://corp.invalid", False),
        ("", "https://localhost:8443", True),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, url, direct):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_url(url) == (None if direct else PROXY)


def test_all_proxy_counts_only_without_a_closer_one(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks://proxy.invalid:1080/")
    assert proxy_url("https://a.invalid") == "socks5://proxy.invalid:1080/"
    monkeypatch.setenv("ALL_PROXY", "socks4://me:hunter2@proxy.invalid")
    with pytest.raises(UsageError, match="ALL_PROXY") as caught:
        proxy_url("https://a.invalid")
    assert "hunter2" not in str(caught.value)
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    assert proxy_url("https://a.invalid") == PROXY


async def test_a_proxy_carries_remote_requests_and_not_loopback_ones(connect, pool, monkeypatch):
    with ScriptedModel() as proxy:
        proxy.routes["http://models.invalid/v1/chat/completions"] = says("By proxy.")
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        monkeypatch.setenv("NO_PROXY", "fd00::/8,[::1]")
        monkeypatch.setenv("ALL_PROXY", "socks://proxy.invalid:1080")
        remote = Client(pool, None, {"base_url": "http://models.invalid/v1", "model": "far"})

        assert (await remote.ask()).text == "By proxy."
        assert (await connect("chat", says("Direct.")).ask()).text == "Direct."


@pytest.mark.parametrize(
    ("variable", "scheme", "answer", "cure"),
    [
        ("ALL_PROXY", "socks5", b"", "unset ALL_PROXY"),
        ("https_proxy", "http", b"", "the proxy 127.0.0.1.*https_proxy"),
        ("HTTPS_PROXY", "http", b"HTTP/1.1 407 Who\r\n\r\n", "password in HTTPS_PROXY"),
    ],
)
async def test_a_proxy_that_hangs_up_is_named(pool, monkeypatch, variable, scheme, answer, cure):
    async def hang_up(stream):
        async with stream:
            await stream.receive()
            await stream.send(answer)

    far = {"base_url": "https://models.invalid", "model": "m", "models": {"m": {"retries": 0}}}
    listener = await anyio.create_tcp_listener(local_host="127.0.0.1")
    port = listener.extra(SocketAttribute.local_port)
    monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{port}")
    async with listener, anyio.create_task_group() as tasks:
        tasks.start_soon(listener.serve, hang_up)
        with pytest.raises(ModelError, match=cure):
            await Client(pool, None, far).ask()
        tasks.cancel_scope.cancel()


def client_of(pool, server, **more):
    work = {"base_url": server.url, **more}
    return Client(pool, server, {"model": "work/scripted", "providers": {"work": work}})


async def test_a_private_certificate_authority(pool, tmp_path, monkeypatch):
    file = str(tmp_path / "ca.pem")
    with with_tls(ScriptedModel(says("Hi.")), file) as server:
        with pytest.raises(ModelError, match=r"not trusted.*SSL_CERT_FILE"):
            await client_of(pool, server).ask()
        assert (await client_of(pool, server, ca_file=file).ask()).text == "Hi."
        monkeypatch.setenv("SSL_CERT_FILE", file)
        pool.forget()
        assert (await client_of(pool, server).ask()).text == "Hi."


async def test_a_trusted_certificate_for_another_name_is_refused(pool, tmp_path):
    file = str(tmp_path / "ca.pem")
    with (
        with_tls(ScriptedModel(), file, "other.invalid") as server,
        pytest.raises(ModelError, match=r"not trusted.*the name that the certificate was issued"),
    ):
        await client_of(pool, server, ca_file=file).ask()


@needs("openssl")
async def test_an_authority_that_python_3_13_finds_ill_formed(pool, tmp_path, monkeypatch):
    def strict(*args, default=ssl.create_default_context, **more):
        context = default(*args, **more)
        context.verify_flags |= ssl.VERIFY_X509_STRICT  # As it is from 3.13.
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for options in (
        "-keyout ca.key -out ca -subj /CN=ca -addext basicConstraints=CA:TRUE",
        "-keyout key -out cert -subj /CN=llm -CA ca -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{make} {options}".split(), cwd=tmp_path, check=True, capture_output=True)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ScriptedModel(says("Hi."))
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    server._server.socket = context.wrap_socket(server._server.socket, server_side=True)
    server.url = server.url.replace("http", "https")

    with server:
        assert (await client_of(pool, server, ca_file=str(tmp_path / "ca")).ask()).text == "Hi."
