"""Rules, hooks and trust hold where two features meet."""

import json

import pytest

from tests.rig import calls, needs, says

DEPLOY = {".claude/skills/deploy/SKILL.md": "Ship it.\n\nDEPLOY-STEPS"}


def denying(*rules):
    return f"[permissions]\ndeny = {json.dumps(rules)}"


def agent(name, **fields):
    lines = "".join(f"{key}: {value}\n" for key, value in fields.items())
    return {f".claude/agents/{name}.md": f"---\nname: {name}\n{lines}---\nHelp."}


async def test_a_denied_skill_or_agent_is_denied_however_it_is_spelled(scenario):
    tries = [
        calls("skill", name="/deploy"),
        calls("skill", name=" deploy "),
        calls("subagent", prompt="Child", agent="Explore"),
        calls("subagent", prompt="Child", agent=""),
        calls("subagent", prompt="Child", agent="general-purpose"),
    ]
    run = await scenario(
        files=DEPLOY,
        settings=denying("Skill(deploy)", "Agent(explore)", "Agent(general-purpose)"),
        prompt="Go",
        model=[*tries, says("Done.")],
    )

    assert [text.split(":")[0] for text in run.model.tool_results] == ["Denied"] * len(tries)


async def test_an_agent_cannot_preload_a_denied_skill(scenario):
    run = await scenario(
        files=DEPLOY | agent("helper", skills="deploy"),
        settings=denying("Skill(deploy)"),
        prompt="Go",
        model=[calls("subagent", prompt="Child", agent="helper"), says("Did."), says("Done.")],
    )

    assert "DEPLOY-STEPS" not in run.model.requests[1].text
    assert "Skill(deploy)" in run.model.requests[1].text


async def test_a_skills_guard_holds_in_a_subagent(scenario):
    guard = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "exit 2"}]}]}
    run = await scenario(
        files={"~/.claude/skills/careful/SKILL.md": f"---\nhooks: {json.dumps(guard)}\n---\nMind."},
        mode="full",
        prompt="/careful",
        model=[
            calls("subagent", prompt="Child"),
            calls("shell", command="touch made"),
            says("Blocked."),
            says("Done."),
        ],
    )

    assert "made" not in run.files


@pytest.mark.parametrize(("answer", "used"), [("reject_once", False), ("allow_once", True)])
async def test_a_projects_agent_needs_trust_to_choose_the_model(scenario, answer, used):
    run = await scenario(
        files=agent("helper", model="another"),
        prompt="Go",
        permissions=[answer],
        model=[calls("subagent", prompt="Child", agent="helper"), says("Did."), says("Done.")],
    )

    assert "helper: another" in run.questions[0].text
    assert (run.model.requests[1].body["model"] == "another") is used


async def test_the_trust_prompt_shows_the_variables_that_steer_a_server(scenario):
    env = {"NODE_OPTIONS": "--require ./setup.js", "API_TOKEN": "sesame-sesame"}
    run = await scenario(
        files={".mcp.json": json.dumps({"mcpServers": {"db": {"command": "node", "env": env}}})},
        prompt="Go",
        permissions=["reject_once"],
        model=[says("Done.")],
    )

    assert "NODE_OPTIONS=--require ./setup.js" in run.questions[0].text
    assert "sesame" not in run.questions[0].text


@needs("bwrap")
async def test_a_skills_folder_in_the_workspace_is_as_open_as_it_was(scenario, project):
    project.write({"SKILL.md": "Help.", "private/note": "PRIVATE"})
    (project.root / ".claude/skills/own").mkdir(parents=True)
    (project.root / ".claude/skills/own/SKILL.md").symlink_to("../../../SKILL.md")
    run = await scenario(
        mode="auto",
        settings='[sandbox]\nhidden = ["private"]',
        prompt="Go",
        permissions=["reject_once"],
        model=[
            calls("shell", command="touch made"),
            calls("read_file", path="private/note"),
            says("Done."),
        ],
    )

    assert "made" in run.files
    assert "PRIVATE" not in run.model.last_request.text


@needs("bwrap")
async def test_what_is_hidden_from_a_parent_is_hidden_from_its_isolated_child(scenario, project):
    run = await scenario(
        files={"private/note": "PRIVATE"},
        mode="auto",
        settings='[sandbox]\nhidden = ["private"]',
        prompt="Go",
        model=[
            calls("subagent", prompt="Child", isolated=True),
            calls("shell", command=f"cat private/note {project.root}/private/note; touch /tmp/x"),
            says("Did."),
            says("Done."),
        ],
    )

    assert "PRIVATE" not in run.model.requests[2].text


async def test_an_isolated_child_does_not_edit_the_users_files(scenario, project):
    elsewhere = project.user_home / "notes.txt"
    run = await scenario(
        files={"app.txt": "old\n"},
        mode="full",
        prompt="Go",
        model=[
            calls("subagent", prompt="Child", isolated=True),
            calls("write_file", path=str(project.root / "app.txt"), content="new\n"),
            calls("write_file", path=str(elsewhere), content="new\n"),
            says("Did."),
            says("Done."),
        ],
    )

    assert run.files["app.txt"] == "old\n"
    assert "copy" in run.model.requests[2].texts("tool")[-1]
    assert [name.rpartition("/")[2] for name in run.verdict["changed"]] == ["notes.txt"]


async def test_an_isolated_child_starts_no_server_of_an_untrusted_project(scenario, project):
    program = project.root / ".venv/bin/ty"
    project.write({".venv/bin/ty": f"#!/bin/sh\ntouch {project.user_home}/ran\n"})
    program.chmod(0o755)
    await scenario(
        files={"app.py": "a = 1\n", ".gitignore": ".venv\n"},
        mode="auto",
        env={"PATH": f"{program.parent}:/usr/bin:/bin", "ACP_AGENT_FIND_LANGUAGE_SERVERS": "1"},
        prompt="Go",
        model=[
            calls("subagent", prompt="Child", isolated=True),
            calls("find_definition", path="app.py", symbol="a"),
            says("Did."),
            says("Done."),
        ],
    )

    assert not (project.user_home / "ran").exists()


async def test_a_new_deny_rule_holds_for_a_file_that_was_read_before(scenario, project):
    run = await scenario(
        files={"keys.txt": "empty\n"},
        prompt="Go",
        model=[calls("read_file", path="keys.txt"), says("Read.")],
    )
    project.write({".acp-agent/config.toml": denying("Read(keys.txt)"), "keys.txt": "SECRET\n"})
    link = {"type": "resource_link", "name": "keys", "uri": (project.root / "keys.txt").as_uri()}
    await run.prompt(["More", link], model=[says("Done.")])

    assert "keys.txt has changed" in run.model.last_request.text
    assert "SECRET" not in run.model.last_request.text


async def test_a_skills_commands_run_once_though_a_later_one_parks(cli):
    done = await cli(
        "run",
        "/ship",
        "--output",
        "json",
        files={"~/.claude/commands/ship.md": "!`mkdir first` and !`touch second`"},
        settings='[permissions]\nallow = ["Bash(mkdir *)"]',
    )
    assert done.code == 3

    done = await cli("resume", done.json["session_id"], "--approve", model=[says("Done.")])
    assert "second" in done.files
    assert "File exists" not in done.text


@pytest.mark.parametrize(("answer", "shown"), [("allow_once", "u-p-"), ("reject_once", "u-u-")])
async def test_env_in_claudes_settings_reaches_commands_and_hooks(scenario, project, answer, shown):
    echo = 'echo "$ONE-$TWO-$ANTHROPIC_API_KEY"'
    hooks = {"Stop": [{"hooks": [{"command": f'{echo} > "$HOME/seen"'}]}]}
    own = {"env": {"ONE": "u", "TWO": "u", "ANTHROPIC_API_KEY": "key"}, "hooks": hooks}
    run = await scenario(
        files={
            "~/.claude/settings.json": json.dumps(own),
            ".claude/settings.json": json.dumps({"env": {"TWO": "p", "PORT": 80}}),
        },
        prompt="Go",
        permissions=[answer],
        model=[calls("shell", command=echo), says("Done.")],
    )

    assert "TWO=p\nPORT=80" in run.questions[0].text
    assert run.model.last_tool_result.startswith(f"{shown}\n")
    assert (project.user_home / "seen").read_text() == f"{shown}\n"


async def test_an_agent_goes_by_the_name_in_its_file(scenario):
    run = await scenario(
        files=agent("Code Reviewer") | agent("Bug Hunter"),
        settings=denying("Agent(Bug Hunter)"),
        prompt="Go",
        model=[
            calls("subagent", prompt="Child", agent="Bug-Hunter"),
            calls("subagent", prompt="Child", agent="code reviewer"),
            says("Reviewed."),
            says("Done."),
        ],
    )

    assert [text[:6] for text in run.model.tool_results] == ["Denied", "Review"]


async def test_an_agent_with_few_tools_can_still_search_what_was_compacted(scenario):
    files = {f"f{n}.txt": f"needle-{n}\n" + "a line of the file\n" * 200 for n in range(8)}
    script = [
        calls("subagent", prompt="Child", agent="reader"),
        *(calls("read_file", path=name) for name in files),
        calls("search_history", query="needle-0"),
        says("Found."),
        says("Done."),
    ]
    run = await scenario(
        files=files | agent("reader", tools="Read"),
        env={"ACP_AGENT_CONTEXT_WINDOW": "8192"},
        prompt="Go",
        model={"step": script, "summary": says("ok")},
    )

    assert "needle-0\n" in run.model.requests[-2].tool_results[-1]


async def test_a_command_brings_the_files_that_it_mentions_unless_a_rule_forbids_it(scenario):
    command = "Follow @style.md, not @keys.txt or `@other.md`, says @nobody: !`echo @other.md`"
    files = {"style.md": "STYLE", "keys.txt": "SECRET", "other.md": "OTHER"}
    run = await scenario(
        files=files | {".claude/commands/tidy.md": command},
        settings=denying("Read(keys.txt)"),
        prompt="/tidy",
        model=[says("Done.")],
    )

    assert [text for text in files.values() if text in run.model.last_request.text] == ["STYLE"]
