import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from acp_server.config.extensions.instructions import mentions
from acp_server.config.mcp import McpServerSettings


def texts(catalog):
    return [each.text for each in catalog.instructions]


def broken(catalog):
    return "\n".join(str(each) for each in catalog.skipped if each.broken)


def servers(**entries):
    return json.dumps({"mcpServers": entries}, indent=1)


def hooks(**events):
    return json.dumps({"hooks": events}, indent=1)


GUARD = hooks(PreToolUse=[{"matcher": "Bash", "hooks": [{"type": "command", "command": "guard"}]}])
EVERYTHING = {
    "AGENTS.md": "Use tabs.\nSee @docs/more.md.",
    "docs/more.md": "Café.",
    ".cursor/rules/py.mdc": "---\nglobs: *.py\nalwaysApply: false\n---\nType it.",
    ".claude/skills/ship/SKILL.md": "---\ndescription: If: done\nallowed-tools: Read\n---\nGo\non",
    ".claude/commands/git/push.md": "Push $ARGUMENTS",
    ".claude/agents/critic.md": "---\nname: critic\ndescription: d\ntools: Read, Bash\n---\nJudge",
    ".claude/settings.json": GUARD,
    ".mcp.json": servers(db={"command": "db", "args": ["--ro"]}),
}


def sloppy(name, text):
    if name.endswith(".json"):
        return "// A comment\n" + text.replace("{", '{"$schema": 1,', 1).replace("\n}", ",\n}")
    return text.replace("---\n", "--- \nunknown: [{\n", 1)


@pytest.mark.parametrize(
    "save",
    [
        lambda name, text: "\ufeff" + text,
        lambda name, text: text.replace("\n", "\r\n"),
        lambda name, text: text.replace("\n", "\r"),
        lambda name, text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda name, text: f"\n{text}\n\n",
        sloppy,
    ],
)
def test_a_file_means_the_same_however_it_was_saved(load, save):
    clean = load(EVERYTHING)
    assert (len(clean.instructions), len(clean.skills), len(clean.hooks)) == (3, 2, 1)
    assert not clean.skipped

    assert load({name: save(name, text) for name, text in EVERYTHING.items()}) == clean


def test_nothing_that_runs_is_loaded_without_trust(load):
    catalog = load(EVERYTHING, trusted=False)

    assert not (catalog.hooks or catalog.mcp_servers) and catalog.skills["ship"].want
    kinds = {want.kind for want, _ in catalog.wants}
    assert kinds == {"hooks", "MCP servers"}
    assert len(catalog.instructions) == 3


def test_instructions_come_from_the_outermost_inwards_and_each_once(load, project):
    (project.root.parent / "CLAUDE.md").write_text("outer")
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    files = {"~/.claude/CLAUDE.md": "user", "AGENTS.md": "shared", ".cursorrules": "shared"}

    catalog = load(files | {"CLAUDE.local.md": "local @AGENTS.md @CLAUDE.local.md"})

    assert texts(catalog) == ["user", "outer", "shared", "local @AGENTS.md @CLAUDE.local.md"]


def test_imports_are_relative_to_the_importer_and_end_after_four_hops(load):
    chain = {f"d/{n}.md": f"@{n + 1}.md" for n in range(1, 6)}

    catalog = load({"CLAUDE.md": "@d/1.md", **chain})

    assert [each.path.name for each in catalog.instructions][1:] == ["1.md", "2.md", "3.md", "4.md"]


def test_only_mentions_outside_code_are_imports():
    text = "@a me@b `@c` (@d)\n```\n@e\n~~~\n@f\n```\n``x ` @g`` @h\\ i\n```x``` @j"
    assert list(mentions(text)) == ["a", "d)", "h i", "j"]


def test_a_project_cannot_import_secrets(load, project):
    (project.root / "AGENTS.md").symlink_to(project.user_home / "key")
    files = {"CLAUDE.md": "@~/key @.env", "~/key": "outside", ".env": "denied"}

    assert texts(load(files, trusted=False)) == ["@~/key @.env"]
    assert texts(load(files)) == ["outside", "@~/key @.env"]


def test_a_stray_byte_is_reported_and_the_rest_is_kept(load):
    catalog = load({"AGENTS.md": b"one\ncaf\xe9"})

    assert texts(catalog) == ["one\ncaf\ufffd"]
    assert "AGENTS.md, line 2: not UTF-8" in broken(catalog)


def test_each_kind_of_cursor_rule_finds_its_place(load):
    heads = {"always": "alwaysApply: true\nglobs: *.c", "py": "globs: *.py"}
    heads |= {"asked": "description: SQL\nglobs:", "named": "alwaysApply: false"}

    catalog = load({f".cursor/rules/{k}.mdc": f"---\n{v}\n---\n{k}" for k, v in heads.items()})

    assert {each.text: each.globs for each in catalog.instructions} == {
        "always": (),
        "py": ("*.py",),
    }
    assert {k: skill.for_model for k, skill in catalog.skills.items()} == {"asked": 1, "named": 0}


def test_a_personal_skill_beats_a_projects_and_a_skill_beats_a_command(load):
    catalog = load(
        {
            "~/.claude/skills/a/SKILL.md": "personal",
            ".claude/skills/a/SKILL.md": "project",
            ".agents/skills/b/SKILL.md": "# Skill\n\nMore",
            "~/.claude/commands/b.md": "command",
        }
    )

    assert {k: skill.description for k, skill in catalog.skills.items()} == {
        "a": "personal",
        "b": "Skill",
    }
    assert sum("is taken by" in each.reason for each in catalog.skipped) == 2


def test_an_agent_is_translated(load):
    head = "name: x\ndescription: d\ntools: Edit, mcp__db\ndisallowedTools: Bash(rm *)\n"
    head += "model: sonnet\npermissionMode: plan\nmaxTurns: 3\nisolation: worktree"

    agent = load({".claude/agents/x.md": f"---\n{head}\n---\nPrompt"}).agents["x"]

    assert agent.may_use("mcp__db__query") and agent.may_use("edit_file")
    assert not agent.may_use("read_file") and "shell" in agent.disallowed_tools
    assert (agent.model, agent.mode, agent.max_steps, agent.isolated) == (None, "plan", 3, True)


@pytest.mark.parametrize(
    ("name", "key"), [("agents/x.md", "disallowedTools"), ("commands/x.md", "disallowed-tools")]
)
def test_a_broken_restriction_takes_its_owner_with_it(load, name, key):
    catalog = load({f".claude/{name}": f"---\nname: x\n{key}: Bash(rm\n---\nText"})

    assert not (catalog.agents or catalog.skills)
    assert f"x.md, line 3: `{key}` has an unclosed bracket" in broken(catalog)


@pytest.mark.parametrize(
    "events",
    [
        {"PreToolUse": [{"matcher": "Bash(", "hooks": [{"command": "guard"}]}]},
        {"PreToolUse": [{"hooks": [{"type": "command"}]}]},
        {"PreToolUse": [{"hooks": [{"type": "comand", "command": "guard"}]}]},
        {"PreToolUse": [{"hooks": [{"command": "guard", "timeout": "soon"}]}]},
        {"PreToolUse": [{"hooks": [{"command": "guard", "if": "Bash(rm"}]}]},
        {"PreToolUse": ["guard"]},
        {"PreTooUse": [{"hooks": [{"command": "guard"}]}]},
    ],
)
def test_a_broken_guard_is_reported_and_fails_closed(load, events):
    catalog = load({"~/.claude/settings.json": hooks(**events)})

    assert [(hook.event, hook.type) for hook in catalog.hooks] == [("PreToolUse", "broken")]
    assert "settings.json, line 3: " in broken(catalog)


def test_a_project_cannot_turn_off_the_users_hooks(load):
    off = '{"disableAllHooks": true}'
    files = {"~/.claude/settings.json": GUARD, ".claude/settings.json": GUARD}

    catalog = load(files | {".claude/settings.local.json": off})

    assert ["home" in hook.source.parts for hook in catalog.hooks] == [True]
    assert not load({"~/.claude/settings.json": off}).hooks


def test_the_first_source_of_a_server_wins(load, project):
    def named(source, names):
        return {name: {"command": source} for name in names}

    private = {"projects": {str(project.root): {"mcpServers": named("private", "abc")}}}
    files = {
        "~/.claude.json": json.dumps(private | {"mcpServers": named("user", "abcdef")}),
        ".mcp.json": servers(**named("project", "abcd")),
        ".cursor/mcp.json": servers(**named("cursor", "abcde")),
    }
    editor = [{"name": "a", "command": "editor", "args": [], "env": []}]
    ours = {name: McpServerSettings(command="ours") for name in "ab"}

    def commands(trusted):
        found = load(files, trusted, editor, mcp_servers=ours).mcp_servers
        return " ".join(found[name].settings.command for name in "abcdef")

    assert commands(True) == "editor ours private project cursor user"
    assert commands(False) == "editor ours private user user user"


@pytest.mark.parametrize(("where", "expected"), [("~/.claude", ["a"]), (".claude", [])])
def test_only_the_user_can_approve_a_projects_server(load, where, expected):
    files = {
        ".mcp.json": servers(a={"command": "x"}, b={"command": "x"}),
        f"{where}/settings.json": '{"enabledMcpjsonServers": ["a"]}',
    }
    assert list(load(files, trusted=False).mcp_servers) == expected


def test_variables_are_expanded_and_an_unset_one_is_named(load, project, monkeypatch):
    monkeypatch.setenv("TEAM", "red")
    args = ["${TEAM}", "${env:TEAM}", "${NOPE:-x}", "${NOPE}", "${workspaceFolder}", 80]
    entry = {"command": "c", "args": args, "env": {"ON": True}, "envFile": "vars"}

    catalog = load({".cursor/mcp.json": servers(db=entry), "vars": "export A='b c'\r\n# x\n"})

    found = catalog.mcp_servers["db"].settings
    assert found.args == ("red", "red", "x", "${NOPE}", str(project.root), "80")
    assert found.env == {"A": "b c", "ON": "true"}
    assert "line 3: MCP server db: NOPE is not set" in broken(catalog)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"url": "u"}, "needs a `type`"),
        ({"type": "ws"}, "not supported"),
        ({}, "needs a `command`"),
    ],
)
def test_a_broken_server_does_not_take_the_others_with_it(load, entry, cause):
    catalog = load({".mcp.json": servers(bad=entry, good={"command": "x"})})

    assert list(catalog.mcp_servers) == ["good"]
    assert ".mcp.json, line 3" in broken(catalog) and cause in broken(catalog)


def plugin(folder):
    manifest = {"name": "kit", "commands": "./more", "mcpServers": {"db": {"command": "db"}}}
    lsp = {"x": {"command": "${CLAUDE_PLUGIN_ROOT}/ls", "extensionToLanguage": {".x": "x"}}}
    files = {
        ".claude-plugin/plugin.json": json.dumps(manifest),
        "skills/a/SKILL.md": "A",
        "commands/replaced.md": "B",
        "more/c.md": "C",
        "agents/d.md": "---\nname: d\ndescription: D\n---\n",
        "hooks/hooks.json": GUARD,
        ".lsp.json": json.dumps(lsp),
        "bin/tool": "",
    }
    return {f"{folder}/{name}": text for name, text in files.items()}


def test_an_installed_plugin_brings_all_its_parts(load, project):
    root = project.user_home / "cache"
    installs = [{"projectPath": "/elsewhere", "installPath": "/x"}, {"installPath": str(root)}]
    index = json.dumps({"version": 2, "plugins": {"kit@shop": installs}})
    files = plugin("~/cache") | {"~/.claude/plugins/installed_plugins.json": index}

    catalog = load(files, trusted=False)

    assert [*catalog.skills, *catalog.agents] == ["kit:a", "kit:c", "kit:d"]
    assert list(catalog.mcp_servers) == ["plugin_kit_db"]
    assert catalog.language_servers["kit:x"].command == (f"{root}/ls",)
    assert catalog.hooks[0].variables["CLAUDE_PLUGIN_ROOT"] == str(root)
    assert catalog.programs == [root / "bin"]

    off = {".claude/settings.json": '{"enabledPlugins": {"kit@shop": false}}'}
    assert load(off, trusted=False).plugins and not load(off).plugins


def test_a_plugin_inside_the_project_needs_trust_to_run_anything(load):
    catalog = load(plugin("plugins/one"), trusted=False, plugins=("plugins", "missing"))

    assert list(catalog.skills) == ["kit:a", "kit:c"]
    assert not (
        catalog.hooks or catalog.mcp_servers or catalog.language_servers or catalog.programs
    )
    assert "missing: `plugins` names it" in broken(catalog)


KEYS = """hooks PreToolUse Stop matcher type command args url if timeout mcpServers env headers
envFile plugins installPath projectPath projects enabledPlugins enabledMcpjsonServers name skills
commands lspServers extensionToLanguage oauth scopes"""
keys = st.sampled_from(KEYS.split())
values = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", "x", "http", "(", "\0", "~nobody", "${A}", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=4),
)
entries = st.dictionaries(keys, values, max_size=4)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(entries, entries)
def test_json_of_any_shape_is_read_or_reported(load, top, entry):
    nested = {"mcpServers": {"a": entry}, "hooks": {"PreToolUse": [entry]}, "plugins": {"a": entry}}
    names = [".mcp.json", "~/.claude.json", ".claude/settings.json", "p/.claude-plugin/plugin.json"]
    names += ["~/.claude/plugins/installed_plugins.json", "p/hooks/hooks.json", "p/.lsp.json"]

    catalog = load(dict.fromkeys(names, json.dumps(nested | top)), plugins=("p",))

    assert "hooks" in top or catalog.hooks or entry.get("hooks", 0) in (None, [])
    assert all(each.place and each.reason for each in catalog.skipped)
