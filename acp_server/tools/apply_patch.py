"""The apply_patch tool, for the models that were trained on it."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from acp_server.core.effects import Change, Effect, Read, Write
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.core.text import count
from acp_server.core.views import Location
from acp_server.source.notebooks import readable, storable
from acp_server.source.patches import FilePatch, parse_patch, patched
from acp_server.tools.excerpts import not_found
from acp_server.tools.tool import Intent, Proposal, Tool
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.tools.call import Call


class PatchArguments(Data):
    """Edit files. Between the lines `*** Begin Patch` and `*** End Patch`, each file starts with
    `*** Add File: PATH`, `*** Delete File: PATH` or `*** Update File: PATH` (then perhaps
    `*** Move to: PATH`). A hunk starts with `@@`, and its lines with a space, `-` or `+`."""

    input: str


class ApplyPatch(Tool[PatchArguments]):
    """Proposes the edits of a patch, which may add, change, move and delete files."""

    name = "apply_patch"
    arguments = PatchArguments
    kind = "edit"

    def __init__(self, suits_model: Callable[[], bool]) -> None:
        self._suits_model = suits_model

    def offered(self) -> bool:
        return self._suits_model()

    def intent(self, args: PatchArguments, workspace: Workspace) -> Intent:
        files = parse_patch(args.input)
        names = [name for file in files for name in (file.path, file.moved_to) if name]
        paths = list(dict.fromkeys(map(workspace.resolve, names)))
        # A move carries a file's text to where other rules may hold.
        effects: list[Effect] = [Read(workspace.resolve(f.path)) for f in files if f.moved_to]
        effects += (Write(workspace.resolve(name), workspace.link(name)) for name in names)
        what = workspace.label(paths[0]) if len(paths) == 1 else count(len(paths), "file")
        verb = "Delete" if all(file.action == "Delete" for file in files) else "Edit"
        locations = tuple(Location(str(path)) for path in paths)
        return Intent(f"{verb} {what}", tuple(effects), locations)

    async def run(self, args: PatchArguments, call: "Call") -> Proposal:
        draft = _Draft(call)
        for file in parse_patch(args.input):
            await draft.take(file)
        return Proposal(draft.changes())


def _patched(text: str, file: FilePatch, label: str) -> str:
    return storable(label, text, patched(readable(label, text), file.hunks, label))


class _Draft:
    """The files with the patch applied so far. A patch may name a file twice."""

    def __init__(self, call: "Call") -> None:
        self._call = call
        self._before: dict[Path, str | None] = {}
        self._after: dict[Path, str | None] = {}
        self._origins: dict[Path, str] = {}

    async def take(self, file: FilePatch) -> None:
        workspace = self._call.workspace
        path = workspace.resolve(file.path)
        text = await self._read(path)
        if file.action == "Add":
            self._after[path] = storable(path.name, None, file.added_text)
            return
        if text is None:
            raise await not_found(path, self._call)
        target = workspace.resolve(file.moved_to) if file.moved_to else path
        if file.action == "Delete" or target != path:
            if (workspace.root / Path(file.path).expanduser()).is_symlink():
                raise ToolError("unsupported", f"{file.path} is a link. Use the shell on it.")
            self._after[path] = None
        if target != path:
            if await self._read(target) is not None:
                raise ToolError("conflict", f"{file.moved_to} exists. Delete it first.")
            self._origins[target] = self._origins.pop(path, str(path))
        if file.action == "Update":
            self._after[target] = await run_sync(_patched, text, file, workspace.label(path))

    def changes(self) -> tuple[Change, ...]:
        """The changes to make. Deletions come last, so a moved file always exists somewhere."""
        paths = sorted(self._after, key=lambda path: self._after[path] is None)
        return tuple(
            Change(str(path), self._before[path], self._after[path], self._origins.get(path))
            for path in paths
        )

    async def _read(self, path: Path) -> str | None:
        if path not in self._after:
            self._before[path] = self._after[path] = await self._call.workspace.read(path)
        return self._after[path]
