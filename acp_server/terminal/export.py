"""Saves a conversation as a Markdown file."""

import os
from collections.abc import Iterator
from pathlib import Path

from acp_server.core.errors import UsageError
from acp_server.core.text import code, fenced, inert, literal
from acp_server.terminal.conversation import (
    CallEntry,
    Conversation,
    ConversationEntry,
    Judged,
    Note,
    Said,
)
from acp_server.verify.wording import verdict_message


def export(conversation: Conversation, cwd: Path, path: Path) -> None:
    parts = [f"# {literal(conversation.title or 'A conversation')}"]
    parts += (part for entry in conversation.entries for part in _parts(entry, cwd))
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(inert("\n\n".join(parts)) + "\n")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Use /export FILE.") from error


def _parts(entry: ConversationEntry, cwd: Path) -> Iterator[str]:
    match entry:
        case Said("user", text):
            yield from ("## You", text, "## Agent")
        case Said("thought", text):
            yield "> " + text.strip().replace("\n", "\n> ")
        case Said(_, text):
            yield text.strip()
        case Note(text):
            yield f"> {literal(text)}"
        case Judged(verdict):
            yield verdict_message(verdict)
        case CallEntry():
            yield f"{code(entry.title)} ({entry.status.replace('_', ' ')})"
            yield from (fenced(c.diff(os.path.relpath(c.path, cwd)), "diff") for c in entry.changes)
            if entry.output:
                yield fenced(entry.output)
