"""Every request here goes to a server that the test started. Other addresses are only judged."""

import gzip
import json
import ssl
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acp_server.config.settings import WebSettings
from acp_server.core.errors import ToolError
from acp_server.features.web.addresses import is_private, web_url
from acp_server.features.web.download import Download, download
from acp_server.features.web.readable import readable
from acp_server.features.web.search import read_hits
from tests.rig import calls, needs, says

HTML = {"Content-Type": "text/html"}
PAGE = """<html><head><title>Guide</title><style>p {}</style></head><body><nav>Menu</nav>
<main><h2>Café</h2><script>alert(1)</script><p>Call <a href="/api">do_it</a>.</p>
<pre>a  = 1</pre></main></body></html>"""
DUCKDUCKGO = """<div class="result result--ad"><a class="result__a" href="/ad">Buy</a></div>
<div class="result"><a class="result__a" href="//x/l/?uddg=https%3A%2F%2Fa.test%2F&rut=1">A</a>
<a class="result__snippet">About <b>a</b></a></div>"""


def fetch(url, **more):
    return calls("web_fetch", url=url, **more)


async def test_a_page_is_asked_about_once_and_comes_as_readable_text(scenario, site):
    site.pages = {"/old": (301, {"Location": "/new"}, ""), "/new": (200, HTML, PAGE)}

    run = await scenario(
        prompt="Read it",
        model=[fetch(f"{site.url}/old"), fetch(f"{site.url}/gone"), says("Done.")],
        permissions=["allow_once", "allow_once"],
    )

    page, gone = run.model.tool_results
    assert page == f"# Guide\n\n## Café\n\nCall [do_it]({site.url}/api).\n\n```\na  = 1\n```"
    assert gone.startswith("HTTP 404") and run.calls[1].status == "failed"


async def test_a_private_address_is_asked_about_even_in_full_mode(scenario, site):
    run = await scenario(
        mode="full",
        prompt="Read it",
        model=[fetch(site.url), fetch(f"http://0x7f.1:{site.port}"), says("Done.")],
        permissions=["reject_once", "reject_once"],
    )

    assert all("private address" in question.text for question in run.questions)
    assert "rejected" in run.model.last_tool_result and not site.seen


async def test_a_redirect_to_another_host_meets_the_rules_again(scenario, site):
    site.pages["/out"] = (302, {"Location": f"http://localhost:{site.port}/secret"}, "")
    site.pages["/file"] = (302, {"Location": "file:///nothing"}, "")
    site.pages["/loop"] = (302, {"Location": "/loop"}, "")
    rules = {"allow": ["WebFetch(domain:127.0.0.1)"], "deny": ["WebFetch(domain:localhost)"]}

    run = await scenario(
        files={"~/.claude/settings.json": json.dumps({"permissions": rules})},
        prompt="Read it",
        model=[*(fetch(site.url + path) for path in site.pages), says("Done.")],
    )

    out, file, loop = run.model.tool_results
    assert "Denied" in out and "http or https" in file and "more than 10 times" in loop
    assert "/secret" not in [request.path for request in site.seen]


async def test_a_long_page_comes_in_parts_and_is_bounded_even_if_packed(scenario, site):
    site.pages["/"] = (200, {"Content-Encoding": "gzip"}, gzip.compress(b"word " * 2_000_000))

    run = await scenario(
        settings='[web]\nprivate_hosts = ["127.0.0.1:*"]\nmax_bytes = 100_000',
        mode="full",
        prompt="Read it",
        model=[fetch(site.url), fetch(site.url, offset=99_995), says("Done.")],
    )

    assert "of 100000. For more, use offset=" in run.model.tool_results[0]
    assert run.model.last_tool_result == "word \n[Only the first 100,000 bytes were downloaded.]"


async def test_the_connection_goes_to_the_address_that_was_checked(site):
    url = web_url(f"http://name.invalid:{site.port}/")

    assert (await download(url, ["127.0.0.1"], WebSettings())).status == 404
    assert site.seen[0].headers["Host"] == f"name.invalid:{site.port}"


@needs("openssl")
async def test_a_certificate_is_checked_against_the_name_not_the_address(
    site, tmp_path, monkeypatch
):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=x"
    command += " -addext subjectAltName=DNS:name.invalid"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    site.socket = context.wrap_socket(site.socket, server_side=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))

    async def get(host):
        return await download(web_url(f"{host}:{site.port}"), ["127.0.0.1"], WebSettings())

    assert (await get("name.invalid")).status == 404
    with pytest.raises(ToolError, match="certificate"):
        await get("other.invalid")


async def test_each_search_service_is_asked_in_its_own_way(scenario, project, site):
    found = [{"title": "A", "url": "https://a.test/", "content": "About a"}]
    found[0]["description"] = "About <strong>a</strong>"
    site.pages["/duckduckgo"] = (200, HTML, DUCKDUCKGO)
    site.pages["/searxng/search"] = (200, {}, json.dumps({"results": found}))
    site.pages["/brave"] = (200, {}, json.dumps({"web": {"results": found}}))
    run = await scenario(env={"BRAVE_API_KEY": "the-key"})

    for service in ("duckduckgo", "searxng", "brave"):
        project.prepare(
            settings=f'[web]\nsearch = "{service}"\nsearch_url = "{site.url}/{service}"'
        )
        script = [calls("web_search", query="a & b"), says("Done.")]
        await run.prompt("Search", model=script, permissions=["allow_once"])
        assert run.model.last_tool_result == "1. A\nhttps://a.test/\nAbout a"

    duckduckgo, searxng, brave = site.seen
    assert duckduckgo.form == "q=a+%26+b" and searxng.path.endswith("?q=a+%26+b&format=json")
    assert [each.headers["X-Subscription-Token"] for each in site.seen] == [None, None, "the-key"]
    assert brave.path == "/brave?q=a+%26+b"


@pytest.mark.parametrize("service", ["duckduckgo", "searxng", "brave"])
def test_a_challenge_is_not_taken_for_an_empty_list(service):
    assert read_hits(service, Download(200, body=b"<p>Prove that you are human</p>")) is None


def test_private_addresses_are_known_in_every_wrapping():
    private = "127.0.0.2 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1"
    private += " ::1 :: fe80::1 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::a00:1"

    assert [address for address in private.split() if not is_private(address)] == []
    assert not any(map(is_private, ["1.2.3.4", "2600::1", "::ffff:1.2.3.4", "64:ff9b::102:304"]))


@pytest.mark.parametrize(
    "url", ["file:/a", "ftp://a.test", "http://a.test@b.test", "http://", "http://a:99999"]
)
def test_what_is_no_plain_web_address_is_refused(url):
    with pytest.raises(ToolError, match="Cannot fetch"):
        web_url(url)


def test_a_host_has_one_spelling():
    assert str(web_url(" A.Test./x#y")) == "https://a.test/x"
    assert str(web_url("http://2130706433/")) == "http://127.0.0.1/"


@pytest.mark.parametrize(
    "page",
    [
        Download(200, "text/html", "latin-1", b"caf\xe9"),
        Download(200, "text/html", None, b'<meta charset="latin-1">caf\xe9'),
        Download(200, "text/html", None, b"<div>" * 3000 + "café".encode()),
        Download(200, "application/json", "nonsense", "café".encode()),
    ],
)
def test_text_is_read_in_its_own_encoding(page):
    assert readable(page, "http://a.test") == "café"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from([*"[]:/@.%\\#?é \0-", "http://", "a", "0", "xn--", "::1", "\ud800"]))
)
def test_any_text_is_refused_or_gives_a_url_that_is_stable(pieces):
    try:
        url = web_url("".join(pieces))
    except ToolError:
        return
    assert web_url(str(url)) == url and url.scheme in ("http", "https")
