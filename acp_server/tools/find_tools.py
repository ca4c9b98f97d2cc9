"""Tools on demand: left out of the request to save room, until the model asks for them.

Invariant: being left out never changes what a tool may do. One that is called without having been
loaded runs on the usual path, and is loaded from then on.
"""

import re
from collections import Counter
from collections.abc import Sequence

from acp_server.core.messages import Data, ToolResult
from acp_server.core.model import ToolSpec
from acp_server.core.patterns import lazy_pattern
from acp_server.core.text import one_line
from acp_server.journal.history import History
from acp_server.tools.call import Call, CallHook
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

MOST_LOADED = 5  # By one search.
_EMPTY_WORDS = {"", "a", "an", "and", "for", "in", "mcp", "of", "the", "to", "tool"}
_WORD = lazy_pattern(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")


class ToolsLoaded(Data, tag="tools_loaded"):
    """Records that these tools are now included in requests."""

    names: tuple[str, ...]
    call_id: str = ""  # The call that loaded them.


def loaded_tools(history: History) -> list[str]:
    """The loaded tools in the order of loading, so that each request starts like the last."""
    return list(dict.fromkeys(n for each in history.records.all(ToolsLoaded) for n in each.names))


def loads_by_call(history: History) -> dict[str, tuple[str, ...]]:
    return {each.call_id: each.names for each in history.records.all(ToolsLoaded) if each.call_id}


class FindArguments(Data):
    """Load more tools, by name or keyword:"""

    query: str


class FindTools(Tool[FindArguments], CallHook):
    """Lets the model load tools that were left out of the request."""

    name = "find_tools"
    arguments = FindArguments
    kind = "search"

    def __init__(self) -> None:
        self.left_out: set[str] = set()  # Of the latest request.

    def offered(self) -> bool:
        return False  # Only beside tools that are left out: see `naming`.

    def naming(self, names: Sequence[str], room: int) -> ToolSpec:
        """This tool, with as much of a list of `names` as fits in `room` characters."""
        description = f"{self.spec.description} {catalogue(names, room)}"
        return ToolSpec(self.name, description, self.spec.parameters)

    def intent(self, args: FindArguments, workspace: Workspace) -> Intent:
        return Intent(f"Find tools for {one_line(args.query)}")

    async def run(self, args: FindArguments, call: Call) -> Output:
        specs = call.runtime.specs()
        found = best_matches(args.query, specs)
        if not found:
            names = catalogue([spec.name for spec in specs], call.room // 2)
            return Output(f"No tool matches. There are: {names}")
        call.runtime.journal.keep(ToolsLoaded(tuple(spec.name for spec in found), call.id))
        lines = (f"{spec.name}: {one_line(spec.description, 120)}" for spec in found)
        return Output("\n".join(["You can now call:", *lines]))

    async def after(self, call: Call, result: ToolResult) -> None:
        if call.tool.name in self.left_out:
            call.runtime.journal.keep(ToolsLoaded((call.tool.name,), call.id))


def best_matches(query: str, specs: Sequence[ToolSpec]) -> list[ToolSpec]:
    """The tools that the query names, or else those that share its rarest words."""
    asked = set(re.findall(r"[\w-]+", query.lower()))
    named = [spec for spec in specs if spec.name.lower() in asked]
    if len(named) == len(asked):
        return named
    wanted = _words(query)
    described = [(spec, _words(spec.name), _words(spec.description)) for spec in specs]
    spread = Counter(word for _, name, about in described for word in name | about)
    scored = [
        (sum((3 if word in name else 1) / spread[word] for word in wanted & (name | about)), spec)
        for spec, name, about in described
    ]
    scored.sort(key=lambda pair: (pair[1] not in named, -pair[0]))
    best = max((score for score, _ in scored), default=0)
    return [spec for score, spec in scored[:MOST_LOADED] if score > best / 3 or spec in named]


def catalogue(names: Sequence[str], room: int) -> str:
    """List tool names in `room` characters: all, or one entry per MCP server, or the first ones."""
    if len(whole := ", ".join(names)) <= room:
        return whole
    families = Counter(re.sub(r"(?<=__)(?!.*__).+", "*", name) for name in names)
    entries = [f"{name} ({size})" if "*" in name else name for name, size in families.items()]
    if len(grouped := ", ".join(entries)) <= room:
        return grouped
    return grouped[:room].rpartition(", ")[0] + " and more"


def _words(text: str) -> set[str]:
    return {word.lower().removesuffix("s") for word in _WORD.findall(text)} - _EMPTY_WORDS
