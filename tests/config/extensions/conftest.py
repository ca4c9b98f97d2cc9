import pytest

from acp_server.config.extensions.loading import load_catalog
from acp_server.config.extensions.reading import CatalogReader
from acp_server.config.settings import Settings


@pytest.fixture
def load(project, monkeypatch):
    """Write files, and read the catalog in this process."""
    monkeypatch.setenv("HOME", str(project.user_home))
    monkeypatch.setenv("ACP_AGENT_HOME", str(project.home))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)

    def load(files, trusted=True, editor=(), **settings):
        project.write(files)
        reading = CatalogReader(
            project.root, lambda want: trusted, lambda path: path.name == ".env"
        )
        return load_catalog(reading, Settings(**settings), editor)

    return load
