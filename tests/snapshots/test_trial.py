import os
import subprocess
import sys

import pytest

from acp_server.processes.running import run_process, shell_launch
from acp_server.snapshots import Snapshots
from acp_server.snapshots.trial import can_mount, open_trial


@pytest.fixture
def snapshots(project, monkeypatch):
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    return Snapshots(project.root)


@pytest.fixture(params=["mounted", "copied"])
def mount(request):
    if request.param == "mounted" and not can_mount():
        pytest.skip("needs a bwrap that can run here")
    return request.param == "mounted"


async def output(trial, command):
    pieces = []

    async def hear(text):
        pieces.append(text)

    launch = shell_launch(command, trial.root, {"PATH": os.environ["PATH"]})
    await run_process(trial.enter(launch), hear, None)
    return "".join(pieces)


FINDER = """\
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "calc":
            return importlib.util.spec_from_file_location(name, {file!r})
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("style", ["path", "finder"])
async def test_an_editable_install_imports_the_trial(project, snapshots, mount, style):
    project.write({"src/calc/__init__.py": "state = 'old'"})
    venv = project.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (site,) = venv.glob("lib/*/site-packages")
    (site / "finder.py").write_text(FINDER.format(file=f"{project.root}/src/calc/__init__.py"))
    (site / "calc.pth").write_text(f"{project.root}/src" if style == "path" else "import finder")
    old = await snapshots.take()
    project.write({"src/calc/__init__.py": "state = 'new'"})
    ask = ".venv/bin/python -c 'import calc; print(calc.state)'"

    async with open_trial(snapshots, old, mount) as trial:
        assert await output(trial, ask) == "old\n"
        assert trial.redirects_python
        await trial.write("src/calc/__init__.py", b"state = 'try'")
        assert await output(trial, ask) == "try\n"
        await trial.write("src/calc/__init__.py", None)
        assert "Traceback" in await output(trial, ask)

    assert project.files["src/calc/__init__.py"] == "state = 'new'"
    assert not trial.home.exists()


async def test_ignored_files_come_along_and_the_users_stay_as_they_are(project, snapshots, mount):
    files = {".gitignore": ".env\n", ".env": "secret\n", "node_modules/dep/i.js": "dep\n"}
    project.write(files | {"packages/own/i.js": "old\n"})
    (project.root / "node_modules/own").symlink_to("../packages/own")
    old = await snapshots.take()
    project.write({"packages/own/i.js": "new\n"})
    before = project.files

    async with open_trial(snapshots, old, mount) as trial:
        read = "cat .env node_modules/dep/i.js node_modules/own/i.js"
        assert await output(trial, read) == "secret\ndep\nold\n"
        assert await trial.changes() == []
        await trial.write("node_modules/dep/i.js", b"patched\n")
        await output(trial, "echo mine > .env; echo made > made; rm packages/own/i.js")
        assert await output(trial, "cat node_modules/dep/i.js") == "patched\n"
        changes = {each.path: each.after for each in await trial.changes()}

    assert list(changes) == ["made", "packages/own/i.js"]
    assert await snapshots.read(changes["made"]) == b"made\n"
    assert project.files == before


async def test_the_trial_of_a_dead_process_is_swept_but_not_a_live_one(project, snapshots):
    project.write({"a": "1"})
    async with open_trial(snapshots) as live:
        dead = live.home.with_name("dead")
        dead.mkdir()
        (dead / ".lock").touch()
        async with open_trial(snapshots):
            assert (dead.exists(), live.folder.exists()) == (False, True)
