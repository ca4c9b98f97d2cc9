"""Reading what runners report, from recorded output, and naming the tests."""

import pytest

from acp_server.verify import obstacles
from acp_server.verify.reports import Report, Result, Suite, aligned, as_runner_knows, report_of
from acp_server.verify.runners import DRIVERS

SUREFIRE = """<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="a.CalcTest" tests="3"><properties><property name="java.version" value="17"/>
</properties><testcase name="adds" classname="a.CalcTest" time="0.007">
<failure message="expected:&lt;3&gt;" type="java.lang.AssertionError">expected:&lt;3&gt;</failure>
</testcase><testcase name="doubles" classname="a.CalcTest" time="0"/>
<testcase name="later" classname="a.CalcTest" time="0"><skipped/></testcase></testsuite>"""
# Written from the format's description: no test adapter for .NET can be installed offline.
TRX = """\ufeff<?xml version="1.0" encoding="utf-8"?>
<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010"><Results>
<UnitTestResult testName="A.CalcTest.Adds(a: 1.5)" outcome="Failed"><Output><ErrorInfo>
<Message>Expected: 3</Message></ErrorInfo></Output></UnitTestResult>
<UnitTestResult testName="A.CalcTest.Doubles" outcome="Passed" />
<UnitTestResult testName="A.CalcTest.Later" outcome="NotExecuted" /></Results></TestRun>"""
CTEST = """\
    Start 1: adds
1/3 Test #1: adds .............................***Exception: SegFault  0.01 sec
Assertion failed: 3
    Start 2: doubles
2/3 Test #2: doubles ..........................   Passed    0.00 sec
3/3 Test #3: later ............................***Not Run (Disabled)   0.00 sec

50% tests passed, 1 tests failed out of 2
"""
BATS = "1..3\nnot ok 1 adds\n# (in test file a.bats, line 3)\nok 2 doubles\nok 3 later # skip\n"
GO = """\
=== RUN   TestAdds
    calc_test.go:3: -1
--- FAIL: TestAdds (0.00s)
--- PASS: TestDoubles (0.00s)
--- SKIP: TestLater (0.00s)
FAIL
FAIL\tcalc\t0.002s
"""


def read(runner, output, *reports, code=1):
    return DRIVERS[runner](Suite(runner, "run")).report(output, list(reports), code)


@pytest.mark.parametrize(
    ("runner", "output", "reports", "first"),
    [
        ("maven", "", [SUREFIRE], "a.CalcTest::adds"),
        ("dotnet", "", [TRX], "A.CalcTest::Adds(a: 1.5)"),
        ("ctest", CTEST, [], "adds"),
        ("plain", BATS, [], "adds"),
        ("plain", GO, [], "calc::TestAdds"),
    ],
    ids=["surefire", "trx", "ctest", "bats", "go"],
)
def test_a_recorded_run(runner, output, reports, first):
    report = read(runner, output, *reports)
    assert (list(report.tests.values()), report.complete) == (["failed", "passed", "skipped"], True)
    assert report.named("failed") == [first]
    assert "3" in report.details[first]


@pytest.mark.parametrize(
    ("output", "report"),
    [
        ("1..3\nok 1 a\n", ""),
        ("1..1\nok 1 a\nBail out!\n", ""),
        (CTEST.partition("50%")[0], ""),
        ("", '{"start": 1}\n{"file": "a.js", "titles": ["a"], "status": "passed", "detail": ""}'),
    ],
)
def test_a_run_that_ends_early_is_not_complete(output, report):
    found = read("plain", output, *filter(None, [report]), code=0)
    assert (bool(found.tests), found.complete) == (True, False)


def test_a_repeated_name_hides_no_failure():
    results = [Result("a.js::works", status) for status in ("failed", "passed")]
    assert report_of(results, True).tests == {"a.js::works": "failed", "a.js::works #2": "passed"}
    assert as_runner_knows("a.js::works #2") == "a.js::works"


def named(*titles):
    return report_of([Result(f"a.py::test[{title}]", "passed") for title in titles], True)


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        (
            ["<a.B object at 0x7f01>", "<a.B object at 0x7f02>"],
            ["<a.B object at 0x7f99>"] * 2,
            True,
        ),
        (["<Mock id='1403'>"], ["<Mock id='1407'>"], True),
        (["3f2b8a90-1c4d-4e0b-9f11-0123456789ab"], ["aa2b8a90-1c4d-4e0b-9f11-ba9876543210"], True),
        (["2026-01-02 10:11:12.123456"], ["2026-01-02 10:11:19.654321"], True),
        (["0.8444218515"], ["0.7579544029"], True),
        (["0.8444218515", "0.1234567891"], ["0.7579544029"], False),
        (["1-2-3"], ["1-0-1"], False),
        (["0xff"], ["0xfe"], False),
    ],
)
def test_names_that_vary_between_runs_are_matched(before, after, same):
    assert (aligned(named(*before), named(*after)).tests == named(*after).tests) == same
    selector = as_runner_knows(next(iter(named(*before).tests)))
    assert not same or selector in f"a.py::test[{after[0]}]"


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("OSError: [Errno 30] Read-only file system: '/srv/data/a.db'", '["/srv/data"]'),
        ("Error: getaddrinfo EAI_AGAIN example.test", "sandbox.network = true"),
        ("PermissionError: [Errno 13] Permission denied: '/p/locked.txt'", None),
        ("assert 1 == 2", None),
    ],
)
def test_the_sandbox_is_blamed_with_the_real_error(tmp_path, line, cure):
    said = obstacles.hindrance(Report(details={"a": f"Traceback\n{line}"}), type(tmp_path)("/p"))
    assert (line in said and cure in said) if cure else not said
