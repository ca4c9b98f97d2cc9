"""Instruction files: the project's in the system prompt, a folder's once it is touched."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.config.extensions.catalog import Instruction
from acp_server.config.extensions.instructions import mentioned_file, mentions, read_folder
from acp_server.context import instructions as prompt
from acp_server.core.effects import Read, Write
from acp_server.core.messages import Attachment, ToolResult, UserMessage
from acp_server.core.places import beneath
from acp_server.session.extensions import extensions_of
from acp_server.session.session import Session
from acp_server.tools.call import Call, CallHook


def install(session: Session) -> None:
    instructions = Instructions(session)
    session.parts.sections.append(instructions.section)
    session.parts.on_prompt.append(instructions.on_prompt)
    session.parts.call_hooks.append(instructions)


class Instructions(CallHook):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._extensions = extensions_of(session)

    def section(self, turn: Turn) -> str:
        text = prompt.instructions_text(self._standing(), _room(turn), self._label)
        return f"{prompt.FOLLOW}\n{text}" if text else ""

    async def on_prompt(self, turn: Turn, message: UserMessage) -> None:
        await self._warn_of_cuts(self._standing(), _room(turn))
        words = list(mentions(message.text))
        files = [mentioned_file(word, turn.workspace.root) for word in words]
        for part in message.parts:
            with suppress(ValueError):
                if isinstance(part, Attachment) and part.uri.startswith("file://"):
                    files.append(Path(unquote(urlsplit(part.uri).path)).resolve())
        await self._touch(turn, filter(None, files))
        names = {word.rstrip(".,;:!?)").removesuffix(".mdc") for word in words}
        skills = self._extensions.current.skills.values()
        rules = [
            Instruction(s.path, s.body) for s in skills if s.kind == "rule" and s.name in names
        ]
        await self._tell(turn, rules, "The user named these instructions:")

    async def after(self, call: Call, result: ToolResult) -> None:
        if self._session.turn and result.status not in ("denied", "rejected"):
            touched = (e.path for e in call.intent.effects if isinstance(e, Read | Write))
            await self._touch(self._session.turn, touched)

    async def _touch(self, turn: Turn, paths: Iterable[Path]) -> None:
        root, project = turn.workspace.root, self._session.project
        for path in (project / p.relative_to(root) for p in paths if p.is_relative_to(root)):
            if path != project:
                files = await self._about(path)
                await self._tell(turn, files, f"Follow these too, for {self._label(path)}:")

    async def _about(self, path: Path) -> list[Instruction]:
        """The rules whose globs match, and the files of the folders on the way to it."""
        reading, standing = self._extensions.reading(), self._standing()
        known = reading.catalog.instructions
        known += self._extensions.current.instructions

        def find() -> list[Instruction]:
            for folder in reversed((path, *path.parents)):
                if beneath(folder, [reading.project]) and os.path.isdir(folder):
                    read_folder(reading, folder)
            others = (file for file in known if file not in standing)
            return [file for file in others if not file.globs or prompt.applies_to(file, path)]

        found = await run_sync(find)
        await self._extensions.warn(reading.catalog.skipped)
        return found

    async def _tell(self, turn: Turn, files: list[Instruction], lead: str) -> None:
        """What the model has is read from its context, so that a compaction resets it."""
        if not files:
            return
        messages = (*turn.history.messages, *turn.history.queued)
        notes = [m.text for m in messages if isinstance(m, UserMessage) and m.author == "runtime"]
        marks = {prompt.opening(self._label(file.path)): file for file in files}
        new = [file for mark, file in marks.items() if not any(mark in note for note in notes)]
        if new:
            room = _room(turn) // 2
            turn.tell(f"{lead}\n{prompt.instructions_text(new, room, self._label)}")
            await self._warn_of_cuts(new, room)

    async def _warn_of_cuts(self, files: list[Instruction], room: int) -> None:
        kept = zip(files, prompt.kept_texts(files, room, self._label), strict=True)
        if cut := [self._label(file.path) for file, text in kept if text != file.text]:
            await self._session.warn_once(
                f"Cut to fit the model's window: {', '.join(cut)}. "
                "`acp-agent inspect` shows what each costs."
            )

    def _standing(self) -> list[Instruction]:
        return [file for file in self._extensions.current.instructions if not file.globs]

    def _label(self, path: Path) -> str:
        project = self._session.project
        inside = (
            self._session.workspace.root / path.relative_to(project)
            if path.is_relative_to(project)
            else path
        )
        return self._session.workspace.label(inside)


def _room(turn: Turn) -> int:
    # A turn that a command leads, such as /verify, may run without a model.
    return prompt.instruction_room(turn.model.info.window if hasattr(turn, "model") else 1 << 20)
