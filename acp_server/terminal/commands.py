"""The slash commands that the interface answers itself. All others go to the daemon."""

import os
from datetime import datetime
from difflib import get_close_matches
from typing import Any

from textual.app import App

from acp_server.acp.rpc import Json
from acp_server.core.errors import UsageError
from acp_server.core.text import code, literal, one_line
from acp_server.terminal.client import Client
from acp_server.terminal.conversation import Note, Said
from acp_server.terminal.export import export
from acp_server.terminal.picker import Picker, PickerItem

OWN = {
    "new": "Start a new session",
    "resume": "Pick an earlier session",
    "export": "Save the conversation as Markdown",
    "copy": "Copy the last answer",
    "help": "List the keys and the commands",
    "quit": "Quit",
}
ALIASES = {"clear": "new", "sessions": "resume", "exit": "quit"}
KEYS = {
    "enter": "send, also during a turn",
    "ctrl+j": "new line; so do shift+enter, and a backslash before enter",
    "up, down": "earlier prompts",
    "ctrl+g": "write the prompt in $EDITOR",
    "esc": "stop the turn",
    "shift+tab": "next mode: ask, auto, plan",
    "ctrl+o": "unfold thoughts and calls; a click unfolds one",
    "pgup, pgdn": "scroll; ctrl+home and ctrl+end go to the ends",
    "ctrl+x": "undo the turn that has just ended",
    "ctrl+c": "clear the input, stop the turn or, twice, leave",
    "ctrl+d": "leave; an open question is kept for --continue",
}


class TerminalCommands:
    """Runs the interface's own slash commands, and sends other input to the daemon."""

    def __init__(self, app: App[Any], client: Client) -> None:
        self._app, self._client = app, client

    def listing(self) -> list[Json]:
        own = {name: {"name": name, "description": about} for name, about in OWN.items()}
        theirs = {command["name"]: command for command in self._client.conversation.commands}
        return [command for _, command in sorted((theirs | own).items())]

    async def submit(self, text: str) -> None:
        client = self._client
        word, rest = [*text.split(maxsplit=1), ""][:2]
        name = word[1:] if word.startswith("/") else ""
        match ALIASES.get(name, name), rest.strip():
            case "quit", "":
                await self._app.action_quit()
            case "help", "":
                client.add(Said("agent", self._help()))
            case "new", "":
                await self._open(None)
            case "resume", session_id:
                await self.resume(session_id)
            case "export", file:
                path = client.cwd / os.path.expanduser(file or f"session-{client.session_id}.md")
                export(client.conversation, client.cwd, path)
                client.add(Note(f"Saved as {path}"))
            case "copy", "":
                self._copy()
            case option, "" if option in client.conversation.options:
                await self._pick(client.conversation.options[option])
            case _:
                self._refuse_typo(name)
                await client.prompt(text)

    def _refuse_typo(self, name: str) -> None:
        """Refuse a likely typo of a command.

        A path, or a name unlike any command's, goes to the model.
        """
        names = [command["name"] for command in self.listing()]
        known = name in names or name in ALIASES
        if self._client.conversation.commands and not known and name.isalpha():
            for near in get_close_matches(name, names, 1, cutoff=0.75):
                raise UsageError(f"There is no /{name}. Did you mean /{near}? Press Up to edit it.")

    async def resume(self, session_id: str = "") -> None:
        if not session_id:
            items = list(map(_session_item, await self._client.sessions()))
            if not items:
                raise UsageError("This workspace has no earlier session.")
            picker = Picker("Sessions", items, self._client.session_id)
            picked = await self._app.push_screen_wait(picker)
            session_id = picked or ""
        if session_id and session_id != self._client.session_id:
            await self._open(session_id)

    async def _open(self, session_id: str | None) -> None:
        if self._client.busy:
            raise UsageError("A turn is running. Stop it with Escape first.")
        await self._client.open(session_id)

    async def _pick(self, option: Json) -> None:
        items = [
            PickerItem(o["value"], o["name"], o.get("description", "")) for o in option["options"]
        ]
        picker = Picker(option["name"], items, option["currentValue"])
        if value := await self._app.push_screen_wait(picker):
            await self._client.pick(option["id"], value)

    def _copy(self) -> None:
        said = (e for e in reversed(self._client.conversation.entries) if isinstance(e, Said))
        answer = next((entry.text for entry in said if entry.speaker == "agent"), None)
        if answer is None:
            raise UsageError("There is no answer to copy yet.")
        self._app.copy_to_clipboard(answer.strip())
        self._client.add(Note("Sent to the terminal's clipboard."))

    def _help(self) -> str:
        commands = {f"/{c['name']}": one_line(c["description"]) for c in self.listing()}
        return f"{_table('Command', commands)}\n\n{_table('Key', KEYS)}"


def _table(heading: str, actions: dict[str, str]) -> str:
    rows = ((code(name), literal(about).replace("|", "\\|")) for name, about in actions.items())
    return "\n".join(f"| {a} | {b} |" for a, b in [(heading, "Action"), ("-", "-"), *rows])


def _session_item(session: Json) -> PickerItem:
    when = datetime.fromisoformat(session["updatedAt"]).astimezone()
    return PickerItem(session["sessionId"], one_line(session["title"], 50), f"{when:%b %d %H:%M}")
