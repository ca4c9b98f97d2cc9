"""The find_definition and find_references tools."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from anyio.to_thread import run_sync
from msgspec import Meta

from acp_server.core.effects import Read
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.core.text import one_line
from acp_server.core.views import Location
from acp_server.features.language_servers.diagnostics import ServerFinder
from acp_server.features.language_servers.findings import FileLine
from acp_server.tools.call import Call
from acp_server.tools.excerpts import not_found, page
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace import disk
from acp_server.workspace.workspace import Workspace

MOST_TRIED = 5  # Occurrences of the name. The first may be in a comment.


class DefinitionArguments(Data):
    """Find where a symbol is defined, with the language server."""

    path: Annotated[str, Meta(description="A file that mentions it")]
    symbol: str
    line: int | None = None


class ReferencesArguments(DefinitionArguments):
    """Find all references to a symbol, such as its callers, with the language server."""


class _Navigation(Tool[DefinitionArguments]):
    kind = "search"
    parallel = True
    on_demand = True
    timeout = 90
    wanted: str

    def __init__(self, finder: ServerFinder) -> None:
        self._finder = finder

    def offered(self) -> bool:
        return any(server.state != "failed" for server in self._finder.servers.all)

    def intent(self, args: DefinitionArguments, workspace: Workspace) -> Intent:
        path = workspace.resolve(args.path)
        title = f"Find {self.wanted} of {one_line(args.symbol)}"
        return Intent(
            title,
            (Read(path, workspace.link(args.path)),),
            (Location(str(path), max(args.line or 1, 1)),),
        )

    async def run(self, args: DefinitionArguments, call: Call) -> Output:
        path = call.workspace.resolve(args.path)
        text = await call.workspace.read(path)
        if text is None:
            raise await not_found(path, call)
        mentions = occurrences(text, args.symbol, args.line or 1)
        if not mentions:
            raise ToolError("not_found", f"{args.path} does not mention {args.symbol}. Use grep.")
        server = await self._finder.ready(path)
        if not server:
            raise ToolError("unsupported", f"No language server runs for {path.name}. Use grep.")
        try:
            async with server.client() as client:
                client.show(path, text)
                ask = client.references if self.wanted == "references" else client.definitions
                for line, before in mentions[:MOST_TRIED]:
                    if places := await ask(path, line, before):
                        return Output(await run_sync(_listing, places, dict(client.texts), call))
        except ToolError as error:
            raise ToolError("failed", f"{server.installed.name}: {error}. Use grep.") from error
        return Output(f"{server.installed.name} found no {self.wanted}. Try grep.")


class FindDefinition(_Navigation):
    """Finds where a symbol is defined."""

    name = "find_definition"
    arguments = DefinitionArguments
    wanted = "definition"


class FindReferences(_Navigation):
    """Finds where a symbol is used."""

    name = "find_references"
    arguments = ReferencesArguments
    wanted = "references"


def occurrences(text: str, symbol: str, near: int) -> list[tuple[int, str]]:
    """Find a symbol, as each line's number and the text before it there.

    The nearest to `near` comes first, since models miscount lines.
    """
    names = re.findall(r"[\w$]+", symbol.partition("(")[0])  # Of `a.b`, it is `b` that is meant.
    if not names:
        return []
    whole_word = re.compile(rf"(?<!\w){re.escape(names[-1])}(?!\w)")
    found = [
        (number, line[: match.start()])
        for number, line in enumerate(text.split("\n"), 1)
        for match in whole_word.finditer(line)
    ]
    return sorted(found, key=lambda each: abs(each[0] - near))


def _listing(places: list[FileLine], texts: dict[Path, str], call: Call) -> str:
    """List the places. A library's file is not quoted if reading it would need permission."""
    workspace = call.workspace
    places = [p for p in places if call.may_read(p.path) or not workspace.contains(p.path)]
    sources = {path: _lines(path, texts, call) for path in {place.path for place in places}}
    shown = page(
        (
            f"{workspace.label(p.path)}:{p.line}: "
            + one_line("".join(sources[p.path][p.line - 1 : p.line]), 200)
            for p in places
        ),
        call.room,
    )
    rest = [f"[and {len(places) - len(shown)} more]"] if len(shown) < len(places) else []
    return "\n".join(shown + rest) or "They are all in files that a rule forbids reading."


def _lines(path: Path, texts: dict[Path, str], call: Call) -> list[str]:
    with suppress(ToolError):
        if not call.may_read(path):
            return []
        if path in texts:
            return texts[path].split("\n")
        if file := disk.load(path):
            return file.text.split("\n")
    return []
