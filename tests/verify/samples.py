"""One small project for each runner: `add` is wrong, `double` is right, and a test is skipped."""

import json

BUG, FIX = "a - b", "a + b"

CALC = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
TESTS = """\
from calc import add, double


def test_add():
    assert add(1, 2) == 3


def test_double():
    assert double(3) == 6
"""
_SKIPPED = "\n\nimport pytest\n@pytest.mark.skip\ndef test_later(): pass\n"
_UNITTEST = """\
import unittest
from calc import add, double
class Calc(unittest.TestCase):
    def test_add(self):
        for a in (1, 2):
            with self.subTest(a):
                self.assertEqual(add(a, a - 1), 2 * a - 1)
    def test_double(self):
        self.assertEqual(double(3), 6)
    @unittest.skip("later")
    def test_later(self): pass
"""
_JS_CALC = "exports.add = (a, b) => a - b;\nexports.double = (a) => a * 2;\n"
_JS_TESTS = """\
const assert = require("node:assert");
const { add, double } = require("./calc");
describe("calc", () => {
  it("adds", () => assert.equal(add(1, 2), 3));
  it("doubles", () => assert.equal(double(3), 6));
  it.skip("later", () => {});
});
"""
_RUST = """\
pub fn add(a: i32, b: i32) -> i32 { a - b }
pub fn double(a: i32) -> i32 { a * 2 }
#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn adds() { assert_eq!(add(1, 2), 3); }
    #[test]
    fn doubles() { assert_eq!(double(3), 6); }
    #[test]
    #[ignore]
    fn later() {}
}
"""
_GO = "package calc\nfunc Add(a, b int) int { return a - b }\nfunc Double(a int) int { return a * 2 }\n"  # noqa: E501
_GO_TESTS = """\
package calc
import "testing"
func TestAdd(t *testing.T) { if got := Add(1, 2); got != 3 { t.Fatal(got) } }
func TestDouble(t *testing.T) { if Double(3) != 6 { t.Fail() } }
func TestLater(t *testing.T) { t.Skip() }
"""


def _javascript(script, first_line=""):
    manifest = json.dumps({"scripts": {"test": script}})
    files = {"calc.js": _JS_CALC, "package.json": manifest, "calc.test.js": first_line + _JS_TESTS}
    return files, "calc.js", [f"calc.test.js::calc::{n}" for n in ("adds", "doubles", "later")]


def _python(files, prefix):
    names = [f"{prefix}::test_{name}" for name in ("add", "double", "later")]
    return {"calc.py": CALC} | files, "calc.py", names


# Files, the one with the defect, and the names of the failing, passing and skipped test.
PROJECTS = {
    "pytest": _python({"test_calc.py": TESTS + _SKIPPED}, "test_calc.py"),
    "unittest": _python({"tests/test_calc.py": _UNITTEST}, "tests/test_calc.py::Calc"),
    "make": _python(
        {"test_calc.py": TESTS + _SKIPPED, "Makefile": "test:\n\tpython -m pytest -q\n"},
        "test_calc.py",
    ),
    "node": _javascript("node --test", 'const { describe, it } = require("node:test");\n'),
    "jest": _javascript("jest"),
    "vitest": _javascript("vitest --globals --bail 1"),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": _RUST,
        },
        "src/lib.rs",
        [f"calc::tests::{name}" for name in ("adds", "doubles", "later")],
    ),
    "go": (
        {"go.mod": "module calc\ngo 1.20\n", "calc.go": _GO, "calc_test.go": _GO_TESTS},
        "calc.go",
        [f"calc::Test{name}" for name in ("Add", "Double", "Later")],
    ),
}
