"""Edited tests, the user's request and the model's answer, through the real process."""

from tests.rig import calls, says
from tests.verify.samples import TESTS
from tests.verify.turns import ADD, BREAKS, DONE, DOUBLE, FILES, FIXES, GREEN, check_runs, edits

HARMLESS = edits("calc.py", "a * 2", "a + a")
ONLY_DOUBLE = "from calc import add, double\n\n\n" + TESTS.rpartition("\n\n\n")[2]


def adds_test(body):
    return edits(
        "test_calc.py", "def test_double", f"def test_new():\n    {body}\n\n\ndef test_double"
    )


async def test_a_fix_with_its_test_runs_the_suite_once_and_the_new_test_again(turn):
    step, files = adds_test("assert add(1, 2) == 3"), FILES | {"test_calc.py": ONLY_DOUBLE}
    run = await turn(
        FIXES, step, calls("run_checks"), calls("shell", command="make -v"), files=files
    )

    assert run.outcome == "verified"
    assert run.verdict["evidence"]["fail_without_change"] == ["test_calc.py::test_new"]
    (checks,) = check_runs(run)
    assert checks.text.count("[Running") == 1
    assert "[Running test_new without the change]" in checks.text


async def test_a_file_that_needs_the_change_to_load_credits_only_its_new_test(turn):
    code = edits("calc.py", "def double", "def one():\n    return 1\n\n\ndef double")
    imports = edits("test_calc.py", "import add", "import one\nfrom calc import add")
    shared = edits("test_calc.py", "def test_add", "ONE = 1\n\n\ndef test_add")
    run = await turn(code, imports, shared, adds_test("assert one() == ONE"), files=GREEN)
    assert run.verdict["evidence"]["fail_without_change"] == ["test_calc.py::test_new"]


async def test_an_edit_after_the_models_own_run_is_checked_again(turn):
    run = await turn(FIXES, calls("run_checks"), BREAKS)
    assert (run.outcome, len(check_runs(run))) == ("failed", 2)


async def test_a_test_that_cannot_tell_is_sent_back_once(turn):
    run = await turn(HARMLESS, adds_test("assert True"), DONE, files=GREEN, settings="")

    assert run.outcome == "unverified"
    told = run.model.last_request.text
    assert told.count("test_calc.py::test_new passes without the change too") == 1
    assert "[From the runtime, not the user]" in told


async def test_a_changed_expectation_is_shown_and_carried_until_it_is_accepted(turn):
    run = await turn(BREAKS, edits("test_calc.py", "== 6", "== 9"), files=GREEN)
    assert "-    assert double(3) == 6\n+    assert double(3) == 9" in run.verdict_text

    await run.prompt("More", model=[edits("calc.py", "a + b", "b + a"), DONE])
    assert (run.outcome, run.verdict["checks"]["altered"]) == ("unverified", [DOUBLE])
    await run.prompt("/accept")
    assert run.outcome == "verified"


async def test_what_an_earlier_turn_broke_is_no_old_failure(turn):
    run = await turn(BREAKS)
    await run.prompt("More", model=[FIXES, DONE])
    assert (run.outcome, run.verdict["checks"]["broken"]) == ("failed", [DOUBLE])


async def test_an_expected_output_counts_wherever_it_lies(turn):
    reads = (
        "import calc\ndef test(): assert str(calc.add(1, 2)) == open('expected/report.txt').read()"
    )
    files = {"calc.py": FILES["calc.py"], "test_a.py": reads, "expected/report.txt": "3"}
    run = await turn(edits("expected/report.txt", "3", "-1"), files=files)

    (changed,) = run.verdict["evidence"]["changed_expectations"]
    assert (run.outcome, changed["before"], changed["after"]) == ("unverified", "3", "-1")


async def test_a_failing_test_that_comes_first_is_not_sent_back(turn):
    files = FILES | {"test_calc.py": ONLY_DOUBLE}
    run = await turn(adds_test("assert add(1, 2) == 3"), files=files, settings="")
    assert run.verdict["reason"] == "the new test fails on unchanged code: test_calc.py::test_new"


async def test_the_model_can_object_and_stop(turn):
    objects = says("Nein.\n**OBJECTION:** test_add erwartet das Falsche")
    run = await turn(model=[HARMLESS, DONE, objects], prompt="Make test_add pass", settings="")

    assert (run.outcome, run.verdict["objection"]) == (
        "unverified",
        "test_add erwartet das Falsche",
    )
    assert f"{ADD} must pass" in run.verdict["reason"]


async def test_a_fix_that_leaves_its_function_failing_is_not_verified(turn):
    files = FILES | {"test_calc.py": TESTS + "\n\ndef test_more():\n    assert add(2, 2) == 4\n"}
    run = await turn(edits("calc.py", "a - b", "b + 1"), files=files)
    assert "the changed function still fails test_calc.py::test_more" in run.verdict["reason"]


async def test_committing_is_work(cli, project):
    project.prepare(files=FILES, git=True)
    commit = "git -c user.name=a -c user.email=a@example.com commit -am 'Mend add'"
    model = [calls("shell", command=commit), says("Committed.")]
    done = await cli("run", "Commit my changes", files=GREEN, model=model, mode="full")

    assert done.code == 0
    assert f"Committed: {project.git('log', '-1', '--format=%h').strip()} Mend add." in done.stdout
