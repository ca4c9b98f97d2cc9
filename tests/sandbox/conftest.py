"""A world of the test's own making, and a driver that runs commands in it as one user."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.rig.support import ROOT

NOBODY = 65534
DRIVER = Path(__file__).with_name("driver.py")


class World:
    def __init__(self, folder, backend, uid):
        self.folder, self.backend, self.uid = folder, backend, uid
        self.root, self.home = folder / "project", folder / "home"
        self.write({"project/.git/config": "", "project/.claude/settings.json": "{}"})
        self.write({"home/.ssh/id": "SECRET", "agent/config.toml": "# SECRET", "home/notes": "hi"})
        self.write({"project/bin/on-the-path": ""})
        self.env = {
            "PATH": os.pathsep.join(
                [str(folder / "bin"), str(self.root / "bin"), os.environ["PATH"]]
            ),
            "PYTHONPATH": os.pathsep.join([str(ROOT), sysconfig.get_path("purelib")]),
            "HOME": str(self.home),
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
            "ACP_AGENT_HOME": str(folder / "agent"),
            "ACP_AGENT_API_KEY": "SECRET",
            "GITHUB_TOKEN": "SECRET",
        }
        self.user = {} if uid == os.geteuid() else {"user": uid, "group": uid, "extra_groups": []}

    def write(self, files):
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            for each in (path, *path.parents[: len(Path(name).parts)]):
                self.own(each)

    def own(self, path):
        os.chown(path, self.uid, -1)

    def start(self, *argv, **options):
        return subprocess.Popen(argv, cwd=self.root, env=self.env, **self.user, **options)

    def find_python(self):
        """Root's own may lie in root's home. The system's will do, if it is the same version."""
        for python in (sys.executable, f"/usr/bin/python{sysconfig.get_python_version()}"):
            with suppress(OSError):
                if self.start(python, "-c", f"import msgspec; open({str(DRIVER)!r})").wait() == 0:
                    return python
        return None

    def inside(self, command, read_only=False, **settings):
        return self._ask(command=command, inside=True, settings=settings, read_only=read_only)

    def control(self, command):
        return self._ask(command=command, inside=False, settings={})

    def _ask(self, **request):
        print(json.dumps(request), file=self.driver.stdin, flush=True)
        return tuple(json.loads(self.driver.stdout.readline()))


@pytest.fixture(
    scope="module",
    params=[(b, u) for b in ("bubblewrap", "landlock") for u in ("root", "user")],
    ids="-".join,
)
def world(request):
    backend, who = request.param
    if who == "root" and os.geteuid():
        pytest.skip("needs root")
    # Not under pytest's own folder, which another user cannot enter.
    folder = Path(tempfile.mkdtemp()).resolve()
    request.addfinalizer(lambda: shutil.rmtree(folder))
    world = World(folder, backend, 0 if who == "root" else os.geteuid() or NOBODY)
    if not (python := world.find_python()):
        pytest.skip("an ordinary user cannot read this checkout or run its Python")
    (folder / "bin").mkdir()
    (folder / "bin/python").symlink_to(python)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with world.start(python, "-P", DRIVER, backend, **pipes) as world.driver:
        found, description = json.loads(world.driver.stdout.readline())
        if not found:
            pytest.skip(description)
        yield world
