"""What any release stored, today's code opens whole. Never edit a released version's folder."""

import importlib
import json
import shutil
import tomllib
from pathlib import Path

import msgspec
import pytest

from acp_server import __version__
from acp_server.config.grants import Grants
from acp_server.config.loading import read_toml
from acp_server.config.settings import Settings
from acp_server.core.messages import Data
from acp_server.journal import codec
from acp_server.journal.entries import Line, Record
from tests.releases.record import DIGESTS, FILES, PLACE
from tests.rig import calls, eventually, says
from tests.rig.scenario import Run
from tests.rig.support import ROOT

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


def as_plain(value):
    if isinstance(value, msgspec.Struct):
        config = value.__struct_config__
        names = zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
        return {config.tag_field: config.tag, **dict(names)}
    return value


def assert_kept(stored, read, place="$"):
    """Decoding passes over unknown fields, so a renamed one would be lost without an error."""
    read = as_plain(read)
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert key in read, f"{place}.{key} is no longer read"
            assert_kept(value, read[key], f"{place}.{key}")
    elif isinstance(stored, list):
        for old, new in zip(stored, read, strict=True):
            assert_kept(old, new, f"{place}[]")
    else:
        assert stored == read, place


def record_type(kind):
    for file in (ROOT / "acp_server").rglob("*.py"):
        if f'tag="{kind}"' in file.read_text() and file.parent.name != "core":
            module = importlib.import_module(".".join(file.relative_to(ROOT).with_suffix("").parts))
            for value in vars(module).values():
                if value in Data.__subclasses__() and value.__struct_config__.tag == kind:
                    return value
    raise AssertionError(f"Nothing reads records of the kind {kind} any more")


def test_this_version_is_recorded():
    assert __version__ in [folder.name for folder in RELEASES], "Run scripts/record-release"


def test_every_field_of_the_journals_is_still_read(release):
    journals = list(release.rglob("journal.jsonl"))
    assert len(journals) == 3
    for journal in journals:
        header, *lines = journal.read_bytes().splitlines()
        assert_kept(json.loads(header), codec.decode_header(header, journal))
        for raw in lines:
            line = codec.decode(raw, Line)
            assert_kept(json.loads(raw), line)
            if isinstance(record := line.entry, Record):
                assert_kept(record.data, msgspec.convert(record.data, record_type(record.kind)))


def test_every_setting_and_grant_is_still_read(release):
    config = release / "agent-home/config.toml"
    assert_kept(tomllib.loads(config.read_text()), msgspec.convert(read_toml(config), Settings))
    first, second = release.rglob("grants.json")
    for grants in (first, second):
        assert_kept(json.loads(grants.read_bytes()), codec.decode(grants.read_bytes(), Grants))


async def test_the_session_is_replayed_answered_and_undone(release, scenario, project, mount):
    if not PLACE.is_dir():
        pytest.skip(f"needs {PLACE} to mount on")
    mount("--bind", release, PLACE)
    project.root = release / "project"
    editor = await scenario.editor(env={"ACP_AGENT_HOME": PLACE / "agent-home"})
    await editor.initialize()
    [listed] = (await editor.request("session/list"))["sessions"]
    run = Run(editor)
    run.script(model=[says("Shipped.")], permissions=["allow_once"])

    await run.open(load=listed["sessionId"], cwd=PLACE / "project")
    await run.until(lambda: "Shipped." in run.text and run.verdict["changed"])

    assert listed["title"].startswith("Make test_add pass")
    for shown in ("Look first.", "Mended ✓", "verdict: verified", "Tidied."):
        assert shown in run.transcript
    assert "Took it." not in run.transcript
    assert [notice for notice in run.notices if "zls" not in notice] == []
    assert [question.title for question in run.questions] == ["Write deploy/plan.txt"]
    for told in ("We mended add.", "Tidied.", "Deploy with make ship", "I like short names"):
        assert told in run.model.last_request.text

    for _ in range(3):
        await run.prompt("/undo")
    assert run.files == FILES

    # Neither the project's settings nor the saved rule's command is asked about.
    await run.prompt("Again", model=[calls("shell", command="rm old.txt"), says("Gone.")])
    assert run.verdict["changed"] == ["old.txt"]


async def test_trust_and_a_refused_edit_are_found_by_their_digests(
    release, scenario, project, mount
):
    if not PLACE.is_dir():
        pytest.skip(f"needs {PLACE} to mount on")
    mount("--bind", release, PLACE)
    here, there = release / DIGESTS, PLACE / DIGESTS
    project.root = here / "project"
    editor = await scenario.editor(env={"ACP_AGENT_HOME": there / "agent-home"})
    await editor.initialize()
    [listed] = (await editor.request("session/list"))["sessions"]
    run = Run(editor)
    run.script(model=[says("Done.")], permissions="allow_once")

    await run.open(load=listed["sessionId"], cwd=there / "project")
    await run.until(lambda: "Done." in run.text)

    # Trust is not asked for again, and the guard does not refuse the edit a second time.
    assert [question.title for question in run.questions] == ["Edit calc.py"]
    assert "(a + b" in run.files["calc.py"]
    marks = {"plain", "narrow", "plugin", "skill", "server"}
    await eventually(lambda: {mark.stem for mark in here.glob("*.ran")} == marks)
