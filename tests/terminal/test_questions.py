from textual import events

from tests.rig import Gate, calls, eventually, says, stalls

EDIT = calls("edit_file", path="app.py", old_text="1", new_text="3")
FILES = {"app.py": "retries = 1\n"}


async def test_an_edit_is_allowed_and_one_key_undoes_it(terminal, project):
    async with terminal(files=FILES, model=[EDIT, says("Done.")]) as user:
        await user.sends("Retry more")
        await user.is_asked("- retries = 1", "+ retries = 3", "2 a Allow all edits")
        await user.press("y", "enter")
        await user.sees("Unverified", "Changed: app.py", "ctrl+x undo")
        assert project.files == {"app.py": "retries = 3\n"}

        await user.is_idle()
        await user.sends("/diff")
        await user.sees("+retries = 3")
        await user.is_idle()
        await user.press("ctrl+x")
        await user.sees("Restored: app.py")
        assert project.files == FILES
        assert not user.client.conversation.undoable


async def test_a_rejection_carries_its_reason(terminal, project):
    async with terminal(files=FILES, model=[EDIT, says("I see.")]) as user:
        await user.sends("Retry more")
        await user.is_asked()
        await user.press("r", "enter", *"any 5", "enter")
        await user.sees("No files changed.")

    assert project.model.last_tool_result == "The user rejected this edit. They said: any 5"
    assert project.files == FILES


async def test_only_the_hunks_that_are_taken_are_written(terminal, project):
    middle = "".join(f"x{n} = 0\n" for n in range(9))
    write = calls("write_file", path="a.py", content=f"a = 2\n{middle}b = 2\n")
    script = [calls("read_file", path="a.py"), write, says("Done.")]
    async with terminal(files={"a.py": f"a = 1\n{middle}b = 1\n"}, model=script) as user:
        await user.sends("Raise both")
        await user.is_asked("pick hunks", "Hunk 1 of 2")
        await user.press("h", "enter", "n")
        await user.sees("Hunk 2 of 2  0 taken, 1 skipped  ✗ 1")
        await user.press("y")
        await user.sees("Changed: a.py", "Took 1 of 2 hunks", "+ b = 2")
        await user.press("ctrl+o")
        await user.sees("x8 = 0")
        assert "+a = 1" not in user.screen

    assert "-a = 2\n+a = 1" in project.model.last_tool_result
    assert project.files == {"a.py": f"a = 1\n{middle}b = 2\n"}


async def test_a_proposal_is_amended_in_the_editor(terminal, project, monkeypatch):
    monkeypatch.setenv("VISUAL", "echo 'retries = 7' >")
    async with terminal(files=FILES, model=[EDIT, says("Done.")]) as user:
        await user.sends("Retry more")
        await user.is_asked()
        await user.press("e", "enter")
        await user.sees("as amended", "+ retries = 7")
        await user.press("enter")
        await user.sees("Changed: app.py")

    assert project.files == {"app.py": "retries = 7\n"}


async def test_keys_that_arrive_with_a_question_do_not_answer_it(terminal, project):
    async with terminal(files=FILES, model=[EDIT]) as user:
        user.app.quiet = 1000
        await user.sends("Retry more")
        await user.sees("+ retries = 3")
        await user.press("y", "a", "1")
        assert user.app.composer.text == "ya1"

        await user.press("escape")
        await user.sees("Cancelled")
        assert not user.client.questions

    assert project.files == FILES


async def test_a_question_never_takes_the_focus_from_a_draft(terminal, project):
    gate = Gate()
    script = [stalls(EDIT, until=gate), says("I see.")]
    async with terminal(files=FILES, model=script) as user:
        await user.sends("Retry more")
        await user.press(*"and m")
        gate.open()
        await user.sees("tab to answer")
        await user.press("a", "y", "tab", "n", "enter")
        await user.sees("No files changed.")
        assert user.app.composer.text == "and may"

    assert project.files == FILES


async def test_a_conflict_in_the_review_is_asked_in_plain_view(terminal, project):
    async with terminal(files=FILES, mode="auto", model=[EDIT, says("Done.")]) as user:
        await user.sends("Retry more")
        await user.sees("ctrl+t review")
        await user.is_idle()
        await user.press("ctrl+t")
        await user.sees("X take back file")
        project.write({"app.py": "retries = 9\n"})
        await user.press("X")
        await user.is_asked("over a later change")
        await user.press("n", "enter")
        await user.sees("you kept your version")
        await user.is_idle()

    assert project.files == {"app.py": "retries = 9\n"}


async def test_a_sentence_typed_at_a_question_is_a_draft(terminal, project):
    async with terminal(files=FILES, model=[EDIT]) as user:
        await user.sends("Retry more")
        await user.is_asked("Tab to write here")
        for sentence in ("wait, any", "yes?", "a bit", "not", "1 more", "em", "run", "/diff"):
            await user.press(*sentence)
            assert user.app.composer.text == sentence
            await user.press("ctrl+c", "tab")
        user.app.post_message(events.Paste("y"))
        await eventually(lambda: user.app.composer.text == "y")
        await user.press("ctrl+c", "tab", "n")
        await user.sees("enter to confirm: Reject")
        assert user.client.questions


async def test_the_bell_rings_only_for_someone_who_has_been_away(terminal, monkeypatch):
    rings = []
    async with terminal(files=FILES, model=[says("Hello."), EDIT, says("Done.")]) as user:
        monkeypatch.setattr(user.app, "bell", lambda: rings.append(len(user.client.questions)))
        user.app.away = 1000
        await user.sends("Hello")
        await user.sees("No files changed.")
        await user.is_idle()
        user.app.away = 0
        await user.sends("Retry more")
        await user.is_asked()
        await user.press("enter")
        await user.sees("Changed: app.py")
        await user.is_idle()

    assert rings == [1, 0]


async def test_every_option_stays_in_view_beside_a_draft_and_in_a_small_window(terminal):
    write = calls("write_file", path="a.py", content="x = 1\n" * 80)
    async with terminal(model=[write]) as user:
        await user.sends("Write")
        await user.is_asked("70 more")
        user.app.composer.put("\n".join(["a draft"] * 5))
        await user.sees("72 more", "3 n Reject", "ask · scripted")
        user.app.composer.put("")
        await user.pilot.resize_terminal(40, 12)
        await user.sees("79 more", "3 n Reject", "ask · scripted")


async def test_the_models_question_takes_a_choice_or_words(terminal, project):
    ask = calls("ask_user", question="Which store?", choices=["SQLite", "Postgres"])
    again = calls("ask_user", question="Which name?")
    async with terminal(model=[ask, again, says("Good.")]) as user:
        await user.sends("Add a store")
        await user.is_asked("Which store?", "Postgres")
        await user.press("2", "enter")
        await user.is_asked("Which name?", "Your answer")
        await user.press(*"db", "enter")
        await user.sees("Good.")

    first, second = project.model.tool_results
    assert "Postgres" in first
    assert "db" in second


async def test_a_question_left_open_is_asked_again_next_time(terminal, project):
    async with terminal(files=FILES, model=[EDIT]) as user:
        await user.sends("Retry more")
        await user.is_asked()
        await user.app.action_quit()

    async with terminal(user.client.session_id, model=[says("Done.")]) as user:
        await user.is_asked("+ retries = 3")
        await user.press("enter")
        await user.sees("Changed: app.py")
        await user.is_idle()

    assert project.files == {"app.py": "retries = 3\n"}


async def test_an_amendment_outlasts_a_stopped_turn(terminal, project, monkeypatch):
    monkeypatch.setenv("VISUAL", "echo '# mine' >>")
    async with terminal(files=FILES, model=[EDIT]) as user:
        await user.sends("Retry more")
        await user.is_asked("+ retries = 3")
        await user.press("e", "enter")
        await user.sees("as amended")
        await user.press("escape")
        await user.sees("Cancelled", "Press Up")
        await user.press("up")
        assert user.app.composer.draft == "retries = 3\n# mine\n"
        assert project.files == FILES
