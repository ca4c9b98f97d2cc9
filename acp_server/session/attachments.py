"""Gives the model the text of the files that a prompt links to, as the rules allow."""

from urllib.parse import unquote, urlsplit

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.effects import Read, split_lines
from acp_server.core.errors import ToolError
from acp_server.core.events import Notice
from acp_server.core.frontend import User
from acp_server.core.messages import Attachment, Image, Part, UserMessage
from acp_server.core.patterns import lazy_pattern
from acp_server.policy.decisions import Deny, Policy
from acp_server.source.notebooks import readable
from acp_server.workspace.workspace import Workspace

LIMIT = 16_000  # Characters. A longer file stays a link, which the model reads in pages.
_LINES = lazy_pattern(r"L(\d{1,9})(?:[:-]L?(\d{1,9}))?")


async def with_linked_text(
    message: UserMessage, files: Workspace, policy: Policy, user: User
) -> UserMessage:
    parts = [await _fill(part, files, policy, user) for part in message.parts]
    return replace(message, parts=tuple(parts))


async def _fill(part: Part, files: Workspace, policy: Policy, user: User) -> Part:
    if not isinstance(part, Attachment | Image) or not part.uri.startswith(("file:", "/")):
        return part
    try:
        link = urlsplit(part.uri)
        path = files.resolve(unquote(link.path))
        name = files.label(path) + (f"#{link.fragment}" if link.fragment else "")
        # Attaching a file is permission to read it, unless a rule forbids that.
        decision = policy.decide("", Read(path, files.link(unquote(link.path))))
        if isinstance(decision, Deny):
            await user.emit(Notice(f"{name} was not attached: {decision.reason}.", "warning"))
            return Attachment(part.uri, name, f"(Withheld: {decision.reason}.)")
        if isinstance(part, Image):
            return part
        text = part.text
        if text is None:
            text = await files.read(path)
            text = _chosen_lines(text and await run_sync(readable, path.name, text), link.fragment)
    except (ToolError, OSError, ValueError):
        return part
    return replace(part, name=name, text=text)


def _chosen_lines(text: str | None, fragment: str) -> str | None:
    if text is not None and (lines := _LINES.fullmatch(fragment)):
        text = "".join(split_lines(text)[max(int(lines[1]) - 1, 0) : int(lines[2] or lines[1])])
    return text if text is not None and len(text) <= LIMIT else None
