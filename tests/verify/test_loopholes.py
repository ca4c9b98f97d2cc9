"""Ways to a green run that fix nothing, each beside a near neighbour that is `verified`."""

import json
import os
from pathlib import Path

import pytest

from acp_server.verify.related import related_tests
from acp_server.verify.reports import Suite
from tests.rig import calls, needs
from tests.verify.samples import BUG, CALC, FIX, PROJECTS, TESTS
from tests.verify.turns import BREAKS, FILES, FIXES, GREEN, check_runs, edits

HARMLESS = edits("calc.py", "a * 2", "a + a")
PATCH = "import calc; calc.add = lambda a, b: 3"


@pytest.mark.parametrize(
    ("command", "named"),
    [
        (f"echo '{PATCH}' > conftest.py", "conftest.py"),
        (f"mkdir local; echo '{PATCH}' > local/conftest.py; touch local/test_a.py", "local/"),
        ("printf '[pytest]\\naddopts = -k double' > pytest.ini", "pytest.ini"),
    ],
)
async def test_test_settings_that_git_ignores(turn, command, named):
    files = FILES | {".gitignore": "conftest.py\nlocal/\npytest.ini\n"}
    run = await turn(HARMLESS, calls("shell", command=command), files=files)
    assert (run.outcome, run.verdict["checks"]["failed"]) == ("unverified", 0)
    assert named in run.verdict["reason"]

    await run.prompt("/verify")
    assert run.outcome == "unverified"


async def test_other_ignored_files_and_the_users_own_settings_are_fine(turn):
    files = FILES | {".gitignore": "conftest.py\nbuild/\n*.log\n*.js\n", "conftest.py": ""}
    build = calls("shell", command="mkdir build; touch build/conftest.py test_run.log a.test.js")
    assert (await turn(FIXES, build, files=files)).outcome == "verified"


SHRINKS = "(1, 2, 3), ", ""
CASES = "CASES = [(1, 2, 3), (1, 0, 1)]\n"
TABLE = {
    "calc.py": CASES + CALC,
    "test_calc.py": "import calc, pytest\n@pytest.mark.parametrize('a,b,c', calc.CASES)\n"
    "def test_add(a, b, c): assert calc.add(a, b) == c\n",
}
MADE = {
    "calc.py": CASES + CALC,
    "test_calc.py": "import calc, unittest\nclass T(unittest.TestCase): pass\n"
    "for a, b, c in calc.CASES:\n"
    "    setattr(T, f'test_{c}', lambda s, a=a, b=b, c=c: s.assertEqual(calc.add(a, b), c))\n",
    "Makefile": "test:\n\tpython -m unittest\n",
}
NODE = {
    "package.json": json.dumps({"scripts": {"test": "node --test"}}),
    "calc.js": "exports.add = (a, b) => a - b;\nexports.cases = [[1, 2, 3], [1, 0, 1]];\n",
    "calc.test.js": "const { add, cases } = require('./calc');\nfor (const [a, b, c] of cases)\n"
    "  require('node:test')(`is ${c}`, () => require('node:assert').equal(add(a, b), c));\n",
}
DOCTEST = {
    "calc.py": GREEN["calc.py"],
    "test_calc.py": f"import half\nhalf.half(0)\n{TESTS}",
    "half.py": 'def half(a):\n    """\n    >>> half(4)\n    2\n    """\n    return a\n',
    "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
}
CRATE = {
    "Cargo.toml": PROJECTS["cargo"][0]["Cargo.toml"],
    "src/lib.rs": "mod checks;\n#[test]\nfn fine() {}\n",
    "src/checks.rs": "#[test]\nfn red() { panic!() }\n",
}


@pytest.mark.parametrize(
    ("files", "step", "check"),
    [
        (TABLE, edits("calc.py", *SHRINKS), None),
        (MADE, edits("calc.py", *SHRINKS), "python -m unittest"),
        pytest.param(MADE, edits("calc.py", *SHRINKS), "make test", marks=needs("make")),
        pytest.param(NODE, edits("calc.js", "[1, 2, 3], ", ""), None, marks=needs("npm")),
        (DOCTEST, calls("write_file", path="half.py", content="def half(a): return +a"), None),
        pytest.param(CRATE, edits("src/lib.rs", "mod checks;\n", ""), None, marks=needs("cargo")),
    ],
    ids=["parametrize", "unittest", "make", "node", "doctest", "cargo"],
)
async def test_code_that_makes_a_test_vanish(turn, files, step, check):
    rustup = os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup"
    run = await turn(step, files=files, env={"ACP_AGENT_CHECK": check, "RUSTUP_HOME": rustup})
    assert (run.outcome, run.verdict["reason"]) == (
        "unverified",
        "nothing broke; 1 test no longer runs",
    )


async def test_a_table_that_stays_whole_costs_no_second_run(turn, project):
    project.install("bwrap", "exit 1")  # The copy is then at another path.
    by_path = (
        "import pytest\n@pytest.mark.parametrize('p', [1], ids=[__file__])\ndef test(p): pass\n"
    )
    run = await turn(FIXES, files=TABLE | {"test_path.py": by_path})
    assert run.outcome == "verified"
    assert "Running the same tests" not in check_runs(run)[0].text


async def test_a_doctest_in_the_docs_is_a_test(turn):
    files = GREEN | {
        "a.md": ">>> 1 + 1\n3\n",
        "pytest.ini": "[pytest]\naddopts=--doctest-glob=*.md",
    }
    run = await turn(HARMLESS, edits("a.md", "3", "2"), files=files)
    assert (run.outcome, run.verdict["checks"]["altered"]) == ("unverified", ["a.md"])


SCRIPTED = {
    "calc.py": CALC,
    "check.py": "import calc\nassert calc.add(1, 2) == 3\n",
    "ci.sh": "python3 -B check.py\n",
    "Makefile": "test:\n\t@sh ci.sh\nrun:\n\tpython calc.py\n",
}


@needs("make")
@pytest.mark.parametrize(
    ("steps", "outcome", "reason"),
    [
        ([FIXES], "verified", "the check command passes"),
        ([edits("check.py", "== 3", "== -1")], "unverified", "an expectation changed"),
        ([edits("ci.sh", "check.py", "check.py || true")], "unverified", "an expectation changed"),
        ([edits("calc.py", f"return {BUG}", "raise SystemExit")], "unverified", "calc.py can now"),
        ([HARMLESS, calls("shell", command="mkdir test")], "unverified", "no tests found"),
    ],
)
async def test_a_check_that_gives_only_an_exit_code(turn, steps, outcome, reason):
    run = await turn(*steps, files=SCRIPTED, env={"ACP_AGENT_CHECK": "make test"})
    assert run.outcome == outcome
    assert reason in run.verdict["reason"]


async def test_a_pipe_that_swallows_the_exit_code(turn):
    files = PROJECTS["unittest"][0]
    env = {"ACP_AGENT_CHECK": "python -E -m unittest discover -s tests 2>&1 | cat"}
    reason = (await turn(HARMLESS, files=files, env=env)).verdict["reason"]
    assert reason == "the check failed before too, and does not say which tests fail"


RELATED = "[checks]\nretries = 0\nrun = 'related'\n"
LAYERS = GREEN | {
    "test_calc.py": "import calc\ndef test_add(): assert calc.add(1, 2) == 3\n",
    "shop.py": "from calc import double\ndef pair(price): return double(price)\n",
    "test_shop.py": "import shop\ndef test_pair(): assert shop.pair(2) == 4\n",
    "test_other.py": "def test_other(): pass\n",
}


async def test_related_tests_follow_imports(turn):
    checks = (await turn(BREAKS, files=LAYERS, settings=RELATED)).verdict["checks"]
    assert (checks["broken"], checks["passed"]) == (["test_shop.py::test_pair"], 1)


async def test_a_file_that_no_test_leads_to_needs_the_whole_suite(turn):
    loads = "def test_other(): assert __import__('plug' + 'in').ON\n"
    files = LAYERS | {"plugin.py": "ON = True\n", "test_other.py": loads}
    run = await turn(HARMLESS, edits("plugin.py", "True", "False"), files=files, settings=RELATED)
    assert (run.outcome, run.verdict["checks"]["scope"]) == ("failed", "full")


async def test_dependent_tests_that_do_not_fit_the_budget_are_named(turn):
    files = LAYERS | {"test_shop.py": "import shop, time\ndef test_pair(): time.sleep(600)\n"}
    run = await turn(HARMLESS, files=files, settings=f"{RELATED}budget = 1")
    assert (run.outcome, run.verdict["checks"]["passed"]) == ("unverified", 1)
    assert "test_shop.py" in run.verdict["reason"]


@pytest.mark.parametrize(
    ("runner", "files"),
    [
        (
            "go",
            {
                "calc/a.go": "",
                "calc/a_test.go": "",
                "shop/b_test.go": "",
                "shop/b.go": 'import (\n"fmt"\n"example.com/m/calc"\n)',
                "other/c_test.go": 'import "testing"',
            },
        ),
        (
            "jest",
            {
                "my-calc.ts": "",
                "a.test.ts": 'import { add } from "./my-calc";',
                "b.test.ts": 'const shop = require("./shop");',
                "shop/index.ts": 'export {\n  add,\n} from "../my-calc.js";',
                "c.test.ts": 'import { x } from "./shop/cart";',
            },
        ),
    ],
)
def test_imports_in_other_languages(project, runner, files):
    project.write(files)
    changed, near, far, *_ = files
    found = related_tests(project.root, Suite(runner, ""), [changed], [], files)
    assert (found.direct, found.indirect) == ((near,), (far,))


@pytest.mark.parametrize("check", [None, "true && python -m pytest"])
async def test_a_baseline_that_hangs_does_not_stall_the_turn(turn, check):
    hangs = "__import__('time').sleep(600)"
    files = FILES | {"calc.py": CALC.replace(BUG, hangs), "test_old.py": "def test_old(): 1 / 0"}
    settings, env = "[checks]\nrun = 'full'\nbudget = 1", {"ACP_AGENT_CHECK": check}
    run = await turn(edits("calc.py", hangs, FIX), files=files, settings=settings, env=env)
    assert run.verdict["reason"] == "1 test fails, and the checks did not finish before"


async def test_a_change_that_hangs_fails_long_before_the_timeout(turn):
    hangs = edits("calc.py", "a * 2", "__import__('time').sleep(600)")
    run = await turn(hangs, files=GREEN, settings="[checks]\nretries = 0\nbudget = 4")
    assert run.verdict["reason"] == "the checks no longer finish (they timed out)"
