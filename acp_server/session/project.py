"""The project that a session works on: its settings, its trust and what its files configure."""

from copy import copy
from pathlib import Path

from acp_server.config.extensions.catalog import Catalog
from acp_server.config.grants import TrustRequest
from acp_server.config.loading import Flags, load_settings, project_wants
from acp_server.config.permissions import claude_rule_files
from acp_server.journal.journal import Journal
from acp_server.models.keys import secret_variables
from acp_server.processes.running import command_environment
from acp_server.session.asker import Asker
from acp_server.session.trust import Trust
from acp_server.workspace.workspace import Workspace


class Project:
    """Holds what a project configures. A subagent that works in a copy still has the original."""

    def __init__(self, workspace: Workspace, flags: Flags, journal: Journal, user: Asker) -> None:
        self.root = workspace.root  # The opened folder, which may be one of a repository's.
        self.flags = flags
        loaded = load_settings(self.root, flags)
        self.settings, self.locks = loaded.settings, loaded.locks
        self.trust = Trust(self.root, flags.trust, journal, user, workspace.label)
        self.extensions = Catalog()  # `ExtensionLoader` replaces it between turns.
        self.readable = [_output_folder(journal)]  # Outside the workspace, yet open to the model.
        self._user = user

    def environment(self) -> dict[str, str]:
        """The variables for whatever the session starts: commands, hooks and servers."""
        return command_environment(secret_variables(self.settings), self.extensions.variables)

    def trust_requests(self) -> list[TrustRequest]:
        """All that the project's files ask the user to trust."""
        rule_files, _ = claude_rule_files(self.root)
        requests = [
            *project_wants(self.root),
            *(file.want for file in rule_files if file.want),
            *(request for request, _ in self.extensions.wants),
        ]
        return [request for request in requests if request.lines]

    async def reload_settings(self) -> None:
        loaded = load_settings(self.root, self.flags, self.trust.grants)
        self.settings, self.locks = loaded.settings, loaded.locks
        for warning in loaded.warnings:
            await self._user.warn_once(warning)

    def for_subagent(self, journal: Journal) -> "Project":
        """A copy that shares the trust, and whose settings and folders can change on their own."""
        project = copy(self)
        project.readable = [_output_folder(journal), *self.readable]
        return project


def _output_folder(journal: Journal) -> Path:
    return journal.folder.resolve() / "output"
