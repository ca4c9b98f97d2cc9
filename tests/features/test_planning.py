import pytest

from acp_server.features.planning import is_plan
from tests.rig import HOLD, calls, choose, says

FORMS = {"elicitation": {"form": {}}}
OPEN = calls("ask_user", question="Which database?")
CHOICE = calls("ask_user", question="Which database?", choices=["SQLite", "Postgres"])
PLAN = "1. Add a.txt\n2. Check it"
WRITE = calls("write_file", path="a.txt", content="a\n")


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ({"action": "accept", "content": {"choice": "Postgres"}}, "answered: Postgres"),
        ({"action": "accept", "content": {"answer": "DuckDB"}}, "answered: DuckDB"),
        ({"action": "decline"}, "gave no answer"),
    ],
)
async def test_a_question_comes_as_a_form(scenario, reply, told):
    run, forms = await scenario(capabilities=FORMS), []
    run.editor.handlers["elicitation/create"] = lambda form: forms.append(form) or reply

    await run.prompt("Store it", model=[CHOICE, says("Fine.")])

    assert forms[0]["message"] == "Which database?"
    assert told in run.model.last_tool_result


async def test_without_forms_the_choices_are_options(scenario):
    run = await scenario(prompt="Store it", model=[CHOICE, says("Fine.")], permissions=["2"])

    assert run.model.last_tool_result == "The user answered: Postgres"


async def test_without_forms_the_next_message_is_the_answer_and_the_turn_goes_on(scenario):
    run = await scenario(mode="full", prompt="Store it", model=[WRITE, OPEN])
    assert (run.outcome, run.text.strip()) == ("needs_approval", "Which database?")

    await run.prompt("DuckDB", model=[says("Fine.")])

    assert "message that follows" in run.model.last_tool_result
    assert run.model.last_request.messages[-1] == ("user", "DuckDB")
    assert run.verdict["changed"] == ["a.txt"]


async def test_typing_while_the_question_is_open_answers_it(scenario):
    run = await scenario(permissions=[HOLD])
    run.start("Store it", model=[CHOICE, says("Fine.")])
    await run.question()

    await run.prompt("DuckDB")

    assert run.outcome == "no_changes"
    assert run.model.last_request.messages[-1] == ("user", "DuckDB")


async def test_headless_a_question_is_parked(cli, model):
    done = await cli("ask", "Advise", "--output", "json", model=[CHOICE, says("Fine.")])
    assert (done.code, done.json["question"]["title"]) == (3, "Which database?")

    done = await cli("resume", done.json["session_id"], "--option", "2")

    assert (done.code, model.last_tool_result) == (0, "The user answered: Postgres")


async def test_a_terminal_takes_words(cli, model):
    command = await cli.start("ask", "Advise", tty=True, model=[CHOICE, says("Fine.")])
    await command.expect("Your answer:")
    command.type("no database\n")
    await command.finish()

    assert model.last_tool_result == "The user answered: no database"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PLAN, True),
        ("## Plan\n- Add it", True),
        ("My plan is this: add it.", True),
        ("**Step 1:** add\n**Step 2:** check", True),
        ("It is parsed in lexer.py.", False),
        ("I cannot edit in plan mode.", False),
    ],
)
def test_what_counts_as_a_plan(text, expected):
    assert is_plan(text) == expected


async def test_a_plan_is_revised_approved_and_carried_out(scenario):
    run = await scenario(
        mode="plan",
        prompt="Add a file",
        model=[says("1. Add b.txt\n2. Check it"), says(PLAN), WRITE, says("Done.")],
        permissions=[choose("keep_planning", feedback="Call it a.txt"), "auto"],
    )

    assert PLAN in run.questions[1].text
    assert "Call it a.txt" in run.model.requests[1].text
    assert ["write_file" in r.tools for r in run.model.requests] == [False, False, True, True]
    assert run.updates_of("current_mode_update")[-1]["currentModeId"] == "auto"
    assert run.verdict["changed"] == ["a.txt"]


async def test_a_plan_that_is_not_approved_leaves_plan_mode_on(scenario):
    run = await scenario(
        mode="plan", prompt="Add", model=[says(PLAN)], permissions=["keep_planning"]
    )
    assert run.outcome == "no_changes"

    await run.prompt("Why?", model=[says("Because.")])
    assert "write_file" not in run.model.last_request.tools


async def test_headless_a_plan_is_parked_but_an_answer_to_ask_is_not(cli):
    assert (await cli("ask", "How?", model=[says(PLAN)])).code == 0
    done = await cli("run", "Add", "--mode", "plan", "--output", "json", model=[says(PLAN)])
    assert done.code == 3

    done = await cli(
        "resume", done.json["session_id"], "--option", "auto", model=[WRITE, says("Ok")]
    )

    assert done.files["a.txt"] == "a\n"
