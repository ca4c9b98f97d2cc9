"""Checks get what the owner's terminal gives them, and a verdict claims only what ran."""

import json
import os
import socket

import pytest

from acp_server.snapshots import Snapshots
from acp_server.snapshots.trial import can_mount, open_trial
from acp_server.verify.discovery import discover
from acp_server.verify.reports import Suite
from acp_server.verify.surroundings import seed_go_cache
from tests.rig import calls, needs
from tests.verify.samples import BUG, FIX, PROJECTS, TESTS
from tests.verify.turns import FILES, FIXES, GREEN, NO_RETRIES, edits

mounts = pytest.mark.skipif(not can_mount(), reason="needs bubblewrap")
WRITES_HOME = """
def test_home():
    import os, pathlib
    log = pathlib.Path.home() / ".cache/tool/log"
    log.write_text(log.read_text() + "new")
    assert (pathlib.Path.home() / ".toolrc").read_text() == "mine"
    assert os.environ["TERM"] != "dumb" and not {"NO_COLOR", "CI"} & set(os.environ)
"""


@mounts
async def test_a_suite_that_writes_in_the_home_folder_gets_a_copy(turn, project):
    log = project.user_home / ".cache/tool/log"
    log.parent.mkdir(parents=True)
    log.write_text("old")
    (project.user_home / ".toolrc").write_text("mine")

    files = FILES | {"test_calc.py": TESTS + WRITES_HOME}
    run = await turn(FIXES, files=files, mode="auto", env={"NO_COLOR": None, "CI": None})
    assert (run.outcome, run.verdict["checks"]["passed"]) == ("verified", 3), run.verdict
    assert log.read_text() == "old"


@mounts
async def test_the_sandbox_is_named_with_the_error_and_the_cure(turn, tmp_path):
    shared = tmp_path / "shared"
    shared.mkdir()
    conftest = f"open({str(shared / 'a.db')!r}, 'w')\n"
    settings = f'[sandbox]\nreadable = ["{shared}"]\n'
    run = await turn(FIXES, files=FILES | {"conftest.py": conftest}, mode="auto", settings=settings)
    assert run.outcome == "unverified"
    assert "Read-only file system" in run.verdict["reason"]
    assert f'sandbox.writable = ["{shared}"]' in run.verdict["reason"]


@mounts
@needs("npm")
async def test_a_runner_can_write_into_its_own_package_in_a_trial(project, checker):
    files = PROJECTS["node"][0] | {
        ".gitignore": "node_modules\n",
        "node_modules/tool/index.js": 'require("fs").writeFileSync(`${__dirname}/temp`, "");',
    }
    project.write(files | {"calc.js": 'require("tool");\n' + files["calc.js"].replace(BUG, FIX)})

    async with open_trial(Snapshots(project.root)) as trial:
        report = await checker.run(Suite("node", "npm test"), trial=trial)
    assert report.passed, report.output
    assert not (project.root / "node_modules/tool/temp").exists()


def test_go_starts_from_the_newest_of_the_owners_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GOCACHE", str(tmp_path / "own"))
    (tmp_path / "own/0a").mkdir(parents=True)
    for age, name in enumerate(("old", "new")):
        (tmp_path / "own/0a" / name).write_text("four")
        os.utime(tmp_path / "own/0a" / name, (age, age))

    seed_go_cache(tmp_path / "private", budget=5)
    assert [(f.name, f.stat().st_nlink) for f in (tmp_path / "private/0a").iterdir()] == [
        ("new", 1)
    ]


@needs("make")
async def test_a_make_target_that_only_runs_a_demo_verifies_nothing(turn):
    files = {"calc.py": FILES["calc.py"], "Makefile": "test:\n\tpython calc.py\n"}
    run = await turn(FIXES, files=files)
    assert run.outcome == "unverified"
    assert "`make test` passed, but showed no sign of running a test" in run.verdict["reason"]


@needs("npm")
async def test_an_old_lint_error_hides_no_test(project, checker):
    files, _, (failing, passing, _) = PROJECTS["node"]
    scripts = {"pretest": "false", "test": "node --test"}
    project.write(files | {"package.json": json.dumps({"scripts": scripts})})

    report = await checker.run(*discover(project.root).suites)
    assert (report.named("failed"), report.named("passed")) == ([failing], [passing])


@needs("npm")
@pytest.mark.parametrize(("first", "runs"), [("xo", False), ("tsc", True)])
async def test_a_few_tests_in_a_trial_skip_a_lint_but_not_a_build(project, checker, first, runs):
    files, source, (_, passing, _) = PROJECTS["node"]
    program = f"node_modules/.bin/{first}"
    manifest = json.dumps({"scripts": {"test": f"{first} && node --test"}})
    project.write(files | {"package.json": manifest, program: "#!/bin/sh\necho First step"})
    (project.root / program).chmod(0o755)
    (suite,) = discover(project.root, [source]).suites

    async with open_trial(Snapshots(project.root)) as trial:
        report = await checker.run(suite, [passing], trial=trial)
    assert (report.tests[passing], "First step" in report.output) == ("passed", runs)


@needs("npm")
async def test_a_change_that_breaks_a_sibling_package_fails(turn):
    scripts = {"test": "node --test", "build": "mkdir -p dist && cp calc.js dist"}
    user = {"dependencies": {"calc": "file:../calc"}, "scripts": {"test": "node --test"}}
    node = PROJECTS["node"][0]
    files = {
        ".gitignore": "dist\n",
        "calc/package.json": json.dumps(
            {"name": "calc", "main": "dist/calc.js", "scripts": scripts}
        ),
        "calc/calc.js": node["calc.js"],
        "calc/dist/calc.js": node["calc.js"],
        "calc/a.test.js": 'require("node:test")("loads", () => require("./calc"));',
        "user/package.json": json.dumps(user),
        "user/calc.test.js": node["calc.test.js"].replace("./calc", "../calc"),
    }
    run = await turn(edits("calc/calc.js", "a * 2", "a * 3"), files=files)
    assert run.outcome == "failed"
    assert run.verdict["checks"]["broken"] == ["user/calc.test.js::calc::doubles"]


@mounts
@needs("nsenter")
async def test_a_test_that_no_copy_can_pass_shows_nothing_about_the_change(turn):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        connects = (
            "import calc, socket\n\n\ndef test_served():\n"
            f"    socket.create_connection(('127.0.0.1', {port})).close()\n"
            "    assert calc.double(2) == 4\n"
        )
        run = await turn(
            edits("calc.py", "a * 2", "a + a"),
            calls("write_file", path="test_served.py", content=connects),
            files=GREEN,
            mode="auto",
            settings=f'sandbox.allow_hosts = ["127.0.0.1:{port}"]\n{NO_RETRIES}',
        )
    assert run.outcome == "unverified", run.verdict
    assert "test_served passed here, but failed in a copy" in run.verdict["reason"]
    assert "sandbox.network = true" in run.verdict["reason"]
