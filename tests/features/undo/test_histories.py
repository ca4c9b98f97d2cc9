"""Random histories of edits, real commands, the user's saves, kills, undos and redos.

Every content that the user ever had is on disk, can be brought back, or was asked about (in `full`
mode, named afterwards), and no message claims what did not happen. The seed is in each test's name.
ACP_AGENT_TEST_HISTORIES=1000 runs more of them.
"""

import gzip
import os
import random
import re
import shlex
import shutil
from contextlib import suppress
from functools import partial
from itertools import count
from types import SimpleNamespace

import anyio
import pytest

from acp_server.core.effects import Change, Run
from acp_server.core.errors import Refused, UsageError
from acp_server.core.questions import Answer
from acp_server.core.views import CallView
from acp_server.features.undo.actions import Undoer, Unfinished
from acp_server.features.undo.calls import RecordCalls
from acp_server.features.undo.recorder import Recorder
from acp_server.journal.entries import Edited, TurnStarted
from acp_server.journal.store import Store
from acp_server.snapshots import Snapshots, blobs
from acp_server.snapshots.changes import ChangeLog
from acp_server.workspace.workspace import Workspace

NAMES = ["a", "my notes", "app/b", "app/.env", "data/x.csv", "data/y.csv", "odd\nname"]
# Scaled down: snapshots hold the small, undo keeps the large too, and nothing keeps the huge.
SMALL, LARGE, HUGE = 0, 300, 3000
SEEDS = range(int(os.environ.get("ACP_AGENT_TEST_HISTORIES", "30")))


class Killed(BaseException):
    pass


class History:
    def __init__(self, project, seed):
        self.root, self.random, self.numbers = project.root, random.Random(seed), count()
        self.spare = project.home / "at the kill"
        self.mode = self.random.choice(["auto", "full"])
        self.store = Store(project.home / "sessions")
        self.journal = self.store.create(self.root)
        self.owed = {}  # Each content of the user's, and the names that it has had.
        self.log = []
        self.beyond_help = False  # A kill has struck a command that hides what it deletes.
        (self.root / ".gitignore").write_text(".env\ndata/\n")
        for name in NAMES:
            self.save(name)

    async def restart(self):
        self.journal.close()
        self.journal = self.store.open(self.journal.header.id)
        self.workspace = Workspace(self.root, None)
        change_log = ChangeLog(self.journal, self.workspace, Snapshots(self.root))
        recorder = Recorder(change_log, self, list, bool)
        self.hook = RecordCalls(recorder, lambda: self.mode)
        self.undoer = Undoer(change_log, self, recorder.catch_up)
        await recorder.recover()

    def disk(self):
        files = (path for path in self.root.rglob("*") if path.is_file())
        found = {str(path.relative_to(self.root)): path.read_bytes() for path in files}
        for name, content in found.items():
            self.owed.get(content, set()).add(name)
        return found

    def excuse(self, is_named):
        self.disk()
        self.owed = {c: names for c, names in self.owed.items() if not any(map(is_named, names))}

    async def ask(self, question):
        answer = self.random.choice(question.options[:2])
        self.log.append(f"asked {question.about.title!r}: {answer.id}")
        paths = {location.path for location in question.about.locations}
        self.excuse(lambda name: str(self.root / name) in paths)
        if question.about.command and answer.allows:
            self.excuse(lambda name: name in question.reason)
        return Answer(answer)

    async def emit(self, notice):
        self.log.append(notice.text)
        if self.mode == "full" or self.beyond_help:
            self.excuse(lambda name: shown(name) in notice.text)

    def save(self, name):
        path = self.root / name
        if path.is_file():
            self.owed.pop(path.read_bytes(), None)  # The user has replaced it themselves.
        size = self.random.choice([SMALL, SMALL, SMALL, LARGE, HUGE])
        content = f"user {next(self.numbers)} {'x' * size}\n".encode()
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        os.utime(path, (0, os.stat(path).st_mtime + next(self.numbers) / 1000))
        self.owed[content] = {name}
        self.log.append(f"saved {name!r}: {content[:9]} {size}")

    async def user_saves(self):
        self.save(self.random.choice(NAMES))

    async def turn(self):
        self.journal.append(TurnStarted())
        self.log.append("turn")
        if self.random.random() < 0.4:
            await self.random.choice([self.edit, self.command])()
        await self.command(self.random.choice([None, None, self.user_saves, self.kill]))

    def call(self, command=""):
        async def show():
            pass

        view = CallView(f"call_{next(self.numbers)}", "shell", command, "execute", command=command)
        return SimpleNamespace(
            id=view.id,
            tool=SimpleNamespace(name="shell"),
            intent=SimpleNamespace(effects=(Run(command),)),
            runtime=SimpleNamespace(journal=self.journal),
            workspace=self.workspace,
            view=view,
            user=self,
            show=show,
        )

    async def edit(self):
        name = self.random.choice(NAMES[:-1])
        before = self.disk().get(name, b"")
        if len(before) < HUGE:
            after = self.random.choice([None, f"agent {next(self.numbers)}\n"])
            change, call = (
                Change(str(self.root / name), before.decode() or None, after),
                self.call(),
            )
            self.log.append(f"edit {name!r}: {after!r}")
            await self.hook.review(call, change)
            self.journal.append(Edited(call.id, await self.workspace.apply(change)))

    async def command(self, meanwhile=None):
        one, other = map(shlex.quote, self.random.sample(NAMES, 2))
        command = self.random.choice(
            [
                f"rm {one}",
                f"mv {one} {other}",
                f"cp {one} {other}",
                f"gzip -f {one}",
                f"echo agent {next(self.numbers)} > {one}",
                "rm -rf app",
                "rm data/*.csv",
                "cd app && cp b .env",
                "mkdir -p out && mv data/*.csv out/",
                "echo a > .gitignore",
                "rm .gitignore",
                f"$(echo rm) {one}",
                f"$(echo mv) {one} {other}",
                "$(echo rm) -r app data",
            ]
        )
        opaque = command.startswith("$")
        self.beyond_help = opaque and meanwhile == self.kill
        self.log.append(f"run {command!r}, {meanwhile and meanwhile.__name__}")
        if opaque and meanwhile == self.user_saves:
            meanwhile = None  # A save during a brief, unknown command is taken for the command's.
        before = self.disk()

        async def run():
            await anyio.run_process(["bash", "-c", command], cwd=self.root, check=False)
            after = self.disk()
            if meanwhile == self.user_saves:
                untouched = (name for name in NAMES if before.get(name) == after.get(name))
                if names := [name for name in untouched if name.split("/")[0] not in command]:
                    self.save(self.random.choice(names))
            elif meanwhile:
                await meanwhile()

        with suppress(Refused):
            await self.hook.around(self.call(command), run)
        if self.spare.exists():
            self.journal.close()
            shutil.rmtree(self.journal.folder)
            self.spare.rename(self.journal.folder)
            if self.random.random() < 0.5:
                await self.user_saves()
            await self.restart()

    async def kill(self):
        shutil.copytree(self.journal.folder, self.spare)

    async def undo(self):
        had = set(self.disk().values())
        await self.restore(self.undoer.undo)
        if self.log[-1] != "killed":  # Midway, a moved file may be only in the store.
            assert not had & self.owed.keys() - set(self.disk().values()), "It took the user's."

    async def undo_file(self):
        with suppress(UsageError):
            await self.restore(partial(self.undoer.undo_file, self.random.choice(NAMES)))

    async def redo(self):
        await self.restore(self.undoer.redo)

    async def restore(self, act):
        """Undo or redo, perhaps with a kill just before one of the journal's lines."""
        before, append = self.disk(), self.journal.append
        lines = iter(range(self.random.choice([0, 1, 2, 3, 99, 99, 99, 99])))

        def mortal(*arguments):
            if next(lines, None) is None:
                raise Killed
            return append(*arguments)

        self.journal.append = mortal
        try:
            said = await act()
        except Unfinished as unfinished:
            said = str(unfinished)
        except Killed:
            self.log.append("killed")
            await self.restart()
            return
        finally:
            vars(self.journal).pop("append", None)
        self.log.append(said)
        check_account(said, before, self.disk())

    async def reachable(self):
        """Every content that turns up while all is redone and then undone."""
        found = set(self.disk().values())
        for act in (self.undoer.redo, self.undoer.undo):
            while "There is nothing" not in (said := await act("overwrite")):
                self.log.append(f"finally: {said}")
                found |= set(self.disk().values())
        return found | {gzip.decompress(each) for each in found if each.startswith(b"\x1f\x8b")}


def shown(name):
    return f"`{' '.join(name.splitlines())}`"


def check_account(said, before, after):
    lines = dict(line.split(": ", 1) for line in said.split("\n\n") if ": " in line)
    changed = {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
    for title, names in (("Restored", changed & after.keys()), ("Deleted", changed - after.keys())):
        assert set(re.findall("`.*?`", lines.get(title, ""))) == set(map(shown, names)), said


@pytest.mark.parametrize("seed", SEEDS)
async def test_nothing_of_the_users_is_lost_unasked(tmp_path, monkeypatch, seed):
    project = SimpleNamespace(root=tmp_path / "project", home=tmp_path / "home")
    project.root.mkdir()
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    monkeypatch.setattr(blobs, "LARGEST_KEPT", HUGE)
    monkeypatch.setattr(blobs, "LARGEST_HELD", LARGE)
    history = History(project, seed)
    await history.restart()
    try:
        for _ in range(7):
            acts = [history.turn, history.user_saves, history.undo, history.undo_file, history.redo]
            await history.random.choices(acts, [5, 1, 2, 1, 1])[0]()
        assert not history.owed.keys() - await history.reachable()
    finally:
        print(history.mode, *history.log, sep="\n")
        history.journal.close()
