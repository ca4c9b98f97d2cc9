"""`--worktree`."""

import subprocess
import sys
from pathlib import Path

from acp_server.features.worktree.environment import furnish
from tests.rig import calls, says

FILES = {"src/lib.py": "where = 'main'\n", ".gitignore": ".env\nnode_modules\n"}


async def test_a_worktree_imports_its_own_code_and_is_kept_with_its_work(cli, project):
    empty = await cli(
        "ask", "--worktree", "What is here?", files=FILES, git=True, model=says("No.")
    )
    assert "has been removed" in empty.stderr
    assert (project.git("branch", "--list", "acp/*"), empty.code) == ("", 0)

    root = project.root
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    next(root.glob(".venv/lib/*/site-packages")).joinpath("lib.pth").write_text(f"{root}/src\n")
    project.write({".env": "KEY=1\n", "node_modules/left/index.js": "1\n"})
    look = "python -Bc 'import lib; print(lib.where)'; cat .env node_modules/left/*; git status -s"
    edit = calls("edit_file", path="src/lib.py", old_text="main", new_text="own")
    script = [edit, calls("shell", command=look), says("Done.")]
    done = await cli("run", "--worktree", "one", "Change it", mode="auto", model=script)

    assert project.model.last_tool_result.startswith("own\nKEY=1\n1\n M src/lib.py\n[Exit code 0]")
    assert "git merge acp/one" in done.stderr
    assert (root / "src/lib.py").read_text() == FILES["src/lib.py"]
    await cli(
        "ask", "--worktree", "one", "Again", model=[calls("grep", pattern="own"), says("Yes")]
    )
    assert "src/lib.py" in project.model.last_tool_result


async def test_a_change_to_an_ignored_file_is_work_too(cli):
    script = [calls("write_file", path=".env", content="KEY=2\n"), says("Done.")]
    done = await cli(
        "--worktree", "run", "Set it", files=FILES, git=True, mode="full", model=script
    )
    assert "The worktree is kept" in done.stderr


def test_nothing_is_rewritten_through_a_link_to_the_users_files(tmp_path):
    origin, top = tmp_path / "app", tmp_path / "tree"
    (scripts := origin / "web/node_modules/.bin").mkdir(parents=True)
    (scripts / "tool").write_text(text := f"NODE_PATH={origin}/web/node_modules")
    (origin / "node_modules").symlink_to(scripts.parent)

    furnish(origin, top, Path(), ["node_modules", "web/node_modules"], [])

    assert (scripts / "tool").read_text() == text
    assert str(top) in (top / "web/node_modules/.bin/tool").read_text()
