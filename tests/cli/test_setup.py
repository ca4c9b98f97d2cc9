import stat
import subprocess
import tomllib

import pytest

from acp_server.config.saving import with_model
from tests.rig import calls, fails, says

NO_MODEL = {"ACP_AGENT_MODEL": None, "ACP_AGENT_BASE_URL": None}
WORKS = [says("OK"), calls("read_file", path="notes.txt")]
KEY = "correct-horse-battery"


async def test_a_running_server_is_found_tried_saved_and_then_used(cli, model):
    env = NO_MODEL | {"ACP_AGENT_LOCAL_SERVERS": model.url}
    # As an editor runs it to sign in.
    setup = await cli.start("--stdio", "setup", tty=True, env=env, model={"check": WORKS})
    await setup.expect("scripted-large  (running here)")
    setup.type("9\n2\n")
    await setup.expect("called a test tool correctly")
    assert (await setup.finish()).code == 0

    await cli("ask", "Hi", env={"ACP_AGENT_LOCAL_SERVERS": ""}, model=[says("Hello")])
    assert model.last_request.body["model"] == "scripted-large"


async def test_a_key_is_never_shown_and_only_a_working_one_is_kept(cli, model, project):
    settings = f'# Mine.\n[providers.mistral]\nbase_url = "{model.url}"\n'
    script = {"check": [fails(401, "Bad key"), *WORKS]}
    setup = await cli.start("setup", tty=True, env=NO_MODEL, settings=settings, model=script)
    for key in ("wrong-horse", KEY):
        await setup.expect("Which model?")
        assert (project.home / "config.toml").read_text() == settings
        setup.type("1\n7\n")
        await setup.expect("(it is not shown): ")
        setup.type(f"{key}\n")
        await setup.expect("The model [")
        setup.type("scripted\n")
    await setup.expect("The key store is unavailable")
    setup.type("\n")
    assert (await setup.finish()).code == 0

    saved = (project.home / "config.toml").read_text()
    assert "horse" not in setup.text + saved
    assert "# Mine." in saved
    assert stat.S_IMODE((project.home / "keys" / "mistral").stat().st_mode) == 0o600
    await cli("ask", "Hi", model=[says("Hello")])
    assert model.last_request.headers["authorization"] == f"Bearer {KEY}"


async def test_a_model_that_fails_is_not_saved(cli, model, project):
    script = {"check": [fails(404, "No such model")]}
    done = await cli("setup", "--base-url", model.url, "--model", "x", env=NO_MODEL, model=script)

    assert done.code == 1
    assert "No such model" in done.text
    assert not (project.home / "config.toml").exists()


async def test_an_editor_with_a_terminal_is_offered_setup(scenario):
    run = await scenario(capabilities={"auth": {"terminal": True}})

    method = run.editor.agent["authMethods"][0]
    assert (method["type"], method["args"]) == ("terminal", ["setup"])


async def test_an_older_editor_is_given_a_whole_command_that_runs_anywhere(scenario, project):
    project.prepare(model={"check": [says("OK"), says("No.")]})
    run = await scenario(capabilities={"_meta": {"terminal-auth": True}})
    given = run.editor.agent["authMethods"][0]["_meta"]["terminal-auth"]

    named = ["--base-url", project.model.url, "--model", "scripted"]
    bare = {"HOME": str(project.user_home), "ACP_AGENT_LOCAL_SERVERS": "", **given["env"]}
    subprocess.run([given["command"], *given["args"], *named], env=bare, cwd="/", check=True)

    assert project.model.url in (project.home / "config.toml").read_text()


@pytest.mark.parametrize(
    "before",
    [
        "",
        'model = "old"\nbase_url = "http://old"\napi_key = "old"',
        '"api_key_command" = """\nprint old\n"""\n[models.m]\ncontext_window = 9\n',
        '[providers.other]\nbase_url = "http://other"\n',
        'providers = { other = { base_url = "http://other" } }\n',
    ],
)
def test_saving_keeps_all_but_sends_no_old_key_to_the_new_server(before):
    text = with_model(before, "127.0.0.1:1/new", {"base_url": "http://new"})

    old, new = tomllib.loads(before), tomllib.loads(text)
    assert new.pop("model") == "127.0.0.1:1/new"
    added = {"127.0.0.1:1": {"base_url": "http://new"}}
    assert new.pop("providers") == old.get("providers", {}) | added
    assert new == {key: old[key] for key in old.keys() & {"models"}}
    assert all(line in text for line in before.splitlines() if "api_key" in line)
