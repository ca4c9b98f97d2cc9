"""The list_files tool."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from acp_server.core.effects import Read
from acp_server.core.messages import Data
from acp_server.tools.excerpts import NOTE_ROOM, not_found, page
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.listing import find_files
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.tools.call import Call


class ListArguments(Data):
    """List files under a folder. pattern is a glob like *.py."""

    path: str = "."
    pattern: str = ""


class ListFiles(Tool[ListArguments]):
    """Lists the files under a folder."""

    name = "list_files"
    arguments = ListArguments
    kind = "search"
    parallel = True

    def intent(self, args: ListArguments, workspace: Workspace) -> Intent:
        path = workspace.resolve(args.path or ".")
        what = f"{args.pattern} in " if args.pattern else ""
        effect = Read(path, workspace.link(args.path or "."))
        return Intent(f"List {what}{workspace.label(path)}", (effect,))

    async def run(self, args: ListArguments, call: "Call") -> Output:
        folder = call.workspace.resolve(args.path or ".")
        if not folder.exists():
            raise await not_found(folder, call)
        if not folder.is_dir():
            return Output(call.workspace.label(folder))
        names = await find_files(folder, args.pattern)
        return Output(await run_sync(_listing, folder, names, call))


def _listing(folder: Path, names: Sequence[str], call: "Call") -> str:
    names = [name for name in names if call.may_read(folder / name)]
    if not names:
        return "No files found. Those that git ignores are left out."
    # Show the whole tree less deeply rather than its first corner in full.
    prefix = call.workspace.label(folder).rstrip("/") + "/" if folder != call.workspace.root else ""
    full_depth = max(name.count("/") for name in names) + 1
    lines = _outline(names, prefix, depth := 1)
    while depth < full_depth:
        deeper = _outline(names, prefix, depth + 1)
        if sum(len(line) + 1 for line in deeper) > call.room - NOTE_ROOM:
            break
        lines, depth = deeper, depth + 1
    shown = page(lines, call.room)
    if depth < full_depth or len(shown) < len(lines):
        shown.append(f"[{len(names)} files in all. For the rest, give a deeper path or a pattern.]")
    return "\n".join(shown)


def _outline(names: Sequence[str], prefix: str, depth: int) -> list[str]:
    """The files down to `depth`, and a count for each folder there that holds several."""
    tops = ["/".join(name.split("/")[:depth]) for name in names]
    counts = Counter(tops)
    lines = (
        prefix + (name if counts[top] == 1 else f"{top}/ ({counts[top]} files)")
        for top, name in dict(zip(tops, names, strict=True)).items()
    )
    return [line.encode(errors="replace").decode() for line in lines]
