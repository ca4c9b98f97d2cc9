import pytest

from acp_server.acp.calls import CallUpdates
from acp_server.acp.params import Capabilities
from acp_server.core.views import CallView


@pytest.mark.parametrize(
    ("client", "kind", "title", "shown"),
    [
        ("zed", "edit", "Edit pkg/__init__.py", "Edit `pkg/__init__.py`"),
        ("zed", "read", "Read test_a_b.py", "Read test_a_b.py"),
        ("zed", "search", "Search for ![a](b) in *.md", "Search for `![a](b)` in `*.md`"),
        ("zed", "execute", "ls *.md", "ls *.md"),
        ("other", "edit", "Edit pkg/__init__.py", "Edit pkg/__init__.py"),
    ],
)
def test_a_title_stays_text_where_it_is_read_as_markdown(client, kind, title, shown):
    calls = CallUpdates(Capabilities.of({}, {"name": client}), lambda path: path, "/")

    assert calls.show(CallView("id", "tool", title, kind))[0]["title"] == shown


@pytest.mark.parametrize(("client", "used"), [("zed", True), ("CodeCompanion.nvim", False)])
def test_a_client_that_writes_over_unsaved_text_is_gone_around(client, used):
    can = Capabilities.of({"fs": {"readTextFile": True, "writeTextFile": True}}, {"name": client})
    assert (can.reads, can.writes) == (used, used)
