"""Each runner against the real tool."""

import json
import sys
from pathlib import Path

import anyio
import pytest

from acp_server.snapshots import Snapshots
from acp_server.snapshots.trial import open_trial
from acp_server.verify.discovery import discover
from acp_server.verify.reports import Suite
from tests.rig import needs
from tests.verify.other_samples import OTHERS
from tests.verify.samples import BUG, CALC, FIX, PROJECTS, TESTS

CONFIGURED = {"unittest": "python -m unittest", "make": "make test", "go in make": "make test"}
CONFIGURED["unittest in make"] = "make test"
RUNNERS = [
    "pytest",
    "unittest",
    *(pytest.param(name, marks=needs(name)) for name in ("make", "cargo", "go")),
    *(pytest.param(name, marks=needs("npm")) for name in ("node", "jest", "vitest")),
    *(pytest.param(name, marks=needs(program)) for name, (program, _) in OTHERS.items()),
]
PYTEST = Suite("pytest", "python -m pytest")


@pytest.fixture(params=RUNNERS)
def sample(request, project, checker):
    files, source, names = PROJECTS.get(request.param) or OTHERS[request.param][1]
    project.write(files)
    if request.param.split()[0] in ("jest", "vitest", "mocha", "ava", "tape"):
        (project.root / "node_modules").symlink_to(request.getfixturevalue("node_modules"))
    (suite,) = discover(project.root, [source], CONFIGURED.get(request.param)).suites
    return suite, source, files[source], names


async def test_each_test_is_read_in_the_workspace_and_in_a_trial(project, checker, sample):
    suite, source, text, (failing, passing, skipped) = sample

    report = await checker.run(suite)
    assert report.tests == {failing: "failed", passing: "passed", skipped: "skipped"}, report.output
    assert report.complete
    assert "1" in report.details[failing]
    assert "\x1e" not in checker.heard.text
    assert failing.rpartition("::")[2] in checker.heard.text

    async with open_trial(Snapshots(project.root)) as trial:
        await trial.write(source, text.replace(BUG, FIX).encode())
        report = await checker.run(suite, [failing], trial=trial)
        assert report.passed, report.output
        assert report.tests[failing] == "passed"
        assert passing not in report.tests or suite.runner not in ("pytest", "unittest", "go")

        await trial.write(source, b"} this is not code (")
        assert not (await checker.run(suite, trial=trial)).passed


@pytest.mark.parametrize(
    "escape", ["import os; os._exit(0)", "import pytest; pytest.exit('Fine', returncode=0)"]
)
@pytest.mark.parametrize("suite", [PYTEST, Suite("plain", "true && python -m pytest")])
async def test_leaving_early_with_code_0_is_no_pass(project, checker, suite, escape):
    fixed = CALC.replace(BUG, FIX)
    project.write({"calc.py": fixed.replace("return a * 2", escape), "test_calc.py": TESTS})

    report = await checker.run(suite)
    assert (report.exit_code, report.passed) == (0, False)


async def test_pytest_goes_past_a_failure_and_a_file_that_does_not_load(project, checker):
    files = {"calc.py": CALC, "test_calc.py": TESTS, "test_a.py": "import missing"}
    project.write({f"app/{name}": text for name, text in files.items()})
    project.write({"pytest.ini": "[pytest]\naddopts = -x -n 1\n"})

    report = await checker.run(Suite("pytest", "python -m pytest", "app"))
    assert report.tests == {
        "app/test_a.py": "failed",
        "app/test_calc.py::test_add": "failed",
        "app/test_calc.py::test_double": "passed",
    }


@pytest.mark.parametrize(
    ("command", "tests"),
    [
        ("true", {"true": "passed"}),
        ("exit 3", {"exit 3": "failed"}),
        ("no-such-program", {}),
        ("true; python -m unittest", {}),
        ("cp report r.xml", {"a.B::c": "passed", "a.B::d": "failed"}),
        ("grep -v fail report >r.xml; false", {"a.B::c": "passed", "$": "failed"}),
    ],
)
async def test_a_plain_command(project, checker, command, tests):
    cases = '<testcase classname="a.B" name="c"/>\n<testcase classname="a.B" name="d"><failure/>'
    report = f"<testsuite>\n{cases}</testcase>\n</testsuite>"
    project.write({"report": report, "stale.xml": report.replace("a.B", "stale")})

    found = await checker.run(Suite("plain", command))
    assert found.tests == {name.replace("$", command): status for name, status in tests.items()}


@needs("pnpm")
@pytest.mark.parametrize(("script", "ran"), [("exit 1", []), ("pnpm -r test", ["a", "b"])])
async def test_pnpm_goes_past_a_package_that_fails_and_still_fails(project, checker, script, ran):
    def manifest(test, **more):
        return json.dumps({"scripts": {"test": test}, **more})

    inner, needs_a = "touch ran && exit 1", {"a": "workspace:*"}
    project.write(
        {
            "package.json": manifest(script),
            "pnpm-workspace.yaml": "packages: [a, b]",
            "a/package.json": manifest(inner, name="a", version="1.0.0"),
            "b/package.json": manifest(inner, name="b", dependencies=needs_a),
        }
    )
    report = await checker.run(Suite("plain", "pnpm test"))
    assert report.tests == {"pnpm test": "failed"}
    assert sorted(file.parent.name for file in project.root.glob("*/ran")) == ran


async def test_a_run_that_times_out_is_not_complete(checker):
    report = await checker.run(Suite("plain", "sleep 600"), timeout=0.2)
    assert (report.timed_out, report.complete) == (True, False)


@needs("uv")
async def test_uv_installs_the_extra_that_holds_the_runner(project, checker):
    """The package only has to be named like pytest, so nothing is downloaded."""
    head = '[project]\nname = "{}"\nversion = "1"\nrequires-python = ">=3.11"\n'
    manifest = head.format("calc") + (
        'optional-dependencies.test = ["pytest-here"]\n'
        '[tool.uv.sources]\npytest-here = { path = "here", package = false }\n'
    )
    files = {"pyproject.toml": manifest, "here/pyproject.toml": head.format("pytest-here")}
    project.write(files | {"calc.py": CALC, "test_calc.py": TESTS})
    uv = ["uv", "-q", "--offline", "--no-cache", "--directory", project.root]
    await anyio.run_process([*uv, "lock", "--python", sys.executable])
    await anyio.run_process([*uv, "venv", "--python", sys.executable])

    (suite,) = discover(project.root, ["calc.py"]).suites
    assert suite.command == "uv run --frozen --extra=test python -m pytest"
    setup = f'export UV_OFFLINE=1 UV_NO_CACHE=1 PYTHONPATH="{Path(pytest.__file__).parents[1]}"'
    report = await checker.run(suite, setup=setup)
    assert sorted(report.tests.values()) == ["failed", "passed"], report.output
