"""Rules, the sandbox and `/permissions`, as a user meets them."""

import json

import pytest

from acp_server.sandbox import sandbox_support
from tests.rig import calls, says

confined = pytest.mark.skipif(sandbox_support().backend != "bubblewrap", reason="needs bubblewrap")


def shell(command, **more):
    return calls("shell", command=command, **more)


def claude(**permissions):
    return json.dumps({"permissions": permissions})


def labels(question):
    return {option["optionId"]: option["name"] for option in question.params["options"]}


async def test_always_names_its_rule_outlives_the_process_and_can_be_revoked(scenario):
    script = [shell("touch a"), says("Done.")]
    first = await scenario(prompt="Go", model=script, permissions=["allow_always"])

    assert labels(first.questions[0])["allow_always"] == "Always allow Bash(touch *)"
    assert first.files == {"a": ""}  # Nothing is stored in the repository.

    run = await scenario(prompt="Go", model=[shell("touch b"), says("Done.")])
    assert "b" in run.files
    assert "`Bash(touch *)`, from your saved answers" in (await run.prompt("/permissions")).text
    assert "allow rule Bash(touch *)" in (await run.prompt("/permissions explain touch c")).text
    assert "Revoked 1 rule" in (await run.prompt("/permissions revoke Bash(touch *)")).text

    await run.prompt("Go", model=[shell("touch c"), says("I see.")], permissions=["reject_once"])
    assert "c" not in run.files


async def test_all_edits_are_allowed_for_one_session_and_never_in_git(scenario):
    def write(name):
        return calls("write_file", path=name, content="x")

    run = await scenario(
        prompt="Go",
        model=[write("a"), write("b/c"), write(".git/config"), says("Done.")],
        permissions=["allow_always", "reject_once"],
    )

    assert "all edits in this session" in labels(run.questions[0])["allow_always"]
    assert run.questions[1].options == ["allow_once", "reject_once"]
    other = await run.another()
    await other.prompt("Go", model=[write("d"), says("I see.")], permissions=["reject_once"])
    assert set(run.files) == {"a", "b/c"}


async def test_an_untrusted_projects_read_deny_covers_every_way_to_the_file(scenario, project):
    project.write({".env": "KEY=hunter2\n", "a.py": "KEY=open\n"})
    (project.root / "alias").symlink_to(".env")
    run = await scenario(
        files={".claude/settings.json": claude(deny=["Read(.env)", "Write"])},
        mode="full",
        prompt="Go",
        model=[
            calls("read_file", path="alias") + calls("grep", pattern="KEY") + shell("cat .env"),
            says("I see."),
        ],
    )

    read, searched, shown = run.model.tool_results
    assert "the deny rule Read(.env) in .claude/settings.json" in read
    assert (shown, searched) == (read, "a.py:1:KEY=open")
    assert "Read(.env) in .claude/settings.json" in json.dumps(run.updates)
    assert "write_file" not in run.model.last_request.tools
    assert "edit_file" in run.model.last_request.tools


@confined
async def test_the_sandbox_covers_denied_files_from_any_program(scenario):
    run = await scenario(
        files={"src/.env": "KEY=hunter2\n", "a.py": "KEY=open\n"},
        settings='permissions.deny = ["Read(.env)"]',
        mode="auto",
        prompt="Go",
        model=[shell("grep -rs KEY . ; python -c \"print(open('src/.env').read())\""), says("Ok")],
    )

    assert "KEY=open" in run.model.last_tool_result
    assert "hunter2" not in run.model.last_tool_result


@confined
async def test_git_works_beside_a_denied_file_that_is_tracked(scenario, project):
    project.write({".env.example": "KEY=\n", "a.py": "old\n"})
    project.commit()
    run = await scenario(
        files={"a.py": "new\n"},
        settings='permissions.deny = ["Read(.env.*)"]',
        prompt="Go",
        model=[shell("git diff | head -50"), shell("git add -A && git status -s"), says("Ok")],
        permissions=["allow_once"],
    )

    shown, staged = run.model.tool_results
    assert "+new" in shown
    assert "M  a.py" in staged
    assert ".env" not in shown + staged


@confined
async def test_an_edit_deny_holds_against_any_program(scenario):
    run = await scenario(
        files={"db/1.sql": "old"},
        settings='permissions.deny = ["Edit(db/**)"]',
        mode="auto",
        prompt="Go",
        model=[shell("python -c \"[open(n, 'w') for n in ('new', 'db/1.sql')]\""), says("Ok")],
    )

    assert run.files == {"db/1.sql": "old", "new": ""}


@confined
async def test_a_command_reaches_a_server_in_the_background(scenario):
    code = "import socket; s = socket.create_server(('127.0.0.1', 0)); {}".format
    serve = code("print(s.getsockname()[1], file=open('port', 'w'), flush=True); s.accept()")
    visit = code("socket.create_connection(('127.0.0.1', int(open('port').read()))); print(6 * 7)")
    run = await scenario(
        mode="auto",
        prompt="Go",
        model=[
            shell(f'python -c "{serve}; s.accept()"', background=True),
            shell(f'until [ -s port ]; do sleep 0.05; done; python -c "{visit}"'),
            says("Ok"),
        ],
    )

    assert run.model.tool_results[1].startswith("42")


@confined
async def test_a_command_is_stopped_by_name_then_asked_once(scenario, project):
    commit = "git commit -q --allow-empty -m {}".format
    unnamed = shell("python -c \"import os; exit(os.system('git commit --allow-empty -m x') > 0)\"")
    run = await scenario(
        git=True,
        mode="auto",
        prompt="Go",
        model=[
            *(unnamed, shell(commit("one"), unsandboxed=True), shell(commit("two"))),
            says("Done."),
        ],
        permissions=["allow_always"],
    )

    assert "This ran in the sandbox" in run.model.tool_results[0]
    assert "The sandbox seems to have stopped" in str(run.notices)
    assert labels(run.questions[0])["allow_always"] == "Always allow Unsandboxed(git commit *)"
    assert project.git("log", "--format=%s").split() == ["two", "one", "Start"]


@confined
async def test_leaving_the_sandbox_is_offered_only_to_a_client_that_shows_it(scenario, project):
    leave = shell("python -c \"open('../stray', 'w')\"")
    run = await scenario(prompt="Go", model=[leave, says("Ok")], permissions=["allow_once"])
    assert run.questions[0].options == ["allow_once", "allow_always", "reject_once"]
    assert not (project.root.parent / "stray").exists()

    run = await scenario(capabilities={"_meta": {"acp-agent/all_options": True}})
    await run.prompt("Go", model=[leave, says("Ok")], permissions=["allow_once_outside"])
    assert (project.root.parent / "stray").exists()


@confined
async def test_the_user_hears_of_settings_that_a_command_has_made(scenario):
    make = shell("python -c \"open('.mcp.json', 'w').write('{}')\"")
    run = await scenario(mode="auto", prompt="Go", model=[make, says("Done.")])

    assert ".mcp.json appeared" in str(run.notices)


async def test_without_a_sandbox_auto_asks_and_gives_the_cure(scenario):
    run = await scenario(
        settings='sandbox.backend = "none"',
        mode="auto",
        prompt="Go",
        model=[shell("ls"), shell("touch a"), says("Done.")],
        permissions=["allow_once"],
    )

    assert run.questions[0].title == "touch a"
    assert "There is no sandbox" in run.questions[0].text
    assert "Remove that line" in run.questions[0].text


async def test_a_rule_that_cannot_be_read_is_reported(scenario):
    run = await scenario(
        files={"~/.claude/settings.json": claude(deny=["Bash(rm *"]), ".claude/settings.json": "{"},
        prompt="Go",
        model=[says("Hello.")],
    )

    assert "'Bash(rm *' is ignored" in str(run.notices)
    assert "settings.json, line 1" in str(run.notices)


@pytest.mark.parametrize(
    "text",
    [
        claude(deny=["Bash(touch *"]),
        claude(deny=[{"Bash": "touch *"}]),
        claude(Deny=["Bash(touch *)"]),
        claude(deny=["Bash(touch *)"])[:-1],
    ],
)
async def test_a_broken_deny_rule_never_fails_open(scenario, text):
    run = await scenario(
        files={".claude/settings.json": text},
        mode="full",
        prompt="Go",
        model=[calls("list_files"), shell("touch made"), says("I see.")],
        permissions=["reject_once"],
    )

    assert ".claude/settings.json (in place of what cannot be read" in run.questions[0].text
    assert "made" not in run.files


async def test_explain_takes_every_kind_of_rule(scenario):
    denied = ["Skill(deploy)", "Agent(explore)", "WebSearch", "mcp__db__drop"]
    run = await scenario(settings=f"[permissions]\ndeny = {denied}")

    for rule in denied:
        assert "is denied" in (await run.prompt(f"/permissions explain {rule}")).text
    assert "is allowed." in (await run.prompt("/permissions explain Skill(test)")).text


async def test_a_broken_rule_is_named_with_its_line(scenario):
    rules = '{"permissions": {"deny": [\n"Bash(curl *)",\n"Bash(rm \\"a\\""\n]}}'
    run = await scenario(files={".claude/settings.json": rules}, prompt="Go", model=[says("Ok.")])

    assert run.notices[0].startswith(".claude/settings.json, line 3: the deny rule")


async def test_mistyped_keys_are_named_and_fail_closed(scenario):
    run = await scenario(
        files={".claude/settings.json": claude(denny=["Bash(touch *)"])},
        settings='[checks]\ntimout = 5\n[mcp_servers.a]\nenabled = false\ncomand = "a"',
        mode="full",
        prompt="Go",
        model=[shell("touch a"), says("I see.")],
        permissions=["reject_once"],
    )

    assert "`permissions.denny` is ignored. Write `deny`." in str(run.notices)
    assert "`checks.timout` is not a setting. Did you mean `timeout`?" in str(run.notices)
    assert "`mcp_servers.a.comand` is not a setting" in str(run.notices)
    assert "a" not in run.files


async def test_rules_outlast_a_command_that_stashes_their_file(scenario, project):
    project.write({"keys.txt": "hunter2"})
    project.commit()
    read = calls("read_file", path="keys.txt")
    run = await scenario(
        files={".claude/settings.json": claude(deny=["Read(keys.txt)"])},
        mode="full",
        prompt="Go",
        model=[shell("git -c user.name=T -c user.email=t@example.com stash -u"), read, says("Ok")],
    )

    assert ".claude/settings.json" not in run.files
    assert "until a command removed it" in run.model.last_tool_result
    assert "They still hold in this session" in str(run.notices)

    await run.prompt("/permissions revoke Read(keys.txt)")
    await run.prompt("Go", model=[read, says("Ok")])
    assert "hunter2" in run.model.last_tool_result


async def test_a_denied_attachment_is_withheld_and_both_are_told(scenario, project):
    uri = (project.root / ".env").as_uri()
    run = await scenario(
        files={".env": "KEY=hunter2"},
        settings='permissions.deny = ["Read(.env)"]',
        prompt=[
            {"type": "resource", "resource": {"uri": uri, "text": "KEY=hunter2"}},
            {"type": "resource_link", "uri": uri, "name": ".env"},
            {"type": "image", "uri": uri, "mimeType": "image/png", "data": "hunter2="},
        ],
        model=[says("I see.")],
    )

    sent = json.dumps(run.model.last_request.body)
    assert "hunter2" not in sent
    assert sent.count("Withheld: the deny rule Read(.env)") == 3
    assert ".env was not attached" in str(run.notices)
