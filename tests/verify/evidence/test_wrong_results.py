"""A test that passes whatever the change gives is no evidence, nor is a silenced type checker."""

import pytest

from acp_server.verify.comparison import failed_a_comparison
from acp_server.verify.edits import FileEdit
from acp_server.verify.evidence.silencing import silenced
from acp_server.verify.evidence.wrong_results import Unspoilable, wrong_version
from acp_server.verify.reports import Report
from tests.verify.evidence.test_statements import change
from tests.verify.turns import GREEN


@pytest.mark.parametrize("value", ["True", "0", "2.5", "'a'", "b''", "[1]", "[]"])
def test_a_python_result_becomes_another_of_its_kind(value):
    names = {}
    exec(wrong_version(FileEdit(change("a.py", f"+def f():\n+  return {value}"))).data, names)
    assert names["f"]() != eval(value)
    assert type(names["f"]()) is type(eval(value)) or value == "[]"


@pytest.mark.parametrize(
    ("name", "diff", "expected"),
    [
        ("a.py", " def f():\n+  g()\n   h()", "0 and (g())\n  h()"),
        ("a.py", " def f():\n+  if a: raise B(1)", "if a: pass"),
        ("a.py", " def f(a):\n+  a.b = 1", "a.b = (lambda"),
        ("a.js", " function f() {\n+  throw new A()\n }", "void new A()"),
        ("a.js", "+const f = (a) => a + 1", "Object())((a + 1))"),
        ("a.go", " package a\n+func F() (bool, error) { return a, nil }", "return !(a), nil"),
        ("a.go", " package a\n func F() {\n+*a = 1\n }", "_ = func() { *a = 1 }"),
    ],
)
def test_what_is_made_wrong(name, diff, expected):
    assert expected in wrong_version(FileEdit(change(name, diff))).data.decode()


@pytest.mark.parametrize(
    ("name", "diff"),
    [
        ("a.py", " def f(a):\n+  a = a or 1\n+  log(a)\n   return a"),
        ("a.go", " package a\n+func F() (int, error) { return 0, g() }"),
        ("a.rb", "+def f = 1"),
    ],
)
def test_no_version_is_made_that_an_honest_test_could_pass(name, diff):
    with pytest.raises(Unspoilable):
        wrong_version(FileEdit(change(name, diff)))


@pytest.mark.parametrize(
    ("detail", "expected"),
    [
        ("E   assert 1 == 2", True),
        ("AssertionError: expected 1 to be 2", True),
        ("    a_test.go:5: got 1, want 2", True),
        ("E   assert None is not None", False),
        ("E   TypeError: expected str", False),
        ("TypeError: a.isEqual is not a function", False),
    ],
)
def test_only_a_failed_comparison_spares_the_run(detail, expected):
    assert failed_a_comparison("t", Report(details={"t": detail})) is expected


async def test_a_vacuous_test_of_a_new_function_is_a_doubt(cli, project):
    project.prepare(files=GREEN, git=True)
    test = "import half\ndef test_half(): assert isinstance(half.half(2), float)\n"
    files = {"half.py": "def half(a):\n    return a / 3\n", "test_half.py": test}
    done = await cli("verify", files=files)

    assert done.code == 4
    assert "half.py:2: no test notices a wrong result here" in done.stdout


@pytest.mark.parametrize(
    ("name", "diff", "lines"),
    [
        ("a.py", " a = 1\n+b: str = a  # type: ignore[assignment]", [2]),
        ("a.py", "-a = f()  # type: ignore\n+a = g()  # type: ignore", []),
        ("a.ts", "+// @ts-expect-error\n f(1)", [1]),
        ("pyproject.toml", " [tool.mypy]\n+disable_error_code = ['assignment']", [2]),
        ("tsconfig.json", '-  "strict": true,\n+  "strict": false,', [1]),
        ("tsconfig.json", '-  "strict": false,\n+  "strict": true,', []),
    ],
)
def test_what_silences_the_type_checker(name, diff, lines):
    assert [problem.line for problem in silenced([change(name, diff)])] == lines
