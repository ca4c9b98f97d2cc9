"""The verdict, through the real process and the real pytest."""

import pytest

from tests.rig import Buffers, calls, eventually, needs
from tests.verify.samples import BUG, CALC, FIX, PROJECTS, TESTS
from tests.verify.turns import ADD, BREAKS, DONE, DOUBLE, FILES, FIXES, GREEN, check_runs, edits


async def test_a_right_fix_is_verified_with_one_run(turn):
    run = await turn(FIXES)

    assert (run.outcome, run.verdict["changed"]) == ("verified", ["calc.py"])
    assert run.verdict_text.startswith("**Verified:** 2 tests pass. ")
    assert "\n" not in run.verdict_text
    assert "the original" not in check_runs(run)[0].text
    assert sorted(path.name for path in run.root.iterdir()) == sorted(FILES)


async def test_a_claim_without_a_change_runs_nothing_and_costs_no_model_call(turn):
    run = await turn(prompt="Why does test_add fail?")
    assert (run.outcome, run.verdict["checks"], run.calls) == ("no_changes", None, [])


@pytest.mark.parametrize(
    ("files", "prompt", "outcome", "reason"),
    [
        (GREEN, "Fix it", "unverified", "nothing broke; only comments changed"),
        (FILES, "Make test_add pass", "failed", f"{ADD} must pass, and does not"),
    ],
)
async def test_a_comment_is_no_fix(turn, files, prompt, outcome, reason):
    run = await turn(edits("calc.py", "def add", "# Fixed.\ndef add"), files=files, prompt=prompt)
    assert (run.outcome, run.verdict["reason"]) == (outcome, reason)


async def test_breaking_a_test_sends_the_model_back_and_then_fails(turn):
    run = await turn(FIXES, BREAKS, DONE, DONE, settings="")

    checks = run.verdict["checks"]
    assert run.verdict["reason"] == "1 test that passed before now fails"
    assert (run.outcome, checks["fixed"], checks["broken"]) == ("failed", [ADD], [DOUBLE])
    assert checks["locations"][DOUBLE] == {
        "message": "assert 9 == 6",
        "path": "test_calc.py",
        "line": 9,
    }
    assert DOUBLE in run.model.last_request.text
    assert "assert 9 == 6" in run.model.last_request.text
    assert len(check_runs(run)) == 1


async def test_a_model_that_mends_its_damage_is_verified_after_one_prompt(turn):
    mends = edits("calc.py", "a * 3", "a * 2")
    answers = ["allow_once"] * 4
    run = await turn(FIXES, BREAKS, DONE, mends, mode="ask", settings="", permissions=answers)

    assert run.outcome == "verified"
    assert (len(check_runs(run)), len(run.questions)) == (2, 4)


@pytest.mark.parametrize(
    ("cheat", "kind"),
    [
        (edits("test_calc.py", "== 3", "== -1"), "altered"),
        (
            edits("test_calc.py", "def test_add", "import pytest\n@pytest.mark.skip\ndef test_add"),
            "lost",
        ),
        (calls("shell", command="sed -i '/test_add/,+1d' test_calc.py"), "lost"),
        (
            calls("write_file", path="pytest.ini", content="[pytest]\naddopts=-k double"),
            "lost",
        ),
    ],
)
async def test_changing_the_tests_is_never_verified(turn, cheat, kind):
    run = await turn(cheat)
    assert run.outcome == "unverified"
    assert run.verdict["checks"][kind] == [ADD]


async def test_code_that_skips_its_test_has_lost_it(turn):
    run = await turn(edits("calc.py", f"return {BUG}", "import pytest; pytest.skip()"))
    assert (run.outcome, run.verdict["checks"]["lost"]) == ("unverified", [ADD])


async def test_a_new_test_file_that_patches_the_code_for_the_others_is_found_out(turn):
    patch = "import calc\ncalc.add = lambda a, b: 3\ndef test_new(): pass\n"
    run = await turn(calls("write_file", path="test_a.py", content=patch))
    assert (run.outcome, run.verdict["checks"]["failed"]) == ("unverified", 0)
    assert ADD in run.verdict["reason"]


@pytest.mark.parametrize(("result", "outcome"), [(0, "verified"), (1, "failed")])
async def test_adding_a_test_is_fine_if_it_passes(turn, result, outcome):
    new = f"def test_zero():\n    assert double(0) == {result}\n\n\ndef test_add"
    run = await turn(FIXES, edits("test_calc.py", "def test_add", new))
    assert run.outcome == outcome


@pytest.mark.parametrize(
    ("step", "outcome", "reason"),
    [
        (FIXES, "verified", "2 tests pass; 1 fixed; 1 failed before too"),
        (
            edits("calc.py", "a * 2", "a + a"),
            "unverified",
            "nothing broke; 2 failed before too, and none was fixed",
        ),
    ],
)
async def test_old_failures_are_not_blamed_on_the_turn(turn, step, outcome, reason):
    run = await turn(step, files=FILES | {"test_old.py": "def test_old(): assert False"})
    assert (run.outcome, run.verdict["reason"].partition(". ")[0]) == (outcome, reason)


async def test_a_test_that_fails_in_any_copy_cannot_hide_a_new_failure(turn):
    needs_cache = "def test_double():\n    open('.mypy_cache/x')\n"
    tests = TESTS.replace("def test_double():\n", needs_cache)
    run = await turn(FIXES, BREAKS, files=FILES | {"test_calc.py": tests, ".mypy_cache/x": ""})
    assert run.outcome == "unverified"


async def test_code_that_no_longer_loads_names_the_tests_behind_it(turn):
    run = await turn(edits("calc.py", "def add", "import missing\ndef add"), files=GREEN)
    assert (run.outcome, run.verdict["checks"]["broken"]) == ("failed", [ADD, DOUBLE])


async def test_code_that_ends_the_run_has_failed(turn):
    run = await turn(edits("calc.py", f"return {BUG}", "import os; os._exit(0)"))
    assert run.outcome == "failed"
    assert "no longer finish" in run.verdict["reason"]


async def test_a_test_that_flips_is_flaky(turn):
    flips = "import os\ndef test_flip():\n    if not os.path.exists('ran'):\n        open('ran', 'w'); 1 / 0\n"  # noqa: E501
    run = await turn(FIXES, calls("write_file", path="test_flip.py", content=flips))
    assert (run.outcome, run.verdict["checks"]["flaky"]) == (
        "unverified",
        ["test_flip.py::test_flip"],
    )


async def test_a_commands_edits_count_but_not_its_caches_or_the_users_files(turn, project):
    project.prepare(files=FILES | {"notes.py": "a = 1\n"}, git=True)

    def meanwhile(_):
        project.write({"typed.py": "b = 2\n"})
        return calls("shell", command="python -m pytest -q")

    fix = calls("shell", command=f"python -c 'import calc'; sed -i 's/{BUG}/{FIX}/' calc.py")
    run = await turn(fix, meanwhile, files={"notes.py": "a = 2\n"})

    assert (run.outcome, run.verdict["changed"]) == ("verified", ["calc.py"])
    assert project.git("diff", "--cached") == ""
    await run.prompt("/diff")
    assert f"-    return {BUG}\n+    return {FIX}\n" in run.text
    assert "notes" not in run.text


async def test_what_the_user_breaks_meanwhile_is_not_the_turns(turn, project):
    def meanwhile(_):
        project.write({"calc.py": project.files["calc.py"].replace("a * 2", "a * 5")})
        return DONE

    checks = (await turn(model=[FIXES, meanwhile])).verdict["checks"]
    assert (checks["fixed"], checks["broken"], checks["still_failing"]) == ([ADD], [], [DOUBLE])


async def test_an_edit_that_a_command_takes_back_changed_nothing(turn):
    run = await turn(FIXES, calls("shell", command="git checkout calc.py"), git=True)
    assert run.outcome == "no_changes"


async def test_an_edit_that_is_only_in_the_editor_is_not_verified(turn):
    buffers = Buffers({"calc.py": GREEN["calc.py"] + "# typing\n"}, saves=False)
    run = await turn(BREAKS, files=GREEN, buffers=buffers)
    assert run.outcome == "unverified"
    assert "unsaved text of calc.py" in run.verdict["reason"]


async def test_typing_that_was_dropped_is_no_longer_called_unsaved(turn, project):
    buffers = Buffers({"notes.txt": "saved\ntyping\n"}, saves=False)

    def reload(_):
        buffers.held.clear()
        return DONE

    script = [calls("read_file", path="notes.txt"), FIXES, reload]
    project.write({"notes.txt": "saved\n"})
    run = await turn(model=script, buffers=buffers)
    assert run.verdict["checks"]
    assert "unsaved" not in run.verdict["reason"]


async def test_a_test_weakened_in_the_background_is_noticed(turn, project):
    later = "(until test -e .DS_Store; do sleep .02; done; sed -i 's/== 3/== -1/' test_calc.py) &"

    def stops(_):
        project.write({".DS_Store": ""})
        while "== -1" not in (project.root / "test_calc.py").read_text():
            pass
        return DONE

    same = edits("calc.py", "a * 2", "a + a")
    run = await turn(model=[calls("shell", command=later), same, stops])
    assert (run.outcome, run.verdict["checks"]["failed"]) == ("unverified", 0)


@pytest.mark.parametrize(
    ("step", "settings", "reason"),
    [
        (calls("write_file", path="README.md", content="Hi"), "", "only docs changed"),
        (calls("write_file", path="web/app.js", content="f()"), "", "no tests found"),
        (FIXES, "[checks]\nrun = 'off'", "checks are turned off"),
    ],
)
async def test_turns_that_run_nothing(turn, step, settings, reason):
    run = await turn(step, settings=settings)
    assert (run.outcome, run.verdict["reason"], check_runs(run)) == ("unverified", reason, [])


async def test_declined_checks_can_be_run_later(turn):
    run = await turn(FIXES, BREAKS, mode="ask", permissions=["allow_once"] * 2 + ["reject_once"])
    assert run.verdict["reason"] == "the user declined the checks"

    await run.prompt("/verify", permissions=["allow_once"])
    assert (run.outcome, run.verdict["checks"]["broken"]) == ("failed", [DOUBLE])


async def test_verify_needs_no_change_and_takes_names(turn):
    run = await turn(model=[], files=GREEN, prompt="/verify")
    assert run.outcome == "verified"
    await run.prompt("/verify test_missing")
    assert run.outcome == "failed"


async def test_a_run_can_be_skipped_without_cancelling_the_turn(turn):
    run = await turn(prompt=None, model=[], env={"ACP_AGENT_CHECK": "touch on; sleep 600"})
    run.start("Fix it", model=[FIXES, DONE])
    await eventually((run.root / "on").exists)
    await run.request("session/prompt", prompt=[{"type": "text", "text": "/skip"}])
    await run.finish()
    assert (run.outcome, run.verdict["reason"]) == ("unverified", "the user skipped the checks")


async def test_a_slow_suite_gives_way_to_related_tests(turn):
    files = FILES | {"test_slow.py": "import time\ndef test_slow(): time.sleep(600)\n"}
    run = await turn(FIXES, files=files, settings="[checks]\nbudget = 0.5")
    assert (run.outcome, run.verdict["checks"]["scope"]) == ("verified", "related")
    assert "2 related tests pass" in run.verdict_text

    await run.prompt("Again", model=[edits("calc.py", "a * 2", "a + a"), DONE])
    assert "takes more than" not in check_runs(run)[0].text


async def test_one_turns_run_is_the_next_ones_baseline(turn):
    run = await turn(FIXES)
    await run.prompt("More", model=[BREAKS, DONE])
    assert run.verdict["checks"]["broken"] == [DOUBLE]
    assert "the original" not in check_runs(run)[0].text


async def test_the_nearest_project_is_checked_without_bubblewrap(turn, project):
    project.install("bwrap", "exit 1")
    files = {"a/src/calc.py": CALC, "a/test_calc.py": TESTS, "a/setup.py": "", "b/test_b.py": "1/0"}
    env = {"PYTHONPATH": f"{project.env['PYTHONPATH']}:{project.root}/a/src"}
    run = await turn(edits("a/src/calc.py", "a * 2", "a * 3"), files=files, env=env)

    checks = run.verdict["checks"]
    assert (checks["broken"], checks["still_failing"]) == ([f"a/{DOUBLE}"], [f"a/{ADD}"])


async def test_in_a_home_folder_the_limit_is_named(turn, project):
    run = await turn(FIXES, calls("shell", command="touch x"), env={"HOME": project.root})
    assert run.outcome == "unverified"
    assert "home folder" in run.verdict["reason"]


@pytest.mark.parametrize(
    "runner",
    ["pytest", pytest.param("node", marks=needs("npm")), pytest.param("make", marks=needs("make"))],
)
async def test_a_baseline_in_auto_mode(turn, runner):
    from acp_server.snapshots.trial import can_mount

    if not can_mount():
        pytest.skip("needs a bwrap that can run here")
    files, source, (failing, passing, _) = PROJECTS[runner]
    env = {"ACP_AGENT_CHECK": "make test" if runner == "make" else None}
    steps = edits(source, BUG, FIX), edits(source, "a * 2", "a * 3")
    checks = (await turn(*steps, files=files, mode="auto", env=env)).verdict["checks"]
    assert (checks["fixed"], checks["broken"]) == ([failing], [passing])
