import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acp_server.config.extensions.catalog import Instruction, Skill
from acp_server.features.instructions import instructions_text, skill_lines
from acp_server.features.skills.text import Inline, fill, fill_rules
from tests.rig import calls, error, says

seeded = settings(derandomize=True, deadline=None)


def commands(run):
    updates = run.history.updates_of("available_commands_update")
    return [each["name"] for update in updates[-1:] for each in update["availableCommands"]]


def skill(body, **more):
    return Skill("s", "About", body, Path("s"), **more)


async def test_nested_instructions_come_once_when_a_file_under_them_is_touched(scenario):
    run = await scenario(
        files={
            "AGENTS.md": "ROOT-RULE",
            "CLAUDE.md": "@AGENTS.md",
            "api/AGENTS.md": "API-RULE",
            "web/CLAUDE.md": "WEB-RULE",
            ".claude/rules/sql.md": '---\npaths: ["**/*.sql"]\n---\nSQL-RULE',
            ".cursor/rules/py.mdc": "---\nglobs: *.py\n---\nPYTHON-RULE",
            ".cursor/rules/terse.mdc": "TERSE-RULE",
            "api/v1/a.py": "",
            "api/b.py": "",
        },
        prompt="Look",
        model=[
            calls("read_file", path="api/v1/a.py") + calls("read_file", path="api/b.py"),
            calls("read_file", path="api/b.py"),
            says("Seen."),
        ],
    )

    def counts(request):
        names = ("ROOT", "API", "PYTHON", "WEB", "SQL", "TERSE")
        return [json.dumps(request.body).count(f"{name}-RULE") for name in names]

    assert counts(run.model.requests[0]) == [1, 0, 0, 0, 0, 0]
    assert counts(run.model.last_request) == [1, 1, 1, 0, 0, 0]
    assert len({request.system for request in run.model.requests}) == 1

    link = {"type": "resource_link", "name": "q", "uri": (run.root / "web/q.sql").as_uri()}
    await run.prompt(["Be @terse.", link], model=[says("Yes.")])
    assert counts(run.model.last_request) == [1] * 6


async def test_nested_instructions_come_again_after_a_compaction(scenario):
    script = [calls("read_file", path="api/a.py"), says("Seen.")]
    files = {"api/AGENTS.md": "API-RULE", "api/a.py": "a = 1\n" * 200}
    run = await scenario(files=files, prompt="Look", model=script)
    await run.prompt("/compact", model={"summary": says("A file was read.")})

    await run.prompt("Again", model=script)

    before, after = run.model.requests[-2:]
    assert (before.text.count("API-RULE"), after.text.count("API-RULE")) == (0, 1)


async def test_what_is_cut_denied_or_broken_is_told_to_the_user(scenario, model):
    model.window = 8000
    run = await scenario(
        files={
            "AGENTS.md": "A long rule.\n" * 5000,
            "CLAUDE.md": "SHORT-RULE @.env",
            ".env": "SECRET",
            ".claude/settings.json": '{"permissions": {"deny": ["Read(.env)"]}}',
            ".claude/commands/x.md": "---\ndescription: x\n",
            ".mcp.json": '{\n"mcpServers": oops}',
        },
        prompt="Hello",
        model=[says("Hello.")],
    )

    system, notices = run.model.last_request.system, "\n".join(run.history.notices)
    assert len(system) < 7000 and "Read AGENTS.md for the rest" in system
    assert "SHORT-RULE" in system and "SECRET" not in system
    for told in (
        "window: AGENTS.md.",
        "x.md, line 1: the front",
        ".mcp.json, line 2",
        ".env: a rule",
    ):
        assert told in notices


async def test_the_model_loads_a_skill_and_reads_its_files_unasked(scenario, project):
    folder = project.user_home / ".claude/skills/ship"
    run = await scenario(
        files={
            folder
            / "SKILL.md": "---\ndescription: Use when: releasing\n---\nSee ${CLAUDE_SKILL_DIR}",
            folder / "steps.md": "Tag it",
            ".claude/skills/wipe/SKILL.md": "---\ndisable-model-invocation: true\n---\nWIPE",
        },
        prompt="Release",
        model=[
            calls("skill", name="ship"),
            calls("read_file", path=str(folder / "steps.md")),
            calls("skill", name="wipe"),
            says("Done."),
        ],
    )

    system = run.model.last_request.system
    assert (
        "- ship: Use when: releasing" in system and "wipe" not in system and "See /" not in system
    )
    loaded, read, refused = run.model.tool_results
    assert loaded.endswith(f"See {folder}") and read == "1|Tag it" and "Only the user" in refused


async def test_commands_follow_the_disk_and_never_hide_ours(scenario, project):
    run = await scenario(files={".claude/commands/help.md": "Mine"})
    await run.until(lambda: "skill:help" in commands(run))

    project.write({".claude/commands/git/fix.md": "Fix $1 of $0", ".claude/commands/help.md": None})
    await run.until(lambda: "git:fix" in commands(run) and "skill:help" not in commands(run))
    await run.prompt("/git:fix a.py 'line 3'", model=[says("Done.")])

    assert "Fix line 3 of a.py" in run.model.last_request.text and "help" in commands(run)


async def test_a_commands_inline_command_is_asked_about_and_can_be_parked(scenario, cli):
    files = {".claude/commands/go.md": "Made: !`touch made && echo yes`."}
    run = await scenario(files=files, prompt="/go", permissions=[error()])
    assert run.outcome == "needs_approval" and "made" not in run.files
    await run.editor.kill()

    await cli("resume", run.id, "--approve", model=[says("Done.")])

    assert run.model.last_request.text.count("Made: yes.") == 1


async def test_a_skills_rules_hold_for_its_turn_only(scenario):
    head = "allowed-tools: Bash(touch *)\ndisallowed-tools: Read(a)"
    run = await scenario(
        files={"~/.claude/commands/go.md": f"---\n{head}\n---\nGo"},
        prompt="/go",
        model=[calls("shell", command="touch b"), calls("read_file", path="a"), says("Done.")],
    )
    assert "b" in run.files and "Denied" in run.model.last_tool_result

    script = [calls("shell", command="touch c"), says("Done.")]
    await run.prompt("More", model=script, permissions=["reject_once"])
    assert "c" not in run.files


async def test_a_projects_skill_approves_nothing_without_trust(scenario):
    run = await scenario(
        files={".claude/commands/go.md": "---\nallowed-tools: Bash\n---\n!`touch made`"},
        prompt="/go",
        permissions=["reject_once", "reject_once"],
        model=[says("I see.")],
    )

    assert [each.title.split()[0] for each in run.questions] == ["Trust", "touch"]
    assert "made" not in run.files


@pytest.mark.parametrize("deny", ['["Bash(touch *)" "Read"]', '["Bash(touch *"]'])
async def test_a_broken_deny_rule_does_not_fail_open(scenario, deny):
    run = await scenario(
        files={".claude/settings.json": f'{{"permissions":\n{{"deny": {deny}}}}}'},
        mode="full",
        prompt="Go",
        permissions=["reject_once"],
        model=[calls("shell", command="touch made"), says("I see.")],
    )

    assert "made" not in run.files and "settings.json" in run.history.transcript


async def test_a_defined_agent_gets_its_prompt_skills_and_the_instructions(scenario):
    run = await scenario(
        files={
            "AGENTS.md": "ROOT-RULE",
            ".claude/agents/critic.md": "---\nname: critic\ndescription: Finds fault\n"
            "tools: Read\nskills: style\n---\nCRITIC-PROMPT",
            ".claude/skills/style/SKILL.md": "---\ndescription: d\n---\nSTYLE-BODY",
            ".claude/commands/judge.md": "---\ncontext: fork\nagent: critic\n---\nJudge $0",
        },
        prompt="/judge a.py",
        model=[says("Faultless."), says("Done.")],
    )

    child, parent = run.model.requests
    assert "CRITIC-PROMPT" in child.system and "ROOT-RULE" in child.system
    assert "STYLE-BODY" in child.text and "Judge a.py" in child.text and "shell" not in child.tools
    assert "Faultless." in parent.text and "Judge a.py" not in parent.text


async def test_inspect_shows_sources_costs_and_what_was_skipped(cli):
    files = {
        "AGENTS.md": "word " * 70,
        "CLAUDE.md": "word " * 70,
        "api/AGENTS.md": "Nested",
        ".claude/skills/ship/SKILL.md": "Release it",
        ".claude/settings.json": '{"hooks": {"SessionStart": [{"command": "touch ran"}]}}',
    }
    files |= {".claude/settings.local.json": "{\n]", ".claude/commands/x.md": "Café"}
    env = {"ACP_AGENT_MODEL": None, "PYTHONIOENCODING": "ascii"}
    done = await cli("inspect", files=files, env=env)

    assert done.code == 0 and "  .claude/settings.local.json, line 2" in done.stdout
    for line in (
        "  AGENTS.md  100 tokens",
        "  api/AGENTS.md  2 when used  for api/",
        "  ship  .claude/skills/ship/SKILL.md  5 tokens, 3 when used  Release it",
        "  CLAUDE.md: the same as AGENTS.md",
        "  .claude/settings.json: not trusted: hooks",
    ):
        assert line in done.stdout.splitlines()

    done = await cli("inspect", "--trust", "--output", "json")
    assert done.json["loaded"][-1]["name"] == "SessionStart: touch ran" and "ran" not in done.files


async def test_with_nothing_configured_no_heavy_library_is_imported(cli):
    env = {"PYTHONPROFILEIMPORTTIME": "1", "ACP_AGENT_FIND_LANGUAGE_SERVERS": "true"}
    done = await cli("ask", "Hello", env=env, model=[says("Hello.")])

    imported = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.split("\n")
    }
    assert "httpx" in imported
    assert not imported & {"mcp", "pygls", "lsprotocol", "yaml", "bs4", "markdownify"}


@pytest.mark.parametrize(
    ("body", "arguments", "expected"),
    [
        ("$ARGUMENTS!", "a 'b c'", ["a 'b c'!"]),
        ("$1 $ARGUMENTS[0] $file costs $5", "a 'b c'", ["b c a a costs $5"]),
        ("Plain $HOME", "it's", ["Plain $HOME", "\n\nARGUMENTS: it's"]),
        ("$0", "'$1 !`rm x`' b", ["$1 !`rm x`"]),
        ("a !`git show $0` b", "HEAD", ["a ", Inline("git show HEAD"), " b"]),
        ("```!\nls\npwd\n```", "", [Inline("ls\npwd")]),
        ("```\n!`ls`\n```", "", ["```\n", Inline("ls"), "\n```"]),
        ("```md\nLike: !`ls`\n```", "", ["```md\nLike: !`ls`\n```"]),
        ("Use `println!` or `panic!`", "", ["Use `println!` or `panic!`"]),
    ],
)
def test_arguments_are_filled_in(body, arguments, expected):
    assert fill(skill(body, argument_names=("file",)), arguments, {}) == expected


@seeded
@given(st.text("a '\"$;\\()*\n", min_size=1), st.sampled_from(["$0", '"$0"', "'$0'"]))
def test_an_argument_stays_one_word_inside_a_command(word, place):
    typed = "'" + word.replace("'", "'\\''") + "'"
    (inline,) = fill(skill(f"!`printf '<%s>' {place}`"), typed, {})
    assert subprocess.check_output(["sh", "-c", inline.command], text=True) == f"<{word}>"


@seeded
@given(st.lists(st.integers(1, 3000), min_size=1, max_size=6), st.integers(1000, 6000))
def test_instructions_and_the_list_of_skills_stay_within_their_room(sizes, room):
    files = [Instruction(Path(f"f{n}"), ("é line\n" * size)[:size]) for n, size in enumerate(sizes)]
    skills = [Skill(f"s{n}", "x" * size, "", Path()) for n, size in enumerate(sizes)]

    text, lines = instructions_text(files, room, str), skill_lines(skills, room)

    assert len(text.encode()) <= room and text.count("<instructions") == len(sizes)
    assert len("\n".join(lines)) <= room and len(lines) == len(sizes)


@pytest.mark.parametrize("room", [3000, 20_000])
def test_many_rules_never_crowd_out_the_main_files(room):
    main = Instruction(Path("CLAUDE.md"), "Use tabs.\n" * 250)
    rules = [Instruction(Path(f"{n}.mdc"), f"{n} rule\n" * 50, is_rule=True) for n in range(300)]

    text = instructions_text([*rules[:150], main, *rules[150:]], room, str)

    assert main.text in text and "No room for these rules" in text and len(text) <= room
    assert (rules[0].text in text) == (room > 3000)


async def test_a_skill_goes_by_its_folders_name_and_its_rules_take_variables(scenario, project):
    head = "---\nname: Fancy Name\nallowed-tools: Bash(sh ${CLAUDE_SKILL_DIR}/go.sh:*)\n---\n"
    files = {
        "~/.claude/skills/plain/SKILL.md": head + "Saw !`sh ${CLAUDE_SKILL_DIR}/go.sh`",
        "~/.claude/skills/plain/go.sh": "echo $((6 * 7))",
    }
    model = [calls("skill", name="plain"), says("Ok")]
    run = await scenario(files=files, prompt="/plain", model=model)

    assert "Saw 42" in str(run.model.requests[0].body) and "Saw 42" in run.model.last_tool_result
    assert not run.questions


def test_a_variable_in_a_rule_for_files_is_an_absolute_path():
    rules = ("Read(${CLAUDE_PLUGIN_ROOT}/**)", "Bash($CLAUDE_PLUGIN_ROOT/a $HOME $1)")
    filled = fill_rules(rules, {"CLAUDE_PLUGIN_ROOT": "/p"})
    assert filled == ("Read(//p/**)", "Bash(/p/a $HOME $1)")


async def test_a_mistyped_command_is_corrected_and_a_path_is_for_the_model(scenario):
    files = {".claude/commands/deploy.md": "Ship it"}
    run = await scenario(files=files, settings='permissions.deny = ["Bash(curl *)"]')

    for typed, said in [
        ("/depoly now", "Did you mean `/deploy`?"),
        ("/Undo", "Did you mean `/undo`?"),
        ("/xyzzy", "`/help` lists them."),
        ("/inspect", "Permission rules\n  Bash(curl *)"),
    ]:
        assert said in (await run.prompt(typed)).text
    assert not run.model.requests
    for typed in ("/etc/hosts is wrong", "/tmp is full", "/orders returns 500"):
        assert (await run.prompt(typed, model=[says("Ok")])).text.startswith("Ok")


@pytest.mark.parametrize("folder", ["kit", "my kit"])
async def test_a_plugins_command_may_run_its_own_script(scenario, project, folder):
    script = "${CLAUDE_PLUGIN_ROOT}/go.sh"
    page = f'---\nallowed-tools: ["Bash({script}:*)"]\n---\n```!\n"{script}" $ARGUMENTS\n```\n'
    project.write(
        {f"~/{folder}/commands/go.md": page, f"~/{folder}/go.sh": "#!/bin/sh\nexpr 40 + $1"}
    )
    project.write({f"~/{folder}/.claude-plugin/plugin.json": '{"name": "kit"}'})
    (project.user_home / folder / "go.sh").chmod(0o755)

    settings = f'plugins = ["~/{folder}"]'
    run = await scenario(settings=settings, prompt="/kit:go 2", model=[says("Ok")])

    assert "means:\n42" in run.model.last_request.text and not run.questions
