"""`/review` and `acp-agent review`."""

import json
import sys

import pytest

from acp_server.core.verdict import ReviewFinding
from acp_server.features.code_review.confirming import weighed
from acp_server.verify.reports import Report
from tests.rig import calls, says

TEST = "from calc import half\n\n\ndef test_it():\n    assert half({}) == {}\n"
FILES = {"calc.py": "def half(x):\n    return x / 2\n", "test_calc.py": TEST.format(4, 2)}
CHANGED = "def half(x):\n    if x < 0:\n        return 0\n    return x // 2\n"
SETTINGS = f'check = "{sys.executable} -m pytest"\n[permissions]\ndeny = ["Read(key.txt)"]\n'


def finding(line, message, test_path="", test_code="", path="calc.py"):
    return locals()


async def test_a_finding_is_confirmed_only_by_its_failing_test(scenario, project):
    run = await scenario(files=FILES, git=True, mode="auto", settings=SETTINGS)
    project.write({"calc.py": CHANGED, "key.txt": "hunter2\n"})
    before = run.files, project.git("ls-files", "-s")
    findings = [
        finding(99, "Only a feeling"),
        finding(4, "Odd numbers are rounded", "test_odd.py", TEST.format(3, 1.5)),
        finding(1, "It overwrites", "test_calc.py", "def test_it():\n    assert False\n"),
        finding(1, "Nowhere", path="missing.py"),
    ]
    write = calls("write_file", path="new.txt", content="x")
    await run.prompt("/review", model=[write, says(json.dumps({"findings": findings}))])

    told = run.model.requests[0].text
    assert "   4 +    return x // 2" in told
    assert "no test ran: calc.py:3-3" in told
    assert "A wrong version that the tests let pass" in told
    assert "hunter2" not in told
    found = [(each["line"], each["status"]) for each in run.verdict["findings"]]
    assert (run.outcome, found) == ("failed", [(4, "confirmed"), (4, "untested"), (1, "untested")])
    assert (run.files, project.git("ls-files", "-s")) == before


async def test_a_branch_with_no_findings_exits_with_zero(cli, project):
    project.prepare(files={"a.txt": "one\n"}, git=True)
    project.git("switch", "-qc", "topic")
    project.write({"a.txt": "two\n"})
    project.git("commit", "-am", "Two")

    done = await cli("review", "main", model=[says('{"findings": []}')])

    assert (done.code, "found nothing" in done.stdout) == (0, True)
    assert "+two" in project.model.last_request.text


@pytest.mark.parametrize(
    ("report", "status"),
    [
        (Report({"test_new.py::test_x": "failed"}, complete=True), "confirmed"),
        (Report({"pkg::TestX/odd": "failed"}, complete=True), "confirmed"),
        (Report({"test_new.py::test_x": "passed"}, complete=True), "unconfirmed"),
        (Report({"test_new.py": "failed"}, complete=True), "untested"),  # It does not load.
        (Report({"test_old.py::test_y": "failed"}, complete=True), "untested"),
        (Report({"make test": "failed"}, complete=True, opaque=True), "untested"),
    ],
)
def test_what_a_run_shows(report, status):
    claimed = ReviewFinding("a.py", 1, "Wrong", test_code="func TestX")
    assert weighed(claimed, "test_new.py", report, ()).status == status
