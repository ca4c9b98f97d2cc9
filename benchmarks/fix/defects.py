"""One-line defects in real projects, chosen by a rule that does not know what `fix` can mend.

The rule is that of `eval mine`. A change is passed over only if its function has been taken
already, or if the suite then hangs or cannot be collected. The named test is the first to fail.
"""

import json
import os
import random
import re
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from acp_server.source.mutations import mutations_of

SEED = 1
PYTEST = ("python", "-m", "pytest")
# Each is a requirement, and the folder of its package.
REPORTED = {
    "boltons==25.0.0": "boltons",
    "marshmallow==4.0.0": "src/marshmallow",
    "sqlparse==0.5.3": "sqlparse",
    "tinydb==4.8.2": "tinydb",
    "toolz==1.0.0": "toolz",
}
# The ranking and the prompt were tuned on these alone.
TUNING = {
    "funcy==2.0": "funcy",
    "h11==0.16.0": "h11",
    "mistune==3.1.3": "src/mistune",
    "pyflakes==3.2.0": "pyflakes",
}
TEST_REQUIREMENTS = (
    "pytest==8.3.5",
    "pytest-cov==6.1.1",
    "pyyaml==6.0.2",
    "simplejson==3.20.1",
    "tzdata==2025.2",
    "whatever==0.7",
)


@dataclass(frozen=True)
class Defect:
    project: str
    path: str
    line: int
    function: str
    good: str
    bad: str
    test: str = ""


def environment(work: Path, project: Path) -> dict[str, str]:
    """The projects' own Python, which has nothing of ours in it."""
    venv = work / "venv"
    if not (venv / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", *TEST_REQUIREMENTS], check=True)
        (venv / "ready").touch()
    own = {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}", "VIRTUAL_ENV": str(venv)}
    source = {"PYTHONPATH": str(project / "src")} if (project / "src").exists() else {}
    return {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")} | own | source


def unpack(work: Path, requirement: str, folder: Path) -> Path:
    """A fresh copy of the project's source distribution."""
    downloads = work / "downloads" / requirement
    if not any(downloads.glob("*.tar.gz")):
        environment(work, work)
        name = requirement.partition("=")[0]
        pip = [work / "venv/bin/pip", "download", "-q", "--no-deps", "--no-binary", name]
        subprocess.run([*pip, "--dest", downloads, requirement], check=True)
    with tarfile.open(next(downloads.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    return next(folder.iterdir())


def put(project: Path, defect: Defect, text: str) -> None:
    file = project / defect.path
    lines = file.read_bytes().split(b"\n")
    lines[defect.line - 1] = text.encode()
    file.write_bytes(b"\n".join(lines))
    for stale in file.parent.glob(f"__pycache__/{file.stem}.*"):
        stale.unlink()


def choose(work: Path, requirement: str, package: str, number: int) -> list[Defect]:
    stored = work / "defects" / f"{requirement}.json"
    known = [Defect(**each) for each in json.loads(stored.read_text())] if stored.exists() else []
    if len(known) < number:
        known = list(_search(work, requirement, package, number))
        stored.parent.mkdir(exist_ok=True)
        stored.write_text(json.dumps([asdict(each) for each in known], indent=1))
    return known[:number]


def suite_results(
    work: Path, project: Path, *options: str, timeout: float = 600
) -> dict[str, list[str]]:
    """Tests under PASSED and FAILED. There are none if the suite hangs or cannot be collected."""
    command = [*PYTEST, "-q", "--tb=no", "-rpfE", "-p", "no:cacheprovider", *options]
    limited = ["sh", "-c", 'ulimit -v 4000000; exec "$@"', "sh", *command]
    env = environment(work, project) | {"COLUMNS": "1000", "PYTHONDONTWRITEBYTECODE": "1"}
    try:
        done = subprocess.run(limited, cwd=project, env=env, capture_output=True, timeout=timeout)
        output = done.stdout.decode(errors="replace")
    except subprocess.TimeoutExpired:
        output = ""
    return {
        "PASSED": re.findall(r"^PASSED (\S+::.+)$", output, re.MULTILINE),
        "FAILED": re.findall(r"^(?:FAILED|ERROR) (\S+::.+?)(?: - .*)?$", output, re.MULTILINE),
    }


def _search(work: Path, requirement: str, package: str, number: int) -> Iterator[Defect]:
    project = unpack(work, requirement, work / "search" / requirement)
    collect = [*PYTEST, "-qq", "--collect-only"]
    subprocess.run(
        collect, cwd=project, env=environment(work, project), check=True, capture_output=True
    )
    started = time.monotonic()
    broken = [f"--deselect={test}" for test in suite_results(work, project)["FAILED"]]
    patience = 10 + 5 * (time.monotonic() - started)
    candidates = list(_candidates(requirement, project, package))
    random.Random(SEED).shuffle(candidates)
    taken: set[tuple[str, str]] = set()
    for defect in candidates:
        if len(taken) == number:
            return
        if (defect.path, defect.function) in taken:
            continue
        put(project, defect, defect.bad)
        failing = suite_results(work, project, "-x", *broken, timeout=patience)["FAILED"]
        put(project, defect, defect.good)
        if failing:
            taken.add((defect.path, defect.function))
            yield Defect(**asdict(defect) | {"test": failing[0]})


def _candidates(requirement: str, project: Path, package: str) -> Iterator[Defect]:
    for file in sorted((project / package).rglob("*.py")):
        path = file.relative_to(project)
        if {"test", "tests", "benchmarks"} & set(path.parts):
            continue
        for each in mutations_of(str(path), file.read_bytes()):
            yield Defect(requirement, each.path, each.line, each.function, each.good, each.bad)
