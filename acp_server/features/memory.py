"""What the model remembers: the remember tool, recall, and the flush before a compaction."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, get_args

from anyio.to_thread import run_sync
from msgspec import Meta

from acp_server.agent.turn import Turn
from acp_server.context.budget import line_tokens, shares
from acp_server.context.memory import Scope, memory_file, read_notes, recall, save
from acp_server.core.effects import Use
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data, new_id
from acp_server.core.text import one_line
from acp_server.policy.decisions import Allow
from acp_server.tools.call import Call
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

LONGEST_NOTE = 500  # Characters.
MOST_RECALLED = 2000  # Tokens, or a sixteenth of the window if that is less.
MOST_FLUSHED = 3
FLUSH = (
    "If you learned something about this project that a later, unrelated task would need, add it "
    "at the end on a line that starts with REMEMBER: (no secrets, no progress; usually nothing)."
)
_FLUSHED = re.compile(r"^[\s*-]*REMEMBER:\**[ \t]*(\S.{15,})$", re.MULTILINE)
_TITLES: dict[Scope, str] = {"user": "the user", "project": "this project"}


class RememberArguments(Data):
    """Save a lasting fact or preference to memory, for later sessions. No secrets."""

    note: str = ""
    scope: Scope = "project"
    forget: Annotated[str, Meta(description="Words of a note to remove")] = ""


class Memory(Tool[RememberArguments]):
    name = "remember"
    arguments = RememberArguments
    on_demand = True

    def __init__(self, project: Path, writable: Callable[[], bool]) -> None:
        self.files = {scope: memory_file(scope, project) for scope in get_args(Scope)}
        self._writable = writable
        self._notes: dict[Scope, list[str]] | None = None  # As the model knows them.
        self._recalled = ""
        self._flushed: set[str] = set()

    def offered(self) -> bool:
        return self._writable()

    def intent(self, args: RememberArguments, workspace: Workspace) -> Intent:
        if not self._writable():
            raise ToolError("unsupported", "Memory cannot be changed here. Tell the user instead.")
        if not (args.note.strip() or args.forget) or len(args.note) > LONGEST_NOTE:
            raise ToolError("bad_arguments", f"Give a note of {LONGEST_NOTE} characters at most.")
        everywhere = args.scope == "user"  # That reaches beyond the project, so the user is asked.
        acts = {"Forget": args.forget, "Remember": args.note}
        where = " in all projects" if everywhere else ""
        title = "; ".join(f"{a}{where}: {one_line(t, LONGEST_NOTE)}" for a, t in acts.items() if t)
        return Intent(title, (Use(self.name),) if everywhere else ())

    async def run(self, args: RememberArguments, call: Call) -> Output:
        file = self.files[args.scope]
        known = self._notes is not None and self._notes == await run_sync(self._read)
        try:
            change = await run_sync(save, file, args.note, args.forget)
        except ValueError as error:
            raise ToolError("no_match", f"Nothing changed: {error}.") from error
        if known:  # Its own note is no reason to break the prompt cache.
            self._notes = await run_sync(self._read)
        await call.show(changes=(change,))
        return Output(f"Saved in {file}.")

    def section(self, turn: Turn) -> str:
        return self._recalled if turn.settings.memory else ""

    async def refresh(self, turn: Turn, always: bool = False) -> None:
        """Recall anew if somebody else has changed the files."""
        notes = await run_sync(self._read)
        if notes == self._notes and not always:
            return
        self._notes = notes
        request = " ".join(message.text for message in turn.state.requests)
        wants = [sum(map(line_tokens, each)) for each in notes.values()]
        budgets = shares(min(MOST_RECALLED, turn.model.info.window // 16), wants, [1, 1])
        paragraphs = []
        for (scope, stored), budget in zip(notes.items(), budgets, strict=True):
            lines = recall(stored, request, budget)
            if more := len(stored) - len(lines):
                lines.append(f"({more} more in {self.files[scope]})")
            if lines:
                title = f"Notes on {_TITLES[scope]} from earlier sessions, which may be outdated:"
                paragraphs.append("\n".join([title, *lines]))
        self._recalled = "\n\n".join(paragraphs)

    def flush_request(self, _: Turn) -> str:
        return FLUSH if self._writable() else ""

    async def flush(self, turn: Turn, summary: str) -> None:
        """Save what the summary's writer marked, as calls that the user sees."""
        unasked = isinstance(turn.tools.permissions.policy().decide(self.name, None), Allow)
        for note in (
            _FLUSHED.findall(summary)[:MOST_FLUSHED] if self._writable() and unasked else ()
        ):
            if note not in self._flushed and len(note) <= LONGEST_NOTE:
                self._flushed.add(note)  # Later summaries may repeat it.
                await turn.tools.perform(self, RememberArguments(note), new_id("memory"))

    def _read(self) -> dict[Scope, list[str]]:
        notes: dict[Scope, list[str]] = {scope: [] for scope in self.files}
        for scope, file in self.files.items():
            with suppress(OSError):  # `/memory` names the cause.
                notes[scope] = read_notes(file)
        return notes
