"""What follows from missing evidence, through the real process."""

from tests.rig import calls, needs, says
from tests.verify.samples import PROJECTS, TESTS
from tests.verify.turns import DONE, FILES, GREEN, edits

ADDS_HALF = edits("calc.py", "def double", "def half(a):\n    return a / 2\n\n\ndef double")
TESTS_HALF = calls(
    "write_file",
    path="test_half.py",
    content="import calc\ndef test_half(): assert calc.half(2) == 1\n",
)


async def test_the_model_is_sent_back_with_the_lines_and_its_test_settles_it(turn):
    run = await turn(ADDS_HALF, DONE, TESTS_HALF, files=GREEN, settings="")

    assert "no test runs calc.py:6 (half)" in run.model.last_request.text
    assert run.verdict["reason"] == (
        "3 tests pass. All 2 changed lines ran, and test_half fails without the change"
    )


async def test_the_model_may_answer_that_tests_are_ruled_out(turn):
    objects = says("OBJECTION: the user wants no tests")
    run = await turn(model=[ADDS_HALF, DONE, objects], files=GREEN, settings="")

    assert (run.outcome, run.verdict["objection"]) == ("unverified", "the user wants no tests")
    assert run.verdict["evidence"]["unrun"] == [{"path": "calc.py", "start": 6, "end": 6}]


async def test_a_small_model_is_not_sent_back_and_its_unrun_lines_are_carried(turn):
    run = await turn(ADDS_HALF, files=GREEN, settings='profile = "compact"')
    assert (run.outcome, len(run.model.requests)) == ("unverified", 2)

    await run.prompt("More", model=[edits("calc.py", "a * 2", "2 * a"), DONE])
    assert run.verdict["reason"] == "nothing broke, but no test runs calc.py:6 (half)"


async def test_files_that_no_test_can_run_count_only_with_evidence(cli, project):
    project.prepare(files=GREEN, git=True)
    files = {"new.py": "def f(:\n", "deploy.sh": "exit 1\n"}
    done = await cli("verify", files=files)

    assert done.code == 4
    assert "no check runs the language of deploy.sh" in done.stdout
    assert "new.py:1 does not parse" in done.stdout
    assert (await cli("verify", settings="[checks]\nevidence = false\n")).code == 0


async def test_new_data_that_nothing_reads_is_not_vouched_for(cli, project):
    project.prepare(files=GREEN, git=True)
    done = await cli("verify", files={"rates.csv": "1,2\n"})
    assert (done.code, "no code mentions rates.csv" in done.stdout) == (4, True)


async def test_a_function_that_still_fails_behind_another_is_noticed(turn):
    more = "\ntotal = add\ndef test_more(): ok = total(2, 2) == 4; assert ok\n"
    files = FILES | {"test_calc.py": TESTS + more, "test_old.py": "def test_old(): assert False"}
    run = await turn(edits("calc.py", "a - b", "b + 1"), files=files)
    assert run.verdict["reason"].endswith("function still fails test_calc.py::test_more")


@needs("npm")
async def test_so_is_one_in_a_language_without_coverage_for_each_test(cli, project):
    files = PROJECTS["node"][0]
    tests = files["calc.test.js"] + 'it("more", () => assert.ok(add(2, 2) === 4, "No."));\n'
    project.prepare(files=files | {"calc.test.js": tests}, git=True)
    done = await cli("verify", files={"calc.js": files["calc.js"].replace("a - b", "b + 1")})
    assert "function still fails calc.test.js::more" in done.stdout
