import io
import tarfile

import pytest

from acp_server.processes.git import GitError
from acp_server.processes.history import GitHistory


@pytest.fixture
def first(project):
    project.write({"a.txt": "one\n", "src/b c.txt": "b\n"})
    project.commit()
    first = project.git("rev-parse", "HEAD").strip()
    project.git("branch", "base")
    project.git("mv", "src/b c.txt", "src/M")
    project.write({"a.txt": "two\n"})
    project.git("commit", "-qam", "Fix a")
    project.git("commit", "-q", "--allow-empty", "--allow-empty-message", "-m", "")
    return first


async def test_commits_and_their_files_are_read_from_any_folder(project, first, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(project.root / "missing"))
    history = await GitHistory.open(project.root / "src")

    empty, fix = await history.commits("HEAD", 2)

    assert history.root == project.root.resolve()
    assert (empty.subject, empty.changes) == ("", {})
    assert (fix.subject, fix.changes) == ("Fix a", {"a.txt": "M", "src/M": "A", "src/b c.txt": "D"})
    assert await history.merge_base("base") == await history.resolve(first[:8]) == first
    assert await history.read(f"{fix.id}^", "a.txt") == b"one\n"


@pytest.mark.parametrize("ref", ["nowhere", "--all", "^HEAD", "base..HEAD"])
async def test_what_names_no_commit_is_refused(project, first, ref):
    history = await GitHistory.open(project.root)

    with pytest.raises(GitError, match="branch, tag or commit"):
        await history.resolve(ref)


async def test_the_repositorys_settings_run_nothing(project, first, tmp_path):
    mark = tmp_path / "ran"
    (project.root / ".git/info").mkdir(exist_ok=True)
    (project.root / ".git/info/attributes").write_text("* filter=x diff=x\n")
    for name in ("filter.x.smudge", "diff.x.textconv", "diff.external", "core.fsmonitor"):
        project.git("config", name, f"touch {mark}; cat")
    history = await GitHistory.open(project.root)

    await history.commits("HEAD", 5)
    with tarfile.open(fileobj=io.BytesIO(await history.archive("HEAD"))) as archive:
        assert archive.extractfile("a.txt").read() == await history.read("HEAD", "a.txt")

    assert not mark.exists()
    project.git("archive", "-o", str(tmp_path / "plain.tar"), "HEAD")
    assert mark.exists()  # Plain git does run the filter.
