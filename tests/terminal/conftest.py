"""The interface under Textual's pilot or in tmux, with the real daemon behind it."""

import subprocess
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from acp_server.processes.running import Launch
from acp_server.terminal.app import TerminalApp
from acp_server.terminal.client import connect
from tests.rig import eventually
from tests.rig.tmux import Tmux


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.client = pilot, pilot.app, pilot.app.client
        self.press = pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, *words):
        with suppress(AssertionError):
            await eventually(lambda: all(each in self.screen for each in words))
        assert all(each in self.screen for each in words), f"No {words} in:\n{self.screen}"

    async def sends(self, text):
        self.app.composer.put(text)
        await self.press("enter")

    async def is_asked(self, *words):
        await self.sees(*words)
        await eventually(lambda: self.app.panel and self.app.panel.has_focus_within)

    async def is_idle(self):
        await eventually(lambda: not self.client.busy and "Working" not in self.screen)


@pytest.fixture
def terminal(project, monkeypatch):
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    monkeypatch.setattr(TerminalApp, "quiet", 0)

    @asynccontextmanager
    async def opened(session=None, **setup):
        project.prepare(**setup)
        launch = Launch((*project.command, "--stdio"), project.root, project.environment())
        async with connect(launch, project.root, subprocess.DEVNULL) as client:
            await client.open(session)
            async with TerminalApp(client).run_test(size=(80, 24)) as pilot:
                yield User(pilot)
        project.model.check()

    return opened


@pytest.fixture
def shell(project):
    """Takes a command line, and the keywords of `Project.prepare`."""

    def start(line, **setup):
        project.prepare(**setup)
        terminal.open("sh", "-i", size=(80, 24))
        terminal.type(f"{line}\n")
        return terminal

    with tempfile.TemporaryDirectory() as sockets:
        terminal = Tmux(project, Path(sockets))
        yield start
        terminal.close()
    project.model.check()
