"""What the user has set for a whole session: its title and its further folders.

Each is a lasting record, of which the latest holds.
"""

from acp_server.core.messages import Data


class Titled(Data, tag="titled"):
    """The title that the user gave, in place of their first request."""

    title: str


class FurtherFolders(Data, tag="further_folders"):
    """The absolute paths of all the folders that count as the workspace, besides its own."""

    paths: tuple[str, ...] = ()
