"""The commands for larger jobs, in Neovim."""

import json

import pytest

from tests.rig import calls, says

pytestmark = pytest.mark.editor

FINDING = {"path": "app.txt", "line": 2, "message": "Two is misspelt."}


def test_a_change_is_reviewed_into_the_quickfix_list_and_committed(nvim, project):
    edit = calls("edit_file", path="app.txt", old_text="2", new_text="twoo")
    script = {
        "step": [edit, says("Spelt."), says(json.dumps({"findings": [FINDING]}))],
        "commit": [says("Spell two out")],
    }
    nvim.start(files={"app.txt": "1\n2\n"}, git=True, mode="auto", model=script)
    nvim.command("AcpAgent Spell it")
    nvim.idle()

    nvim.command("AcpAgent /review")
    nvim.sees("Two is misspelt.", "1 finding")
    nvim.command("AcpAgentQuickfix")
    nvim.sees("app.txt|2 warning| untested: Two is misspelt.")

    nvim.command("AcpAgent /commit")
    nvim.sees("Commit 1 file: Spell two out", "+twoo")
    nvim.command("AcpAgentAccept")
    nvim.until(lambda: project.git("log", "-1", "--format=%s") == "Spell two out\n")
