"""What the user does with a verdict in Neovim."""

import pytest

from tests.rig import calls, says

pytestmark = pytest.mark.editor

FILES = {
    "calc.py": "def double(x):\n    return x * 2\n",
    "test_calc.py": "from calc import double\n\n\ndef test_double():\n    assert double(2) == 4\n",
}


def test_a_broken_test_is_one_key_away_and_undo_is_beside_it(nvim, project):
    script = [calls("edit_file", path="calc.py", old_text="* 2", new_text="* 3")]
    nvim.start("calc.py", files=FILES, git=True, mode="auto", model=script)
    project.model.script([says("All good.")] * 4)
    nvim.command("AcpAgent")
    nvim.type("Triple it\n")
    nvim.sees("✗ Failed", "broke   test_calc.py::test_double", "assert 6 == 4", "Esc, then gq")

    nvim.press("Escape")
    nvim.until(lambda: nvim.lua("vim.fn.mode()") == "n")
    nvim.type("gd")
    nvim.sees("calc.py  before", "return x * 2", "return x * 3")
    nvim.type("q")
    nvim.loses("calc.py  before")
    project.model.unplayed.clear()
    project.model.script([says("It triples.")])
    nvim.command("AcpAgent Why?")
    nvim.sees("No files changed.", "gq go to failure")
    nvim.type("gq")
    nvim.until(lambda: nvim.lua("vim.fn.expand('%:t')") == "test_calc.py")
    assert nvim.lua("vim.fn.line('.')") == 5

    nvim.command("AcpAgentUndo")
    nvim.sees("Undone (was failed)")
    nvim.until(lambda: project.files == FILES)
    nvim.until(lambda: nvim.lines("calc.py") == FILES["calc.py"].splitlines())


def test_a_turn_of_five_files_is_reviewed_in_one_place(nvim, project):
    tidy = FILES["calc.py"].replace("def double", '"""Arithmetic."""\n\n\ndef double')
    test = "from calc import double\n\n\ndef test_zero():\n    assert double(0) == 0\n"
    edits = (
        calls("write_file", path="calc.py", content=tidy + "\n\ndef half(x):\n    return x / 2\n")
        + calls("write_file", path="NEWS.md", content="Halves.\n")
        + calls("write_file", path="test_zero.py", content=test)
        + calls("shell", command="rm legacy.py; echo 1.1 > VERSION")
    )
    script = [calls("read_file", path="calc.py"), edits, *[says("There is a `half` now.")] * 3]
    files = FILES | {"legacy.py": "RATE = 1\n", "VERSION": "1.0\n"}
    nvim.start("calc.py", files=files, git=True, mode="full", model=script, size=(80, 24))
    nvim.command("AcpAgent Add halves, and release 1.1.")
    nvim.sees("deleted legacy.py  +0 -1", ":AcpAgentChanges review", "○     return x / 2")
    project.model.unplayed.clear()
    nvim.resize(150, 45)
    nvim.until(lambda: nvim.lua("vim.fn.winwidth(vim.fn.bufwinid('acp-agent://chat'))") == 60)
    nvim.resize(80, 24)

    nvim.command("AcpAgentChanges")
    nvim.sees("5 files  +14 -2", "Unverified", "file 1 of 5", "created NEWS.md  +1 -0", "q close")
    nvim.type("]f]f")
    nvim.sees("calc.py  before", "file 3 of 5, hunk 1 of 2", "○ not run")
    nvim.type("]c")
    nvim.sees("hunk 2 of 2")
    nvim.screenshot("turn")
    nvim.type("gn")
    nvim.sees("hunk 1 of 1", "Files have changed since")
    assert project.files["calc.py"] == tidy
    assert nvim.lines("calc.py") == tidy.splitlines()

    nvim.press("C-w", "k")
    nvim.type("]c")
    nvim.sees("legacy.py  before", "RATE = 1")
    nvim.type("gN")
    nvim.sees("4 files")
    assert project.files["legacy.py"] == "RATE = 1\n"
    nvim.type("[c[f")
    nvim.sees("VERSION  before", "1.0", "1.1")
    nvim.type("gf")
    nvim.until(
        lambda: nvim.lua("{ vim.fn.expand('%:t'), vim.fn.tabpagenr('$') }") == ["VERSION", 1]
    )


def test_reverted_typing_is_no_longer_called_unsaved(nvim, project):
    edit = calls("edit_file", path="calc.py", old_text="x * 2", new_text="2 * x")
    script = [calls("read_file", path="a.txt"), edit, says("Turned.")]
    nvim.start("a.txt", files=FILES | {"a.txt": "a\n"}, git=True, mode="full", model=script)
    nvim.type("Amine")
    nvim.command("AcpAgent Turn it round")
    nvim.idle()
    reason = "require('acp-agent.state').verdict.verdict.reason"
    assert "unsaved text of a.txt" in nvim.lua(reason)

    nvim.command("edit! | AcpAgent /verify")
    nvim.until(lambda: "unsaved" not in nvim.lua(reason))


def test_allowing_always_ends_the_questions(nvim, project):
    edits = [calls("write_file", path=name, content="text\n") for name in ("a.txt", "b.txt")]
    nvim.start(model=[*edits, says("Both.")])
    nvim.command("AcpAgent Write two")
    nvim.sees("gA always")

    nvim.type("gA")
    nvim.sees("2: ", "all edits")
    nvim.type("2\n")
    nvim.idle()

    assert project.files == {"a.txt": "text\n", "b.txt": "text\n"}
