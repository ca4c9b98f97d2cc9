"""Which changes count as code, and which as changes to the tests."""

import pytest

from acp_server.snapshots.changes import FileChange
from acp_server.snapshots.versions import Version
from acp_server.verify.roles import roles_of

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
NESTED = PACKAGE.replace('"jest"', '"run-s unit:*", "unit:a": "ava"')
FIXTURE = "@pytest.fixture\ndef db(): return 1\n"


def roles(name, before, after, commands=()):
    versions = (None if text is None else Version(text.encode()) for text in (before, after))
    return roles_of([FileChange(name, *versions)], commands)


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "expected"),
    [
        ("test_x.py", "a = 1", "1", "2", {"tests"}),
        ("xmltest.cpp", "int a = 1;", "1", "2", {"tests"}),
        ("latest.c", "int a = 1;", "1", "2", {"product"}),
        ("src/lib.rs", RS, "{ 1 }", "{ 3 }", {"product"}),
        ("src/lib.rs", RS, ", 3)", ", 1)", {"inline_tests"}),
        ("src/lib.rs", RS, "add", "sum", {"product", "inline_tests"}),
        ("tests/expected.md", "3\n", "3", "1", {"tests"}),
        ("a/__snapshots__/x.snap", "3\n", "3", "1", {"tests"}),
        ("pyproject.toml", PYPROJECT, "'1'", "'2'", {"product"}),
        ("pyproject.toml", PYPROJECT, "-q", "-k easy", {"tests", "settings"}),
        ("package.json", PACKAGE, '"x"', '"y"', {"product"}),
        ("package.json", PACKAGE, '"jest"', '"true"', {"tests", "settings"}),
        ("package.json", NESTED, '"ava"', '"ava -m easy"', {"tests", "settings"}),
        ("package.json", NESTED, '"x"', '"y"', {"product"}),
        ("package.json", '{"scripts": {"test:unit": "ava"}}', "ava", "true", {"tests", "settings"}),
        ("Cargo.toml", "[lib]\n", "]\n", "]\ntest = false\n", {"tests", "settings"}),
        ("conftest.py", FIXTURE, "return 1", "return 2", {"tests", "settings"}),
    ],
)
def test_the_code_is_told_from_its_tests(name, text, old, new, expected):
    found = vars(roles(name, text, text.replace(old, new)))
    assert {role for role, names in found.items() if names} == {"code", *expected}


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
    assert bool(roles(name, "a = 1\n", "a = 1\nexit\n", [command]).settings) == altered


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
