"""What a verdict costs, against one plain run of the suite. Run: python benchmarks/verdict.py

It makes a project of 200 pytest tests in 20 files, which compute for at least 10 s, and changes it.
Each figure is the whole of `acp-agent verify`, from its start, with its snapshots and trial trees.
The aims are 1.3 times a plain run, and 1.5 times with coverage.
"""

import argparse
import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

FILES, TESTS, SECONDS = 20, 10, 10.5
SET_CHILD_SUBREAPER = 36
MODULE = """\
def total(size):
    result = 0
    for number in range(size):
        result += number % 7
    return result


def share(amount, parts):
    return amount // parts
"""
FIX = MODULE.replace("amount // parts", "amount // parts if parts else 0")
NEW_TEST = "\n\ndef test_no_parts():\n    assert shop0.share(1, 0) == 0\n"
CHANGES = {
    "refactoring": lambda tests: (MODULE.replace("result", "found"), tests),
    "new-test": lambda tests: (FIX, tests + NEW_TEST),
    "edited-test": lambda tests: (FIX, tests + "    assert shop0.share(1, 0) == 0\n"),
}


def loop_size():
    scope = {}
    exec(MODULE, scope)
    start = time.process_time()
    scope["total"](2_000_000)
    return int(2_000_000 * SECONDS / (FILES * TESTS) / (time.process_time() - start))


def make_project(root):
    size = loop_size()
    for number in range(FILES):
        module = f"shop{number}"
        body = f"    assert {module}.share({module}.total({size}), 2)\n"
        tests = "".join(f"\n\ndef test_{each}():\n{body}" for each in range(TESTS))
        (root / f"{module}.py").write_text(MODULE)
        (root / f"test_{module}.py").write_text(f"import {module}\n{tests}")
    author = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost")
    for arguments in (("init", "-q"), ("add", "."), (*author, "commit", "-qm", "Start")):
        subprocess.run(["git", *arguments], cwd=root, check=True)


def measure(root, env, *arguments):
    """Run a Python module. Returns its output, and its CPU and wall time with its children's."""
    used, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True, check=True)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    return done.stdout, cpu, time.monotonic() - start


def main(root, home, args):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"ACP_AGENT_HOME": str(home), "PATH": path}
    if sys.platform == "linux":  # Adopt the sandbox's processes, or their CPU time is not counted.
        ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1)
    make_project(root)
    _, plain_cpu, plain_wall = measure(root, env, "pytest")
    print(f"plain run: {plain_cpu:.1f} s of CPU, {plain_wall:.1f} s", flush=True)
    tests = (root / "test_shop0.py").read_text()
    for name in args.change or CHANGES:
        for file, text in zip(("shop0.py", "test_shop0.py"), CHANGES[name](tests), strict=True):
            (root / file).write_text(text)
        for evidence in args.evidence or ("false", "true"):
            (home / "config.toml").write_text(f"checks.evidence = {evidence}\n")
            output, cpu, wall = measure(root, env, "acp_server", "verify", "--output", "json")
            ratios = f"CPU {cpu / plain_cpu:.2f}, wall {wall / plain_wall:.2f} times"
            reason = json.loads(output)["verdict"]["reason"]
            print(f"{name}, evidence {evidence}: {ratios} ({reason})", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--change", action="append", choices=CHANGES)
    parser.add_argument("--evidence", action="append", choices=("false", "true"))
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as home:
        main(Path(root).resolve(), Path(home), parser.parse_args())
