"""What a model is told of the place where it works."""

import json

import pytest

from acp_server.features.briefing import about_sandbox
from tests.rig import calls, says

FILES = {"package.json": '{"scripts": {"test": "vitest"}}', "pnpm-lock.yaml": ""}


async def test_a_large_window_is_briefed_once_and_for_all(scenario, project):
    project.prepare(files=FILES, git=True)
    project.write({f"{'long-name-' * 9}{n}": "" for n in range(40)} | {"node_modules/.bin/a": ""})
    settings = 'permissions.additional_directories = ["~"]'
    model = [calls("shell", command="git checkout -q -b other"), says("Ok")]
    first = await scenario(
        settings=settings, mode="auto", prompt="Go", model=model, permissions=["allow_once"]
    )
    await first.editor.quit()
    run = await scenario(load=first.id, prompt="On", model=[says("Ok")])

    (system,) = {request.system for request in run.model.requests}
    for fact in ("branch main", "and 35 more", "with pnpm", "node_modules/.bin", "unsandboxed"):
        assert fact in system
    assert str(project.user_home) in system
    assert len(json.dumps(run.model.requests[0].body, separators=(",", ":"))) < 8500


@pytest.mark.parametrize(
    ("backend", "open_network", "said", "unsaid"),
    [
        ("bubblewrap", False, "proxy", "$TMPDIR"),
        ("bubblewrap", True, "network is open", "proxy"),
        ("landlock", False, "no network", "private /tmp"),
    ],
)
def test_the_sandbox_is_described_as_it_is(backend, open_network, said, unsaid):
    text = about_sandbox(backend, open_network)
    assert said in text and unsaid not in text


async def test_the_compact_profile_is_not(scenario):
    settings = 'profile = "compact"'
    run = await scenario(files=FILES, git=True, settings=settings, prompt="Hi", model=[says("Hi")])

    assert run.model.last_request.system.count("\n\n") == 1
