import psutil
from textual import events

from acp_server.terminal import transcript
from acp_server.terminal.conversation import Said
from tests.rig import Gate, calls, eventually, says, stalls, thinks


async def test_a_turn_shows_its_plan_and_live_output_and_escape_stops_it(terminal):
    todos = [{"text": "Build it", "status": "in_progress"}]
    script = [
        thinks("First line.\nSo I build.") + says("## On it") + calls("todo", items=todos),
        calls("shell", command="expr 40 + 2; sleep 600"),
    ]
    async with terminal(mode="full", model=script) as user:
        await user.sends("Build")
        await user.sees("Thinking: So I build.", "On it", "▶ Build it", "│ 42", "% of", "full")
        assert "First line." not in user.screen
        assert "##" not in user.screen

        await user.press("ctrl+o")
        await user.sees("First line.")
        await user.press("escape")
        await user.sees("Cancelled")


async def test_a_typed_command_shows_its_output(terminal):
    async with terminal() as user:
        await user.sends("!expr 40 + 2")
        await user.sees("42", "No files changed.")


async def test_words_typed_during_a_turn_join_it(terminal, project):
    gate = Gate()
    script = [stalls(calls("list_files"), until=gate), says("Both done.")]
    async with terminal(model=script) as user:
        await user.sends("One")
        await project.model.asked()
        await user.sends("And two")
        await eventually(lambda: "And two" in str(project.journal(user.client.session_id)))
        gate.open()
        await user.sees("Both done.", "No files changed.")

    assert "And two" in project.model.last_request.text


async def test_completion_attaches_a_file_and_history_outlasts_the_run(terminal, project):
    async with terminal(files={"src/my app.py": "secret = 41\n"}, model=[says("Seen.")]) as user:
        await user.press("@", "a", "p")
        await user.sees('@"src/my app.py"')
        await user.press("tab", "ctrl+j")
        user.app.post_message(events.Paste("a\rb"))
        await eventually(lambda: user.app.composer.text.endswith("b"))
        await user.press("enter")
        await user.sees("Seen.")
    assert "secret = 41" in project.model.last_request.text

    async with terminal() as user:
        await user.press("up")
        assert user.app.composer.text == '@"src/my app.py" \na\nb'


async def test_pickers_change_the_mode_model_and_session(terminal, project):
    async with terminal(settings='[models."other-one"]', model=[says("Hello there.")]) as user:
        await user.sends("Greet me")
        await user.sees("Hello there.")
        await user.is_idle()
        await user.press("shift+tab")
        await user.sees("auto ·")
        await user.press(*"/mod")
        await user.sees("Show or change the model")
        await user.press("down", "enter", "enter")
        await user.sees("Type to filter")
        await user.press(*"oth", "enter")
        await user.sees("auto · other-one")

        await user.sends("/new")
        await eventually(lambda: "Hello there." not in user.screen)
        await user.sends("/resume")
        await user.sees("Sessions", "Greet me")
        await user.press("enter")
        await user.sees("Hello there.")

        await user.sends("/export talk.md")
        await user.sees("Saved as")
        await user.sends("/export talk.md")
        await user.sees("Cannot write")

    assert "## You\n\nGreet me\n\n## Agent\n\nHello there." in project.files["talk.md"]


async def test_a_mistyped_command_costs_no_turn_but_a_path_reaches_the_model(terminal):
    async with terminal(model=[says("It is full.")]) as user:
        await eventually(lambda: user.client.conversation.commands)
        await user.sends("/udno")
        await user.sees("Did you mean /undo?")
        await user.sends("/tmp has no room")
        await user.sees("It is full.")


async def test_the_daemons_death_is_named_with_the_way_on(terminal):
    async with terminal(mode="full", model=[calls("shell", command="sleep 600")]) as user:
        await user.sends("Wait")
        await user.sees("● $ sleep 600")
        (daemon,) = (p for p in psutil.Process().children() if "--stdio" in p.cmdline())
        daemon.kill()
        await user.sees("The agent has stopped", "--continue")
        await user.is_idle()


async def test_escapes_and_markup_stay_text(terminal):
    hostile = "[bold]x[/bold] \x1b]0;t\x07 <b>y</b> &#x202e;"
    script = [says(hostile) + calls("shell", command=r"printf '[red]\033[2J'; false"), says("End.")]
    async with terminal(mode="full", model=script) as user:
        await user.sends("[/oops]")
        await user.sees("> [/oops]", r"[bold]x[/bold] \x1b]0;t\x07 <b>y</b> \u202e", "End.")
        await user.sees(r"│ [red]\x1b[2J")
        assert "\x1b" not in user.screen


async def test_a_long_transcript_draws_only_what_is_in_view(terminal, monkeypatch):
    drawn, draw = set(), transcript.draw
    monkeypatch.setattr(transcript, "draw", lambda e, *rest: drawn.add(e) or draw(e, *rest))
    async with terminal() as user:
        for number in range(5000):
            user.client.add(Said("agent", f"Entry {number}."))
        await user.sees("Entry 4999.")
        await user.press("pageup", "pageup")
        await user.sees("Entry 4980.", "ctrl+end")
        user.client.add(Said("agent", "The latest."))
        await user.pilot.resize_terminal(50, 16)
        await user.press("ctrl+home")
        await user.sees("Entry 0.")
        await user.press("ctrl+end")
        await user.sees("The latest.")

    assert len(drawn) < 100
