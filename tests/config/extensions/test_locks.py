"""Claude Code's managed settings, whose folder no variable can move: so these run in-process."""

import json
from types import SimpleNamespace

import pytest

from acp_server.config.loading import Flags
from acp_server.core.effects import Run
from acp_server.core.errors import UsageError
from acp_server.features.permissions.rules import Rules
from acp_server.journal.store import Store
from acp_server.policy.decisions import Allow, Deny
from acp_server.session.options import Options
from acp_server.session.project import Project
from acp_server.workspace.workspace import Workspace

SERVERS = {
    "db": {"command": "db", "args": ["--safe"]},
    "docs": {"type": "http", "url": "https://mcp.example.com/v1"},
    "odd": {"type": "http", "url": "https://odd.test/.example.com/"},
}


def hook(command):
    return {"hooks": {"Stop": [{"hooks": [{"command": command}]}]}}


@pytest.fixture
def manage(load, tmp_path, monkeypatch):
    monkeypatch.setattr("acp_server.config.claude.MANAGED", tmp_path / "managed")

    def manage(data, name="managed-settings.d/10-team.json"):
        file = tmp_path / "managed" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(data))

    return manage


@pytest.fixture
def opened(project):
    journal = Store(project.home / "sessions").create(project.root)

    def opened(**settings):
        own = Project(Workspace(project.root, None), Flags(settings, trust=True), journal, None)
        options = Options(journal, None, own, SimpleNamespace(selector=lambda: None))
        return options, Rules(own, project.root, [journal], options.mode, None)

    yield opened
    journal.close()


@pytest.mark.parametrize(
    ("managed", "left"),
    [
        ({}, ["db", "docs", "odd"]),
        ({"allowedMcpServers": []}, []),
        ({"deniedMcpServers": [{"serverName": "db"}]}, ["docs", "odd"]),
        ({"allowedMcpServers": [{"serverUrl": "https://*.example.com/*"}]}, ["docs"]),
        ({"allowedMcpServers": [{"serverCommand": ["db", "--safe"]}]}, ["db"]),
        ({"allowedMcpServers": [{"serverName": "db"}, {"serverCommand": ["db"]}]}, []),
    ],
)
def test_the_lists_of_servers_are_obeyed(load, manage, managed, left):
    manage(managed)
    catalog = load({".mcp.json": json.dumps({"mcpServers": SERVERS})})

    assert list(catalog.mcp_servers) == left
    assert sum(each.broken for each in catalog.skipped) == len(SERVERS) - len(left)


def test_only_the_managed_list_counts_if_it_says_so(load, manage):
    manage({"allowedMcpServers": [{"serverName": "db"}]})
    own = {"~/.claude/settings.json": json.dumps({"allowedMcpServers": [{"serverName": "odd"}]})}
    assert list(load(own | {".mcp.json": json.dumps(SERVERS)}).mcp_servers) == ["db", "odd"]

    manage({"allowManagedMcpServersOnly": True}, "managed-settings.json")
    assert list(load({}).mcp_servers) == ["db"]

    manage({"mcpServers": {"db": {"command": "ours"}}}, "managed-mcp.json")
    assert load({}).mcp_servers["db"].settings.command == "ours"


def test_only_managed_hooks_run(load, manage):
    manage({"allowManagedHooksOnly": True, **hook("theirs")})
    catalog = load({"~/.claude/settings.json": json.dumps(hook("mine"))})

    assert [each.action for each in catalog.hooks] == ["theirs"]
    assert "allows only managed hooks" in str(catalog.skipped)


def test_only_managed_rules_allow(load, manage, opened):
    manage({"allowManagedPermissionRulesOnly": True, "permissions": {"allow": ["Bash(make)"]}})
    load({".claude/settings.json": '{"permissions": {"allow": ["Bash"], "deny": ["Bash(rm *)"]}}'})
    _, rules = opened()
    make, remove, other = (rules.policy().decide("shell", Run(c)) for c in ("make", "rm a", "tox"))

    assert (type(make), type(remove)) == (Allow, Deny)
    assert other.rules == other.outside_rules == ()
    assert "turned off by" in rules.book.warnings[0]


async def test_full_mode_can_be_barred(manage, opened):
    manage({"permissions": {"disableBypassPermissionsMode": "disable"}})
    options, _ = opened(mode="full")

    assert options.mode() == "ask"
    with pytest.raises(UsageError, match=r"turned off in .*10-team\.json"):
        await options.pick("mode", "full")


def test_nothing_leaves_a_required_sandbox(manage, opened):
    manage({"sandbox": {"allowUnsandboxedCommands": False}})
    options, rules = opened(mode="full", sandbox={"backend": "none"})

    assert (options.mode(), rules.sandbox.settings.backend) == ("ask", "auto")
    if rules.support().backend:
        assert isinstance(rules.policy().decide("shell", Run("tox", unsandboxed=True)), Deny)
