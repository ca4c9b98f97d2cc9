"""What a command costs, here and at another commit: `python -m benchmarks.speed.recording REV`.

The project has 2,000 tracked files, 50 ignored ones and a `node_modules` of 1 GB in 50,000 files.
Both versions run on it in turns, through the real process, so that they share the machine's load.
A command that only reads is not recorded, so what the other kind costs beyond it is the recording.
"""

import argparse
import io
import os
import shutil
import subprocess
import tarfile
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from itertools import count, product
from pathlib import Path
from statistics import median

import psutil

from benchmarks.speed.client import Client
from benchmarks.speed.growth import World
from tests.rig import ScriptedModel, calls
from tests.rig.project import Project
from tests.rig.support import ROOT

TREE = (ROOT / ".cache" / "trees" / "node_modules").resolve()
COMMANDS = 10  # Timed in each turn, from one request to the next, so without its verdict.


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
    client = stack.enter_context(Client([*project.command, "--stdio"], project))
    session, world, numbers = client.open(), World(project), count()
    process = psutil.Process(client.process.pid)

    def turn(writes):
        marks = []

        def marked(step, _):
            marks.append((time.perf_counter(), sum(process.cpu_times()[:4])))
            return step

        commands = (f"echo {next(numbers)}{' >> b.txt' * writes}" for _ in range(COMMANDS + 1))
        steps = [partial(marked, calls("shell", command=command)) for command in commands]
        assert world.turn(client, session, steps) == ["b.txt"] * writes
        assert client.questions == 0
        return [(b - a) * 1000 / COMMANDS for a, b in zip(marks[0], marks[-1], strict=True)]

    return turn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision", metavar="REV")
    parser.add_argument("--rounds", type=int, default=15)
    arguments, times = parser.parse_args(), defaultdict(list)
    with ExitStack() as stack:
        sides = list(enumerate([start(stack, arguments.revision), start(stack, None)]))
        for _ in range(arguments.rounds + 1):
            sides.reverse()
            for writes, (side, turn) in product((True, False), sides):
                times[side, writes].append(turn(writes))
    print("| A command, ms | REV | Now | Ratio |\n|---|--:|--:|--:|")
    for column, clock in enumerate(("wall", "CPU")):
        cost = {key: median(each[column] for each in taken[1:]) for key, taken in times.items()}
        whole = [cost[side, True] for side in (0, 1)]
        recording = [cost[side, True] - cost[side, False] for side in (0, 1)]
        for name, (then, now) in {"All of it": whole, "Its recording": recording}.items():
            print(f"| {name}, {clock} time | {then:.1f} | {now:.1f} | {now / then:.2f} |")


if __name__ == "__main__":
    main()
