"""`fix` through the real process, with real test runners."""

import pytest

from acp_server.core.text import fenced
from tests.rig import cut_off, endless, fails, says, stalls
from tests.rig.support import needs

CALC = '''\
def add(a, b):
    """The sum."""
    return a - b


def double(a):
    return 2 * a
'''
TESTS = """\
import unittest

from calc import add, double


class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(double(1), 3), 5)

    def test_zero(self):
        self.assertEqual(add(4, 0), 4)

    def test_double(self):
        self.assertEqual(double(2), 4)
"""
FILES = {"calc.py": CALC, "test_calc.py": TESTS}
FIXED = FILES | {"calc.py": CALC.replace("a - b", "a + b")}
UNITTEST = {"ACP_AGENT_CHECK": "python -m unittest"}


def add(body):
    return says(fenced(f"def add(a, b):\n    {body}", "python"))


def about_add(*samples):
    """A model that gives these samples for `add`, and none for another suspect."""
    left = iter(samples)
    return {"fix": lambda request: next(left) if "def add" in request.text else says("No.")}


async def test_samples_are_tried_until_the_tests_accept_one(scenario):
    samples = [
        add("return a - b"),
        add("return a +"),
        add("return a * b"),
        add("return a*b  # Again."),
        add("return 5"),
        add("if b == 3:\n        return 5\n    return a - b"),
        add("return bytearray(10**11)"),
        cut_off(says("```python\ndef add(a, b):\n    return a + b")),
        add("return a + b") + says("\n") + endless(says("Let me explain.\n")),
    ]
    run = await scenario(
        files=FILES,
        prompt="/fix test_add",
        model=about_add(*samples),
        permissions=["allow_once"] * 2,
    )

    assert (run.outcome, run.files) == ("verified", FIXED)
    assert run.questions[1].diffs[0]["newText"] == FIXED["calc.py"]
    progress = str(run.updates)
    for fate in (
        "changed nothing",
        "did not parse",
        "still failed",
        "repeated",
        "broke",
        "singled out",
        "cut off",
    ):
        assert fate in progress
    first = run.model.requests_for("fix")[0]
    for shown in ("add(double(1), 3)", "-1 != 5", "return a - b", "The sum.", "a = 2, b = 3"):
        assert shown in first.text
    assert ("def double" in first.text, first.tools) == (False, [])


async def test_a_fix_that_leaves_a_test_of_the_same_function_failing_is_bettered(cli):
    more = """
    def test_negative(self):
        self.assertEqual(add(1, -1), 0)

    def test_elsewhere(self):
        self.assertEqual(double(2), 5)
"""
    files = FILES | {"test_calc.py": TESTS + more}
    script = about_add(add("return a + abs(b)"), add("return a + b"))
    done = await cli("fix", "test_add", files=files, model=script, mode="full")

    assert (done.code, done.files["calc.py"]) == (0, FIXED["calc.py"])
    assert "incomplete" not in done.stdout + done.stderr


async def test_an_incomplete_fix_is_offered_if_none_is_better_but_is_not_verified(cli):
    more = "\n    def test_wrong(self):\n        self.assertEqual(add(1, 1), 3)\n"
    files = FILES | {"test_calc.py": TESTS + more}
    script = {"fix": add("return a + b")}
    done = await cli("fix", "test_add", files=files, model=script, mode="full")

    assert (done.code, done.files["calc.py"]) == (4, FIXED["calc.py"])
    assert "still fails test_calc.py::Calc::test_wrong" in done.stdout + done.stderr
    assert ("Sample 9 " in done.stderr, "Sample 10 " in done.stderr) == (True, False)


async def test_an_incomplete_fix_outlasts_a_server_that_fails(cli):
    more = "\n    def test_wrong(self):\n        self.assertEqual(add(1, 1), 3)\n"
    files = FILES | {"test_calc.py": TESTS + more}
    script = {"fix": [add("return a + b"), fails(400, "No more.")]}
    done = await cli("fix", "test_add", files=files, model=script, mode="full")

    assert (done.code, done.files["calc.py"]) == (4, FIXED["calc.py"])
    assert "The search for a better fix stopped" in done.stderr


async def test_a_sample_that_hangs_is_just_a_failed_sample(cli):
    samples = [add("while True: pass"), says("`return a + b`")]
    done = await cli("fix", files=FILES, model=about_add(*samples), mode="full", env=UNITTEST)

    assert (done.code, done.files) == (0, FIXED)
    assert "1. add (calc.py:1-3)\n  2. double" in done.stderr
    assert "(add) hung" in done.stderr


async def test_an_endless_loop_can_be_the_bug(scenario):
    looping = CALC.replace("return a - b", "while b:\n        a += 1\n    return a")
    run = await scenario(
        files=FILES | {"calc.py": looping},
        prompt="/fix",
        model={"fix": [add("return a + b")]},
        permissions=["allow_once", "reject_once"],
        env=UNITTEST | {"ACP_TRACE_PATIENCE": 0.3},
    )

    assert run.questions[1].diffs[0]["newText"] == FIXED["calc.py"]
    assert "never ends" in run.model.requests_for("fix")[0].text


@pytest.mark.parametrize("runner", ["unittest", "pytest"])
async def test_coverage_works_where_the_trial_cannot_be_mounted(cli, project, runner):
    project.install("bwrap", "exit 1")
    unnamed = TESTS.replace("add(double(1), 3)", "vars(calc)['ad' + 'd'](2, 3)")
    files = FILES | {"test_calc.py": "import calc\n" + unnamed}
    script, check = {"fix": [add("return a + b")]}, f"python -m {runner}"
    done = await cli("fix", "--check", check, files=files, model=script, mode="full")

    assert (done.code, done.files["calc.py"]) == (0, FIXED["calc.py"])


async def test_a_parked_fix_is_not_searched_for_again(cli, project):
    files = {name: text.replace("\n", "\r\n") for name, text in FILES.items()}
    done = await cli("fix", "--output", "json", files=files, model={"fix": [add("return a + b")]})
    session = done.json["session_id"]

    done = await cli("resume", session, "--approve")
    assert (done.code, done.files) == (3, files)
    assert "+    return a + b" in done.stdout

    project.write({"calc.py": "# Mine.\r\n" + files["calc.py"]})
    assert (await cli("resume", session, "--approve")).code == 3  # The diff is now another.
    done = await cli("resume", session, "--approve")
    assert done.code == 0
    assert done.files["calc.py"] == "# Mine.\r\n" + files["calc.py"].replace("a - b", "a + b")


async def test_a_rejected_fix_and_a_spent_budget_change_nothing(scenario):
    run = await scenario(
        files=FILES,
        prompt="/fix",
        model={"fix": [add("return a + b")]},
        permissions=["allow_once", "reject_once"],
        settings="fix_samples = 20",
        env=UNITTEST,
    )
    assert "found, but not applied. The user rejected" in run.verdict["reason"]

    await run.prompt("/fix", model={"fix": add("return a - b")}, permissions=["allow_once"])
    assert (run.outcome, run.files) == ("no_changes", FILES)
    assert "Tried 20 samples for add, double" in run.verdict["reason"]


async def test_time_is_a_budget_too(cli):
    script = {"fix": stalls(says("Hm"))}
    done = await cli(
        "fix", "--seconds", "0.2", files=FILES, model=script, mode="full", env=UNITTEST
    )

    assert (done.code, "`fix_seconds`" in done.stderr) == (5, True)


async def test_with_nothing_to_fix_the_model_is_not_asked(cli):
    done = await cli("fix", "test_zero", files=FILES, mode="full", env=UNITTEST)
    assert (done.code, "test_zero does not fail" in done.stderr) == (5, True)

    done = await cli("fix", "test_nothing")
    assert (done.code, "None of the 3 tests is named 'test_nothing'" in done.stdout) == (2, True)

    assert (await cli("fix", "--mode", "plan")).code == 2


async def test_a_file_that_may_not_be_read_is_not_shown(cli):
    settings = '[permissions]\ndeny = ["Read(calc.py)"]'
    done = await cli("fix", files=FILES, mode="full", settings=settings, env=UNITTEST)

    assert (done.code, "function that may be changed" in done.stderr) == (5, True)


@needs("node", "npm")
async def test_javascript(cli):
    source = "const twice = (n) => n * 3;\nexport function area(n) {\n  return twice(n) * n;\n}\n"
    files = {
        "package.json": '{"type": "module", "scripts": {"test": "node --test"}}',
        "shapes.js": source,
        "shapes.test.js": (
            'import { test } from "node:test";\nimport assert from "node:assert";\n'
            'import { area } from "./shapes.js";\n'
            'test("a domino", () => {\n  assert.equal(area(2), 8);\n});\n'
        ),
    }

    def reply(request):
        return says(fenced("const twice = (n) => n * 2;") if "n * 3" in request.text else "No.")

    done = await cli("fix", "a domino", files=files, model={"fix": reply}, mode="full")

    assert (done.code, done.files["shapes.js"]) == (0, source.replace("3", "2"))
    assert "1. area (shapes.js:2-4)\n  2. twice" in done.stderr


async def test_a_model_that_gets_nowhere_brings_a_hint(cli):
    done = await cli("run", "Make the tests pass", files=FILES, model=says("Done."), mode="full")

    assert "/fix" in done.stderr


async def test_the_demo_asks_and_works_in_a_folder_of_its_own(cli, tmp_path):
    script = {"fix": says("`return max(values) - min(values)`")}
    done = await cli("demo", model=script, mode="full", env={"TMPDIR": tmp_path})
    assert done.code == 3

    mode = "def mode(values):\n    return max(values, key=values.count)"
    test = "def test_mode(self):\n    self.assertEqual(mode([1, 2, 2]), 2)"
    script = {
        "plan": says("function mode; test mode"),
        "code": lambda request: says(fenced(test if "new test" in request.text else mode)),
        "examples": says("None."),
    }
    done = await cli("demo", "--yes", "--model", "tiny-3b", model=script)
    assert (done.code, done.files, done.text.count("Verified")) == (0, {}, 2), done.text
    assert "+    return max(values) - min(values)" in done.stderr


async def test_samples_count_against_the_budget(cli):
    dear = "budget = 1\n[models.scripted]\nprice = {input = 100_000, output = 0}\n"
    script = {"fix": [add("return a * b")]}
    done = await cli("fix", files=FILES, model=script, mode="full", env=UNITTEST, settings=dear)

    assert (done.code, "Go over the budget" in done.text) == (3, True)


async def test_a_request_about_a_test_that_changes_nothing_is_pointed_to_fix(scenario):
    run = await scenario(prompt="tests/test_a.py::test_b fails. Mend it.", model=[says("No need.")])

    assert "try /fix tests/test_a.py::test_b" in run.notices[-1]


async def test_names_that_hold_a_memory_address_do_not_stand_in_the_way(cli):
    tests = """\
import pytest

from calc import add


@pytest.mark.parametrize("key", [object(), object()], ids=repr)
def test_zero(key):
    assert add(4, 0) == 4


@pytest.mark.parametrize("key", [object()], ids=repr)
def test_add(key):
    assert add(2, 3) == 5
"""
    files = FILES | {"test_calc.py": tests}
    done = await cli("fix", files=files, model=about_add(add("return a + b")), mode="full")
    assert done.code == 0, done.stdout + done.stderr
    assert "Verified: 3 tests pass; 1 fixed" in done.stdout + done.stderr
