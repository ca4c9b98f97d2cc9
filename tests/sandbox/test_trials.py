"""A trial tree inside the sandbox."""

import os

import pytest

from acp_server.config.settings import SandboxSettings
from acp_server.processes.running import run_process
from acp_server.sandbox import Sandbox, sandbox_support
from acp_server.snapshots import Snapshots
from acp_server.snapshots.trial import open_trial


@pytest.mark.parametrize(
    ("backend", "mount"), [("bubblewrap", True), ("bubblewrap", False), ("landlock", False)]
)
async def test_a_command_writes_the_trial_and_nothing_else(project, monkeypatch, backend, mount):
    if not sandbox_support(backend).backend:
        pytest.skip(f"needs {backend}")
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    project.write({"a": "old\n", "key": "SECRET", ".gitignore": ".venv", ".venv/pyvenv.cfg": "v\n"})
    project.commit()
    snapshots = Snapshots(project.root)
    before = await snapshots.take()
    project.write({"a": "new\n"})
    files, output = project.files, []

    async def hear(text):
        output.append(text)

    command = "exec 2>/dev/null; cat a .venv/pyvenv.cfg; pwd; echo > made; echo > .venv/stray"
    async with open_trial(snapshots, before, mount) as trial:
        if backend == "bubblewrap":
            command += f"; cat key {trial.folder}/key {trial.home}/.origin/key"
        with Sandbox(project.root, SandboxSettings(backend)) as sandbox:
            env = {"PATH": os.environ["PATH"]}
            launch = sandbox.launch(command, env, trial=trial, hidden=[project.root / "key"])
            await run_process(launch, hear, None)

        assert "".join(output) == f"old\nv\n{project.root if mount else trial.folder}\n"
        assert (trial.folder / "made").exists()
    assert project.files == files
