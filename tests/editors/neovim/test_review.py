"""Reviewing a proposed edit in Neovim."""

import pytest

from tests.rig import Gate, calls, says, stalls

pytestmark = pytest.mark.editor

OLD = "".join(f"line {number}\n" for number in range(1, 31))
NEW = OLD.replace("line 2\n", "two\n").replace("line 15\n", "").replace("30\n", "30\nend\n")
REWRITE = [calls("write_file", path="a.txt", content=NEW), says("That is all.")]
READ = calls("read_file", path="a.txt")


def propose(nvim, init=""):
    nvim.start("a.txt", files={"a.txt": OLD}, model=[READ, *REWRITE], init=init)
    nvim.command("AcpAgent Rewrite it")
    nvim.sees("take hunk")
    nvim.read_question()


def test_the_sides_line_up_when_a_review_opens_from_the_prompt(nvim):
    new = OLD.replace("line 30", "thirty")
    script = [READ, says("For clarity.") + calls("write_file", path="a.txt", content=new)]
    nvim.start("a.txt", files={"a.txt": OLD}, model=script)
    nvim.command("AcpAgent")
    nvim.type("Rewrite it\n")

    nvim.sees("take hunk", "For clarity.")
    nvim.until(lambda: any("line 30" in row and "thirty" in row for row in nvim.screen.split("\n")))


def test_an_accepted_edit_is_saved_and_is_one_undo_step(nvim, project):
    propose(nvim)
    assert nvim.lua("vim.wo.diff")
    assert nvim.lines() == NEW.splitlines()
    assert project.files == {"a.txt": OLD}

    nvim.type("ga")
    nvim.sees("That is all.", "Unverified", "changed a.txt")

    assert project.files == {"a.txt": NEW}
    assert nvim.lua("{ vim.bo.modified, vim.fn.tabpagenr('$') }") == [False, 1]
    assert nvim.lines() == NEW.splitlines()
    nvim.type("u")
    nvim.until(lambda: nvim.lines() == OLD.splitlines())


def test_hunks_are_taken_and_dropped_one_by_one(nvim, project):
    propose(nvim)

    nvim.sees("3 hunks", "two 1/3")
    nvim.type("gygn")
    nvim.sees("3 hunks: 1 taken, 1 dropped", "end 3/3")
    nvim.type("zR")
    nvim.sees("two 1/3 taken", "line 15 2/3 dropped")
    nvim.type("gy")
    nvim.idle()

    assert project.files == {"a.txt": OLD.replace("line 2\n", "two\n") + "end\n"}
    assert "amended" in project.model.last_tool_result


def test_dropping_every_hunk_rejects(nvim, project):
    propose(nvim)

    nvim.type("gngngn")
    nvim.idle()

    assert project.files == {"a.txt": OLD}
    assert "rejected" in project.model.last_tool_result


def test_a_rejection_carries_its_reason(nvim, project):
    propose(nvim)

    nvim.type("gr")
    nvim.sees("Reject, because")
    nvim.type("keep line 15\n")
    nvim.idle()

    assert project.files == {"a.txt": OLD}
    assert "keep line 15" in project.model.last_tool_result


def test_a_closed_review_keeps_waiting_with_the_users_edits(nvim, project):
    propose(nvim, init="vim.opt.diffopt:append('iwhite')")
    assert "iwhite" not in nvim.lua("vim.o.diffopt")
    nvim.type("A and mine")
    nvim.command("quit")
    nvim.sees("waiting for you", ":AcpAgentReview review")
    assert "iwhite" in nvim.lua("vim.o.diffopt")

    nvim.command("AcpAgentToggle")
    nvim.sees("acp-agent is waiting", ":AcpAgentReview")
    assert nvim.lua("require('acp-agent').status()") == "acp-agent: waiting for you"
    nvim.command("AcpAgentReview")
    nvim.sees("two and mine")
    nvim.command("AcpAgentAccept")
    nvim.idle()

    assert project.files == {"a.txt": NEW.replace("two", "two and mine")}
    nvim.loses("acp-agent is waiting")


def test_questions_are_numbered_and_writing_takes_the_amendment(nvim, project):
    one, two = (calls("write_file", path=name, content="x\n") for name in ("a.txt", "b.txt"))
    nvim.start(model=[one + two, says("Done.")], size=(80, 24))
    nvim.command("AcpAgent Write")
    nvim.sees("Question 1 of 2", "ga accept", "gn drop hunk", "q later")
    nvim.type("A mine")
    nvim.command("tabfirst | wall | tablast | write copy.txt")
    nvim.until(lambda: project.files == {"copy.txt": "x mine\n"})
    assert project.model.tool_results == []

    # The keys come as the second question opens, however slow the machine is.
    keys = r"ga\<Plug>(acp-agent-accept):w\<CR>"
    nvim.command(f'autocmd User AcpAgentQuestion call feedkeys("{keys}")')
    nvim.command("lua vim.uv.now = function() return 1e12 end")
    nvim.command("wq")
    nvim.sees("Question 2 of 2", "Read it first")
    nvim.command("AcpAgentReject")
    nvim.idle()

    assert project.files == {"a.txt": "x mine\n", "copy.txt": "x mine\n"}


def test_cancelling_closes_the_review_and_the_next_prompt_works(nvim, project):
    propose(nvim)
    nvim.type("A and mine")

    nvim.press("C-\\", "C-n")
    nvim.until(lambda: nvim.lua("vim.fn.mode()") == "n")  # Or CTRL-C would discard those keys.
    nvim.press("C-c")
    nvim.sees("Cancelled", "Your version of the proposal is kept")
    assert nvim.lines("acp-agent://kept/a.txt")[1] == "two and mine"
    assert project.files == {"a.txt": OLD}
    assert nvim.lua("vim.fn.tabpagenr('$')") == 1

    nvim.command("AcpAgent Go on")
    nvim.sees("That is all.")


def test_a_typist_keeps_the_keys_and_their_unsaved_text(nvim, project):
    gate = Gate()
    edit = calls("edit_file", path="a.txt", old_text="line 20", new_text="twenty")
    script = [stalls(says("Wait.") + READ, until=gate), edit, says("Done.")]
    nvim.start("a.txt", files={"a.txt": OLD}, model=script)
    nvim.command("AcpAgent Edit it")
    nvim.type("Imine ")
    nvim.sees("mine line 1")
    gate.open()

    nvim.sees("waiting for you")
    nvim.type("too ")
    nvim.command("AcpAgentAccept")
    nvim.idle()

    assert "mine line 1" in project.model.tool_results[0]
    assert nvim.lines() == ("mine too " + OLD.replace("line 20", "twenty")).splitlines()
    assert project.files == {"a.txt": OLD}
    nvim.type("u")
    nvim.until(lambda: nvim.lines() == ("mine too " + OLD).splitlines())


def test_keys_typed_while_an_edit_is_on_its_way_are_kept(nvim, project):
    # A key comes between the agent's last look at the buffer and each of its writes.
    typist = """
        local files = require("acp-agent.files")
        local write = files.write
        files.write = function(...)
          vim.api.nvim_buf_set_text(vim.fn.bufnr("a.txt"), 0, 0, 0, 0, { "!" })
          write(...)
        end
    """
    edits = [calls("edit_file", path="a.txt", old_text=f"line {n}", new_text="X") for n in (10, 20)]
    script = [READ, *edits, says("Done.")]
    nvim.start("a.txt", files={"a.txt": OLD}, mode="full", model=script, init=typist)
    nvim.command("AcpAgent Edit it")
    nvim.idle()

    first = OLD.replace("line 10", "X")
    assert nvim.lines("a.txt") == ("!!" + first.replace("line 20", "X")).splitlines()
    assert project.files == {"a.txt": first}
    nvim.command("AcpAgentUndo")
    nvim.until(lambda: nvim.lines("a.txt") == ("!!!" + OLD).splitlines())


def test_odd_files_keep_their_bytes_and_open_buffers_follow(nvim, project):
    files = {"dos.txt": b"a\r\nb\r\n", "bare.txt": b"a\nb", "%#1 |x.txt": b"a\nb\n"}
    edits = [calls("edit_file", path=name, old_text="b", new_text="é") for name in files]
    new = calls("write_file", path="new/c.txt", content="c\n")
    formatter = "vim.cmd('autocmd BufWritePre * %s/a/formatted/')"
    nvim.start("-o", *files, files=files, model=[*edits, new, says("Done.")], init=formatter)
    nvim.command("AcpAgent Edit them")

    for name in (*files, "new/c.txt"):
        nvim.sees(f" {name}  ", "take hunk")
        nvim.read_question()
        nvim.type("ga")
        nvim.loses(f" {name}  before")
    nvim.idle()

    expected = {name: data.decode().replace("b", "é") for name, data in files.items()}
    assert project.files == expected | {"new/c.txt": "c\n"}
    assert nvim.lines("dos.txt") == nvim.lines("bare.txt") == ["a", "é"]
