"""Gives the model instruction files: the project's at once, a folder's when it is touched."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote, urlsplit

from anyio.to_thread import run_sync

from acp_server.agent.turn import Turn
from acp_server.config.extensions.catalog import Instruction, Skill
from acp_server.config.extensions.instructions import mentioned_file, mentions, read_folder
from acp_server.core.effects import Read, Write
from acp_server.core.errors import ToolError
from acp_server.core.messages import Attachment, ToolResult, UserMessage
from acp_server.core.places import beneath
from acp_server.core.text import first_few, one_line
from acp_server.core.tokens import BYTES_PER_TOKEN
from acp_server.session.asker import Asker
from acp_server.session.extensions import ExtensionLoader
from acp_server.session.project import Project
from acp_server.tools.call import Call, CallHook
from acp_server.workspace.listing import matching
from acp_server.workspace.workspace import Workspace

Label = Callable[[Path], str]

FOLLOW = (
    "Follow these instructions. Later ones win over earlier ones; the user's prompt wins over all."
)
SKILLS = "When one of these skills fits the task, first load it with the skill tool:"
_OPENING = '<instructions from="{}">'
_WRAPPING = 110  # Characters around one file's text, besides its name twice.
_LEAST_SHARE = 600  # Less of a rule than this says too little.
_LEFT_OUT_ROOM = 200  # For the note on the rules that do not fit.


def instruction_room(window: int) -> int:
    """Characters allowed for instructions: a fifth of the window, capped near 17,000 tokens."""
    return min(60_000, int(window * BYTES_PER_TOKEN / 5))


def skill_room(window: int) -> int:
    return max(600, min(16_000, int(window * BYTES_PER_TOKEN / 25)))


def fair_shares(sizes: Sequence[int], room: int) -> list[int]:
    """Divide `room`: small items stay whole, and the large ones split what is left."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], max(room, 0) // (len(sizes) - done))
        room -= shares[index]
    return shares


def kept_texts(files: Sequence[Instruction], room: int, label: Label) -> list[str]:
    """As much of each file as fits. Rules get what is left, and the last of them may get none."""
    if not any(file.is_rule for file in files):
        return _shared_out(files, room, label)
    main = [file for file in files if not file.is_rule]
    room -= _LEFT_OUT_ROOM
    kept = dict(zip(main, _shared_out(main, room, label), strict=True))
    room -= sum(_wrapping(file, label) + len(text.encode()) for file, text in kept.items())
    rules = [file for file in files if file.is_rule]
    needs = accumulate(_wrapping(f, label) + min(len(f.text.encode()), _LEAST_SHARE) for f in rules)
    rules = rules[: sum(need <= room for need in needs)]
    kept |= zip(rules, _shared_out(rules, room, label), strict=True)
    return [kept.get(file, "") for file in files]


def _shared_out(files: Sequence[Instruction], room: int, label: Label) -> list[str]:
    """Each file's fair share, in whole lines where that can be."""
    room -= sum(_wrapping(file, label) for file in files)
    texts = [file.text.encode() for file in files]
    kept = []
    for text, share in zip(texts, fair_shares(list(map(len, texts)), room), strict=True):
        end = text.rfind(b"\n", share // 2, share + 1) if share < len(text) else -1
        kept.append(text[: share if end < 0 else end].decode(errors="ignore"))
    return kept


def _wrapping(file: Instruction, label: Label) -> int:
    return _WRAPPING + 2 * len(label(file.path))


def instructions_text(files: Sequence[Instruction], room: int, label: Label) -> str:
    blocks, left_out = [], []
    for file, text in zip(files, kept_texts(files, room, label), strict=True):
        name = label(file.path)
        cut = "" if text == file.text else f"\n[Cut to fit. Read {name} for the rest.]"
        if file.is_rule and not text:
            left_out.append(name)
        else:
            blocks.append(f"{opening(name)}\n{text}{cut}\n</instructions>")
    if left_out:
        note = f"[No room for these rules: {first_few(left_out, 2)}. Read those that apply.]"
        blocks.append(one_line(note, _LEFT_OUT_ROOM - 10))
    return "\n".join(blocks)


def opening(name: str) -> str:
    """A file's opening tag, which also shows whether the model has been given that file."""
    return _OPENING.format(name)


def applies_to(file: Instruction, path: Path) -> bool:
    if not (file.base and path.is_relative_to(file.base)):
        return False
    name = path.relative_to(file.base).as_posix()
    wanted = [glob for glob in file.globs if not glob.startswith("!")]
    unwanted = [glob[1:] for glob in file.globs if glob.startswith("!")]
    try:
        hit, spared = (any(matching([name], g) for g in globs) for globs in (wanted, unwanted))
    except ToolError:  # A rule that is shown too often does less harm than one that never is.
        return True
    return (hit or not wanted) and not spared


def skill_lines(skills: Iterable[Skill], room: int) -> list[str]:
    """List skills within `room` characters, shortening descriptions before dropping a name."""
    skills = sorted(skills, key=lambda skill: skill.kind == "rule")
    names = [f"- {skill.name}" for skill in skills]
    left = room - sum(len(name) + 3 for name in names)
    shares = fair_shares([len(skill.description) for skill in skills], left)
    lines: list[str] = []
    for name, skill, share in zip(names, skills, shares, strict=True):
        fits = share == len(skill.description) or share >= 20
        line = f"{name}: {one_line(skill.description, share)}" if fits else name
        room -= len(line) + 1
        if room < 0:
            return [*lines, f"- and {len(skills) - len(lines)} more: an unknown name lists all"]
        lines.append(line)
    return lines


class Instructions(CallHook):
    """Gives the model the instruction files that apply to what it works on."""

    def __init__(
        self,
        project: Project,
        workspace: Workspace,
        user: Asker,
        loader: ExtensionLoader,
        running_turn: Callable[[], Turn | None],
    ) -> None:
        self._project = project
        self._workspace = workspace
        self._user = user
        self._loader = loader
        self._running_turn = running_turn

    def section(self, turn: Turn) -> str:
        text = instructions_text(self._standing(), _room(turn), self._label)
        return f"{FOLLOW}\n{text}" if text else ""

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
        skills = self._project.extensions.skills.values()
        rules = [
            Instruction(s.path, s.body) for s in skills if s.kind == "rule" and s.name in names
        ]
        await self._tell(turn, rules, "The user named these instructions:")

    async def after(self, call: Call, result: ToolResult) -> None:
        if (turn := self._running_turn()) and result.status not in ("denied", "rejected"):
            touched = (e.path for e in call.intent.effects if isinstance(e, Read | Write))
            await self._touch(turn, touched)

    async def _touch(self, turn: Turn, paths: Iterable[Path]) -> None:
        root, project = turn.workspace.root, self._project.root
        for path in (project / p.relative_to(root) for p in paths if p.is_relative_to(root)):
            if path != project:
                files = await self._about(path)
                await self._tell(turn, files, f"Follow these too, for {self._label(path)}:")

    async def _about(self, path: Path) -> list[Instruction]:
        """The instructions for a path: matching rules, and files in the folders above it."""
        reader, standing = self._loader.reader(), self._standing()
        known = reader.catalog.instructions
        known += self._project.extensions.instructions

        def find() -> list[Instruction]:
            for folder in reversed((path, *path.parents)):
                if beneath(folder, [reader.project]) and os.path.isdir(folder):
                    read_folder(reader, folder)
            others = (file for file in known if file not in standing)
            return [file for file in others if not file.globs or applies_to(file, path)]

        found = await run_sync(find)
        await self._loader.warn(reader.catalog.skipped)
        return found

    async def _tell(self, turn: Turn, files: list[Instruction], lead: str) -> None:
        """Give the model the files that its context lacks, so they return after a compaction."""
        if not files:
            return
        messages = (*turn.history.messages, *turn.history.queued)
        notes = [m.text for m in messages if isinstance(m, UserMessage) and m.author == "runtime"]
        marks = {opening(self._label(file.path)): file for file in files}
        new = [file for mark, file in marks.items() if not any(mark in note for note in notes)]
        if new:
            room = _room(turn) // 2
            turn.tell(f"{lead}\n{instructions_text(new, room, self._label)}")
            await self._warn_of_cuts(new, room)

    async def _warn_of_cuts(self, files: list[Instruction], room: int) -> None:
        kept = zip(files, kept_texts(files, room, self._label), strict=True)
        if cut := [self._label(file.path) for file, text in kept if text != file.text]:
            await self._user.warn_once(
                f"Cut to fit the model's window: {first_few(cut, 8)}. "
                "`acp-agent inspect` shows what each costs."
            )

    def _standing(self) -> list[Instruction]:
        return [file for file in self._project.extensions.instructions if not file.globs]

    def _label(self, path: Path) -> str:
        project = self._project.root
        inside = (
            self._workspace.root / path.relative_to(project)
            if path.is_relative_to(project)
            else path
        )
        return self._workspace.label(inside)


def _room(turn: Turn) -> int:
    # A turn that a command leads, such as /verify, may run without a model.
    return instruction_room(turn.model.info.window if hasattr(turn, "model") else 1 << 20)
