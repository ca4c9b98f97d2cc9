"""A survey that goes without git finds what one with git would."""

import pytest

from acp_server.snapshots import Snapshots, surveys
from acp_server.snapshots.comparing import compare


@pytest.mark.parametrize("looks_beside_git", [0, 300])
async def test_each_change_is_found_once(project, monkeypatch, looks_beside_git):
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    monkeypatch.setattr(surveys, "MOST_RECHECKED_AFTER_GIT", looks_beside_git)
    project.prepare(files={".gitignore": "data\n", "d/a": "0", "d/b": "0", "data": "0"}, git=True)
    snapshots = Snapshots(project.root)
    surveyor = surveys.Surveyor(snapshots)
    before, content = await surveyor.take([]), project.files

    steps = [("d/a", "1"), ("d/a", "0"), ("d/b", "1"), ("data", "1"), ("d/c", "1"), ("d/c", None)]
    for number, (name, text) in enumerate(steps * 3):
        project.write({name: text})
        after = await surveyor.take([], reuse=number % 4 != 0)
        found = (await compare(snapshots, before, after)).files
        now = {d.path: d.after and (await snapshots.read(d.after)).decode() for d in found}
        assert now == ({} if content.get(name) == text else {name: text})
        before, content = after, project.files
