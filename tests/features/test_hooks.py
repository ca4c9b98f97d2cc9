import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acp_server.features.hooks.replies import Reply, matches, read_reply
from tests.rig import calls, eventually, says

RECORD = 'cat >> "$HOME/seen"'
# As people write them for Claude Code.
GUARD = """import json, sys
call = json.load(sys.stdin)
given = call["tool_input"]
if given.get("file_path", "").endswith("/.env") or "rm " in given.get("command", ""):
    sys.exit(print("Hands off", file=sys.stderr) or 2)
"""


def hook(command, matcher="", **more):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}


def answer(**specific):
    return f"echo '{json.dumps({'hookSpecificOutput': specific})}'"


def user_hooks(permissions=None, **events):
    return {"~/.claude/settings.json": json.dumps({"hooks": events, "permissions": permissions})}


def seen(project):
    file = project.user_home / "seen"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


async def test_a_projects_guard_really_guards_once_it_is_trusted(scenario):
    guard = hook('python "$CLAUDE_PROJECT_DIR/guard.py"', "Bash|Edit|Write")
    config = json.dumps({"hooks": {"PreToolUse": [guard]}})
    run = await scenario(
        files={".claude/settings.json": config, "guard.py": GUARD, ".env": "a\n"},
        mode="full",
        prompt="Go",
        permissions=["allow_once"],
        model=[
            calls("write_file", path=".claude/settings.json", content="{}"),
            calls("shell", command="rm .env"),
            calls("edit_file", path=".env", old_text="a", new_text="b"),
            calls("apply_patch", input="*** Begin Patch\n*** Delete File: .env\n*** End Patch"),
            says("Done."),
        ],
    )

    assert "guard.py" in run.questions[0].text
    assert ["Denied: a hook blocked this: Hands off" in r for r in run.model.tool_results] == [
        0,
        1,
        1,
        1,
    ]
    assert run.files[".env"] == "a\n"


async def test_every_event_has_claude_codes_input(scenario, project):
    events = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse"
    events += " PostToolUseFailure Stop SessionEnd"
    run = await scenario(
        files=user_hooks(**{name: [hook(RECORD), hook(RECORD, "*")] for name in events.split()}),
        prompt="Go",
        permissions=["allow_once"],
        model=[
            calls("write_file", path="a", content="1"),
            calls("read_file", path="b"),
            says("Bye"),
        ],
    )
    await run.request("session/close")

    inputs = seen(project)
    order = events.replace("PostToolUse PostToolUseF", "PostToolUse PreToolUse PostToolUseF")
    assert [each["hook_event_name"] for each in inputs] == order.split()
    start, prompt, before, _, after, _, failure, stop, _ = inputs
    assert (start["source"], prompt["prompt"], stop["last_assistant_message"]) == (
        "startup",
        "Go",
        "Bye",
    )
    assert before["tool_input"] == {"file_path": str(run.root / "a"), "content": "1"}
    assert (before["tool_name"], before["session_id"], before["cwd"]) == (
        "Write",
        run.id,
        str(run.root),
    )
    assert after["tool_response"]["success"] and "does not exist" in failure["error"]


async def test_a_hook_can_approve_and_rewrite_but_not_pass_a_rule(scenario):
    def rewrite(old, new):
        said = answer(permissionDecision="allow", updatedInput={"command": new})
        return hook(said, "Bash", **{"if": f"Bash({old})"})

    run = await scenario(
        files=user_hooks(
            {"deny": ["Bash(touch d)"]},
            PreToolUse=[
                rewrite("touch a", "touch b"),
                rewrite("touch c", "touch d"),
                hook(answer(permissionDecision="ask", permissionDecisionReason="Sure?"), "Glob"),
            ],
            PermissionRequest=[hook(answer(decision={"behavior": "allow"}))],
        ),
        prompt="Go",
        permissions=["reject_once"],
        model=[
            calls("shell", command="touch a"),
            calls("shell", command="touch c"),
            calls("write_file", path="e", content=""),
            calls("list_files"),
            says("Done."),
        ],
    )

    assert list(run.files) == ["b", "e"]
    assert "Sure?" in run.questions[0].text


async def test_a_hook_that_fails_or_hangs_is_shown_and_a_broken_guard_prompts(scenario):
    guards = [
        hook("./missing.sh", "Bash"),
        hook("sleep 600", "Bash", timeout=0.2),
        hook("", "Write"),
    ]
    run = await scenario(
        files=user_hooks(PreToolUse=guards),
        mode="full",
        prompt="Go",
        permissions=["reject_once"],
        model=[
            calls("shell", command="touch a"),
            calls("write_file", path="b", content=""),
            says("."),
        ],
    )

    notices = "\n".join(run.history.notices)
    assert "exit code 127" in notices and "timed out after 0.2 s" in notices
    assert list(run.files) == ["a"] and "is broken" in run.questions[0].text


async def test_hooks_add_context_set_variables_and_replace_output(scenario):
    run = await scenario(
        files={"key": "SECRET"}
        | user_hooks(
            SessionStart=[hook('echo AT-START; echo export COLOUR=teal >> "$CLAUDE_ENV_FILE"')],
            UserPromptSubmit=[hook("if grep -q password; then echo No secrets >&2; exit 2; fi")],
            PostToolUse=[
                hook("echo Lint it >&2; exit 2", "Bash"),
                hook(answer(updatedToolOutput="[redacted]"), "Read"),
            ],
        ),
        mode="full",
        prompt="My password is 123",
    )
    assert "No secrets" in run.verdict["reason"] and not run.model.requests

    script = [calls("shell", command="echo $COLOUR"), calls("read_file", path="key"), says("Done.")]
    await run.prompt("Go", model=script)

    assert (
        "AT-START" in run.model.last_request.text and "password" not in run.model.last_request.text
    )
    echoed, read = run.model.tool_results
    assert echoed.startswith("teal") and echoed.endswith("Lint it") and read == "[redacted]"


async def test_a_stop_hook_sends_the_model_back_eight_times_at_most(scenario, project):
    run = await scenario(
        files=user_hooks(Stop=[hook(f"{RECORD}; echo Run the tests >&2; exit 2")]),
        prompt="Go",
        model=says("Done."),
    )

    assert [each["stop_hook_active"] for each in seen(project)] == [False] + [True] * 8
    assert "Run the tests" in run.model.last_request.text and run.outcome == "incomplete"


async def test_a_hook_can_end_the_turn(scenario):
    stop = """echo '{"continue": false, "stopReason": "Enough", "systemMessage": "Look"}'"""
    run = await scenario(
        files=user_hooks(PostToolUse=[hook(stop)]),
        mode="full",
        prompt="Go",
        model=[calls("shell", command="touch a") + calls("shell", command="touch b")],
    )

    assert list(run.files) == ["a"] and "Enough" in run.verdict["reason"] and "Look" in run.notices


async def test_a_prompt_hook_asks_the_model(scenario):
    judge = {"hooks": [{"type": "prompt", "prompt": "Is this safe? $ARGUMENTS"}]}
    run = await scenario(
        files=user_hooks(PreToolUse=[judge]),
        mode="full",
        prompt="Go",
        model={
            "step": [calls("shell", command="touch a"), says("I see.")],
            "hook": [says('{"ok": false, "reason": "Too risky"}')],
        },
    )

    assert "touch a" in run.model.requests_for("hook")[0].text
    assert "Too risky" in run.model.last_tool_result and not run.files


async def test_an_http_hook_gets_the_same_input_and_only_allowed_variables(scenario, site):
    site.pages["/"] = (200, {}, '{"decision": "block", "reason": "From afar"}')
    headers = {"X-Team": "$TEAM-${OTHER}"}
    handler = {"type": "http", "url": site.url, "headers": headers, "allowedEnvVars": ["TEAM"]}
    run = await scenario(
        files=user_hooks(PreToolUse=[{"hooks": [handler]}]),
        env={"TEAM": "red", "OTHER": "secret"},
        prompt="Go",
        model=[calls("list_files"), says("I see.")],
    )

    (request,) = site.seen
    assert json.loads(request.form)["tool_name"] == "Glob" and request.headers["X-Team"] == "red-"
    assert "From afar" in run.model.last_tool_result


async def test_a_skills_hook_holds_once_the_skill_is_used(scenario):
    head = "hooks:\n  PreToolUse:\n    - matcher: Glob\n      hooks:\n        - command: exit 2"
    run = await scenario(
        files={"~/.claude/skills/safe/SKILL.md": f"---\n{head}\n---\nTake care"},
        prompt="Go",
        model=[calls("list_files"), calls("skill", name="safe"), calls("list_files"), says(".")],
    )

    assert ["Denied" in result for result in run.model.tool_results] == [False, False, True]


async def test_an_async_hook_is_not_waited_for_and_an_unsound_if_still_runs(scenario, project):
    slow = hook(f"{RECORD}; sleep 600; exit 2", **{"async": True, "if": "WebFetch(oops)"})
    run = await scenario(
        files={"a": ""} | user_hooks(PreToolUse=[slow]),
        prompt="Go",
        model=[calls("list_files"), says("Done.")],
    )

    assert run.model.last_tool_result == "a" and await eventually(lambda: seen(project))


async def test_a_plugins_hook_and_program_work_in_a_subagent(scenario, project):
    record = [hook('cat >> "$HOME/seen"; test -d "$CLAUDE_PLUGIN_DATA"')]
    events = {
        "SubagentStart": record,
        "SubagentStop": record,
        "PostToolUse": [hook(RECORD, "Bash")],
    }
    project.write({"~/kit/hooks/hooks.json": json.dumps({"hooks": events})})
    project.write({"~/kit/bin/greet": "#!/bin/sh\necho Hello"})
    (project.user_home / "kit/bin/greet").chmod(0o755)

    run = await scenario(
        settings='plugins = ["~/kit"]',
        mode="full",
        prompt="Go",
        model=[
            calls("subagent", prompt="Do"),
            calls("shell", command="greet"),
            says("A"),
            says("B"),
        ],
    )

    start, command, stop = seen(project)
    assert (start["hook_event_name"], stop["hook_event_name"]) == ("SubagentStart", "SubagentStop")
    assert (
        command["agent_type"] == "general-purpose" and "Hello" in command["tool_response"]["stdout"]
    )
    assert not run.history.notices


async def test_hooks_hear_of_questions_and_can_block_a_compaction(scenario, project):
    run = await scenario(
        files=user_hooks(
            Notification=[hook(RECORD, "permission_prompt")],
            PreCompact=[hook("echo Not now >&2; exit 2", "manual")],
        ),
        prompt="Go",
        permissions=["reject_once"],
        model=[calls("shell", command="touch a"), says("I see.")],
    )
    assert "touch a" in (await eventually(lambda: seen(project)))[0]["message"]

    await run.prompt("/compact")
    assert "Not now" in run.transcript


@pytest.mark.parametrize(
    ("matcher", "name", "expected"),
    [
        ("Edit", "NotebookEdit", False),
        ("Edit, Write", "Write", True),
        ("Edit.*", "NotebookEdit", True),
        ("mcp__db", "mcp__db__query", False),
        ("mcp__db__.*", "mcp__db__query", True),
    ],
)
def test_a_matcher_is_a_list_of_names_or_a_pattern(matcher, name, expected):
    assert matches(matcher, [name]) is expected


@pytest.mark.parametrize(
    ("code", "stdout", "expected"),
    [
        (0, "plain", Reply()),
        (2, '{"decision": "approve"}', Reply(block="why")),
        (0, '{"decision": "block", "reason": "r"}', Reply(block="r", reason="r")),
        (0, '{"hookSpecificOutput": {"permissionDecision": "denied"}}', Reply(permission="ask")),
        (1, '{"decision": "block"}', Reply(block="", failure="exit code 1: why")),
    ],
)
def test_exit_codes_and_output_mean_what_they_do_in_claude_code(code, stdout, expected):
    assert read_reply("PreToolUse", code, stdout, "why\n") == expected


keys = st.sampled_from(["hookSpecificOutput", "decision", "behavior", "reason", "updatedInput"])
values = st.recursive(
    st.sampled_from([None, 1, "allow", "\ud800", []]), lambda inner: st.dictionaries(keys, inner)
)


@settings(derandomize=True, deadline=None)
@given(values, st.integers(1, 200))
def test_no_output_undoes_exit_code_two(output, length):
    reply = read_reply("PreToolUse", 2, json.dumps(output)[:length], "")
    assert reply.block is not None and reply.permission == ""


async def test_a_guard_sees_what_an_isolated_child_merges(scenario):
    run = await scenario(
        files={"~/guard.py": GUARD}
        | user_hooks(PreToolUse=[hook('python "$HOME/guard.py"', "Edit|Write")]),
        mode="full",
        prompt="Go",
        model=[
            calls("subagent", prompt="Child", isolated=True),
            calls("shell", command="echo KEY=1 > .env"),
            says("Made."),
            says("Done."),
        ],
    )

    assert ".env" not in run.files
    assert "Hands off" in run.model.last_tool_result


async def test_hooks_get_the_built_in_agents_by_claudes_names(scenario, project):
    await scenario(
        files=user_hooks(PreToolUse=[hook(RECORD)], SubagentStart=[hook(RECORD)]),
        prompt="Go",
        model=[calls("subagent", prompt="Child", agent="explore"), says("Seen."), says("Done.")],
    )

    call, start = seen(project)
    assert (call["tool_input"]["subagent_type"], start["agent_type"]) == ("Explore", "Explore")
