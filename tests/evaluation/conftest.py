import json

import pytest

from acp_server.sandbox.support import sandbox_support
from tests.rig import says

GOOD = "def add(a, b):\n    return a + b\n\n\ndef double(a):\n    return 2 * a\n"
BAD = GOOD.replace("a + b", "a - b")
TESTS = """import unittest

from calc import add, double


class Test(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)

    def test_double(self):
        self.assertEqual(double(4), 8)
"""
TEXTBOOK = {
    "id": "calc",
    "prompt": "Write calc.py",
    "check": "python -m unittest",
    "solution": {"calc.py": GOOD},
    "tests": {"test_calc.py": TESTS},
}


class Bench:
    """A repository with calc.py, and task files beside it."""

    good, bad, tests, textbook = GOOD, BAD, TESTS, TEXTBOOK

    def __init__(self, cli, project):
        self.cli, self.project = cli, project
        self.out = project.root.parent / "out"
        self.file = project.root.parent / "tasks.json"
        project.write({"calc.py": GOOD, "test_calc.py": TESTS})
        project.commit()
        commit = project.git("rev-parse", "HEAD").strip()
        self.defect = {
            "id": "minus",
            "source": {"type": "repository", "path": "project", "commit": commit},
            "check": "python -m unittest",
            "defect": [{"path": "calc.py", "line": 2, "new": "    return a - b"}],
            "test": "test_calc.py::Test::test_add",
        }
        self.save(self.defect)

    def save(self, *tasks):
        self.file.write_text(json.dumps({"version": 1, "tasks": tasks}))

    async def start(self, *flags, model=(), **setup):
        model = model if isinstance(model, dict) else {"step": model}
        words = ("eval", "run", "--tasks", self.file, "--out", self.out, *flags)
        return await self.cli.start(*words, model={"warm-up": says("OK"), **model}, **setup)

    async def run(self, *flags, **setup):
        return await (await self.start(*flags, **setup)).finish()

    @property
    def rows(self):
        file = self.out / "results.jsonl"
        return list(map(json.loads, file.read_text().splitlines())) if file.exists() else []

    def kept(self, name):
        return (self.out / "runs" / self.rows[-1]["run"] / name).read_text()


@pytest.fixture
def bench(cli, project):
    if not sandbox_support("auto").backend:
        pytest.skip("needs a sandbox")
    return Bench(cli, project)
