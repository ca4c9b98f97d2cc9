import pytest

from acp_server.features.guards.placeholders import placeholder
from tests.rig import calls, says

APP = "# The limit\nlimit = 1\n"
SLASHES = calls("edit_file", path="app.py", old_text="# The", new_text="// The")
BODY = "".join(f"def f{n}(x):\n    x += {n}\n    return x\n\n\n" for n in range(4))
FIRST = "def f0(x):\n    return 0\n\n\n"


async def test_a_syntax_error_is_refused_before_the_user_is_asked(scenario):
    sound = calls("edit_file", path="app.py", old_text="= 1", new_text="= 7 // 2")
    run = await scenario(
        files={"app.py": APP},
        prompt="Change it",
        model=[SLASHES, sound, says("Done.")],
        permissions=["allow_once"],
    )

    assert "syntax error to app.py at line 1" in run.model.tool_results[0]
    assert "1|// The limit" in run.model.tool_results[0]
    assert len(run.questions) == 1
    assert run.files == {"app.py": "# The limit\nlimit = 7 // 2\n"}


async def test_a_file_that_was_broken_can_be_edited(scenario):
    run = await scenario(
        files={"app.py": "def f(:\n    pass\nlimit = 1\n"},
        mode="auto",
        prompt="Change it",
        model=[calls("edit_file", path="app.py", old_text="= 1", new_text="= 2"), says("Done.")],
    )

    assert run.files["app.py"].endswith("limit = 2\n")


async def test_an_edit_that_is_sent_again_waits_for_the_user_even_in_full_mode(cli):
    script = [SLASHES, SLASHES, says("Done.")]
    parked = await cli(
        "run", "Change it", "--output", "json", files={"app.py": APP}, model=script, mode="full"
    )
    assert (parked.code, parked.files["app.py"]) == (3, APP)
    assert "syntax error" in parked.json["question"]["reason"]

    done = await cli("resume", parked.json["session_id"], "--approve")
    assert done.files["app.py"].startswith("// The limit")


async def test_in_full_mode_the_model_can_overrule_a_grammar(scenario):
    write = calls("write_file", path="a.c", content="int f() BEGIN }\n")
    run = await scenario(mode="full", prompt="Write it", model=[write, write, says("Done.")])

    assert "syntax error" in run.model.tool_results[0]
    assert "a.c" in run.files
    assert "syntax error" in run.transcript.partition("Done.")[0]


async def test_the_syntax_guard_can_be_turned_off(scenario):
    run = await scenario(
        files={"app.py": APP},
        mode="auto",
        settings="guards.syntax = false",
        prompt="Change it",
        model=[SLASHES, says("Done.")],
    )

    assert run.files["app.py"].startswith("//")


async def test_a_rewrite_with_a_placeholder_is_never_applied_unasked(scenario):
    lazy = calls("write_file", path="app.py", content=FIRST + "# ... rest unchanged ...\n")
    run = await scenario(
        files={"app.py": BODY},
        mode="full",
        prompt="Change f0",
        model=[lazy, lazy, says("I see.")],
        permissions=["reject_once"],
    )

    assert "placeholder" in run.model.tool_results[0]
    assert len(run.questions) == 1
    assert run.files == {"app.py": BODY}


async def test_a_rewrite_that_honestly_deletes_code_is_applied(scenario):
    content = "# The other functions moved to lib.py.\n" + FIRST
    run = await scenario(
        files={"app.py": BODY},
        mode="auto",
        prompt="Keep only f0",
        model=[calls("write_file", path="app.py", content=content), says("Done.")],
    )

    assert run.files == {"app.py": content}


@pytest.mark.parametrize(
    "note",
    [
        "# rest unchanged",
        "// ... existing code ...",
        "/* The other methods remain the same */",
        "<!-- Rest of the file -->",
        "# (remaining functions omitted for brevity)",
        "# existing code here",
        "[rest of the document]",
        "Rest of the file unchanged",
        "...  # as before",
        "...",
        "# 其余代码保持不变",
        "# ... loput koodista",
    ],
)
def test_placeholders(note):
    assert placeholder(BODY, f"{FIRST}{note}\n") == note


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (BODY, BODY.replace("x += 1", "# The rest of the input is unchanged.\n    x += 10")),
        (BODY, BODY + "# ... existing code ...\n"),
        (BODY, BODY.replace("x += 1\n    return x", "...")),
        (BODY, FIRST + 'print("The rest is unchanged")\n'),
        (BODY, FIRST + "const a = {\n...rest,\n}\n"),
        (BODY, FIRST + "# Return x unchanged if it is None.\nx = 1\n"),
        (BODY, "# Same as f1, but for the rest of the list.\n" + FIRST),
        ("# rest unchanged\n" + BODY, "# rest unchanged\n" + FIRST),
    ],
)
def test_near_neighbours_of_placeholders(before, after):
    assert placeholder(before, after) is None
