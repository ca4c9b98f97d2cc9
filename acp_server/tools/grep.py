"""The grep tool."""

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from acp_server.core.effects import Read
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.tools.excerpts import NOTE_ROOM, not_found
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.listing import find_files
from acp_server.workspace.search import BadPattern, Hit, Query, search
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.tools.call import Call

MOST_CONTEXT = 100  # Lines.


class GrepArguments(Data):
    """Search files for a regex."""

    pattern: str
    path: str = "."
    glob: str = ""
    ignore_case: bool = False
    context: int = 0
    files_only: bool = False


class Grep(Tool[GrepArguments]):
    """Searches files for a regular expression."""

    name = "grep"
    arguments = GrepArguments
    kind = "search"
    parallel = True

    def intent(self, args: GrepArguments, workspace: Workspace) -> Intent:
        if not args.pattern or "\n" in args.pattern or "\0" in args.pattern:
            raise ToolError("bad_arguments", "Give a pattern that matches within one line.")
        path = workspace.resolve(args.path or ".")
        where = "" if path == workspace.root else f" in {workspace.label(path)}"
        effect = Read(path, workspace.link(args.path or "."))
        return Intent(f"Search for {args.pattern}{where}", (effect,))

    async def run(self, args: GrepArguments, call: "Call") -> Output:
        path = call.workspace.resolve(args.path or ".")
        if not path.exists():
            raise await not_found(path, call)
        if path.is_dir():
            folder, names = path, await find_files(path, args.glob)
        else:
            folder, names = path.parent, [path.name]
        if not names:
            return Output("No files to search: check path and glob. Ignored files are left out.")
        context = 0 if args.files_only else min(max(args.context, 0), MOST_CONTEXT)
        query = Query(args.pattern, args.ignore_case, context, args.files_only)
        try:
            return Output(await _matches(query, folder, names, call))
        except BadPattern as error:
            # Models search for `total(` and mean just that.
            literal = replace(query, pattern=re.escape(args.pattern))
            matches = await _matches(literal, folder, names, call)
            return Output(f"{matches}\n[Searched as plain text. As a regex: {error}.]")


async def _matches(query: Query, folder: Path, names: list[str], call: "Call") -> str:
    lines: list[str] = []
    room = call.room - NOTE_ROOM
    may_read = functools.cache(call.may_read)
    last: Hit | None = None

    def take(hit: Hit) -> bool:
        nonlocal room, last
        if not may_read(hit.path):
            return True
        line, mark = call.workspace.label(hit.path), ":" if hit.matches else "-"
        if not query.first_only:
            line += f"{mark}{hit.line}{mark}{hit.text}"
        if query.context and last and (last.path, last.line + 1) != (hit.path, hit.line):
            line = f"--\n{line}"
        room, last = room - len(line) - 1, hit
        if lines and room < 0:
            return False
        lines.append(line)
        return True

    if not await search(query, folder, names, take):
        lines.append("[There are more matches. Narrow the pattern, path or glob.]")
    return "\n".join(lines) or "No matches."
