"""A project is a repository: what it sets holds in its subfolders and worktrees."""

import json

import pytest

from acp_server.config.grants import Grants, load_grants, project_id, update_grants
from acp_server.core.repository import main_checkout, project_root
from acp_server.features.memory import adopt, read_notes
from tests.rig import calls, says

GUARD = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "sh scripts/guard.sh"}]}]}
MONOREPO = {
    ".claude/settings.json": json.dumps(
        {"permissions": {"deny": ["Read(/apps/shop/keys.txt)"]}, "hooks": GUARD}
    ),
    ".acp-agent/config.toml": 'permissions.deny = ["Edit(apps/*/made.py)"]',
    ".claude/skills/deploy/SKILL.md": "---\ndescription: Ships it\n---\nShip.",
    "scripts/guard.sh": 'echo "$CLAUDE_PROJECT_DIR" > ran.txt',
    "apps/shop/keys.txt": "hunter2",
    "AGENTS.md": "Main branch's words.",
}


async def test_the_roots_rules_hooks_and_skills_hold_in_a_subfolder(scenario, project):
    project.write(MONOREPO)
    project.commit()
    top, project.root = project.root, project.root / "apps/shop"
    run = await scenario(
        mode="full",
        prompt="Go",
        model=[
            calls("read_file", path="keys.txt"),
            calls("write_file", path="made.py", content=""),
            calls("shell", command="true"),
            says("Done."),
        ],
        permissions=["allow_always"],
    )

    read, written, _ = run.model.tool_results
    assert "Read(/apps/shop/keys.txt) in ../../.claude/settings.json" in read
    assert "Edit(apps/*/made.py)" in written
    assert (top / "ran.txt").read_text() == f"{top}\n"
    assert "Ships it" in run.model.last_request.system


async def test_a_worktree_has_the_grants_and_memory_but_its_own_instructions(scenario, project):
    project.write(MONOREPO)
    project.commit()
    touch = [calls("shell", command="touch a"), says("Done.")]
    first = await scenario(prompt="Go", model=touch, permissions=["allow_always"] * 2)
    await first.prompt("/memory add Use tabs")

    project.git("worktree", "add", "-q", ".trees/other")
    project.root /= ".trees/other"
    run = await scenario(files={"AGENTS.md": "Other branch's words."}, prompt="Go", model=touch)

    system = run.model.last_request.system
    assert not run.questions
    assert {"a", "ran.txt"} <= set(run.files)
    assert "Use tabs" in system
    assert "Other branch's" in system
    assert "Main branch's" not in system


def test_neither_a_home_folder_nor_a_false_worktree_joins_a_project(project, monkeypatch):
    project.write({"a": ""})
    project.commit()
    project.git("worktree", "add", "-q", "real")
    project.write({"false/.git": (project.root / "real/.git").read_text()})

    assert main_checkout(project.root / "real") == project.root
    assert main_checkout(project.root / "false") == project.root / "false"
    assert project_root(project.root / "notes") == project.root
    monkeypatch.setenv("HOME", str(project.root))
    assert project_root(project.root / "notes") == project.root / "notes"


@pytest.mark.parametrize("opened", ["apps/shop", "tree/apps/shop"])
def test_grants_that_were_stored_for_one_folder_are_still_found(project, monkeypatch, opened):
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    project.write(MONOREPO)
    project.commit()
    project.git("worktree", "add", "-q", "tree")
    folder = project.root / opened
    file = project.home / "projects" / project_id(folder) / "grants.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps({"trusted": {"k": "d"}, "allow": ["Edit(/a)", "Read(//b)"]}))
    allow = ("Edit(/apps/shop/a)", "Read(//b)")

    assert load_grants(folder) == Grants(trusted={"k": "d"}, allow=allow)
    update_grants(folder, lambda old: Grants(allow=old.allow[:1]))
    assert load_grants(folder).allow == load_grants(project.root).allow == allow[:1]


def test_notes_that_were_stored_for_one_folder_join_the_projects(tmp_path):
    older, shared = tmp_path / "shop.md", tmp_path / "all.md"
    older.write_text("- Use tabs\n")
    shared.write_text("- Run make\n")

    adopt(older, shared)

    assert read_notes(shared) == ["- Run make", "- Use tabs"]
