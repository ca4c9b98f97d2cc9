import json

import pytest

from acp_server.source.mutations import mutations_of


async def test_tasks_are_mined_from_past_fixes_and_from_mutations(bench, project, cli):
    project.write({"calc.py": f"{bench.bad}\n\ndef untested(a):\n    return a > 1\n"})
    project.commit()
    project.write({"calc.py": project.files["calc.py"].replace("a - b", "a + b")})
    project.git("commit", "-qam", "Fix the sum")
    project.write({"calc.py": "unfinished work"})
    flags = ("--fixes", "1", "--mutations", "3", "--check", "python -m unittest")

    done = await cli("eval", "mine", "--out", "../mined.json", *flags)
    again = await cli("eval", "mine", "--out", "../mined.json", *flags)
    checked = await cli("eval", "check", "--tasks", "../mined.json")

    undone, mutated = json.loads((project.root.parent / "mined.json").read_text())["tasks"]
    assert "a - b" in undone["defect"][0]["new"] and undone["id"].startswith("project-fix-")
    assert mutated["defect"] == [{"path": "calc.py", "new": "    return a - b", "line": 2}]
    assert undone["test"] == mutated["test"] == "test_calc.py::Test::test_add"
    assert "calc.py:10: no test reliably catches it" in done.stderr
    assert done.files["calc.py"] == "unfinished work"
    assert again.code == 2
    assert (checked.code, checked.stdout) == (0, "The controls passed for 2 tasks.\n")


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.py", "N = 1\ndef f(é):\n return not é  # a < b\n", [" return é  # a < b"]),
        ("a.py", "def f(a):\r\n return (a) <= 'x+y'\r\n", [" return (a) < 'x+y'\r"]),
        ("a.py", "def f(:", []),
        ("a.js", "a < b\nconst f = (a) =>\n a === 'x+y'", [" a !== 'x+y'"]),
        ("a.go", "package a\nfunc f() bool {\n return a && b\n}", [" return a || b"]),
        ("a.rs", "fn f(a: Vec<u8>) -> u8 {\n a[x] + y\n}", [" a[x] - y"]),
    ],
)
def test_only_code_inside_functions_is_mutated(path, source, expected):
    assert [each.bad for each in mutations_of(path, source.encode())] == expected
