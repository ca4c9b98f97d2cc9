"""Real runners, measured. In the samples, a line that must not count as run says `never`."""

import json

import pytest

from acp_server.snapshots.changes import FileChange
from acp_server.snapshots.versions import Version
from acp_server.verify.evidence.coverage.measuring import Measurement
from acp_server.verify.plan import Subject, plan_checks
from tests.rig import needs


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
    n = (n + 0) if n else "never"
    return (n * 2 if n else n) if not n else n * 2  # The first side never runs.
key = lambda: "never"
def in_child():
    return (1) if key else 2 if key else "never"
def both(n): return 1 if n else (2)
both(0), both(1)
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


CART = """\
const sign = "€😀"; exports.total = (n) => { return n + sign.length; };
exports.price = async function (n) {
  await null;
  n = n ? n : "never";
  [0, 1].map((m) => (m ? "a" : (m + 1)));
  if (n < 0) {
    throw new Error("never");
  }
  switch (n) {
    case 2:
      return 4;
  }
  return "never";
};
exports.unused = () =>
  "never";
"""
CART_TESTS = """\
const assert = require("node:assert");
const { price, total } = require("./cart");
it("prices", async () => assert.equal((await price(2)) + total(0), 7));
"""
JAVASCRIPT = {"cart.js": CART, "orphan.js": "exports.never = 1;\n"}
TYPED = "interface Priced {\n  n: number;\n}\n" + CART.replace("exports.", "export const ").replace(
    "(n)", "(n: number)", 2
)


def package(script):
    return {"package.json": json.dumps({"scripts": {"test": script}})}


@needs("node")
@pytest.mark.parametrize(
    ("script", "start"),
    [
        ("node --test", 'const it = require("node:test");'),
        ("mocha *.test.js", ""),
        ("jest", ""),
    ],
)
async def test_javascript(measure, project, node_modules, script, start):
    (project.root / "node_modules").symlink_to(node_modules)
    coverage, _ = await measure(JAVASCRIPT, package(script) | {"cart.test.js": start + CART_TESTS})
    assert set(coverage.measured) == set(JAVASCRIPT)


@needs("node")
async def test_typescript_is_read_through_its_source_map(measure, project, node_modules):
    (project.root / "node_modules").symlink_to(node_modules)
    tests = CART_TESTS.replace("const {", "import {").replace(
        '= require("./cart")', 'from "./cart"'
    )
    others = package("vitest --globals") | {"cart.test.ts": tests}
    coverage, _ = await measure({"cart.ts": TYPED}, others)
    assert coverage.measured == ("cart.ts",)


@needs("node")
async def test_a_build_without_a_source_map_is_not_measured(measure, project):
    project.prepare(files={"dist/cart.js": CART})
    tests = 'const it = require("node:test");' + CART_TESTS.replace("./cart", "./dist/cart")
    coverage, _ = await measure({"cart.ts": TYPED}, package("node --test") | {"a.test.js": tests})
    assert coverage.measured == ()


GO = """\
package price
func Of(n int) string {
	if n < 0 {
		return "never"
	} else if n > 99 {
		return "never"
	}
	return "4"
}
func Unused() string { return "never" }
"""
GO_TESTS = (
    'package shop\nimport ("testing"; "shop/price")\nfunc TestOf(*testing.T) { price.Of(2) }\n'
)


@needs("go", "make")
async def test_go_counts_the_tests_of_other_packages_also_under_make(measure):
    new = {"price/price.go": GO, "orphan/a.go": "package orphan\nfunc A() { _ = `never` }\n"}
    others = {"go.mod": "module shop\ngo 1.20\n", "shop_test.go": GO_TESTS}
    coverage, _ = await measure(new, others | {"Makefile": "test:\n\tgo test ./...\n"}, "make test")
    assert set(coverage.measured) == set(new)


RUBY = """\
module Shop
  def self.price(n)
    if n < 0
      raise "never"
    end
    n *
      2
  end
  def self.unused
    "never".upcase
  end
end
"""
RUBY_TESTS = """\
require "minitest/autorun"
require_relative "shop"
class T < Minitest::Test
  def test_price = assert_equal(4, Shop.price(2))
end
"""


@needs("ruby")
async def test_ruby(measure):
    new = {"shop.rb": RUBY, "orphan.rb": "puts :never\n"}
    coverage, _ = await measure(new, {"shop_test.rb": RUBY_TESTS}, "ruby shop_test.rb")
    assert set(coverage.measured) == set(new)


C = """\
int price(int n) {
  int twice;
  if (n < 0)
    return -1; /* never */
  twice = n * 2;
  return twice;
}
"""
C_PROJECT = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(shop C)\nenable_testing()\n"
    "add_executable(t test_shop.c shop.c)\nadd_test(NAME price COMMAND t)\n",
    "test_shop.c": "int price(int); int main(void) { return price(2) != 4; }\n",
}


@needs("cmake", "gcc", "gcov")
async def test_c_with_gcov(measure):
    new = {"shop.c": C, "orphan.c": "int never(void) { return 1; }\n"}
    coverage, _ = await measure(new, C_PROJECT)
    assert set(coverage.measured) == set(new)
