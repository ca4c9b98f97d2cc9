import pytest

from acp_server.core.effects import Fetch, Read, Run, Start, Use, Write
from acp_server.policy.covering import denied_paths
from acp_server.policy.decisions import Allow, Ask, Deny
from acp_server.policy.rules import exact_path, parse_rule, rule_matches, stand_ins
from acp_server.workspace.workspace import Workspace


def on(bench, kind, name):
    workspace = Workspace(bench.root, None)
    return kind(workspace.resolve(name), workspace.link(name))


@pytest.mark.parametrize(
    ("pattern", "name", "denies", "allows"),
    [
        (".env", "src/.env", True, True),
        ("/.env", "src/.env", False, False),
        ("./.env", "src/.env", True, False),
        ("src/**", "src/x/y.py", True, True),
        ("src/**", "lib/src/y.py", True, False),
        ("src/*.py", "src/x/y.py", False, False),
        ("secrets", "secrets/key", True, True),
        ("~/notes", "~/notes", True, True),
        ("../home/notes", "~/notes", True, True),
        ("//**/notes", "~/notes", True, True),
        ("notes", "~/notes", False, False),
        (".env", "alias", True, False),
        ("alias", "alias", True, False),
        ("!a.py", "a.py", False, False),
    ],
)
def test_path_patterns(bench, pattern, name, denies, allows):
    rules, write = [f"Edit({pattern})"], on(bench, Write, name)

    assert isinstance(bench.policy(deny=rules).decide("edit_file", write), Deny) == denies
    assert isinstance(bench.policy(allow=rules).decide("edit_file", write), Allow) == allows


@pytest.mark.parametrize("name", ["a[1]*.py", "#a", "b ", "../home/x"])
def test_a_saved_path_matches_itself(bench, name):
    write = on(bench, Write, name)
    rule = f"Edit({exact_path(write.path, bench.root)})"

    assert bench.policy(allow=[rule]).decide("edit_file", write) == Allow()


@pytest.mark.parametrize(
    "name",
    [
        *("../b", "out/b", ".git/config", "src/.git/hooks/x", ".GIT/config", ".mcp.json"),
        *(".acp-agent/config.toml", ".claude/settings.local.json", ".cursor/hooks.json"),
    ],
)
def test_auto_asks_for_these_writes_even_with_all_edits_allowed(bench, name):
    policy = bench.policy("auto", allow=["Edit", "Edit(./**)"])

    assert policy.decide("write_file", on(bench, Write, "a.py")) == Allow()
    assert isinstance(policy.decide("write_file", on(bench, Write, name)), Ask)


def test_deny_beats_ask_beats_allow(bench):
    policy = bench.policy(allow=["Read"], ask=["Read(*.py)"], deny=["Read(src/**)"])

    found = [
        policy.decide("read_file", on(bench, Read, n)) for n in ("~/notes", "a.py", "src/b.py")
    ]

    assert list(map(type, found)) == [Allow, Ask, Deny]
    assert policy.decide("read_file", on(bench, Read, "~/.ssh/id")).firm


@pytest.mark.parametrize("rule", ["Read(a.py)", "Write(a.py)", "Edit", "edit_file(a.py)"])
def test_these_all_deny_an_edit(bench, rule):
    decision = bench.policy("full", deny=[rule]).decide("edit_file", on(bench, Write, "a.py"))

    assert isinstance(decision, Deny)


@pytest.mark.parametrize(
    ("rule", "tool", "effect", "matches"),
    [
        ("WebFetch(domain:a.com)", "web_fetch", Fetch("https://A.com./x"), True),
        ("WebFetch(domain:a.com)", "web_fetch", Fetch("https://a.com@b.com/"), False),
        ("WebFetch(domain:a.com)", "web_fetch", Fetch("https://x.a.com/"), False),
        ("WebFetch(domain:*.a.com)", "web_fetch", Fetch("https://x.a.com/"), True),
        ("WebFetch(domain:*.a.com)", "web_fetch", Fetch("https://a.com/"), False),
        ("mcp__db", "mcp__db__query", Use("mcp__db__query"), True),
        ("mcp__db__*", "mcp__db__query", Use("mcp__db__query"), True),
        ("mcp__db", "mcp__db2__query", Use("mcp__db2__query"), False),
        ("mcp__db__drop", "mcp__db__query", Use("mcp__db__query"), False),
        ("Bash(make *)", "shell", Run("make all"), True),
    ],
)
def test_other_rules(bench, rule, tool, effect, matches):
    assert rule_matches(rule, tool, [effect], bench.root) == matches
    assert isinstance(bench.policy(allow=[rule]).decide(tool, effect), Allow) == matches


def test_only_a_bare_name_hides_a_tool(bench):
    policy = bench.policy(deny=["Bash(*)", "Read(.env)", "mcp__db", "Agent(Explore)"])

    tools = ["shell", "read_file", "mcp__db__query", "subagent"]
    assert [tool for tool in tools if policy.hides(tool, "other")] == ["shell", "mcp__db__query"]
    assert isinstance(policy.decide("subagent", Start(("explore",))), Deny)
    assert policy.decide("subagent", Start(("general",))) == Allow()


@pytest.mark.parametrize("text", ["", "Bash(rm *", "Bash()", "WebFetch(a.com)", "rm -rf"])
def test_a_malformed_rule_is_an_error(bench, text):
    with pytest.raises(ValueError, match=r"write it as|empty"):
        parse_rule(text, "deny", "", bench.root, bench.root)


def test_the_denied_files_are_found_for_the_sandbox(bench):
    rules = bench.policy(deny=["Read(.env)", "Read(secrets/**)", "Read(~/notes)"]).files.rules

    expected = [bench.root / name for name in (".env", "src/.env", "secrets")]
    assert set(denied_paths(rules, "Read")) == {*expected, bench.home / "notes"}


def test_a_file_made_since_the_last_search_is_found(bench, monkeypatch):
    monkeypatch.setattr("acp_server.policy.covering._CLOCK_STEP", -1)
    rules = bench.policy(deny=["Read(*.pem)"]).files.rules
    assert denied_paths(rules, "Read") == []

    changed = (bench.root / "src").stat().st_ctime
    while (bench.root / "src").stat().st_ctime == changed:
        (bench.root / "src/a.pem").unlink(missing_ok=True)
        (bench.root / "src/a.pem").touch()

    assert denied_paths(rules, "Read") == [bench.root / "src/a.pem"]


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("Raed(.env)", ["Read"]),
        ("Bsh(rm *)", ["Bash"]),
        ("WebFech", ["WebFetch"]),
        ("mcp_db_drop", ["mcp__*"]),
        ("WebSearch(cats)", ["WebSearch"]),
        ("Teleport", []),
    ],
)
def test_a_mistyped_tool_is_an_error_and_what_it_meant_is_asked(bench, text, asked):
    with pytest.raises(ValueError, match=r"no tool|no specifier"):
        parse_rule(text, "deny", "", bench.root, bench.root)
    assert stand_ins(text, alone=True) == asked


@pytest.mark.parametrize("rule", ['Read(".env")', "outline(.env)", "Bash('cat *')"])
def test_a_rule_holds_as_people_type_it(bench, rule):
    assert bench.outcome("cat .env", deny=[rule]) == "deny"
