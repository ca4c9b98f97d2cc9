"""Has the real agent leave its stored files, and keeps them. `scripts/record-release` runs it."""

import asyncio
import json
import shutil
from pathlib import Path

from acp_server import __version__
from tests.models.support import PIXEL
from tests.rig import ScriptedModel, calls, error, messages, says, thinks
from tests.rig.project import Project
from tests.rig.scenario import Scenario

PLACE = Path("/srv")  # Trust and memory go by the project's path, so it is always the same.
FILES = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": (
        "import unittest\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n"
        "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n"
    ),
    "old.txt": "Déjà vu\r\n",
    ".acp-agent/config.toml": "max_steps = 99\n",
}
SETTINGS = """\
version = 1
model = "work/big-coder"
mode = "ask"
profile = "full"
context_window = 100000
check = "python -m unittest"
mcp_wait = 2
checks = { run = "full", budget = 90, timeout = 300, retries = 1 }
undo = { days = 7, megabytes = 500 }
guards = { shortened_prompt = false, retries = 3 }
web = { search = "off", private_hosts = ["*.test"] }

[permissions]
allow = ["Bash(make *)"]
ask = ["Edit(deploy/**)"]
deny = ["Read(.env)"]

[sandbox]
backend = "none"
hidden = ["~/diary"]
max_processes = 500

[providers.work]
base_url = "https://llm.invalid/v1"
api = "responses"
api_key_env = "WORK_KEY"
headers = { X-Team = "tools" }

[models."work/big-coder"]
reasoning = "high"
max_output = 4000
price = { input = 1.5, output = 6, cache_read = 0.25 }
extra_body = { top_k = 20 }

[mcp_servers.tracker]
command = "tracker"
args = ["--stdio"]
enabled = false

[language_servers.zig]
command = ["zls"]
languages = { ".zig" = "zig" }
"""
DIGESTS = "digests"  # The folder of a second project and home, whose state is found by digests.
LEFT_OUT = shutil.ignore_patterns("__pycache__", "*.lock", "*.log", "cache", "pruned")


def todo(status):
    return calls("todo", items=[{"text": "Mend add", "status": status}])


def write(name):
    return calls("write_file", path=name, content="Hello\n")


async def work(scenario):
    run = await scenario(files=FILES, settings=SETTINGS)
    await run.prompt(
        [
            "Make test_add pass",
            {"type": "image", "mimeType": PIXEL.mime_type, "data": PIXEL.base64},
            {"type": "resource", "resource": {"uri": "file:///srv/hint.txt", "text": "A sign?"}},
        ],
        model=[
            thinks("Look first.") + todo("in_progress") + calls("read_file", path="calc.py"),
            calls("subagent", prompt="Find the callers of add"),
            calls("grep", pattern="add"),
            says("Only the test calls it."),
            calls("edit_file", path="calc.py", old_text="a - b", new_text="a + b"),
            says("Nearly there."),
            todo("completed"),
            says("Mended ✓"),
        ],
        permissions="allow_always",
    )
    await run.prompt("/memory add Deploy with make ship")
    await run.prompt("/memory add --user I like short names")
    await run.set("reasoning", "low")
    await run.prompt("A detour", model=[write("detour.txt"), says("Took it.")])
    await run.prompt("/undo")
    await run.prompt("/redo")
    await run.prompt("/rewind 2")
    await run.prompt("/compact", model={"summary": [says("We mended add.")]})
    await run.prompt("Tidy up", model=[calls("shell", command="rm old.txt"), says("Tidied.")])
    await run.prompt("Ship", model=[write("deploy/plan.txt")], permissions=lambda _: error())
    await run.editor.quit()


def mark(name):
    return str(PLACE / DIGESTS / f"{name}.ran")


def hooks(event, matcher="", **handler):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", **handler}]}]}


def extension_files():
    """Each hook and server leaves a mark when it runs."""
    plain = hooks("Stop", command=f"touch {mark('plain')}")
    narrow = {"command": "touch", "args": [mark("narrow")], "if": "Edit(*.py)", "timeout": 30}
    plugin = hooks("Stop", command=f"touch {mark('plugin')} # Déjà vu")
    skill = hooks("Stop", command=f"touch {mark('skill')}")
    server = {"command": "touch", "args": [mark("server")], "env": {"PORT": 1}}
    return {
        ".claude/settings.json": json.dumps(
            {"hooks": plain | hooks("PostToolUse", "Edit|Write", **narrow)}
        ),
        ".claude/skills/ship/SKILL.md": (
            f"---\ndescription: Ships\nhooks: {json.dumps(skill)}\n---\nShip it.\n"
        ),
        ".acp-agent/config.toml": 'plugins = ["kit"]\n',
        "kit/.claude-plugin/plugin.json": '{"name": "kit"}',
        "kit/hooks/hooks.json": json.dumps({"hooks": plugin}),
        ".mcp.json": json.dumps({"mcpServers": {"tracker": server}}),
    }


async def trust_and_park(scenario):
    """Trusts all, then parks on an edit that a guard refused once and knows again by its digest."""
    files = extension_files() | {"calc.py": FILES["calc.py"]}
    run = await scenario(files=files, settings='mode = "ask"\n[sandbox]\nbackend = "none"\n')
    await run.prompt("Hello", model=[says("Hello.")], permissions="allow_always")
    edit = {"path": "calc.py", "old_text": "a - b", "new_text": "(a + b  # Déjà vu"}
    twice = [calls("edit_file", **edit), calls("edit_file", **edit)]
    await run.prompt("/ship", model=twice, permissions=lambda _: error())
    await run.editor.quit()


async def record(story, folder=""):
    target = Path(__file__).with_name(__version__) / folder
    with ScriptedModel(wire=messages) as model:
        project = Project(PLACE / folder, model)
        project.env["ACP_AGENT_API"] = "messages"
        scenario = Scenario(project)
        async with scenario.cleanup:
            await story(scenario)
    for repository in project.home.glob("snapshots/*/*/git"):  # It can be made again.
        shutil.rmtree(repository.parent)
    for kept in (project.home, project.root):
        shutil.copytree(kept, target / kept.name, ignore=LEFT_OUT)


async def main():
    await record(work)
    await record(trust_and_park, DIGESTS)


if __name__ == "__main__":
    asyncio.run(main())
