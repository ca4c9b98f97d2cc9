"""A survey that goes without git finds what one with git would."""

import pytest

from acp_server.snapshots import Snapshots, surveys
from acp_server.snapshots.comparing import compare


@pytest.mark.parametrize("looks_at_each", [0, 3000])
async def test_each_change_is_found_once(project, monkeypatch, looks_at_each):
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    monkeypatch.setattr(surveys, "MOST_RECHECKED", looks_at_each)
    project.prepare(files={".gitignore": "data\n", "d/a": "0", "d/b": "0", "data": "0"}, git=True)
    snapshots = Snapshots(project.root)
    surveyor = surveys.Surveyor(snapshots)
    before, content = await surveyor.take([]), project.files

    steps = [("d/a", "1"), ("d/a", "0"), ("d/b", "1"), ("data", "1"), ("d/c", "1"), ("d/c", None)]
    for number, (name, text) in enumerate(steps * 3):
        project.write({name: text})
        after = await surveyor.take([], after_command=number % 4 == 0)
        found = (await compare(snapshots, before, after)).files
        now = {d.path: d.after and (await snapshots.read(d.after)).decode() for d in found}
        assert now == ({} if content.get(name) == text else {name: text})
        before, content = after, project.files


@pytest.mark.parametrize("made", [{}, {"new": "0"}])
async def test_a_scripts_change_of_permissions_is_found_among_many_files(
    project, monkeypatch, made
):
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    project.prepare(files={f"d{n // 100}/{n}": "0" for n in range(400)}, git=True)
    snapshots = Snapshots(project.root)
    surveyor = surveys.Surveyor(snapshots)
    await surveyor.take([])
    before = await surveyor.take([])

    (project.root / "d1/100").chmod(0o600)
    project.write(made)
    found = await compare(snapshots, before, await surveyor.take([], after_command=True))

    assert [each.path for each in found.files] == ["d1/100", *made]
