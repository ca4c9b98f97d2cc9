"""Git in the sandbox: the repository can be written, but not what makes git run programs."""

import subprocess

import pytest

from acp_server.sandbox import sandbox_support
from acp_server.sandbox.repository import repository_of
from tests.rig import calls, says

pytestmark = pytest.mark.skipif(sandbox_support().backend != "bubblewrap", reason="needs bwrap")

HOOK = """#!/bin/sh
echo "hook: sandbox=$ACP_AGENT_SANDBOX"
common=$(git rev-parse --git-common-dir)
git config core.pager planted
echo planted > "$common/hooks/post-commit"
echo /elsewhere > "$common/commondir.new"
exit 0
"""


def lay_out(project, layout):
    """Returns the workspace, and the folder that holds its repository's hooks."""
    root = project.root
    project.prepare(files={"a.txt": "a\n", "pkg/a.txt": "a\n"}, git=True)
    if layout == "worktree":
        project.git("worktree", "add", "-q", root.parent / "linked")
        return root.parent / "linked", root / ".git"
    if layout == "submodule":
        project.git("clone", "-q", root, root.parent / "library")
        add = ("submodule", "add", "-q", root.parent / "library", "vendor/lib")
        project.git("-c", "protocol.file.allow=always", *add)
        return root / "vendor/lib", root / ".git/modules/vendor/lib"
    return root / "pkg" if layout == "subfolder" else root, root / ".git"


@pytest.mark.parametrize("layout", ["plain", "worktree", "submodule", "subfolder"])
async def test_everyday_git_works_after_one_prompt(scenario, project, layout):
    project.write({"~/.gitconfig": "[user]\nname = T\nemail = t@example.invalid\n"})
    workspace, common = lay_out(project, layout)
    (common / "hooks/pre-commit").write_text(HOOK)
    (common / "hooks/pre-commit").chmod(0o755)
    steps = ("git checkout -b feat/x", "echo b > a.txt; git stash", "git stash pop")
    first = await scenario(mode="auto")
    run = await first.another(cwd=workspace)

    await run.prompt(
        "Commit",
        model=[*(calls("shell", command=c) for c in (*steps, "git commit -am Done")), says("Ok")],
        permissions=["allow_always"],
    )

    assert len(run.questions) == 1
    assert "hook: sandbox=1" in run.model.last_tool_result
    log = project.git("-C", workspace, "log", "-1", "--format=%s %D")
    assert log == "Done HEAD -> feat/x\n"
    assert "planted" not in (common / "config").read_text()
    assert not (common / "hooks/post-commit").exists()


async def test_an_upstream_that_git_could_not_save_is_explained(scenario, project):
    project.prepare(files={"a.txt": ""}, git=True)
    project.git("config", "branch.autoSetupMerge", "always")
    model = [calls("shell", command="git checkout -b feat/x main"), says("Ok")]
    run = await scenario(mode="auto", prompt="Go", model=model, permissions=["allow_once"])

    assert "such as a branch's upstream, cannot be changed" in run.model.last_tool_result


async def test_a_file_that_would_redirect_git_is_taken_back(scenario, project):
    plant = "python -c \"open('.git/commondir', 'w').write('../x'); open('.git/HEAD', 'w')\""
    run = await scenario(
        files={"a.txt": ""},
        git=True,
        mode="auto",
        prompt="Go",
        model=[calls("shell", command=f"git add . && {plant}"), says("Ok")],
        permissions=["allow_once"],
    )

    assert "that was undone" in run.model.last_tool_result
    assert project.git("branch", "--show-current") == "main\n"


def test_a_git_file_cannot_open_a_repository_that_does_not_name_it(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "other"], check=True)
    (tmp_path / "work").mkdir()
    (tmp_path / "work/.git").write_text("gitdir: ../other/.git\n")
    assert repository_of(tmp_path / "work") is None
