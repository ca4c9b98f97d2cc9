"""Stored state is found by these digests. They are those of 0.1.0, and must never change."""

from pathlib import Path
from types import SimpleNamespace

from acp_server.config.extensions.catalog import Hook
from acp_server.config.extensions.hooks import hooks_want
from acp_server.config.grants import TrustRequest
from acp_server.core.effects import Change
from acp_server.core.files import Entry
from acp_server.core.questions import Question
from acp_server.core.views import CallView
from acp_server.features.guards.edits import edit_digest
from acp_server.features.guards.loops import _fingerprint
from acp_server.snapshots.states import Snapshot

SOURCE = Path("/p/settings.json")
CHANGE = Change("/p/é.py", "it's\n", None, "/p/old.py", executable=True)
FILES = {"é.py": Entry("file", "12"), "gone": None}


def test_trust_in_hooks():
    plain = Hook("Stop", SOURCE, "command", "echo é")
    full = Hook(
        *("PreToolUse", SOURCE, "http", "url", "Edit", "Edit(*.py)", ("a",), {"H": "1"}, ("V",)),
        *({"in": [1]}, 2.0, True, {"ROOT": "/p"}, "ship", "worker"),
    )
    assert hooks_want(SOURCE, [plain, full]).digest[:32] == "95accb690408af4082f2d749d1628793"


def test_trust_in_mcp_servers():
    want = TrustRequest("MCP servers", SOURCE, ("db: é",), {"db": {"command": "é", "args": []}})
    assert want.digest[:32] == "cea9aabb525e818ff97b5364b6b1387e"


def test_a_refused_edit():
    assert edit_digest(CHANGE) == "0eeeec66ebf972ba"


def test_a_question():
    about = CallView("call_1", "edit_file", "Edit é.py", "edit", changes=(CHANGE,))
    assert Question(about).key == "6a5d4737ffccab297fdfb354a3d59e83"


def test_a_snapshot():
    assert Snapshot("abc", FILES).key[:32] == "3f7483074e06fa14ca7788c66f3364c3"


def test_a_step_that_the_loop_guard_remembers():
    state = SimpleNamespace(changed_to=lambda _: FILES)
    turn = SimpleNamespace(history=SimpleNamespace(messages=[]), state=state)
    assert _fingerprint([], turn) == "2dc86bdc"
