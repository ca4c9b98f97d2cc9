"""Random histories on real files, snapshots and journals. The seed is in each test's name."""

import os
import random
import shutil
from itertools import count
from types import SimpleNamespace

import pytest

from acp_server.core.effects import Change, Run
from acp_server.core.questions import Answer
from acp_server.features.undo import attribution
from acp_server.features.undo.actions import Undoer
from acp_server.features.undo.calls import RecordCalls
from acp_server.features.undo.recorder import Recorder
from acp_server.journal.entries import Edited, TurnStarted
from acp_server.journal.store import Store
from acp_server.snapshots import Snapshots
from acp_server.snapshots.changes import ChangeLog
from acp_server.workspace.workspace import Workspace

NAMES = ["a", "b c", "d/e", "d/f/g", "é"]
STYLES = [("utf-8", "\n"), ("utf-8", "\r\n"), ("utf-16", "\n"), ("utf-8-sig", "\n")]
SEEDS = range(10)


class World:
    def __init__(self, project, seed):
        self.root, self.random, self.numbers = project.root, random.Random(seed), count()
        self.store = Store(project.home / "sessions")
        self.journal = self.store.create(self.root)
        self.asked = []
        for name in NAMES[:4]:
            self.create(self.root / name)
        self.restart()

    def restart(self):
        self.journal.close()
        self.journal = self.store.open(self.journal.header.id)
        self.workspace = Workspace(self.root, None)
        change_log = ChangeLog(self.journal, self.workspace, Snapshots(self.root))
        recorder = Recorder(change_log, self, list, bool)
        self.recorder, self.undoer = RecordCalls(recorder, lambda: "full"), Undoer(change_log, self)

    async def ask(self, question):
        self.asked.append(os.path.relpath(question.about.locations[0].path, self.root))
        return Answer(self.random.choice(question.options[:2]))

    def state(self):
        paths = (path for path in self.root.rglob("*") if path.is_symlink() or path.is_file())
        return {
            str(path.relative_to(self.root)): os.readlink(path)
            if path.is_symlink()
            else (path.read_bytes(), path.stat().st_mode)
            for path in paths
        }

    def create(self, path):
        codec, end = self.random.choice(STYLES)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes("".join(f"line {next(self.numbers)}{end}" for _ in range(8)).encode(codec))

    def reworded(self, text, word):
        lines = text.split("\n")
        at = self.random.randrange(len(lines))
        lines[at : at + self.random.randrange(2)] = [f"{word} {next(self.numbers)}"]
        return "\n".join(lines)

    async def texts(self):
        found = {}
        for name, content in self.state().items():
            if isinstance(content, tuple) and not content[0].startswith(b"\0\0\0"):
                found[name] = await self.workspace.read(self.root / name)
        return found

    async def turn(self):
        """Returns whether it changed anything."""
        before = self.state()
        self.journal.append(TurnStarted())
        for _ in range(self.random.randint(1, 3)):
            await self.random.choice([self.edit, self.command])(self.call())
        return self.state() != before

    def call(self):
        return SimpleNamespace(
            id=f"call_{next(self.numbers)}",
            tool=SimpleNamespace(name="shell"),
            intent=SimpleNamespace(effects=(Run("make"),)),
            view=SimpleNamespace(command="make"),
            runtime=SimpleNamespace(journal=self.journal),
            workspace=self.workspace,
        )

    async def edit(self, call):
        name, text = self.random.choice([*sorted((await self.texts()).items()), (call.id, None)])
        deletes = text is not None and self.random.random() < 0.2
        after = None if deletes else self.reworded(text or "", "agent")
        change = Change(str(self.root / name), text, after)
        await self.recorder.review(call, change)
        self.journal.append(Edited(call.id, await self.workspace.apply(change)))

    async def command(self, call):
        async def run():
            for name in self.random.sample(NAMES, 2):
                self.wreck(self.root / name)

        await self.recorder.around(call, run)

    def wreck(self, path):
        action = self.random.choice(["delete", "text", "binary", "link", "mode", "move", "folder"])
        if action == "folder":
            shutil.rmtree(self.root / "d", ignore_errors=True)
        elif action in ("mode", "move") and path.is_file() and not path.is_symlink():
            moved = self.root / f"moved{next(self.numbers)}"
            path.rename(moved) if action == "move" else path.chmod(path.stat().st_mode ^ 0o111)
        else:
            path.unlink(missing_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            if action == "text":
                self.create(path)
            elif action == "binary":
                path.write_bytes(b"\0\0\0" + self.random.randbytes(20))
            elif action == "link":
                path.symlink_to(f"nowhere{next(self.numbers)}")


@pytest.fixture(params=SEEDS)
def world(request, project, monkeypatch):
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    monkeypatch.setattr(attribution, "BRIEF", 3600)  # However busy the machine is.
    world = World(project, request.param)
    yield world
    world.journal.close()


async def test_undo_and_redo_walk_through_every_state_byte_for_byte(world):
    states = [world.state()]
    for _ in range(3):
        if await world.turn():
            states.append(world.state())
    world.restart()

    for state in reversed(states[:-1]):
        await world.undoer.undo()
        assert world.state() == state
    for state in states[1:]:
        await world.undoer.redo()
        assert world.state() == state
    await world.undoer.rewind(1, "both")
    assert (world.state(), world.asked) == (states[0], [])


async def test_a_line_of_the_users_is_never_lost_unasked_and_redo_brings_all_back(world):
    typed = {}
    for _ in range(2):
        await world.turn()
    for name, text in sorted((await world.texts()).items()):
        after = world.reworded(text, "user")
        await world.workspace.apply(Change(str(world.root / name), text, after))
        typed[name] = next(line for line in after.split("\n") if line.startswith("user"))
    before = world.state()

    await world.undoer.rewind(1, "files")
    texts = await world.texts()
    for name in typed.keys() - set(world.asked):
        assert typed[name] in texts[name].split("\n")
        assert "agent" not in texts[name]
    await world.undoer.redo()
    assert world.state() == before
