import json
import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import anyio
import psutil
import pytest

from acp_server.config.settings import LanguageServerSettings
from acp_server.core.effects import Change
from acp_server.features.language_servers import diagnostics
from acp_server.features.language_servers.findings import ServerError, added_errors
from acp_server.features.language_servers.installed import find_installed
from acp_server.features.language_servers.servers import LanguageServers
from acp_server.processes.running import Launch
from acp_server.sandbox import sandbox_support
from tests.rig import calls, eventually, is_running, needs, says

PYTHON = {
    "lib.py": "def double(n: int) -> int:\n    return n * 2\n",
    "app.py": 'from lib import double\n\nold: int = "wrong"\nx = "😀", double(1)\n',
}
TYPESCRIPT = {
    "lib.ts": "export function double(n: number): number {\n  return n * 2;\n}\n",
    "app.ts": 'import { double } from "./lib";\n\nconst old: number = "wrong";\n'
    'let x = ["😀", double(1)];\n',
    "tsconfig.json": "{}",
}
GO = {
    "lib.go": "package main; func double(n int) int {\n\treturn n * 2\n}\n",
    "app.go": 'package main\n\nvar old int = "wrong"\nvar x, y = "😀", double(1)\nfunc main() {}\n',
    "go.mod": "module app\n",
}


def edit(path, old, new):
    return calls("edit_file", path=path, old_text=old, new_text=new)


@pytest.mark.parametrize(
    ("name", "files"),
    [
        pytest.param("ty", PYTHON, marks=needs("ty")),
        pytest.param("pyright", PYTHON, marks=needs("pyright-langserver")),
        pytest.param("tsc", TYPESCRIPT, marks=needs("tsc")),
        pytest.param("typescript", TYPESCRIPT, marks=needs("typescript-language-server")),
        pytest.param("tsserver", TYPESCRIPT, marks=needs("tsserver")),
        pytest.param("gopls", GO, marks=needs("gopls")),
    ],
)
async def test_a_real_server_reports_added_errors_and_finds_symbols(
    scenario, tmp_path, name, files
):
    if name == "tsc" and all(each.name != name for each in find_installed(tmp_path, {}, True)):
        pytest.skip("needs TypeScript 7")
    lib, app = list(files)[:2]

    run = await scenario(
        files=files,
        settings=f'checks.run = "off"\n[language_servers.{name}]',
        env={"GOPROXY": "off", "GOFLAGS": "-modcacherw"},
        mode="full",
        prompt="Go",
        model=[
            calls("find_definition", path=app, symbol="double", line=5),
            calls("find_references", path=lib, symbol="double"),
            edit(app, "double(1)", 'double("one")'),
            edit(app, 'double("one")', "double(2)"),
            edit(lib, "double(", "twice("),
            says("Done."),
        ],
    )

    definition, references, broke, mended, renamed = run.model.tool_results[:5]
    assert definition == f"{lib}:1: {files[lib].splitlines()[0]}"
    assert f"{app}:4: " in references
    assert f"added 1 error ({name}):\n{app}:4: " in broke and f"{app}:3" not in broke
    assert mended == f"Edited {app}."
    assert f"\n{app}:" in renamed and f"{app}:3" not in renamed


@needs("ty")
async def test_a_server_starts_late_sees_commands_and_restarts(scenario):
    run = await scenario(
        files=PYTHON,
        settings="[language_servers.ty]",
        mode="full",
        prompt="Look",
        model=[calls("read_file", path="app.py"), says("Seen.")],
    )

    def servers():
        children = psutil.Process(run.editor.process.pid).children()
        return [child.pid for child in children if child.name() == "ty"]

    assert not servers()
    script = [
        edit("app.py", "double(1)", "double(2)"),
        calls("shell", command="echo 'def half(): ...' >> lib.py"),
        edit("app.py", "import double", "import double, half"),
    ]
    await run.prompt("Edit", model=[*script, says("Done.")])
    assert run.model.tool_results[3] == "Edited app.py."

    os.kill(servers()[0], signal.SIGKILL)
    await run.until(lambda: "will restart when needed" in "".join(run.notices))
    await run.prompt("Edit", model=[edit("app.py", "double(2)", "nothing"), says("Done.")])
    assert "added 1 error" in run.model.tool_results[4]
    (pid,) = servers()
    await run.editor.kill()
    await eventually(lambda: not is_running(pid))


@needs("ty")
async def test_a_server_that_was_slow_to_load_checks_later_edits(tmp_path, monkeypatch):
    monkeypatch.setattr(diagnostics, "PATIENCE", 0)
    monkeypatch.setattr(diagnostics, "BRIEF_PATIENCE", 90)
    (file := tmp_path / "a.py").write_text("nothing\n")
    call = SimpleNamespace(
        intent=SimpleNamespace(effects=()),
        applied=[Change(str(file), "", "nothing\n")],
        workspace=SimpleNamespace(label=str),
        reads_freely=bool,
        notes=[],
    )
    launch = Launch(("ty", "server"), tmp_path, dict(os.environ))
    async with anyio.create_task_group() as tasks:
        servers = LanguageServers(tmp_path, tasks, warn=None)
        servers.offer(find_installed(tmp_path, {"ty": LanguageServerSettings()}, search=False))
        hook = diagnostics.AddedErrors(diagnostics.ServerFinder(servers, lambda _: lambda: launch))
        for _ in range(3):
            await hook.after(call, None)
        tasks.cancel_scope.cancel()

    assert all("did not check" in note for note in call.notes[:2])
    assert "added 1 error" in call.notes[2]


async def test_a_server_that_cannot_start_is_named_and_fails_no_edit(scenario):
    command = json.dumps(["sh", "-c", "echo no licence >&2"])
    run = await scenario(
        files={"a.x": "1"},
        settings=f'[language_servers.x]\ncommand = {command}\nlanguages = {{".x" = "x"}}',
        mode="full",
        prompt="Edit",
        model=[edit("a.x", "1", "2"), says("Done.")],
    )

    assert run.model.last_tool_result == "Edited a.x."
    assert "Language server x: it exited: no licence" in "".join(run.notices)


@needs("ty")
async def test_a_program_inside_the_project_needs_trust(scenario, project):
    project.write(
        {"node_modules/.bin/own": f"#!/bin/sh\ntouch ran\nexec {shutil.which('ty')} server"}
    )
    (project.root / "node_modules/.bin/own").chmod(0o755)
    run = await scenario(
        files=PYTHON,
        settings='[language_servers.ty]\ncommand = ["own"]',
        mode="auto",
        prompt="Edit",
        model=[edit("app.py", "double(1)", "one"), says("Done.")],
    )
    assert "ran" not in run.files and "Run /lsp to allow it" in "".join(run.notices)

    await run.prompt("/lsp", permissions=["allow_once"])
    await run.prompt("Edit", model=[edit("app.py", "one", "two"), says("Done.")])
    assert "`two`" in run.model.last_tool_result


@needs("tsserver")
@pytest.mark.skipif(sandbox_support().backend != "bubblewrap", reason="needs bubblewrap")
async def test_the_projects_own_typescript_serves_unasked_from_the_sandbox(scenario, project):
    own = "node_modules/.bin/tsserver"
    project.write({own: f'#!/bin/sh\ntouch ran\nexec {shutil.which("tsserver")} "$@"'})
    (project.root / own).chmod(0o755)
    run = await scenario(
        files=TYPESCRIPT,
        settings=f'[language_servers.tsserver]\ncommand = ["{own}"]',
        mode="auto",
        prompt="Go",
        model=[calls("find_references", path="lib.ts", symbol="double"), says("Done.")],
    )

    assert "app.ts:4: " in run.model.last_tool_result
    assert "ran" not in run.files and not run.questions


def test_installed_servers_are_found_and_can_be_turned_off(tmp_path, monkeypatch):
    for name in ("bin/ty", "bin/gopls", "bin/clangd", "project/.venv/bin/ty"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    off = {"clangd": LanguageServerSettings(enabled=False)}
    found = find_installed(tmp_path / "project", off, search=True)

    places = [(Path(f.server.command[0]).relative_to(tmp_path), f.runs_project_code) for f in found]
    assert [(str(path), runs) for path, runs in places] == [
        ("project/.venv/bin/ty", True),
        ("bin/ty", False),
        ("bin/gopls", True),
    ]


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("bad", "fine\nbad", []),
        ("bad", "bad too", []),
        ("bad", "bad new\nbad", [1]),
        ("", "bad", [1]),
    ],
)
def test_only_errors_that_were_not_there_count_as_added(old, new, lines):
    def errors(text):
        return [
            ServerError(n, "bad") for n, line in enumerate(text.split("\n"), 1) if "bad" in line
        ]

    assert [each.line for each in added_errors(errors(old), errors(new), old, new)] == lines
