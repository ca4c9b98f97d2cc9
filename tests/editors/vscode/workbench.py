"""Real VS Code in a real browser, with the packaged extension installed, as a user drives it."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psutil
from playwright.sync_api import TimeoutError as PageTimeout
from playwright.sync_api import expect, sync_playwright

from tests.rig.model import ScriptedModel
from tests.rig.project import Project
from tests.rig.support import ROOT

EXTENSION = ROOT / "editor-clients/vscode"
CODE_SERVER = os.environ.get("ACP_AGENT_TEST_CODE_SERVER", "code-server")
CHROMIUM = os.environ.get("ACP_AGENT_TEST_CHROMIUM", "chromium")
SCREENSHOTS = os.environ.get("ACP_AGENT_TEST_SCREENSHOTS")
PATIENCE = 60  # Seconds until a wait counts as a hang.
STARTING_MS = 120_000
THEMES = {"light": "vs", "dark": "vs-dark"}

SETTINGS = {
    "acp-agent.readingTime": 0,
    "chat.disableAIFeatures": True,
    "editor.cursorBlinking": "solid",  # Whatever moves is drawn in software, all the time.
    "editor.minimap.enabled": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "security.workspace.trust.enabled": False,
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
    "terminal.integrated.gpuAcceleration": "off",  # So that its text can be read.
    "window.autoDetectColorScheme": True,
    "window.dialogStyle": "custom",
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
}
KEYS = [{"key": "f7", "command": "workbench.action.revertAndCloseActiveEditor"}]
STILL = "* { animation: none !important; }"


class Window:
    def __init__(self, page, project, origin, user):
        self._user = user
        self.page, self.project, self.model, self.origin = page, project, project.model, origin
        self.chat = page.frame_locator("iframe.webview.ready").frame_locator("#active-frame")
        self.composer = self.chat.get_by_label("Message", exact=True)
        self.question = self.chat.locator(".question")
        self.note = self.question.get_by_label("Note for the model")
        self.text = page.locator(".editor-instance .view-lines")
        self.verdicts = self.chat.locator(".verdict")
        self.problem = self.chat.locator(".problem")
        self.status = page.locator('[id="acp-agent.acp-agent.status"]')
        self.tab = page.locator(".tab.active")
        self.diff = page.locator(".monaco-diff-editor")
        self.proposal = self.diff.locator(".editor.modified")
        self.picker = page.locator(".quick-input-widget")
        self.press, self.type = page.keyboard.press, page.keyboard.insert_text

    def configure(self, changes):
        """Give the user's settings these differences from the usual ones."""
        (self._user / "settings.json").write_text(json.dumps(SETTINGS | changes))

    def visit(self, **query):
        ((name, path),) = query.items()
        self.page.goto(f"{self.origin}/?{name}={quote(str(path))}", timeout=STARTING_MS)
        self.status.click(timeout=STARTING_MS)
        expect(self.chat.locator(".composer, .problem").first).to_be_visible(timeout=STARTING_MS)
        self.page.add_style_tag(content=STILL)

    def command(self, title):
        self._quick_open(title, f">{title}")

    def pick(self, text, typed=None, timeout=None):
        self.picker.locator("input[type=text]").fill(typed or text, timeout=timeout)
        self.picker.locator(".monaco-list-row", has_text=text).first.click(timeout=timeout)

    def _quick_open(self, text, typed):
        """An editor that is still opening takes the focus, which closes the list."""

        def picked():
            if not self.picker.is_visible():
                self.page.locator(".command-center-center").click()
            with suppress(PageTimeout):
                self.pick(text, typed, timeout=10_000)
                return True

        self.until(picked)

    def open(self, name):
        self._quick_open(name, str(self.project.root / name))
        expect(self.tab).to_contain_text(name)
        expect(self.page.locator(".editor-instance .monaco-editor.focused")).to_be_visible()

    def send(self, text, model=()):
        self.model.script(list(model))
        self.composer.fill(text)
        self.composer.press("Enter")

    def button(self, name):
        return self.chat.get_by_role("button", name=name, exact=True)

    def title_action(self, name):
        return self.page.locator(".editor-actions").get_by_role("button", name=name)

    def read_question(self):
        """Wait until a key or the title bar may answer the question."""
        expect(self.question).to_have_attribute("data-seen", "true")

    def new_session(self):
        self.page.locator(".part.sidebar").get_by_role("button", name="New Session").click()
        expect(self.chat.locator(".welcome")).to_be_visible()

    def verdict(self, number=1):
        """Wait for the end of the session's turn with this number."""
        expect(self.verdicts).to_have_count(number)
        expect(self.button("Stop")).to_be_hidden()
        return self.verdicts.last

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"Never came true: {condition}"
            self.page.wait_for_timeout(50)

    def text_on_disk(self, name):
        return self.project.files.get(name)

    def daemons(self):
        """The agents that this window has started."""
        return [
            process
            for process in psutil.Process().children(recursive=True)
            if _arguments(process)[-2:] == ["acp_server", "--stdio"]
        ]

    def screenshot(self, name):
        for theme, css_class in THEMES.items() if SCREENSHOTS else ():
            self.page.mouse.move(900, 700)
            self.page.emulate_media(color_scheme=theme)
            expect(self.page.locator(f".monaco-workbench.{css_class}")).to_be_visible()
            expect(self.chat.locator(f"body.vscode-{theme}")).to_be_visible()
            self.page.screenshot(path=Path(SCREENSHOTS, f"vscode-{name}-{theme}.png"))


def _arguments(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


@contextmanager
def workbench(folder):
    """A window that has opened nothing yet. Its browser can reach loopback only."""
    expect.set_options(timeout=PATIENCE * 1000)
    with ExitStack() as stack:
        project = Project(folder, stack.enter_context(ScriptedModel()))
        origin = stack.enter_context(_code_server(project, folder))
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=shutil.which(CHROMIUM),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"],
        )
        stack.callback(browser.close)
        page = browser.new_page(
            viewport={"width": 1400, "height": 780}, color_scheme="dark", reduced_motion="reduce"
        )
        page.set_default_timeout(PATIENCE * 1000)
        yield Window(page, project, origin, folder / "code/User")


@contextmanager
def _code_server(project, folder):
    package = EXTENSION / "acp-agent.vsix"
    built = package.stat().st_mtime if package.exists() else 0
    stale = any(path.stat().st_mtime > built for path in (EXTENSION / "src").rglob("*"))
    assert not stale, f"Run `npm ci && npm run package` in {EXTENSION} first."
    data, log = folder / "code", folder / "code-server.log"
    (data / "User").mkdir(parents=True)
    (data / "User/settings.json").write_text(json.dumps(SETTINGS))
    (data / "User/keybindings.json").write_text(json.dumps(KEYS))
    program = Path(shutil.which(CODE_SERVER))
    env = project.environment({"EXTENSIONS_GALLERY": "{}"})
    env["PATH"] = f"{program.parent}{os.pathsep}{env['PATH']}"  # It needs its own Node.js.
    # VS Code takes the environment of a login shell, for which /etc/profile resets PATH.
    project.write({"~/.profile": f"export PATH={shlex.quote(env['PATH'])}\n"})
    command = [program, "--user-data-dir", data, "--extensions-dir", data / "extensions"]
    subprocess.run([*command, "--install-extension", package], env=env, check=True)
    command += ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-telemetry"]
    command += ["--disable-update-check", "--disable-proxy"]
    with log.open("w") as output:
        server = subprocess.Popen(
            command, env=env, stdout=output, stderr=output, start_new_session=True
        )
    try:
        while not (found := re.search(r"listening on (http://127\.0\.0\.1:\d+)", log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.05)
        yield found[1]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
