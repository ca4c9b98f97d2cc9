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
from acp_server.terminal.composer import Composer
from acp_server.terminal.conversation import Note, Said
from acp_server.terminal.export import export
from acp_server.terminal.picker import Picker, PickerItem
from acp_server.terminal.review_screen import ReviewScreen

OWN = {
    "new": "Start a new session",
    "resume": "Pick an earlier session",
    "changes": "Review the last turn that changed files",
    "edit": "Go back to an earlier prompt, and edit it",
    "export": "Save the conversation as Markdown",
    "copy": "Copy the last answer",
    "help": "List the keys and the commands",
    "quit": "Quit",
}
ALIASES = {"clear": "new", "sessions": "resume", "exit": "quit"}
REWINDS = [
    PickerItem("both", "Conversation and files", "/redo brings the files back"),
    PickerItem("conversation", "Conversation only", "the files stay as they are"),
]
KEYS = {
    "enter": "send, also during a turn",
    "ctrl+j": "new line; so do shift+enter, and a backslash before enter",
    "up, down": "earlier prompts",
    "ctrl+r": "search earlier prompts",
    "ctrl+g": "write the prompt in $EDITOR",
    "esc": "stop the turn; twice when idle, edit an earlier prompt",
    "shift+tab": "next mode: ask, auto, plan",
    "ctrl+o": "unfold pastes, thoughts and calls; a click unfolds one",
    "pgup, pgdn": "scroll; ctrl+home and ctrl+end go to the ends",
    "ctrl+t": "review the last turn that changed files",
    "ctrl+x": "undo the turn that has just ended",
    "ctrl+c": "clear the input, stop the turn or, twice, leave",
    "ctrl+d": "leave; an open question is kept for --continue",
}


class TerminalCommands:
    """Runs the interface's own slash commands, and sends other input to the daemon."""

    def __init__(self, app: App[Any], client: Client, composer: Composer) -> None:
        self._app, self._client, self._composer = app, client, composer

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
            case "changes", "":
                await self.review()
            case "edit", "":
                await self.edit_earlier()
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

    async def review(self) -> None:
        review = await self._client.review()
        if not (review.files or review.unseen):
            raise UsageError("The agent has left no change to review in this session.")
        if len(self._app.screen_stack) == 1:
            await self._app.push_screen(ReviewScreen(self._client, review))

    async def search_history(self) -> None:
        items = [
            PickerItem(text, one_line(text, 70)) for text in self._composer.prompts.latest_first()
        ]
        if not items:
            raise UsageError("This workspace has no earlier prompt.")
        if picked := await self._app.push_screen_wait(Picker("Earlier prompts", items, "")):
            self._composer.put_earlier(picked)

    async def edit_earlier(self) -> None:
        """Rewind to before a prompt, and put that prompt in the input box."""
        client = self._client
        self._require_idle()
        if not (prompts := await client.prompts()):
            raise UsageError("This session has no earlier prompt to edit.")
        items = [PickerItem(str(n), one_line(text, 70)) for n, text in enumerate(prompts, 1)]
        number = await self._app.push_screen_wait(Picker("Edit which prompt?", items[::-1], ""))
        how = Picker("Go back to before it? Later turns are dropped for good", REWINDS, "")
        if not (number and (part := await self._app.push_screen_wait(how))):
            return
        shown = len(client.conversation.entries)
        await client.prompt(f"/rewind {number} {part}")
        if dropped := prompts[len(await client.prompts()) :]:
            client.conversation.drop_turns(dropped, shown)
            self._composer.put_earlier(dropped[0])
            client.on_change()

    async def _open(self, session_id: str | None) -> None:
        self._require_idle()
        await self._client.open(session_id)

    def _require_idle(self) -> None:
        if self._client.busy:
            raise UsageError("A turn is running. Stop it with Escape first.")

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
