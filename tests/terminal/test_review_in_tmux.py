"""Reviewing a whole turn, and going back to earlier prompts, in a real terminal of 80 by 24."""

from tests.rig import calls, needs, says
from tests.rig.samples import APP, COUNTED, EDIT, READ, RELEASE, SHOP

pytestmark = needs("tmux")

READY, ASKED = "What shall we do?", "> 1 y"


def test_a_turn_of_five_files_is_reviewed_in_one_place(shell, project):
    project.install("nano", 'echo "Editing $*"; read -r line')
    script = [*RELEASE, *[says("Quantities now count.")] * 3]
    line = "EDITOR=nano acp-agent 'Count quantities, add refunds, and release 1.1.'"
    user = shell(line, files=SHOP, git=True, mode="full", model=script)
    user.sees("ctrl+t review 5 files", READY)
    project.model.unplayed.clear()
    user.press("C-t")
    user.sees("5 files  +14 -3", "Unverified", "legacy.py    deleted  +0 -1", "1 of 5 · NEWS.md")
    user.type("X")
    user.sees("4 files", "Deleted: NEWS.md", "files have changed since", "- 1.0", "+ 1.1")
    assert "NEWS.md" not in project.files
    user.type("u")
    user.sees("5 files")
    assert "NEWS.md" in project.files

    user.press("Down", "n", "n")
    user.sees("3 of 5 · cart.py", "> Hunk 2 of 2", "! 14 +     return -subtotal(items)")
    assert "\x1b[94mreturn" in user.styled_screen
    user.type("v")
    user.sees("The verdict", "Add a test that runs those lines")
    user.type("qx")
    user.sees("> Hunk 1 of 1")
    assert project.files["cart.py"] == COUNTED
    user.type("q")
    user.sees("Restored: cart.py", READY)

    project.model.script([calls("edit_file", path="cart.py", old_text=">=", new_text=">")])
    project.model.script([says("Done.")] * 4)
    user.type("Charge more\n")
    user.sees("Failed", READY)
    project.model.unplayed.clear()
    user.type("/changes\n")
    user.sees("1 file  +1 -1", "f failing test")
    user.type("f")
    user.sees("Failing test 1 of 1", "5 >     assert shipping(5000) == 0")
    user.type("e")
    user.sees("Editing +5 ")


def test_pastes_fold_and_earlier_prompts_are_found_and_edited(shell, project):
    pasted = "\n".join(f"log line {number}" for number in range(60))
    two = EDIT + calls("write_file", path="b.txt", content="b\n")
    script = [says("Hello."), says("Read."), READ, two, says("Done."), says("Again.")]
    user = shell("acp-agent", files=APP, model=script)
    user.sees(READY)
    user.type("Greet me\n")
    user.sees("No files changed.", READY)
    user.paste(pasted)
    user.sees("[Text 1: 60 lines")
    user.press("BSpace")
    user.sees(READY)
    user.type("See ")
    user.paste(pasted)
    user.press("Left", "Left")
    user.type(" here\n")
    user.sees("Read.", "▸ 52 more lines", READY)
    assert f"See {pasted} here" in project.model.last_request.text

    user.press("Up")
    user.sees("58 lines, ctrl+o unfolds]")
    user.press("Up")
    user.sees("│ Greet me")
    user.press("C-c", "C-r")
    user.sees("Earlier prompts")
    user.type("line 33\n")
    user.sees("│ See log line 0")
    user.press("C-o")
    user.sees("│ log line 58")
    user.press("C-c")

    user.type("Retry more\n")
    user.sees("1 of 2 · Edit app.py", ASKED)
    user.type("yes, and")
    user.sees("│ yes, and", "tab to answer")
    assert project.files == APP
    user.press("C-c", "Tab")
    user.sees(ASKED)
    user.type("y\n")
    user.sees("2 of 2 · ", ASKED)
    user.type("n\n")
    user.sees("Changed: app.py", READY)

    user.press("Escape")
    user.sees("esc again")
    user.press("Escape")
    user.sees("Edit which prompt?")
    user.type("retry\n")
    user.sees("Conversation and files")
    user.type("\n")
    user.loses("Changed: app.py")
    user.until(lambda: project.files == APP and READY not in user.screen and "Read." in user.screen)
    user.type(" often\n")
    user.sees("Again.")
    assert "Retry more often" in project.model.last_request.text
    assert "Done." not in project.model.last_request.text
