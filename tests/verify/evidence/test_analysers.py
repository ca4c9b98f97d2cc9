"""The project's own type checkers and linters: only what the change added counts."""

import json
import shutil

import pytest

from acp_server.verify.evidence.analysers import find_analysers
from acp_server.verify.evidence.diagnostics import Diagnostic, added, diagnostics_in
from tests.verify.turns import GREEN

PRINTED = {
    "mypy": ("a/b.py:3: error: Bad  [misc]\na/b.py:3: note: See", ("a/b.py", 3, "Bad [misc]")),
    "pyright": ("/p/b.py\n  /p/b.py:3:5 - error: Bad (rule)", ("/p/b.py", 3, "Bad (rule)")),
    "ruff": ("my app/b.py:3: [F401] Bad", ("my app/b.py", 3, "[F401] Bad")),
    "tsc": ("b.ts(3,7): error TS2322: Bad.\n  More.", ("b.ts", 3, "TS2322: Bad.")),
    "eslint": (
        "\n/p/b.js\n  3:7  error  Bad  no-undef\n\n1 problem",
        ("/p/b.js", 3, "Bad no-undef"),
    ),
    "biome": ("b.js:3:1 lint/x/y  FIXABLE  ━━━━━\n\n  > 3 │ a", ("b.js", 3, "lint/x/y")),
    "go vet": ("# m\n./b.go:3:2: Bad", ("./b.go", 3, "Bad")),
    "clippy": ("src/b.rs:3:5: warning: Bad\nwarning: 1 warning", ("src/b.rs", 3, "warning: Bad")),
}


@pytest.mark.parametrize(("output", "expected"), PRINTED.values(), ids=PRINTED)
def test_a_finding_is_read_with_its_place(output, expected):
    assert list(diagnostics_in(output)) == [Diagnostic(*expected)]


OLD = Diagnostic("a.py", 3, "Redefined from line 1", "import os")


@pytest.mark.parametrize(
    ("after", "new"),
    [
        ([Diagnostic("a.py", 9, "Redefined from line 7", "import os")], []),
        ([Diagnostic("moved.py", 3, OLD.message, "import os")], []),
        ([Diagnostic("a.py", 3, OLD.message, "import os  # Edited.")], []),
        ([Diagnostic("a.py", 2, OLD.message, "import re"), OLD], [2]),
        ([Diagnostic("a.py", 3, "Unused", "import os")], [3]),
    ],
)
def test_a_finding_that_moved_is_not_new(after, new):
    assert [each.line for each in added([OLD], after)] == new


def scripts(**given):
    return json.dumps({"scripts": given})


@pytest.mark.parametrize(
    ("files", "changed", "expected"),
    [
        ({".venv/bin/mypy": ""}, "a.py", []),
        ({"pyrightconfig.json": "{}"}, "a.py", []),
        ({"mypy.ini": "", ".venv/bin/mypy": ""}, "a.js", []),
        ({"mypy.ini": "", ".venv/bin/mypy": ""}, "tests/test_a.py", []),
        (
            {"setup.cfg": "\ufeff[mypy]\r\n", ".venv/bin/mypy": "", "src/p/__init__.py": ""},
            "src/p/a.py",
            [("mypy", ("src/p",))],
        ),
        ({"mypy.ini": "files = src", ".venv/bin/mypy": ""}, "a.py", [("mypy", ())]),
        (
            {"web/tsconfig.json": "", "node_modules/.bin/tsc": ""},
            "web/a.ts",
            [("cd web && tsc --noEmit", ())],
        ),
        (
            {"package.json": scripts(typecheck="tsc", lint="xo"), "node_modules/.bin/npm": ""},
            "a.ts",
            [("npm run typecheck", ()), ("npm run lint", ())],
        ),
        ({"package.json": scripts(types="tsc --watch"), "node_modules/.bin/npm": ""}, "a.ts", []),
    ],
)
def test_only_what_is_configured_and_installed_runs(
    tmp_path, monkeypatch, files, changed, expected
):
    monkeypatch.setenv("PATH", "")
    for name, text in (files | {".venv/bin/python": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    found = find_analysers(tmp_path, [changed])
    assert [(each.suite.typed, each.targets) for each in found] == expected


async def test_a_new_lint_finding_is_a_doubt_and_nothing_is_rewritten(cli, project):
    old = "import os\n" + GREEN["calc.py"]
    project.prepare(files=GREEN | {"calc.py": old, "ruff.toml": "fix = true\n"}, git=True)
    new = '"""Sums."""\nimport re\n' + old
    done = await cli("verify", "--output", "json", files={"calc.py": new})

    unused = [p for p in done.json["verdict"]["evidence"]["problems"] if "F401" in p["message"]]
    assert [(p["tool"], p["path"], p["line"]) for p in unused] == [("ruff", "calc.py", 2)]
    assert done.code == 4
    assert (project.root / "calc.py").read_text() == new


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
async def test_a_script_runs_in_a_copy_and_its_type_error_fails_the_change(cli, project):
    check = "echo fixed >> sum.js; ! grep -q wrong sum.js || ! echo 'sum.js(1,2): error TS1: No.'"
    files = {
        "package.json": scripts(test="node --test", typecheck=check),
        "sum.js": "exports.sum = (a, b) => a + b\n",
        "sum.test.js": "require('node:test')('sum', () => { require('./sum').sum(1, 2) })\n",
    }
    project.prepare(files=files, git=True)
    new = "exports.sum = (a, wrong) => a + wrong\n"
    done = await cli("verify", files={"sum.js": new})

    assert done.code == 1
    assert "the change adds a type error (sum.js:1: TS1: No.)" in done.stdout
    assert (project.root / "sum.js").read_text() == new


async def test_removing_a_comment_that_silenced_a_finding_brings_it_up(cli, project):
    old = "import os  # noqa\n" + GREEN["calc.py"]
    project.prepare(files=GREEN | {"calc.py": old, "ruff.toml": ""}, git=True)
    done = await cli("verify", files={"calc.py": old.replace("  # noqa", "")})

    assert "the change adds a lint finding (calc.py:1: " in done.stdout
