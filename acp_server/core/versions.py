"""Refuses a stored file that a later release wrote, and tells the user to upgrade."""

from acp_server.core.errors import UsageError


def refuse_newer(version: object, newest: int, source: object) -> None:
    if isinstance(version, int) and version > newest:
        raise UsageError(
            f"{source} has format version {version}, and this release reads up to {newest}. "
            "Upgrade acp-agent."
        )
