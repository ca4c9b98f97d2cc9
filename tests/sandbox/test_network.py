"""The proxy, against servers of our own. A private `/etc/hosts` gives them names."""

import pytest

from acp_server.policy.decisions import Allow, Ask, Deny
from acp_server.policy.hosts import decide_host
from acp_server.policy.rules import parse_rule
from acp_server.sandbox import sandbox_support
from tests.rig import calls, says

confined = pytest.mark.skipif(sandbox_support().backend != "bubblewrap", reason="needs bubblewrap")


def curl(arguments):
    return calls("shell", command=f"curl -sS {arguments}")


@pytest.fixture
def named(site, mount, tmp_path):
    """The site's address under the name `packages.test`."""
    site.pages["/a"] = (200, {}, "served")
    (tmp_path / "hosts").write_text("127.0.0.1 localhost packages.test\n")
    mount("--ro-bind", tmp_path / "hosts", "/etc/hosts")
    return f"packages.test:{site.port}"


@pytest.mark.parametrize(
    ("host", "listed", "rules", "decision"),
    [
        ("a.test", ["A.test"], {}, Allow(named=True)),
        ("a.test", ["https://a.test:443/simple"], {}, Allow(named=True)),
        ("::1", ["[::1]:443"], {}, Allow(named=True)),
        ("b.a.test", ["*.a.test"], {}, Allow()),
        ("169.254.0.1", ["*"], {}, Allow()),  # Not named, so its address keeps it closed.
        ("a.test", [], {"allow": "Network(a.test)"}, Allow()),
        ("a.test", ["a.test:80", "*.a.test", "ba.test"], {}, Ask),
        ("a.test", ["a.test"], {"deny": "Network(*.test)"}, Deny),
        ("*", ["*"], {}, Deny),
    ],
)
def test_the_decision_on_a_host(tmp_path, host, listed, rules, decision):
    parsed = [parse_rule(text, action, "", tmp_path, tmp_path) for action, text in rules.items()]
    found = decide_host(host, 443, listed, parsed)
    assert found == decision or type(found) is decision


@confined
async def test_listed_hosts_are_reached_and_only_through_the_proxy(scenario, site, named):
    local = f"127.0.0.1:{site.port}"
    run = await scenario(
        settings=f'sandbox.allow_hosts = ["{named}"]',
        mode="auto",
        prompt="Go",
        model=[
            curl(f"http://{named}/a -H 'Host: other.test' -d sent"),
            curl(f"--proxytunnel http://{named}/a"),
            curl(f"--noproxy '*' http://{named}/a"),
            curl(f"--noproxy '' http://{local}/a"),
            says("Ok"),
        ],
    )

    plain, tunnel, direct, private = run.model.tool_results
    assert plain.startswith("served") and tunnel.startswith("served")
    assert (site.seen[0].headers["Host"], site.seen[0].form) == (named, "sent")
    assert "Exit code 7" in direct
    assert f"blocked a connection to {local}: it has a private address" in private
    assert local in str(run.notices)
    assert len(site.seen) == 2 and not run.questions


@confined
@pytest.mark.parametrize("entry", ["127.0.0.1:{}", "127.0.0.1"])
async def test_a_listed_local_server_is_reached(scenario, site, entry):
    site.pages["/a"] = (200, {}, "served")
    settings = f'sandbox.allow_hosts = ["{entry.format(site.port)}"]'
    model = [curl(f"{site.url}/a"), says("Ok")]
    run = await scenario(settings=settings, mode="auto", prompt="Go", model=model)

    assert run.model.last_tool_result.startswith("served")


@confined
async def test_a_new_host_asks_once_and_an_answer_opens_no_private_address(scenario, site, named):
    twice = curl(f"--parallel --parallel-immediate http://{named}/a http://{named}/b")
    run = await scenario(
        mode="auto",
        prompt="Go",
        model=[twice, twice, twice, says("Ok")],
        permissions=["reject_once", "allow_always"],
    )

    assert [question.title for question in run.questions] == ["Connect to packages.test"] * 2
    assert f"{named}: the user rejected it" in run.model.tool_results[0]
    assert "it has a private address" in run.model.tool_results[2]
    assert not site.seen
    assert "Network(packages.test)" in (await run.prompt("/permissions")).text


@confined
async def test_with_nobody_to_ask_the_command_stops_and_the_turn_is_parked(cli, named):
    model = [calls("shell", command=f"curl -sS http://{named}/a; touch went-on")]
    done = await cli("run", "Go", mode="auto", model=model)

    assert done.code == 3
    assert "packages.test" in done.text
    assert not done.files


@confined
async def test_the_users_own_proxy_is_used(scenario, site, named):
    site.pages[f"http://{named}/a"] = (200, {}, "relayed")
    run = await scenario(
        settings='sandbox.allow_hosts = ["packages.test"]',
        env={"HTTP_PROXY": f"http://me:pass@127.0.0.1:{site.port}"},
        mode="auto",
        prompt="Go",
        model=[curl(f"http://{named}/a"), says("Ok")],
    )

    assert run.model.last_tool_result.startswith("relayed")
    assert site.seen[0].headers["Proxy-Authorization"] == "Basic bWU6cGFzcw=="
