"""Keeps notes across sessions, in two Markdown files that people can read and edit.

Invariant: saving adds or removes one line and leaves the rest as it was written. The files lie
outside the project, so that neither a repository nor a sandboxed command can put words in them.
"""

import fcntl
import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, get_args

from anyio.to_thread import run_sync
from msgspec import Meta

from acp_server.agent.turn import Trigger, Turn
from acp_server.config import paths
from acp_server.core.effects import Change, Use, split_lines
from acp_server.core.errors import ToolError, UsageError
from acp_server.core.events import CommandInfo
from acp_server.core.messages import Data, UserMessage, new_id
from acp_server.core.patterns import lazy_pattern
from acp_server.core.repository import main_checkout
from acp_server.core.text import code, fenced, one_line
from acp_server.core.tokens import line_tokens, shares
from acp_server.policy.decisions import Allow
from acp_server.session.commands import Command
from acp_server.session.project import Project
from acp_server.tools.call import Call
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

Scope = Literal["project", "user"]

HEADER = "<!-- acp-agent memory, format 1. One note to a line. Edit freely. -->\n"
LARGEST_FILE = 1_000_000
_WORD = lazy_pattern(r"\w{4,}")


def memory_file(scope: Scope, project: Path) -> Path:
    folder = paths.config_dir() / "memory"
    if scope == "user":
        return folder / "user.md"
    name = re.sub(r"[^\w.-]", "_", project.name, flags=re.ASCII)[:40]
    return folder / "projects" / f"{name}-{hashlib.sha256(bytes(project)).hexdigest()[:8]}.md"


def read_notes(file: Path) -> list[str]:
    if not file.is_file():
        return []
    with file.open("rb") as opened:
        text = opened.read(LARGEST_FILE).decode("utf-8-sig", "replace")
    lines = (line.rstrip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("<!-- acp-agent")]


def revised(text: str, note: str, forget: str) -> str:
    """The text with `note` added and the note that matches `forget` removed.

    Raises `ValueError` unless `forget`, if given, matches exactly one note.
    """
    lines = split_lines(text or HEADER)
    if forget:
        found = [line for line in lines if line != HEADER and forget.lower() in line.lower()]
        if len(found) != 1:
            raise ValueError(
                f"{len(found)} notes contain {forget!r}; give words that match just one"
            )
        lines.remove(found[0])
    line = f"- {' '.join(note.split())}"
    if note.strip() and line not in map(str.rstrip, lines):
        lines.append(f"{line}\n" if "".join(lines[-1:])[-1:] in ("", "\n") else f"\n{line}\n")
    return "".join(lines)


def save(file: Path, note: str, forget: str = "") -> Change:
    """Change a memory file under a lock, since several processes may save at once."""
    file = file.resolve()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        before = file.read_bytes().decode(errors="surrogateescape") if file.exists() else None
        after = revised(before or "", note.encode(errors="replace").decode(), forget)
        draft = file.with_suffix(".new")
        draft.write_bytes(after.encode(errors="surrogateescape"))
        draft.replace(file)
    finally:
        os.close(folder)
    return Change(str(file), before and _printable(before), _printable(after))


def adopt(older: Path, file: Path) -> None:
    """Move in the notes that release 0.1 kept apart for a project's subfolder or worktree."""
    if older != file and older.is_file():
        for note in read_notes(older):
            save(file, note.removeprefix("- "))
        older.replace(older.with_suffix(".merged"))


def recall(notes: list[str], request: str, tokens: int) -> list[str]:
    """Pick the notes that fit: first those sharing most words with the request, then the newest."""
    asked = set(_WORD.findall(request.lower()))

    def rank(at: int) -> tuple[int, int]:
        return len(asked.intersection(_WORD.findall(notes[at].lower()))), at

    chosen = []
    for at in sorted(range(len(notes)), key=rank, reverse=True):
        if line_tokens(notes[at]) <= tokens:
            tokens -= line_tokens(notes[at])
            chosen.append(at)
    return [notes[at] for at in sorted(chosen)]


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


HINT = "[add|forget [--user] TEXT]"
LONGEST_NOTE = 500  # Characters.
MOST_RECALLED = 2000  # Tokens, or a sixteenth of the window if that is less.
MOST_FLUSHED = 3
FLUSH = (
    "If you learned something about this project that a later, unrelated task would need, add it "
    "at the end on a line that starts with REMEMBER: (no secrets, no progress; usually nothing)."
)
_FLUSHED = lazy_pattern(r"^[\s*-]*REMEMBER:\**[ \t]*(\S.{15,})$", re.MULTILINE)
_TITLES: dict[Scope, str] = {"user": "the user", "project": "this project"}


class RememberArguments(Data):
    """Save a lasting fact or preference to memory, for later sessions. No secrets."""

    note: str = ""
    scope: Scope = "project"
    forget: Annotated[str, Meta(description="Words of a note to remove")] = ""


class Memory(Tool[RememberArguments]):
    """The `remember` tool, which also supplies the saved notes for the system prompt."""

    name = "remember"
    arguments = RememberArguments
    on_demand = True

    def __init__(self, project: Project, writable: Callable[[], bool]) -> None:
        main = main_checkout(project.root)
        self.files = {scope: memory_file(scope, main) for scope in get_args(Scope)}
        with suppress(OSError):  # It is tried again in the next session.
            adopt(memory_file("project", project.root), self.files["project"])
        project.readable += self.files.values()
        self._writable = writable
        self._notes: dict[Scope, list[str]] | None = None  # As the model knows them.
        self._recalled = ""
        self._flushed: set[str] = set()
        self._fresh = False  # Whether the notes were read since the user last spoke.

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

    async def on_prompt(self, turn: Turn, _: UserMessage) -> None:
        self._fresh = False

    async def before_step(self, turn: Turn) -> None:
        if not self._fresh:
            self._fresh = True
            await self.refresh(turn)

    async def after_compaction(self, turn: Turn, trigger: Trigger, summary: str) -> None:
        await self.flush(turn, summary)
        await self.refresh(turn, always=True)

    def command(self) -> Command:
        async def run(arguments: str) -> str:
            try:
                return await run_sync(_run_command, self.files, arguments)
            except (OSError, ValueError) as error:
                raise UsageError(f"Memory is unchanged: {error}.") from error

        return Command(CommandInfo("memory", "Show or change memory", HINT), run)

    async def refresh(self, turn: Turn, always: bool = False) -> None:
        """Reload the notes for the prompt, if somebody else has changed the files."""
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


def _run_command(files: dict[Scope, Path], arguments: str) -> str:
    verb, _, text = arguments.partition(" ")
    scope: Scope = "user" if text.split()[:1] == ["--user"] else "project"
    text = text.strip().removeprefix("--user" if scope == "user" else "").strip()
    if verb in ("add", "forget") and text:
        save(files[scope], *((text, "") if verb == "add" else ("", text)))
    elif arguments:
        raise UsageError(f"Use {code(f'/memory {HINT}')}.")
    paragraphs = []
    for name, file in files.items():
        notes = read_notes(file)
        paragraphs.append(f"{name.capitalize()} memory is in {code(str(file))}.")
        paragraphs.append(fenced("\n".join(notes), "markdown") if notes else "It is empty.")
    return "\n\n".join(paragraphs)
