"""Real runners, measured. In the samples, a line that must not count as run says `never`."""

import pytest

from acp_server.snapshots.changes import FileChange
from acp_server.snapshots.versions import Version
from acp_server.verify.evidence.coverage.measuring import Measurement
from acp_server.verify.plan import Subject, plan_checks


@pytest.fixture
def measure(project, checker):
    async def measure(new, others, check=None):
        """Run the suite with `new` as the added files, and check which lines are called unrun."""
        project.prepare(files=new | others)
        changes = [FileChange(name, None, Version(text.encode())) for name, text in new.items()]
        plan = plan_checks(project.root, [*new, *others], Subject(changes), check, tuple(new))
        measurement, (suite,) = Measurement.of(project.root, plan), plan.suites
        report = await checker.run(suite, setup=measurement.setup(suite))
        assert report.named("passed"), report.output
        coverage = measurement.read([report])
        unrun = {(r.path, n) for r in coverage.unrun for n in range(r.start, r.end + 1)}
        assert unrun == {
            (name, number)
            for name in coverage.measured
            for number, line in enumerate(new[name].split("\n"), 1)
            if "never" in line
        }
        return coverage, report

    return measure


SHOP = '''\
"""Prices, in €."""
from __future__ import annotations
import enum, functools
class Kind(enum.Enum):
    A = 1
@functools.lru_cache(None)
def price(n):
    """The price."""
    if n < 0: raise ValueError("never")
    elif n > 99:
        return "never"
    return n * 2
def in_child():
    return 1
def only_in_a_failing_test():
    return "never"
def unused(): return "never"
'''
SCRIPT = "import sys\nif sys.argv[1:]:\n    print('never')\nprint('ran')\n"
SHOP_TESTS = """\
import os, subprocess, sys, unittest, shop
class T(unittest.TestCase):
    def test_price(self): assert shop.price(2) == 4 and shop.price.__doc__ == "The price."
    def test_fails(self): assert not shop.only_in_a_failing_test()
    def test_children(self):
        code = "import os, shop; shop.in_child(); os._exit(0)"
        subprocess.run([sys.executable, "-c", code], env={"PYTHONPATH": "."}, check=True)
        subprocess.run([sys.executable, "script.py"], check=True)
"""
PYTHON = {"shop.py": SHOP, "script.py": SCRIPT, "orphan.py": "never = 1\n"}


@pytest.mark.parametrize("check", ["python -m pytest -n 1", "python -m unittest"])
async def test_python_counts_workers_and_subprocesses_but_no_failing_test(measure, project, check):
    coverage, _ = await measure(PYTHON, {"test_shop.py": SHOP_TESTS}, check)

    assert set(coverage.measured) == set(PYTHON)
    assert coverage.failing == ("test_shop.py::T::test_fails",)
    assert {path.name for path in project.root.iterdir()} == {*PYTHON, "test_shop.py"}


async def test_a_python_that_the_probe_cannot_reach_is_not_measured(measure):
    tests = {"test_shop.py": "import shop\nassert shop.price(1)"}
    coverage, _ = await measure({"shop.py": SHOP}, tests, "python -E test_shop.py")
    assert (coverage.measured, coverage.run) == ((), 0)
