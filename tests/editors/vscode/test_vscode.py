"""Stories in one window on one folder. Each gets a new session."""

import pytest
from playwright.sync_api import expect

from tests.editors.vscode.workbench import CHROMIUM, CODE_SERVER, STARTING_MS
from tests.rig import Gate, calls, needs, says, stalls, thinks

pytestmark = [pytest.mark.editor, pytest.mark.timeout(600), needs(CODE_SERVER, CHROMIUM)]

CART = '''"""Prices are in cents."""


def subtotal(items):
    return sum(price for price, quantity in items)


def discount(amount, percent):
    return amount * percent // 100


def shipping(amount):
    return 0 if amount >= 5000 else 499


def total(items, percent=0):
    amount = subtotal(items)
    return amount - discount(amount, percent) + shipping(amount)
'''
CART_TESTS = """from cart import discount, shipping, subtotal


def test_subtotal_counts_quantities():
    assert subtotal([(250, 2), (100, 1)]) == 600


def test_discount():
    assert discount(1000, 10) == 100


def test_shipping_is_free_from_fifty():
    assert shipping(5000) == 0
"""
FIXED = CART.replace("sum(price for", "sum(price * quantity for")
OVERDONE = FIXED.replace(">= 5000", "> 5000")
REFUND = """

def refund(items):
    return -subtotal(items)
"""
UNRUN = ".glyph-margin-widgets [class*=TextEditorDecorationType]"
EMPTY_TEST = "from cart import subtotal\n\n\ndef test_empty():\n    assert subtotal([]) == 0\n"


def edit(name, old, new):
    return calls("edit_file", path=name, old_text=old, new_text=new)


def rewrite(name, text):
    return [calls("read_file", path=name), calls("write_file", path=name, content=text)]


def allow_the_checks(code):
    expect(code.question).to_contain_text("Run the checks")
    code.question.locator(".primary").click()


@pytest.fixture(scope="module")
def opened(window):
    window.visit(folder=window.project.root)
    expect(window.button("Mode: Ask").or_(window.problem)).to_contain_text(
        "Ask", timeout=STARTING_MS
    )
    return window


@pytest.fixture
def tidied(opened):
    yield
    opened.model.unplayed.clear()
    opened.press("Escape")
    if opened.button("Stop").is_visible():
        opened.button("Stop").click()
        expect(opened.button("Stop")).to_be_hidden()
    opened.new_session()
    while tabs := opened.page.locator(".tab").count():
        opened.press("F7")
        expect(opened.page.locator(".tab")).to_have_count(tabs - 1)
    opened.project.write(dict.fromkeys(opened.project.files))
    opened.model.check()


@pytest.fixture
def code(tidied, pictured):
    return pictured


def test_a_partly_accepted_edit_is_verified(code):
    code.project.write({"cart.py": CART, "test_cart.py": CART_TESTS})
    read, write = rewrite("cart.py", OVERDONE)
    explains = says("`subtotal` ignores the **quantity**. I also tightened the shipping limit.")
    done = says(
        "The subtotal now counts every item:\n\n```python\nsum(p * n for p, n in items)\n```"
    )
    script = [thinks("Start with the cart.") + read, explains + write, done]
    code.send("The total is wrong for two of an item. Fix it.", script)

    expect(code.tab).to_contain_text("cart.py (proposed)")
    expect(code.proposal).to_contain_text("amount > 5000")
    expect(code.status).to_contain_text("waiting for you")
    expect(code.chat.get_by_text("Start with the cart.")).to_be_hidden()
    expect(code.composer).to_be_focused()
    code.question.get_by_label("Line 13").click()
    expect(code.proposal).to_contain_text("amount >= 5000")
    expect(code.button("Accept 1 of 2")).to_be_visible()
    code.screenshot("review")
    assert code.text_on_disk("cart.py") == CART
    code.read_question()
    code.title_action("Accept").click()
    allow_the_checks(code)

    expect(code.verdict()).to_contain_text("Verified")
    assert code.text_on_disk("cart.py") == FIXED
    assert "the user amended it" in code.model.last_tool_result
    expect(code.diff).to_be_hidden()
    expect(code.status).to_contain_text("verified")
    expect(code.chat.locator(".usage")).to_contain_text("%")
    code.button("cart.py").click()
    expect(code.proposal).to_contain_text("price * quantity")
    code.screenshot("verified")


def test_a_broken_test_is_one_key_away_and_the_turn_can_be_undone(code):
    code.project.write({"cart.py": FIXED, "test_cart.py": CART_TESTS})
    code.send("Tidy the shipping rule.", [*rewrite("cart.py", OVERDONE), says("All tests pass.")])
    code.model.script([says("The limit looks right to me."), says("I have no other fix.")])
    code.read_question()
    code.press("Control+Alt+y")
    allow_the_checks(code)

    expect(code.verdict()).to_contain_text("test_shipping_is_free_from_fifty")
    assert code.text_on_disk("cart.py") == OVERDONE
    expect(code.verdicts).to_contain_text("assert 499 == 0")
    expect(code.status).to_contain_text("failed")
    code.model.unplayed.clear()
    code.send("Why?", [says("The limit moved.")])
    code.verdict(2)
    code.press("F4")
    expect(code.tab).to_contain_text("test_cart.py")
    expect(code.page.locator(".statusbar")).to_contain_text("Ln 13,")
    code.screenshot("verdict")
    code.button("Undo").click()
    code.until(lambda: code.text_on_disk("cart.py") == FIXED)
    expect(code.button("Undo")).to_be_hidden()
    expect(code.verdicts.first).to_contain_text("Undone")
    expect(code.status).to_have_text("acp-agent")


def test_a_closed_proposal_stays_pending_and_can_be_rejected_with_a_reason(code):
    code.project.write({"no.py": "retries = 1\n"})
    gate = Gate()
    read, write = rewrite("no.py", "retries = 3\n")
    code.send("Retry more", [stalls(read, until=gate), write, says("Left alone.")])
    code.until(gate.arrived.is_set)
    code.command("View: Toggle Primary Side Bar Visibility")
    expect(code.page.locator(".part.sidebar")).to_be_hidden()
    gate.open()
    code.page.locator(".notification-toast").get_by_role("button", name="Show").click()
    code.tab.get_by_role("button", name="Close").click()
    expect(code.diff).to_be_hidden()

    code.status.click()
    code.note.fill("One try")
    code.title_action("Reject with a Reason").click()
    expect(code.picker.locator("input[type=text]")).to_have_value("One try")
    code.picker.locator("input[type=text]").fill("One try is enough")
    code.press("Enter")

    expect(code.verdict()).to_have_text("No files changed.")
    assert "rejected this edit. They said: One try is enough" in code.model.last_tool_result
    assert code.text_on_disk("no.py") == "retries = 1\n"
    expect(code.chat.locator(".call").last).to_contain_text("not applied")


def test_a_proposal_can_be_edited_in_the_diff_editor(code):
    code.project.write({"mine.txt": "one\n-\n-\ntwo\n"})
    code.send("Shout", [*rewrite("mine.txt", "ONE\n-\n-\nTWO\n"), says("Done.")])
    code.proposal.get_by_text("TWO", exact=True).click()
    code.press("End")
    code.type(" and é")
    expect(code.button("Accept as edited")).to_be_visible()
    code.question.get_by_label("Line 4").click()
    expect(code.proposal).not_to_contain_text("TWO")
    code.question.get_by_label("Line 4, change 2 of 2, left out").click()
    code.proposal.get_by_text("TWO and é").click()
    code.press("Control+Home")
    code.press("Control+Alt+h")
    code.button("Accept 1 of 2").click()

    code.verdict()
    assert code.text_on_disk("mine.txt") == "one\n-\n-\nTWO and é\n"
    expect(code.page.locator(".tab")).to_have_count(0)

    # Undo shows the amendment and the later typing before they go, and takes what is left of them.
    code.open("mine.txt")
    code.type("typed ")
    expect(code.page.locator(".tab.dirty")).to_be_visible()
    code.button("Undo").click()
    expect(code.question).to_contain_text("- TWO and é")
    code.question.locator(".hunk", has_text="- typed one").get_by_role("checkbox").click()
    expect(code.question).to_contain_text("left out")
    code.button("Overwrite my change").click()
    expect(code.verdicts).to_contain_text("Undone")
    expect(code.diff).to_be_hidden()
    expect(code.text).to_have_text("typed one--two")


def test_an_open_buffer_keeps_its_typing_and_its_undo(code):
    code.project.write({"open.txt": "first\n-\nlast\n"})
    code.open("open.txt")
    text = code.page.locator(".editor-instance .view-lines")
    code.send("Edit", [*rewrite("open.txt", "first\n-\nsaved\n"), says("Done.")])
    code.button("Accept").click()
    code.verdict()
    assert code.text_on_disk("open.txt") == "first\n-\nsaved\n"
    expect(code.page.locator(".tab.dirty")).to_have_count(0)

    text.get_by_text("first").click()
    code.press("End")
    code.type("_typed")
    expect(code.page.locator(".tab.dirty")).to_have_count(1)
    read = calls("read_file", path="open.txt")
    code.send("Again", [read, edit("open.txt", "saved", "agent"), says("Done.")])
    code.button("Accept").click()
    code.verdict(2)
    assert "first_typed" in code.model.tool_results[-2]
    expect(text).to_have_text("first_typed-agent")
    assert code.text_on_disk("open.txt") == "first\n-\nsaved\n"

    text.click()
    code.press("Control+z")
    code.press("Control+s")
    code.until(lambda: code.text_on_disk("open.txt") == "first_typed\n-\nsaved\n")


def test_a_turn_of_five_files_is_reviewed_in_one_place(code):
    files = {"cart.py": CART, "test_cart.py": CART_TESTS, "legacy.py": "RATE = 1\n"}
    code.project.write(files | {"VERSION": "1.0\n"})
    code.button("Mode: Ask").click()
    code.pick("Full")
    expect(code.button("Mode: Full")).to_be_visible()
    edits = (
        calls("write_file", path="cart.py", content=FIXED + REFUND)
        + calls("write_file", path="NEWS.md", content="Quantities count.\n")
        + calls("write_file", path="test_empty.py", content=EMPTY_TEST)
        + calls("shell", command="rm legacy.py; echo 1.1 > VERSION")
    )
    read = calls("read_file", path="cart.py")
    done = says("Quantities now count, and there is a `refund`.")
    script = [read, edits, done, says("I have no test for it.")]
    code.send("Count quantities, add refunds, and release 1.1.", script)
    expect(code.verdict()).to_contain_text("no test runs cart.py:22")
    expect(code.chat.locator(".listed", has_text="legacy.py")).to_contain_text("+0 \N{MINUS SIGN}1")

    code.press("Control+Alt+r")
    expect(code.tab).to_contain_text("Review of the turn (5 files)")
    review = code.page.locator(".multiDiffEditor")
    expect(review).to_contain_text("price * quantity")
    expect(review.locator(UNRUN)).to_have_count(1)
    code.screenshot("turn")
    for place in ("Plain Text", "Ln 5,", "Ln 19,"):  # From NEWS.md to VERSION, and into cart.py.
        code.press("Alt+F5")
        expect(code.page.locator(".statusbar")).to_contain_text(place)
    code.press("Control+Alt+h")
    code.until(lambda: code.text_on_disk("cart.py") == FIXED)
    expect(code.verdicts).to_contain_text("Files have changed since")
    code.button("Take back NEWS.md").click()
    expect(code.tab).to_contain_text("(4 files)")
    assert code.text_on_disk("NEWS.md") is None

    for name, before in (("legacy.py", "RATE = 1"), ("VERSION", "1.0")):
        code.button(name).click()
        expect(code.tab).to_contain_text(name)
        expect(code.diff.locator(".editor.original")).to_contain_text(before)
    expect(code.proposal).to_contain_text("1.1")


def test_each_question_is_answered_by_itself_and_its_card_tells_the_truth(code):
    patch = "*** Begin Patch\n*** Add File: b.txt\n+b\n*** Add File: c.txt\n+c\n*** End Patch"
    first, second = (calls("write_file", path=name, content="x\n") for name in ("a.txt", "d.txt"))
    fails = edit("a.txt", "missing", "text")
    code.send("Write", [first + second + calls("apply_patch", input=patch), fails, says("Done.")])
    expect(code.question).to_contain_text("1 of 4")
    code.note.fill("By key")
    code.read_question()
    code.press("Control+Alt+y")
    expect(code.question).to_contain_text("2 of 4")
    code.read_question()
    # However slow the machine is, the next click and key come too early.
    code.project.write({".vscode/settings.json": '{"acp-agent.readingTime": 3600}'})
    expect(code.question).to_have_attribute("data-seen", "false")
    code.button("Accept").click()
    expect(code.page.locator(".statusbar")).to_contain_text("Read it first")
    expect(code.page.locator(".statusbar")).not_to_contain_text("Read it first")
    code.press("Control+Alt+y")
    expect(code.page.locator(".statusbar")).to_contain_text("Read it first")
    code.project.write({".vscode/settings.json": None})
    code.read_question()
    expect(code.question).to_contain_text("2 of 4")

    code.note.fill("From the title bar")
    code.title_action("Accept").click()
    expect(code.question).to_contain_text("3 of 4")
    code.button("Accept").dblclick()
    expect(code.question).to_contain_text("4 of 4")
    code.button("Reject").click()

    code.verdict()
    assert code.project.files == {"a.txt": "x\n", "b.txt": "b\n", "d.txt": "x\n"}
    assert "By key" in code.model.tool_results[0]
    assert "From the title bar" in code.model.tool_results[1]
    states = ["+1", "+1", "partly applied", "not applied"]
    expect(code.chat.locator(".call")).to_contain_text(states)


def test_typing_during_several_edits_gives_one_text(code):
    lines = [f"line {number}." for number in range(3)]
    code.project.write({"both.txt": "\n".join([*lines, "-", "mine:", ""])})
    code.button("Mode: Ask").click()
    code.pick("Full")
    code.open("both.txt")
    gate = Gate()
    edits = [edit("both.txt", line, line.upper()) for line in lines]
    read = stalls(calls("read_file", path="both.txt"), until=gate)
    code.send("Shout", [read, *edits, says("Done.")])
    code.text.get_by_text("mine:").click()
    code.press("End")
    gate.open()
    typed = ""
    for done in range(1, len(edits) + 1):  # Each burst of keys meets the next edit.
        code.until(lambda done=done: len(code.model.tool_results) >= done)
        code.page.keyboard.type(f"{done}234")
        typed += f"{done}234"
    code.verdict()
    code.press("Control+s")
    whole = "\n".join([*map(str.upper, lines), "-", f"mine:{typed}", ""])
    code.until(lambda: code.text_on_disk("both.txt") == whole)

    expect(code.page.locator(".tab.dirty")).to_be_hidden()
    code.type("!")
    expect(code.page.locator(".tab.dirty")).to_be_visible()
    code.send("By command", [calls("shell", command="sed -i 1s/0./zero/ both.txt"), says("Done.")])
    expect(code.text).to_contain_text("LINE zero")
    expect(code.text).to_contain_text("!")
    code.verdict(2)


def test_a_running_command_shows_its_output_and_can_be_cancelled(code):
    steps = [{"text": "Build", "status": "in_progress"}, {"text": "Ship", "status": "pending"}]
    command = "echo compiled $((6 * 7)) files; sleep 600; touch late"
    code.send("Build it", [calls("todo", items=steps), calls("shell", command=command)])
    expect(code.question).to_contain_text(command)
    code.screenshot("command")
    code.question.locator(".primary").click()
    expect(code.chat.locator(".output").last).to_contain_text("compiled 42 files")
    expect(code.chat.locator(".plan")).to_contain_text("0 of 2")
    mode = code.button("Mode: Ask").locator(".clip")
    assert mode.evaluate("name => name.scrollWidth <= name.clientWidth"), "The mode is cut off."
    code.composer.press("Escape")
    expect(code.verdict()).to_contain_text("Cancelled")

    code.send("Write", [calls("write_file", path="never.txt", content="x\n")])
    expect(code.tab).to_contain_text("never.txt (new file)")
    code.button("Stop").click()
    expect(code.verdict(2)).to_contain_text("Cancelled")
    expect(code.question).to_be_hidden()
    expect(code.diff).to_be_hidden()
    assert code.project.files == {}


def test_a_message_typed_during_a_turn_reaches_the_model(code):
    gate = Gate()
    code.send("Look", [stalls(says("Looking") + calls("list_files"), until=gate), says("Noted.")])
    expect(code.chat.locator(".markdown")).to_have_text("Looking")
    code.send("Mind the cache")
    code.until(lambda: any("Mind the cache" in p.read_text() for p in journals(code)))
    gate.open()
    code.verdict()
    assert "Mind the cache" in code.model.last_request.text


def journals(code):
    return code.project.home.glob("sessions/*/journal.jsonl")


def test_hostile_markdown_and_file_names_stay_text(code):
    bait = f"{code.model.origin}/bait"
    name = "<img src=x onerror=alert(1)>[a](command:acp-agent.accept)$(bug)\u202e.txt"
    markdown = (
        f'<script>document.title = "ran"</script><img src="{bait}"><b id="html">bold</b>\n\n'
        f"![pixel]({bait}) [run](command:workbench.action.terminal.new) [js](javascript:alert(1))"
        f" [app](vscode://settings) <command:acp-agent.accept> [web]({bait})\n\n"
        f'```html\n</pre><iframe src="{bait}"></iframe>\n```'
    )
    script = [thinks(markdown) + says(markdown) + calls("write_file", path=name, content=markdown)]
    code.send(markdown, [*script, says("Done.")])
    shown = name.replace("\u202e", "\\u202e")
    expect(code.question).to_contain_text(shown)
    expect(code.tab).to_contain_text(shown)
    code.button("Accept").click()

    expect(code.verdict()).to_contain_text(shown)
    reply = code.chat.locator(".markdown").first
    expect(reply).to_contain_text('<script>document.title = "ran"</script>')
    expect(reply).to_contain_text("[image: pixel]")
    assert {link.get_attribute("title") for link in reply.locator(".link").all()} == {bait}
    live = code.chat.locator("#app").locator("script, img, iframe, a, #html, [href], [src]")
    expect(live).to_have_count(0)
    assert not [request for request in code.model.log if "bait" in request.path]
    assert code.project.files == {name: markdown}
    code.button("Attach").click()
    expect(code.picker).to_contain_text("<img src=x")
    expect(code.picker.locator(".codicon-bug")).to_have_count(0)


def test_selections_files_and_problems_reach_the_model(code):
    code.project.write({"notes.txt": "chosen line\nother line\n", "bad.json": '{"a": 1 "b": 2}\n'})
    code.open("notes.txt")
    code.press("Shift+End")
    code.press("Control+Alt+a")
    expect(code.chat.locator(".composer .chip")).to_have_text("notes.txt:1")
    expect(code.composer).to_be_focused()
    code.button("Attach").click()
    code.pick("bad.json")
    expect(code.chat.locator(".composer .chip")).to_have_count(2)
    code.send("Explain", [says("So.")])
    code.verdict()
    told = code.model.last_request.text
    assert "chosen line" in told and '"b": 2' in told and "other line" not in told

    code.open("bad.json")
    expect(code.page.locator(".squiggly-error")).to_be_visible()
    code.model.script([says("A comma is missing.")])
    code.press("Control+a")
    code.press("Control+.")
    expect(code.page.locator(".action-widget").first).to_contain_text("Fix with acp-agent")
    code.press("Enter")
    code.verdict(2)
    assert "bad.json:1:9: error: Expected comma" in code.model.last_request.text


def test_commands_complete_and_the_pickers_work(code):
    code.composer.fill("/")
    expect(code.chat.get_by_role("option", name="/model")).to_be_attached()
    code.composer.fill("/hel")
    code.composer.press("Tab")
    expect(code.composer).to_have_value("/help ")
    code.composer.press("Enter")
    expect(code.chat.locator(".markdown")).to_contain_text("List the commands")

    code.project.write({"pkg/m3.py": "secret = 42\n", "form3.txt": ""})
    code.composer.press_sequentially("Explain @m3")
    expect(code.chat.get_by_role("option").first).to_contain_text("m3.py")
    code.composer.press("Enter")
    expect(code.composer).to_have_value("Explain @pkg/m3.py ")
    code.send("Explain @pkg/m3.py, please", [says("So.")])
    code.verdict()
    assert "secret = 42" in code.model.last_request.text
    code.new_session()

    code.button("Mode: Ask").click()
    code.pick("Auto")
    code.button("Model: scripted").click()
    code.pick("scripted-large")
    expect(code.button("Model: scripted-large")).to_be_visible()
    code.send("Remember me", [calls("write_file", path="auto.txt", content="x\n"), says("Kept.")])
    code.verdict()
    assert code.text_on_disk("auto.txt") == "x\n"
    assert code.model.last_request.body["model"] == "scripted-large"

    code.new_session()
    code.button("Earlier sessions").click()
    code.pick("Remember me")
    expect(code.verdict()).to_contain_text("auto.txt")


def test_the_agents_question_is_a_form(code):
    asks = calls("ask_user", question="Which database?", choices=["SQLite", "Postgres"])
    code.send("Store it", [asks, says("Good.")])
    code.question.get_by_label("Postgres").check()
    code.screenshot("form")
    code.button("Answer").click()
    code.verdict()
    assert "Postgres" in code.model.last_tool_result


def test_a_subagents_edits_can_be_allowed_for_the_session(code):
    writes = [calls("write_file", path=name, content="x\n") for name in ("one.txt", "two.txt")]
    delegates = calls("subagent", prompt="Write two files")
    code.send("Delegate", [delegates, *writes, says("Written."), says("Done.")])
    code.question.get_by_role("button", name="all edits in this session").click()
    code.verdict()
    assert code.project.files == {"one.txt": "x\n", "two.txt": "x\n"}
    expect(code.chat.locator(".call", has_text="two.txt").first).to_contain_text("+1")
    code.screenshot("subagent")


def test_a_proposal_does_not_catch_the_users_typing(code):
    code.project.write({"busy.txt": ""})
    code.open("busy.txt")
    gate = Gate()
    write = calls("write_file", path="other.txt", content="x\n")
    code.send("Write", [stalls(write, until=gate), says("Done.")])
    code.until(gate.arrived.is_set)
    code.page.locator(".editor-instance .view-lines").click()
    code.page.keyboard.type("before ")
    expect(code.page.locator(".tab.dirty")).to_be_visible()
    gate.open()
    expect(code.proposal).to_contain_text("x")
    code.page.keyboard.type("after")
    code.press("Control+s")
    code.until(lambda: code.text_on_disk("busy.txt") == "before after")
    code.read_question()
    code.press("Control+Alt+y")
    code.verdict()
    assert code.text_on_disk("other.txt") == "x\n"


def test_a_restart_after_a_crash_resumes_the_session(code):
    code.send("The password is swordfish", [calls("write_file", path="lost.txt", content="x\n")])
    expect(code.diff).to_be_visible()
    (daemon,) = code.daemons()
    daemon.kill()
    expect(code.problem).to_contain_text("SIGKILL")
    expect(code.diff).to_be_hidden()
    code.send("Not yet")
    expect(code.composer).to_have_value("Not yet")

    code.button("Restart").click()
    expect(code.problem).to_be_hidden()
    code.send("Go on", [says("Still here.")])
    expect(code.chat.locator(".log")).to_contain_text("Still here.")
    expect(code.chat.locator(".user").first).to_contain_text("swordfish")
    assert "swordfish" in code.model.last_request.text


def test_a_question_outlives_the_daemon_that_asked_it(code):
    code.send("Write", [calls("write_file", path="later.txt", content="x\n"), says("Done.")])
    expect(code.diff).to_be_visible()
    code.command("acp-agent: Restart")
    expect(code.verdicts.first).to_contain_text("Needs approval")
    code.button("Accept").click()
    code.verdict(2)
    assert code.text_on_disk("later.txt") == "x\n"
