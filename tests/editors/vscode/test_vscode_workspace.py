"""A first start: an untrusted workspace of two folders, whose settings name a missing program."""

import json

import pytest
from playwright.sync_api import expect

from tests.editors.vscode.workbench import CHROMIUM, CODE_SERVER, STARTING_MS
from tests.rig import calls, needs, says

pytestmark = [pytest.mark.editor, pytest.mark.timeout(600), needs(CODE_SERVER, CHROMIUM)]


@pytest.fixture
def code(pictured):
    pictured.page.goto("about:blank")
    pictured.until(lambda: not pictured.daemons())
    pictured.configure({"security.workspace.trust.enabled": True})
    return pictured


def test_from_restricted_mode_to_a_question_in_another_folder(code):
    settings = {"acp-agent.command": "our-agent"}
    workspace = {"folders": [{"path": "api"}, {"path": "web"}], "settings": settings}
    code.project.write({"api/a": "", "web/b": "", "both.code-workspace": json.dumps(workspace)})
    code.visit(workspace=code.project.root / "both.code-workspace")
    expect(code.problem).to_contain_text("not trusted")
    expect(code.composer).to_be_hidden()
    assert not code.daemons()

    code.button("Manage Workspace Trust").click()
    code.page.locator(".workspace-trust-editor").get_by_role("button", name="Trust").first.click()
    expect(code.problem).to_contain_text("“our-agent” was not found")
    code.page.locator(".monaco-modal-editor-block").get_by_role(
        "button", name="Close"
    ).first.click()
    code.project.install("our-agent", "echo 'No module named anyio' >&2; exit 3")
    code.button("Try again").click()
    expect(code.problem).to_contain_text("exited with code 3")
    expect(code.problem).to_contain_text("No module named anyio")
    no_model = "env -u ACP_AGENT_MODEL -u ACP_AGENT_BASE_URL ACP_AGENT_LOCAL_ENGINE=false"
    code.project.install("our-agent", f'exec {no_model} acp-agent "$@"')
    code.button("Restart").click()
    expect(code.problem).to_contain_text("No model is configured")
    expect(code.button("Use my settings")).to_be_visible()
    code.project.install("our-agent", "echo 'No space left' >&2; exit 1")
    code.button("Set up a model").click()
    expect(code.page.locator(".xterm-rows")).to_contain_text("Press Enter to close")
    expect(code.page.locator(".xterm-rows")).to_contain_text("No space left")
    code.project.install("our-agent", f'exec {no_model} acp-agent "$@"')
    (before,) = code.daemons()
    code.press("Enter")
    code.until(lambda: code.daemons() not in ([], [before]))
    code.project.prepare(model={"check": [says("OK"), says("No.")]})
    code.button("Set up a model").click()
    expect(code.page.locator(".xterm-helper-textarea")).to_be_focused()
    code.page.keyboard.type(f"2\n{code.model.url}\n1\n")
    expect(code.button("Mode: Ask")).to_be_visible()

    code.button("Folder").click()
    code.pick("web")
    expect(code.button("Folder")).to_have_text("web")
    code.send("Write", [calls("write_file", path="new.txt", content="x\n"), says("Done.")])
    expect(code.question).to_be_visible()
    code.button("Folder").click()
    code.pick("api")
    expect(code.question).to_be_hidden()
    code.button("1 question in another folder").click()
    expect(code.question).to_be_focused()  # Or it would take the focus from the typing below.
    code.proposal.get_by_text("x", exact=True).click()
    code.press("End")
    code.type(" typed")
    expect(code.button("Accept as edited")).to_be_visible()

    code.page.on("dialog", lambda dialog: dialog.accept())
    with code.page.expect_event("load", timeout=STARTING_MS):
        code.command("Developer: Reload Window")
    expect(code.verdicts.first).to_contain_text("Needs approval", timeout=STARTING_MS)
    expect(code.question).to_be_visible()
    expect(code.page.locator(".tab", has_text="new.txt (new file)")).to_have_count(1)
    expect(code.page.locator(".tab", has_text="new.txt")).to_have_count(1)
    code.screenshot("folders")
    expect(code.proposal).to_contain_text("x typed")
    code.button("Accept as edited").click()
    code.verdict(2)
    expect(code.page.locator(".tab", has_text="new.txt")).to_have_count(0)
    assert code.text_on_disk("web/new.txt") == "x typed\n"
    assert code.text_on_disk("api/new.txt") is None
