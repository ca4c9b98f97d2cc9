"""From reports to an outcome. A run is written as `passed -failed ~skipped`; `!` cuts it short."""

import pytest

from acp_server.core.verdict import Expectation, Lines, Problem
from acp_server.verify.collected import Collected, Coverage, Mutations
from acp_server.verify.expected import named_in
from acp_server.verify.facts import Facts
from acp_server.verify.judge import judge, with_objection
from acp_server.verify.reports import Report, selects


def report(words):
    if words is None:
        return None
    statuses = {"-": "failed", "~": "skipped"}
    tests = {w.lstrip("-~"): statuses.get(w[0], "passed") for w in words.split() if w != "!"}
    return Report(tests, complete="!" not in words)


def verdict(before, after, control=None, **more):
    return judge(Facts(("a.py",), "check", report(after), report(before), report(control), **more))


@pytest.mark.parametrize(
    ("before", "after", "outcome", "reason"),
    [
        (None, "a b", "verified", "2 tests pass"),
        ("-a -b", "a -b", "verified", "1 test passes; 1 fixed; 1 failed before too"),
        ("-b", "a -b", "unverified", "1 failed before too, and none was fixed"),
        ("-f -g", "-f -g", "unverified", "no test passes, now or before"),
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
        {"control": "a b c"},
        {"expectations": [Expectation("a", "test_a.py", 1, "1", "2")]},
        {"uncollected": ["c"]},
        {"foreign": ["A.java"]},
        {"collected": Collected(Coverage(unrun=(Lines("a.py", 1, 1),)))},
        {"collected": Collected(problems=[Problem("lint", "unused")])},
        {"collected": Collected(problems=[Problem("gaming", "a == 3")])},
        {"collected": Collected(mutations=Mutations(1, (Problem("mutation", "+ to -"),)))},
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
        ("Make test_new pass. Do not skip test_old", "unverified"),
        ("Repariere test_new. Lass test_old in Ruhe", "unverified"),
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


NEW = {"edited_tests": ["t.py"], "new_tests": ["b"], "changed_tests": ["b"], "tests_grew": True}
UNRUN = Collected(Coverage(unrun=(Lines("shop.py", 41, 42),), measured=("a.py",)))
MISTYPED = Collected(problems=[Problem("types", "not an int", "a.py", 3)])


@pytest.mark.parametrize(
    ("runs", "facts", "outcome", "reason"),
    [
        (
            (None, "a b"),
            NEW | {"fail_without_change": ["b"], "collected": Collected(Coverage(14))},
            "verified",
            "2 tests pass. All 14 changed lines ran, and b fails without the change",
        ),
        (
            (None, "a"),
            {"sources": ["a.py"]},
            "verified",
            "1 test passes. Coverage was not measured",
        ),
        (
            (None, "a"),
            {"collected": UNRUN, "owners": {"shop.py": {41: "refund"}}},
            "unverified",
            "nothing broke, but no test runs shop.py:41-42 (refund)",
        ),
        ((None, "a"), {"collected": UNRUN, "wants_evidence": False}, "verified", "1 test passes"),
        (
            (None, "a"),
            {"collected": MISTYPED},
            "failed",
            "the change adds a type error (a.py:3: not an int)",
        ),
        (
            ("a", "a b"),
            NEW | {"fail_without_change": []},
            "unverified",
            "nothing broke, but b passes without the change too",
        ),
        (
            ("-a", "a b"),
            NEW | {"fail_without_change": []},
            "verified",
            "2 tests pass; 1 fixed; 1 added",
        ),
        ((None, "a b"), NEW | {"code_changed": False}, "verified", "2 tests pass; 1 added"),
        (
            ("-a", "-a b"),
            NEW | {"code_changed": False},
            "unverified",
            "nothing broke; 1 failed before too, and none was fixed",
        ),
        (
            ("a", "a -b"),
            NEW | {"code_changed": False, "requested": named_in(["Write t.py::b"], ())},
            "unverified",
            "the new test fails on unchanged code: b",
        ),
        (
            ("a", "-a b"),
            NEW | {"code_changed": False},
            "failed",
            "1 test that passed before now fails",
        ),
        (
            (None, "b", "a"),
            NEW,
            "verified",
            "1 test passes; 1 added. The edited tests also pass as they were",
        ),
        ((None, "b", "-a"), NEW, "unverified", "a no longer runs, and fails on the new code"),
        (
            (None, "b", "-a"),
            NEW | {"accepted": ["a"], "new_tests": []},
            "verified",
            "1 test passes",
        ),
    ],
)
def test_the_evidence(runs, facts, outcome, reason):
    found = verdict(*runs, **facts)
    assert (found.outcome, found.reason) == (outcome, reason)


@pytest.mark.parametrize(("after", "words"), [("a -b", "still fails b"), ("a", "left out b")])
def test_a_test_of_the_fixed_function_is_said_to_fail_only_if_it_ran(after, words):
    found = verdict(after.replace("a", "-a"), after, requested=named_in((), (), ["b"]))
    assert (found.outcome, words in found.reason) == ("unverified", True)


def test_nothing_broke_is_not_said_when_nothing_ran():
    assert "nothing broke" not in verdict("-f -g", "-f -g").reason


@pytest.mark.parametrize("after", ["a", "-a"])
def test_an_objection_softens_a_failure_and_never_verifies(after):
    found = with_objection(verdict("a", after), "der Test ist falsch")
    assert (found.outcome, found.objection) == ("unverified", "der Test ist falsch")
