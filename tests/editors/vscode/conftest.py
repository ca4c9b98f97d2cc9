"""One server and one browser for all stories: starting VS Code is the costly part."""

import pytest

from tests.editors.vscode.workbench import workbench


@pytest.fixture(scope="session")
def window(tmp_path_factory):
    with workbench(tmp_path_factory.mktemp("vscode")) as started:
        yield started


@pytest.fixture
def pictured(window, request, tmp_path):
    """The window, of which a story that fails leaves a picture."""
    failures = request.session.testsfailed
    yield window
    if request.session.testsfailed > failures:
        window.page.screenshot(path=tmp_path / "last.png")
