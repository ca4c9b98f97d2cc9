"""What the user has set for a whole session: its title, further folders and instructions.

Each is a lasting record, of which the latest holds.
"""

from acp_server.core.messages import Data


class Titled(Data, tag="titled"):
    """The title that the user gave, in place of their first request."""

    title: str


class EditorInstructions(Data, tag="editor_instructions"):
    """What the editor adds to the system prompt."""

    text: str


class FurtherFolders(Data, tag="further_folders"):
    """The absolute paths of all the folders that count as the workspace, besides its own."""

    paths: tuple[str, ...] = ()


class AddedFolders(Data, tag="added_folders"):
    """The folders from `/add-dir`. They are kept apart, since an editor replaces its own list."""

    paths: tuple[str, ...] = ()
