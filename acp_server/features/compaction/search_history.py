"""The search_history tool: what compaction took out of the context is still in the journal."""

import heapq
import re
from collections.abc import Iterable, Iterator

import anyio
from anyio.to_thread import run_sync

from acp_server.core.errors import ToolError
from acp_server.core.messages import AssistantMessage, Data, part_text
from acp_server.core.text import one_line
from acp_server.journal import entries
from acp_server.journal.journal import Journal
from acp_server.tools.call import Call
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

MATCHES = 8
NOTE_ROOM = 120


class SearchArguments(Data):
    """Search all of this conversation by words, or read one entry by its id."""

    query: str
    offset: int = 0


class _Entry(Data):
    id: str
    author: str
    text: str


class SearchHistory(Tool[SearchArguments]):
    """Searches the whole journal, including what compaction has removed."""

    name = "search_history"
    arguments = SearchArguments
    kind = "search"
    parallel = True

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def offered(self) -> bool:
        return self._journal.history.compacted

    def intent(self, args: SearchArguments, workspace: Workspace) -> Intent:
        if not args.query.strip():
            raise ToolError("bad_arguments", "Give words to look for, or an id.")
        return Intent(f"Search the conversation for {one_line(args.query)}")

    async def run(self, args: SearchArguments, call: Call) -> Output:
        return Output(await run_sync(_search, _entries(self._journal.lines()), args, call.room))


def _search(stored: Iterable[_Entry], args: SearchArguments, room: int) -> str:
    """Find entries that match the query: those with most of its words first, then the newest."""
    query = args.query.strip()
    words = {query.lower(), *re.findall(r"[\w./-]+", query.lower())}
    best: list[tuple[int, int, str]] = []
    for number, entry in enumerate(stored):
        anyio.from_thread.check_cancelled()
        if entry.id == query:
            return _page(entry.text, max(args.offset, 0), room - NOTE_ROOM)
        lowered = entry.text.lower()
        if found := [word for word in words if word in lowered]:
            width = room // MATCHES - NOTE_ROOM
            start = max(lowered.find(max(found, key=len)) - width // 3, 0)
            label = f"[{entry.id}, {entry.author}, offset {start}]"
            heapq.heappush(best, (len(found), number, f"{label}\n{entry.text[start:][:width]}"))
            if len(best) > MATCHES:
                heapq.heappop(best)
    excerpts = [excerpt for _, _, excerpt in sorted(best, reverse=True)]
    return "\n\n".join(excerpts) or "Nothing in the conversation has any of these words."


def _page(text: str, start: int, length: int) -> str:
    end = start + length
    return text[start:end] + (f"\n[For more, use offset={end}.]" if end < len(text) else "")


def _entries(lines: Iterable[entries.Line]) -> Iterator[_Entry]:
    for line in lines:
        match line.entry:
            case entries.Queued(message):
                yield _Entry(line.id, message.author, "\n".join(map(part_text, message.parts)))
            case entries.Nudged(text=text):
                yield _Entry(line.id, "runtime", text)
            case AssistantMessage(text=text, calls=calls):
                made = (f"{c.name} {c.arguments}" for c in calls if c.name != SearchHistory.name)
                yield _Entry(line.id, "you", "\n".join([text, *made]).strip())
            case entries.CallEnded(result, view) if result.name != SearchHistory.name:
                yield _Entry(result.call_id, one_line(view.title, 50), result.text)
