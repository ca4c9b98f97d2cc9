"""The read_file tool."""

import base64
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from anyio.to_thread import run_sync
from msgspec import Meta

from acp_server.core.effects import Read, split_lines
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data, Image
from acp_server.core.views import Location
from acp_server.source.notebooks import HOW_TO_EDIT, readable
from acp_server.tools.excerpts import NOTE_ROOM, not_found, numbered, page
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.disk import read_bytes
from acp_server.workspace.pdf import is_pdf, pdf_text
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.tools.call import Call

MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64, the strictest limit among providers.
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_IMAGE_SIGNATURES = (
    ("image/png", 0, b"\x89PNG\r\n\x1a\n"),
    ("image/jpeg", 0, b"\xff\xd8\xff"),
    ("image/gif", 0, b"GIF8"),
    ("image/webp", 8, b"WEBP"),
)
_DIVERGED = "[This is the file on disk. The editor holds other text, which may be unsaved.]"


class ReadArguments(Data):
    """Read a text file, notebook, PDF or image. Lines come as NUMBER|text."""

    path: str
    offset: Annotated[int, Meta(description="First line")] = 1
    limit: int | None = None


class ReadFile(Tool[ReadArguments]):
    """Reads a page of a text file, notebook or PDF, or an image."""

    name = "read_file"
    arguments = ReadArguments
    kind = "read"
    parallel = True

    def intent(self, args: ReadArguments, workspace: Workspace) -> Intent:
        path = workspace.resolve(args.path)
        location = Location(str(path), args.offset if args.offset > 1 else None)
        effect = Read(path, workspace.link(args.path))
        return Intent(f"Read {workspace.label(path)}", (effect,), (location,))

    async def run(self, args: ReadArguments, call: "Call") -> Output:
        workspace = call.workspace
        path = workspace.resolve(args.path)
        if path.suffix.lower() in _IMAGE_SUFFIXES and (image := await run_sync(_image, path)):
            return Output(f"The image {workspace.label(path)} is attached.", images=(image,))
        if await run_sync(is_pdf, path):
            # Extracting is slow, so it stops about where the result will.
            wanted = max(args.offset, 1) + call.room // 20 if args.offset >= 0 else None
            extracted, whole = await pdf_text(path, wanted)
            return Output(await run_sync(_excerpt, extracted, args, call.room, whole))
        text = await workspace.read(path)
        if text is None:
            raise await not_found(path, call)
        form = await run_sync(readable, path.name, text)
        shown = await run_sync(_excerpt, form, args, call.room) if form else "[The file is empty.]"
        if form != text:
            shown += f"\n{HOW_TO_EDIT}"
        call.read[path] = text
        return Output(f"{shown}\n{_DIVERGED}" if workspace.diverged(path) else shown)


def _excerpt(text: str, args: ReadArguments, room: int, whole: bool = True) -> str:
    lines = split_lines(text)
    # A negative offset counts from the end, and a limit of 0 or less means none.
    start = max(0, len(lines) + args.offset if args.offset < 0 else args.offset - 1)
    if start >= len(lines):
        problem = f"The file ends at line {len(lines)}"
        raise ToolError("bad_arguments", f"{problem}. Give an offset no larger than that.")
    end = start + args.limit if args.limit and args.limit > 0 else len(lines)
    shown = page(numbered(lines, start, end, columns=max(room - 2 * NOTE_ROOM, 80)), room)
    end = start + len(shown)
    if end < len(lines) or not whole:
        total = f" of {len(lines)}" if whole else ""
        shown.append(f"[Lines {start + 1}-{end}{total}. For more, use offset={end + 1}.]")
    return "\n".join(shown)


def attachable_image(data: bytes) -> Image | None:
    """The bytes as an image, or None unless every provider accepts its type and size."""
    mime_type = _image_type(data) if len(data) <= MAX_IMAGE_BYTES else None
    return Image(mime_type, base64.b64encode(data).decode()) if mime_type else None


def _image_type(data: bytes) -> str | None:
    """An image's MIME type, from its content: a wrong type makes providers reject the request."""
    return next((kind for kind, at, mark in _IMAGE_SIGNATURES if data.startswith(mark, at)), None)


def _image(path: Path) -> Image | None:
    data = read_bytes(path) or b""
    if _image_type(data) and len(data) > MAX_IMAGE_BYTES:
        size = f"{path} is an image of {len(data)} bytes"
        raise ToolError("unsupported", f"{size}. Make a copy under {MAX_IMAGE_BYTES}.")
    return attachable_image(data)
