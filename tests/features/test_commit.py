"""`/commit`."""

from itertools import pairwise

import pytest

from acp_server.features.commit.contents import agents_part
from acp_server.snapshots.versions import Collision, Step, Version
from tests.rig import HOLD, calls, choose, says

APP = "a = 1\nb = 2\nc = 3\nd = 4\ne = 5\n"
EDIT = calls("edit_file", path="app.txt", old_text="a = 1", new_text="a = 9")
NEW = calls("write_file", path="new file.txt", content="new\n")


async def edited(scenario, project, before=lambda: None):
    run = await scenario(files={"app.txt": APP, "mine.txt": "mine\n"}, git=True, mode="auto")
    before()
    await run.prompt("Change a", model=[EDIT + NEW, says("Done.")])
    return run


def hook(project, lines):
    project.write({".git/hooks/pre-commit": f"#!/bin/sh\n{lines}\n"})
    (script := project.root / ".git/hooks/pre-commit").chmod(0o755)
    return script


async def test_only_the_agents_lines_go_in_and_the_users_index_stays(scenario, project):
    def users_work():
        project.git("commit", "--allow-empty", "-m", "feat(app): house style")
        project.write({"app.txt": APP.replace("3", "33"), "mine.txt": "staged\n"})
        project.git("add", ".")
        project.write({"app.txt": APP.replace("3", "33").replace("5", "55")})

    run = await edited(scenario, project, users_work)
    files = run.files
    drafts = {"commit": [says("Long"), says("```\nfeat(app): set a\n```")]}
    run.start("/commit", model=drafts, permissions=[choose("reject_once", feedback="Short"), HOLD])
    await run.until(lambda: len(run.questions) == 2)
    shown = str(run.questions[1].params)
    assert ("+a = 9" in shown, "33" in shown.partition("```diff")[2][:200]) == (True, False)
    assert "Latest verdict: unverified" in shown
    asked = run.model.requests_for("commit")[-1].text
    assert ("house style" in asked, "Short" in asked) == (True, True)
    await run.editor.quit()

    run = await scenario(load=run.id, mode="auto", permissions=["allow_once"])
    await run.until(lambda: run.outcome == "no_changes")
    assert run.verdict["commits"][0].endswith(" feat(app): set a")
    assert project.git("show", "HEAD:app.txt").strip() == APP.replace("1", "9").strip()
    assert (
        project.git("show", ":app.txt").split() == APP.replace("1", "9").replace("3", "33").split()
    )
    assert project.git("status", "--porcelain").splitlines() == ["MM app.txt", "M  mine.txt"]
    assert run.files == files
    await run.prompt("/commit")
    assert "nothing of the agent's" in run.text


async def test_a_failing_hook_is_shown_and_changes_nothing(scenario, project):
    run = await edited(scenario, project)
    script = hook(project, "echo Refusing $(git diff --cached --name-only); exit 1")
    before = project.git("ls-files", "-s"), project.git("rev-parse", "HEAD")

    await run.prompt("/commit --message 'Set a'", permissions=["allow_once"])

    assert (run.outcome, "Refusing app.txt new file.txt" in run.text) == ("failed", True)
    assert (project.git("ls-files", "-s"), project.git("rev-parse", "HEAD")) == before

    def save_meanwhile(_):
        project.write({"late.txt": "late\n"})
        return "allow_once"

    script.unlink()
    await run.prompt("/commit --all --message All", permissions=[save_meanwhile, "allow_once"])
    assert "late.txt" in str(run.questions[1].params)
    assert project.git("status", "--porcelain") == ""


def version(letters):
    return None if letters is None else Version("".join(f"{c}\n" for c in letters).encode())


@pytest.mark.parametrize(
    ("states", "head", "now", "committed"),
    [
        (["abc", "Abc"], "abc", "AbC", "Abc"),  # The user's later edit stays out.
        (["abc", "Abc", "Xbc"], "Abc", "XbC", "Xbc"),  # The first step was committed by hand.
        (["abc", "Abc"], "Abc", "AbC", "Abc"),  # All of it was.
        ([None, "abc"], None, "abc", "abc"),
        (["abc", None], "abc", None, None),
        (["Ubc", "Abc"], "abc", "Abc", Collision),  # The agent edited the user's own new line.
        (["abc", "Abc"], None, "Abc", Collision),  # A file that the user has never committed.
        (["abcd", "abc"], None, "abc", Collision),
    ],
)
def test_the_agents_part_of_a_file(states, head, now, committed):
    steps = [Step(version(a), version(b)) for a, b in pairwise(states)]
    if committed is Collision:
        with pytest.raises(Collision):
            agents_part(steps, version(head), version(now))
    else:
        assert agents_part(steps, version(head), version(now)) == version(committed)


async def test_a_first_commit_from_a_subfolder_takes_what_a_hook_stages(cli, project):
    project.write({"sub/mine.txt": "mine\n"})
    project.git("init", "-q")
    for setting in (("user.name", "A"), ("user.email", "a@example.invalid")):
        project.git("config", *setting)
    project.git("add", ".")
    hook(project, "echo 'echo tidy' > sub/run; git add sub/run")
    script = [calls("shell", command="echo x > run; chmod +x run"), says("Done.")]
    here = {"cwd": project.root / "sub", "mode": "auto"}
    done = await cli("run", "Add it", "--output", "json", model=script, **here)
    session = done.json["session_id"]

    assert (await cli("resume", session, "/commit --message One", **here)).code == 3
    done = await cli("resume", session, "--approve", **here)

    assert "a hook changed files" in done.stdout
    assert (
        project.git("ls-tree", "-r", "--format=%(objectmode) %(path)", "HEAD") == "100755 sub/run\n"
    )
    assert project.git("status", "--porcelain") == "A  sub/mine.txt\n"


async def test_a_kill_during_a_hook_leaves_the_repository_as_it_was(scenario, project):
    run = await edited(scenario, project)
    hook(project, "echo Waiting; sleep 600")
    before = project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")
    run.start("/commit --message One", permissions=["allow_once"])
    await run.until(lambda: "Waiting" in str(run.updates))

    await run.editor.kill()

    assert (project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")) == before
    assert list(project.root.glob(".git/**/*.lock")) == []


async def test_staging_the_agents_work_leaves_no_older_version_staged(scenario, project):
    run = await edited(scenario, project)
    project.git("add", "app.txt")
    project.git("add", "--intent-to-add", "new file.txt")
    again = calls("edit_file", path="app.txt", old_text="a = 9", new_text="a = 8")
    await run.prompt("Again", model=[again, says("Done.")])

    await run.prompt("/commit --message One", permissions=["allow_once"])
    assert (run.outcome, project.git("status", "--porcelain")) == ("no_changes", "")

    project.write({"mine.txt": "staged\n"})
    project.git("add", "mine.txt")
    project.write({"mine.txt": "later\n", "other.txt": "other\n"})
    await run.prompt("/commit --with mine.txt --message Two", permissions=["allow_once"])
    assert "stays staged, and would undo part of this commit" in str(run.questions[-1].params)
    versions = [project.git("show", f"{ref}:mine.txt") for ref in ("HEAD", "")]
    assert versions == ["later\n", "staged\n"]
    assert project.git("status", "--porcelain") == "MM mine.txt\n?? other.txt\n"
