"""`/attempts` and `run --attempts`."""

import re
import sys
import threading

import pytest

from acp_server.core.errors import UsageError
from acp_server.core.verdict import Verdict
from acp_server.features.attempts.command import read_order
from acp_server.features.attempts.ranking import Try, ranked
from tests.rig import calls, eventually, is_running, says
from tests.rig.support import PATIENCE

TEST = "from calc import size\n\n\ndef test_it():\n    assert size({}) == {}\n"
FILES = {"calc.py": "def size(x):\n    return 0\n", "test_calc.py": TEST.format(0, 0)}
PYTEST = f'check = "{sys.executable} -m pytest"\n[checks]\nretries = 0\nevidence = false\n'
NO_CHECKS = '[checks]\nrun = "off"\n'


def tries(*scripts):
    """A script for each try, which is known by the name of its copy."""
    return lambda request: scripts[int(re.search(r"trials/\S+?_(\d)/", request.system)[1]) - 1].pop(
        0
    )


def returning(value):
    return calls("edit_file", path="calc.py", old_text="return 0", new_text=f"return {value}")


def trees(project):
    return list((project.home / "cache" / "trials").glob("*"))


async def test_the_others_tests_pick_the_winner_which_is_an_ordinary_change(scenario, project):
    both = threading.Barrier(2)

    def attempt(value, name, case):
        work = returning(value) + calls("write_file", path=name, content=TEST.format(*case))
        return [lambda _: (both.wait(PATIENCE), work)[1], says(f"It is {value}.")]

    script = tries(attempt("x", "test_a.py", (2, 2)), attempt("abs(x)", "test_b.py", (-2, 2)))
    run = await scenario(
        files=FILES, git=True, mode="full", settings=PYTEST, prompt="/attempts 2 Size", model=script
    )

    rows = [line for line in run.text.splitlines() if line.startswith("| ")][2:]
    assert [(row[2], row.split(" | ")[2]) for row in rows] == [
        ("2", "passes 1 of 1"),
        ("1", "passes 0 of 1"),
    ]
    assert (run.outcome, run.verdict["changed"]) == ("verified", ["calc.py", "test_b.py"])
    assert "abs" in run.files["calc.py"]
    await run.prompt("/undo")
    assert (run.files, trees(project)) == (FILES, [])


async def test_the_winner_keeps_its_doubts(scenario):
    script = [returning(1), says("OBJECTION: the task is unclear")]
    options = {"mode": "full", "settings": 'check = "true"\n[checks]\nevidence = false'}
    run = await scenario(files=FILES, prompt="/attempts 1 Size", model=script, **options)

    assert (run.outcome, run.verdict["objection"]) == ("unverified", "the task is unclear")


async def test_questions_are_parked_and_failed_tries_change_nothing(cli, project):
    options = {"mode": "auto", "settings": 'check = "grep -q 0 calc.py"\n[checks]\nretries = 0\n'}
    options["settings"] += '[permissions]\nask = ["Bash(echo:*)"]\n'
    asks = [calls("shell", command="echo hello"), says("Done.")]
    script = tries([returning(1), *asks], [returning(2), says("OBJECTION: the check is wrong")])
    words = "run", "--attempts", "2", "--output", "json", "Size"
    parked = await cli(*words, files={"calc.py": FILES["calc.py"]}, model=script, **options)
    assert (parked.code, parked.json["question"]["title"]) == (3, "[try 1] echo hello")
    assert trees(project) == []

    done = await cli("resume", parked.json["session_id"], "--approve", model=script, **options)

    assert (done.code, "No try succeeded" in done.text) == (1, True)
    assert done.files == {"calc.py": FILES["calc.py"]}


async def test_one_budget_covers_all_tries_and_is_asked_about_once(scenario, model):
    price = f'[models."{model.names[0]}"]\nprice = {{ input = 1000, output = 0 }}\n'
    costly = calls("list_files") + says("", usage=(1000, 1))
    run = await scenario(
        files=FILES,
        mode="full",
        settings=f"budget = 1.5\n{price}",
        prompt="/attempts 2 Size",
        model=costly,
        permissions=["reject_once"],
    )

    assert (run.outcome, len(run.questions), run.files) == ("incomplete", 1, FILES)
    assert len(model.requests) <= 2


@pytest.mark.parametrize("ending", ["cancel", "kill"])
async def test_no_tree_or_process_is_left(scenario, project, tmp_path, ending):
    run = await scenario(files=FILES, mode="full", settings=NO_CHECKS)
    sleep = calls("shell", command=f"touch new; echo $$ >> {tmp_path}/pids; exec sleep 600")
    run.start("/attempts 2 Size", model=sleep)
    pids = tmp_path / "pids"
    await eventually(lambda: pids.exists() and len(pids.read_text().split()) == 2)

    await (run.cancel() if ending == "cancel" else run.editor.kill())

    await eventually(lambda: not trees(project))
    assert not any(is_running(int(pid)) for pid in pids.read_text().split())
    assert project.files == FILES


def test_the_verdict_ranks_first_then_the_others_tests_then_the_diff():
    facts = [
        ("failed", 0, 1),
        ("unverified", 0, 1),
        ("verified", 1, 1),
        ("verified", 0, 9),
        ("verified", 0, 5),
    ]
    found = [
        Try(number, Verdict(outcome, ""), files=1, lines=lines, missed=missed)
        for number, (outcome, missed, lines) in enumerate(facts, 1)
    ]
    assert [each.number for each in ranked(found)] == [5, 4, 3, 2, 1]


def test_the_models_take_turns():
    assert read_order("3 --model a --model b Fix it").models == ("a", "b", "a")
    for typed in ("", "3", "0 Fix", "99 Fix", "Fix it", "1 --model a --model b Fix"):
        with pytest.raises(UsageError):
            read_order(typed)
