"""From reports to an outcome. A run is written as `passed -failed ~skipped`; `!` cuts it short."""

import pytest

from acp_server.verify.expected import named_in
from acp_server.verify.judge import Evidence, judge
from acp_server.verify.reports import Report, selects


def report(words):
    if words is None:
        return None
    statuses = {"-": "failed", "~": "skipped"}
    tests = {w.lstrip("-~"): statuses.get(w[0], "passed") for w in words.split() if w != "!"}
    return Report(tests, complete="!" not in words)


def verdict(before, after, control=None, **more):
    return judge(
        Evidence(("a.py",), "check", report(after), report(before), report(control), **more)
    )


@pytest.mark.parametrize(
    ("before", "after", "outcome", "reason"),
    [
        (None, "a b", "verified", "2 tests pass"),
        ("-a -b", "a -b", "verified", "1 test passes; 1 fixed; 1 failed before too"),
        ("-b", "a -b", "verified", "1 added"),
        ("-f", "f::a -f::b", "verified", "1 fixed"),
        ("!", "a", "verified", "1 test passes"),
        ("a ~b", "a ~b", "verified", "1 test passes"),
        ("-a b", "a -b", "failed", "1 test that passed before now fails"),
        ("f::a f::b", "-f", "failed", "2 tests that passed before now fail"),
        ("a", "a -b", "failed", "1 new test fails"),
        ("a ~b", "a -b", "failed", "1 new test fails"),
        ("a b", "a !", "failed", "no longer finish"),
        ("a -b", "a -b", "unverified", "nothing broke; 1 failed before too"),
        ("a -b", "a", "unverified", "1 test no longer runs"),
        ("a b", "a ~b", "unverified", "1 test no longer runs"),
        ("!", "a -b", "unverified", "did not finish before"),
        ("!", "a !", "unverified", "did not finish"),
        ("", "", "unverified", "no tests found"),
        ("~a", "~a", "unverified", "every test was skipped"),
    ],
)
def test_outcomes(before, after, outcome, reason):
    found = verdict(before, after)
    assert found.outcome == outcome
    assert reason in found.reason


@pytest.mark.parametrize(
    "doubt",
    [
        {"altered": ["a"]},
        {"flaky": ["a"]},
        {"doubts": ["only comments changed"]},
        {"no_baseline": "no git"},
        {"control": "-a b"},
        {"control": "b"},
        {"control": "a b !"},
    ],
)
def test_any_doubt_takes_verified_away(doubt):
    assert verdict("-a b", "a b", "a b").outcome == "verified"
    assert verdict("-a b", "a b", **doubt).outcome == "unverified"


@pytest.mark.parametrize(
    ("request_", "outcome"),
    [
        ("Make test_old pass.", "failed"),
        ("Fix `tests/test_x.py::test_old`", "failed"),
        ("FAILED tests/test_x.py::test_old[1] - assert 0", "failed"),
        ("Get tests/test_x.py green", "failed"),
        ("Repariere tests.test_x.test_old", "failed"),
        ("Fix 'test_old', please", "failed"),
        ("Make test_later pass", "failed"),
        ("TestGo is red", "failed"),
        ("Fix 'parses_dates'", "failed"),
        ("Make test_new pass", "verified"),
        ("Rename the variable test_data", "verified"),
        ("Why is test_ol slow?", "verified"),
        ("Fix test_new, and ignore test_old", "verified"),
        ("Make the tests in calc.py better", "verified"),
    ],
)
def test_a_test_that_the_request_names_must_pass(request_, outcome):
    others = "-tests/test_x.py::test_old[1] ~t.py::test_later -p::TestGo/sub -c::t::parses_dates"
    named = named_in([request_], ())
    found = verdict(f"-t.py::test_new {others}", f"t.py::test_new {others}", requested=named)
    assert found.outcome == outcome


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        *((s, True) for s in ("test_a", "TestB", "test_x.py", "tests", "TestB::test_a[1]")),
        *((s, False) for s in ("test", "test_a[2]", "x.py", "unit", "est_a")),
    ],
)
def test_a_selector_matches_whole_parts(selector, selected):
    assert selects(selector, "tests/unit/test_x.py::TestB::test_a[1]") == selected
