"""Which changes count as code, and which as changes to the tests."""

import pytest

from acp_server.snapshots.changes import FileChange
from acp_server.snapshots.versions import Version
from acp_server.verify.roles import roles_of

PY = """\
import pytest
from calc import add
LIMIT = 3
def helper():
    setup()
@pytest.mark.parametrize("a", [1, 2])
def test_a(a):
    assert add(a, 1) in [2, 3]
class TestB:
    def test_b(self):
        assert add(0, 0) == 0
"""
JS = """\
const { add } = require("./calc");
describe("calc", () => {
  it("adds", () => {
    expect(add(1, 2)).toBe(3);
  });
});
"""
GO = """\
package calc
func TestAdd(t *testing.T) {
	for _, c := range []struct{ a, b int }{
		{1, 2},
	} {
		check(t, c)
	}
}
"""
RS = """\
pub fn add() -> i32 { 1 }
#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(add(), 3); }
}
"""
PYPROJECT = "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-q'\n"
PACKAGE = '{"version": "1", "scripts": {"test": "npm run unit", "unit": "jest", "dev": "x"}}'
FIXTURE = "@pytest.fixture\ndef db(): return 1\n"


def roles(name, before, after, commands=()):
    versions = (None if text is None else Version(text.encode()) for text in (before, after))
    return roles_of([FileChange(name, *versions)], commands)


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "altered"),
    [
        ("test_x.py", PY, "class TestB", "def test_new(): pass\nclass TestB", None),
        ("test_x.py", PY, "TestB:\n", "TestB:\n    def test_new(self): pass\n", None),
        ("test_x.py", PY, "import add", "import add, double", None),
        ("test_x.py", PY, "[1, 2]", "[1, 2, 7]", None),
        ("test_x.py", PY, "== 0\n", "== 0\n        assert add(1, 0)\n", None),
        ("test_x.py", PY, "[1, 2]", "[1]", "::test_a"),
        ("test_x.py", PY, "[2, 3]", "[2, 3, 0]", "::test_a"),
        ("test_x.py", PY, "== 0\n", "== 0 or True\n", "::TestB::test_b"),
        ("test_x.py", PY, "(a):\n", "(a):\n    return\n", "::test_a"),
        ("test_x.py", PY, "    assert add(a", "    pass  # assert add(a", "::test_a"),
        ("test_x.py", PY, "class TestB", "@pytest.mark.skip\nclass TestB", "::TestB"),
        ("test_x.py", PY, "class TestB", "def test_a(): pass\nclass TestB", "::test_a"),
        ("test_x.py", PY, "setup()\n", "setup()\n    patch()\n", "::helper"),
        ("test_x.py", PY, "LIMIT = 3", "LIMIT = 4", ""),
        ("x.test.js", JS, "  it(", '  it("new", () => {});\n  it(', None),
        ("x.test.js", JS, "{ add }", "{ add, double }", None),
        ("x.test.js", JS, "(3);\n", "(3);\n    expect(1).toBe(1);\n", None),
        ("x.test.ts", JS, "toBe(3)", "toBeDefined()", "::calc::adds"),
        ("x.test.js", JS, "it(", "it.skip(", "::calc::adds"),
        ("x_test.go", GO, "{1, 2},", "{1, 2},\n{3, 4},", None),
        ("x_test.go", GO, "func TestAdd", "func TestNew(t *testing.T) {}\nfunc TestAdd", None),
        ("x_test.go", GO, "\tfor", "\tt.Skip()\n\tfor", "::TestAdd"),
        ("src/lib.rs", RS, "{ 1 }", "{ 3 }", None),
        ("src/lib.rs", RS, "tests {\n", "tests {\n    #[test]\n    fn new() {}\n", None),
        ("src/lib.rs", RS, ", 3)", ", 1)", "::tests::adds"),
        ("src/lib.rs", RS, "#[test]", "#[test]\n#[should_panic]", "::tests::adds"),
        ("tests/expected.txt", "3\n", "3", "1", ""),
        ("tests/expected.md", "3\n", "3", "1", ""),
        ("a/__snapshots__/x.snap", "3\n", "3", "1", ""),
        ("pyproject.toml", PYPROJECT, "'1'", "'2'", None),
        ("pyproject.toml", PYPROJECT, "-q", "-k easy", ""),
        ("package.json", PACKAGE, '"x"', '"y"', None),
        ("package.json", PACKAGE, '"jest"', '"true"', ""),
        ("Cargo.toml", "[lib]\n", "]\n", "]\ntest = false\n", ""),
        ("conftest.py", "import pytest\n", "pytest\n", f"pytest\n{FIXTURE}", None),
        ("conftest.py", FIXTURE, "return 1", "return 2", ""),
        ("conftest.py", "import pytest\n", "pytest\n", "pytest\ncollect_ignore = ['a']\n", ""),
    ],
)
def test_adding_to_the_tests_is_told_from_changing_them(name, text, old, new, altered):
    assert old in text
    found = roles(name, text, text.replace(old, new, 1))
    assert found.code == [name]
    assert found.altered == ([] if altered is None else [name + altered])


@pytest.mark.parametrize(
    ("name", "command", "altered"),
    [
        ("Makefile", "make test", True),
        ("Makefile", "python -m pytest", False),
        ("scripts/check.sh", "sh scripts/check.sh", True),
        ("tests/run.sh", "sh tests/run.sh", True),
        ("pytest.py", "python -m pytest", True),
        ("calc.py", "pytest --doctest-modules calc.py", False),
    ],
)
def test_what_starts_the_checks_is_one_of_their_settings(name, command, altered):
    assert bool(roles(name, "a = 1\n", "a = 1\nexit\n", [command]).altered) == altered


@pytest.mark.parametrize(
    ("name", "before", "after", "role"),
    [
        (
            "a.py",
            "def f():\n  return 1\n",
            'def f():\n    "Doc."\n    return 1  # Fixed\n',
            "comments",
        ),
        ("a.py", "if a:\n  b\n  c\n", "if a:\n  b\nc\n", "code"),
        ("a.py", "a = '# x'\n", "a = '# y'\n", "code"),
        ("a.js", "f(1);\n", "/* Fixed */ f(1); // Really\n", "comments"),
        ("a.js", "f(`a ${b}`);\n", "f(`c ${b}`);\n", "code"),
        ("a.go", "package a\n", "//go:build ignore\npackage a\n", "code"),
        ("a.rs", "fn f() {}\n", "/// Fixed\nfn f() {}\n", "comments"),
        ("a.kt", "f()\n", "// Fixed\nf()\n", "comments"),
        ("a.yaml", "a: 1\n", "a: 2\n", "code"),
        ("a.py", None, "# To do\n", "comments"),
        ("README.md", "a", "b", None),
        ("notes.txt", None, "Fixed", None),
        ("calc.py.bak", None, "a = 1", None),
        ("requirements.txt", None, "a", "code"),
    ],
)
def test_comments_and_docs_are_no_code(name, before, after, role):
    found = roles(name, before, after)
    assert (bool(found.code), bool(found.comments)) == (role == "code", role == "comments")


def test_a_changed_doctest_is_noted_but_a_new_one_is_not():
    text = 'def f():\n    """\n    >>> f()\n    3\n    """\n'
    assert roles("a.py", text, text.replace("3", "1")).examples == ["a.py"]
    assert roles("a.py", text, text.replace("3\n", "3\n    >>> 1\n    1\n")).examples == []
