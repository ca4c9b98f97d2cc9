"""Signing in with a ChatGPT plan, against a stand-in for the service and for the browser."""

import stat
import sys
import webbrowser
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from joserfc.jwk import RSAKey

from acp_server.core.errors import SignInNeeded
from acp_server.models.chatgpt import account, browser, stored
from tests.models.test_hosted import fits, official_type
from tests.rig import calls, fails, responses, says
from tests.rig.issuer import CLIENT, Issuer
from tests.rig.support import RpcError

BROWSER = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
KEY_STORE = """
import pathlib, keyring.backend
class Store(keyring.backend.KeyringBackend):
    priority = 1
    def file(self, account): return pathlib.Path(__file__).with_name(f"{account}.key")
    def set_password(self, service, account, key): self.file(account).write_text(key)
    def delete_password(self, service, account): self.file(account).unlink()
    def get_password(self, service, account):
        return self.file(account).read_text() if self.file(account).exists() else None
"""


@pytest.fixture
def issuer(project, model, monkeypatch):
    model.wire = responses
    model.routes["/v1/models"] = {"models": [{"slug": "gpt-6.2-sol"}]}
    (project.home / "config.toml").write_text(f'[providers.chatgpt]\nbase_url = "{model.url}"\n')
    project.env |= {
        "ACP_AGENT_MODEL": None,
        "ACP_AGENT_BASE_URL": None,
        "ACP_AGENT_CHATGPT_ISSUER": model.origin,
        "BROWSER": f"{sys.executable} -c '{BROWSER}' %s",
    }
    for name in ("ACP_AGENT_CHATGPT_ISSUER", "ACP_AGENT_HOME"):
        monkeypatch.setenv(name, project.env[name])

    def visit(url):
        callback = httpx.get(url, trust_env=False).headers["Location"]
        assert httpx.get(callback.replace("state=", "state=x"), trust_env=False).status_code == 404
        httpx.get(callback, trust_env=False)

    monkeypatch.setattr(webbrowser, "open", visit)
    return Issuer(model)


async def test_an_editor_signs_in_works_through_a_renewal_and_signs_out(scenario, issuer, tmp_path):
    (tmp_path / "lib/key_store.py").write_text(KEY_STORE)
    env, trace = {"PYTHON_KEYRING_BACKEND": "key_store.Store"}, tmp_path / "trace"
    editor = await scenario.editor(env=env, args=("--trace", str(trace)))
    await editor.initialize()
    await editor.request("authenticate", methodId="chatgpt")
    assert await editor.request("auth/status") == {"state": "authenticated"}

    script = [calls("list_files"), fails(401, f"Expired: {issuer.access_token}"), says("Done.")]
    run = await scenario(prompt="Look", model=script, args=("--trace", str(trace)))

    sent = run.model.last_request
    assert (sent.headers["Authorization"], run.text) == ("Bearer access-secret-2", "Done.")
    assert (sent.body["model"], sent.body["input"][0]["type"]) == (
        "gpt-6.2-sol",
        "additional_tools",
    )
    assert sent.body.keys().isdisjoint({"tools", "max_output_tokens", "temperature", "top_p"})
    assert fits(sent.body, official_type("responses"))
    files = [trace, *filter(lambda path: path.is_file(), run.project.home.rglob("*"))]
    assert [file for file in files if b"-secret-" in file.read_bytes()] == []

    await run.editor.request("logout")
    assert issuer.revoked == ["refresh-secret-2"]
    assert await editor.request("auth/status") == {"state": "unauthenticated"}
    assert (await run.prompt("More")).error["code"] == -32000


async def test_setup_signs_in_and_without_a_key_store_asks_to_use_a_file(cli, issuer, project):
    script = {"check": [says("OK"), calls("read_file", path="notes.txt")]}
    setup = await cli.start("setup", tty=True, model=script)
    await setup.expect("3. Continue with ChatGPT")
    setup.type("3\n")
    await setup.expect("The key store is unavailable")
    setup.type("\n")

    assert (await setup.finish()).code == 0
    assert "-secret-" not in setup.text
    assert 'model = "chatgpt/gpt-6.2-sol"' in (project.home / "config.toml").read_text()
    assert stat.S_IMODE((project.home / "keys/chatgpt").stat().st_mode) == 0o600


async def test_logout_says_so_when_the_key_is_not_ours_to_remove(scenario):
    run = await scenario(env={"ACP_AGENT_API_KEY": "from-the-shell"})

    with pytest.raises(RpcError, match="comes from ACP_AGENT_API_KEY"):
        await run.editor.request("logout")


async def test_the_issued_client_and_the_host_id_are_used_again(issuer):
    await browser.sign_in(print)
    await browser.sign_in(print)

    first, second = issuer.authorizations
    assert (first["client_id"], second["client_id"]) == ("dynamic_agent_client", CLIENT)
    assert (first["agent_name_hint"], second.get("agent_name_hint")) == ("acp-agent", None)
    assert first["ext_agent_host_id"] == second["ext_agent_host_id"]


@pytest.mark.parametrize(
    "fault",
    [
        {"claims": {"nonce": "replayed"}},
        {"claims": {"aud": "another"}},
        {"claims": {"iss": "https://other.invalid"}},
        {"claims": {"exp": 1}},
        {"signing_key": "another"},
        {"scope": "openid email"},
    ],
)
async def test_tokens_that_are_not_what_was_asked_for_are_refused(issuer, fault):
    vars(issuer).update(fault)
    if "signing_key" in fault:
        issuer.signing_key = RSAKey.generate_key(2048)

    with pytest.raises(SignInNeeded):
        await browser.sign_in(print)


async def test_sessions_that_renew_at_once_spend_the_refresh_token_once(issuer):
    stored.save(await browser.sign_in(print), in_file=True)

    with ThreadPoolExecutor() as threads:
        tokens = set(threads.map(account.access_token, ["access-secret-1"] * 3))

    assert tokens == {"access-secret-2"}
    issuer.issued += 1  # It was revoked elsewhere.
    with pytest.raises(SignInNeeded, match=r"invalid_grant.*Continue with ChatGPT"):
        account.access_token("access-secret-2")
