import pytest

from tests.rig import calls, says

SMALL = 'profile = "compact"\ntool_format = "text"'
BUGGY = "def add(a, b):\n    total = a - b\n    return total\n"
ADD = BUGGY.replace("-", "+")
SHOWN = says(f"Here it is:\n```python\n{ADD}```")


@pytest.mark.parametrize(
    ("files", "prompt"),
    [
        ({}, "Create calc.py with a function add."),
        ({"calc.py": BUGGY}, "The sum in calc.py is wrong. Please fix it."),
        ({"calc.py": BUGGY}, f"In calc.py:\n```\n{BUGGY}```\nFix it."),
    ],
    ids=["a new file", "a file that was read", "a file that was quoted"],
)
async def test_code_that_a_small_model_only_shows_is_proposed(scenario, files, prompt):
    script, answers = [SHOWN, SHOWN], ["allow_once"]
    run = await scenario(
        files=files, settings=SMALL, prompt=prompt, model=script, permissions=answers
    )

    assert run.questions[0].diffs[0]["newText"] == ADD
    assert run.files == {"calc.py": ADD}
    assert run.model.last_request.texts("assistant")[-1].count("a + b") == 1


async def test_showing_broken_code_twice_does_not_override_the_syntax_guard(scenario):
    broken = says(f"```python\n{ADD}return\n```")
    run = await scenario(settings=SMALL, mode="auto", prompt="Create calc.py", model=[broken] * 2)

    assert (len(run.calls), run.files) == (1, {})


async def test_it_is_not_proposed_again_after_the_user_said_no(scenario):
    run = await scenario(
        files={"calc.py": BUGGY},
        settings='profile = "compact"',
        prompt="Fix add",
        model=[calls("read_file", path="calc.py"), SHOWN, SHOWN],
        permissions=["reject_once"],
    )

    assert (len(run.questions), run.files) == (1, {"calc.py": BUGGY})


CALC = {"calc.py": BUGGY}
LEFT_ALONE = {
    "a question": (CALC, "How would you fix calc.py?", SMALL),
    "a question that opens like an order": (CALC, "Fix calc.py, or leave it?", SMALL),
    "a quotation": ({"calc.py": ADD}, "Fix calc.py", SMALL),
    "other code": ({"calc.py": "def other():\n    pass\n"}, "Fix calc.py", SMALL),
    "a test": ({"test_calc.py": BUGGY}, "Fix test_calc.py", SMALL),
    "two files": ({}, "Create calc.py and sums.py", SMALL),
    "unreadable": (CALC, "Fix calc.py", f'{SMALL}\npermissions.deny = ["Read(calc.py)"]'),
    "a large model": ({}, "Create calc.py", 'profile = "full"'),
}


@pytest.mark.parametrize(("files", "prompt", "settings"), LEFT_ALONE.values(), ids=LEFT_ALONE)
async def test_other_code_in_a_reply_is_left_at_that(scenario, files, prompt, settings):
    run = await scenario(files=files, settings=settings, mode="auto", prompt=prompt, model=[SHOWN])

    assert (run.outcome, run.files) == ("no_changes", files)
