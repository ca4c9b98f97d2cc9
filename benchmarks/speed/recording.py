"""What a command costs, here and at another commit: `python -m benchmarks.speed.recording REV`.

The project has 2,000 tracked files, 50 ignored ones and a `node_modules` of 1 GB in 50,000 files.
Both versions run on it in turns, through the real process, so that they share the machine's load.
"""

import argparse
import io
import os
import shutil
import subprocess
import tarfile
import tempfile
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from statistics import median

import psutil

from benchmarks.speed.client import Client
from benchmarks.speed.growth import World
from tests.rig import ScriptedModel, calls
from tests.rig.project import Project
from tests.rig.support import ROOT

TREE = (ROOT / ".cache" / "trees" / "node_modules").resolve()
ROUNDS = 15
COMMANDS = 10  # In each turn.


def build(project):
    project.root = TREE
    if (TREE / ".git" / "built").exists():
        return
    shutil.rmtree(TREE, ignore_errors=True)
    project.write({f"src/m{n // 20}/f{n}.js": f"const v = {n}\n" * 20 for n in range(2000)})
    project.write({".gitignore": "node_modules\ndata\n", "b.txt": ""})
    project.write({f"data/{n}.csv": f"{n}\n" * 1000 for n in range(50)})
    filler = os.urandom(20_000)
    project.write({f"node_modules/p{n // 10}/f{n}.js": filler for n in range(50_000)})
    project.git("init", "-q")
    project.git("add", "-A")
    project.git("-c", "user.name=a", "-c", "user.email=a@b.invalid", "commit", "-qm", "Start")
    (TREE / ".git" / "built").touch()


def start(stack, revision):
    """Returns a function that runs one turn, and gives a command's wall and CPU time in ms."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    project = Project(folder, stack.enter_context(ScriptedModel()))
    build(project)
    project.prepare(mode="auto", settings='checks.run = "off"')
    if revision:
        archive = subprocess.check_output(["git", "archive", revision, "acp_server"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder / "other", filter="data")
        project.env["PYTHONPATH"] = str(folder / "other")
    client = stack.enter_context(Client(project.command, project))
    session, world, numbers = client.open(), World(project), count()
    process = psutil.Process(client.process.pid)

    def turn():
        steps = [calls("shell", command=f"echo {next(numbers)} >> b.txt") for _ in range(COMMANDS)]
        began, used = time.perf_counter(), sum(process.cpu_times()[:4])
        assert world.turn(client, session, steps) == ["b.txt"]
        assert client.questions == 0
        spent = time.perf_counter() - began, sum(process.cpu_times()[:4]) - used
        return [seconds * 1000 / COMMANDS for seconds in spent]

    return turn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision", metavar="REV")
    with ExitStack() as stack:
        sides = [start(stack, parser.parse_args().revision), start(stack, None)]
        rounds = [[turn() for turn in sides] for _ in range(ROUNDS + 1)][1:]
    print("| A command, ms | REV | Now | Ratio |\n|---|--:|--:|--:|")
    for column, measure in enumerate(("Wall time", "CPU time")):
        then, now = (median(each[side][column] for each in rounds) for side in (0, 1))
        print(f"| {measure} | {then:.1f} | {now:.1f} | {now / then:.2f} |")


if __name__ == "__main__":
    main()
