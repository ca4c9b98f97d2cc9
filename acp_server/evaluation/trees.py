"""Holds a project's files in memory, so that every copy written from them is a clean one."""

import os
import re
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import IO

from acp_server.core.effects import Change
from acp_server.core.errors import UsageError
from acp_server.core.messages import Data
from acp_server.core.places import SKIPPED_FOLDERS
from acp_server.evaluation.tasks import Edit, OldFunction, Replacement
from acp_server.source.functions import Function, functions_in

LARGEST = 20_000_000  # Bytes. A larger file that an agent leaves is not read.
_BY_PRODUCTS = re.compile(
    r"__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.coverage.*|.*\.pyc"
    r"|venv|" + "|".join(map(re.escape, SKIPPED_FOLDERS))
)


class File(Data):
    """A file's content and mode, or a symbolic link."""

    content: bytes
    executable: bool = False
    link: bool = False  # Then `content` is its target.

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")


Tree = dict[str, File]
Changes = dict[str, File | None]  # None: deleted.


def from_texts(texts: Mapping[str, str]) -> Tree:
    return {name: File(text.encode()) for name, text in texts.items()}


def from_archive(stream: IO[bytes], skipped_levels: int = 0) -> Tree:
    tree = {}
    with tarfile.open(fileobj=stream) as archive:
        for member in archive:
            path = PurePosixPath(member.name)
            parts = path.parts[skipped_levels:]
            if not parts or path.is_absolute() or {"..", ".git"} & set(parts):
                continue
            if member.issym():
                tree["/".join(parts)] = File(os.fsencode(member.linkname), link=True)
            elif member.isfile() and (file := archive.extractfile(member)):
                tree["/".join(parts)] = File(file.read(), bool(member.mode & 0o100))
    return tree


def edited(tree: Tree, edits: Iterable[Edit]) -> Tree:
    tree = dict(tree)
    for edit in edits:
        if edit.path not in tree:
            raise UsageError(f"The project has no file {edit.path}.")
        content = edit.new.encode()
        if edit.line:
            lines = tree[edit.path].content.split(b"\n")
            if edit.line > len(lines):
                raise UsageError(f"{edit.path} has no line {edit.line}.")
            content = b"\n".join([*lines[: edit.line - 1], content, *lines[edit.line :]])
        tree[edit.path] = File(content, tree[edit.path].executable)
    return tree


def replaced(tree: Tree, replacements: Iterable[Replacement]) -> Tree:
    tree = dict(tree)
    for each in replacements:
        file = tree.get(each.path, File(b""))
        if each.old not in file.text:
            raise UsageError(f"{each.path} does not hold {each.old!r}.")
        text = file.text.replace(each.old, each.new) if each.old else file.text + each.new
        tree[each.path] = File(text.encode(), file.executable)
    return tree


def reverted(tree: Tree, wanted: OldFunction, old_source: str) -> Tree:
    """Returns the tree with one function as `old_source` has it."""
    file = tree.get(wanted.path, File(b""))
    new, old = (_function_in(source, wanted) for source in (file.text, old_source))
    content = file.content[: new.start] + old_source.encode()[old.start : old.end]
    return tree | {wanted.path: File(content + file.content[new.end :], file.executable)}


def _function_in(source: str, wanted: OldFunction) -> Function:
    for function in reversed(functions_in(wanted.path, source)):  # Overloads come first.
        if function.title == wanted.function:
            return function
    raise UsageError(f"{wanted.path} must have a function {wanted.function} in both releases.")


def applied(tree: Tree, changes: Mapping[str, File | None]) -> Tree:
    return {name: file for name, file in {**tree, **changes}.items() if file}


def write(tree: Tree, folder: Path) -> None:
    """Writes the tree into `folder`, leaving out any path that lies below a link or a file."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in tree.items():
        if any(str(parent) in tree for parent in PurePosixPath(name).parents):
            continue
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.link:
            path.symlink_to(os.fsdecode(file.content))
        else:
            path.write_bytes(file.content)
            path.chmod(0o755 if file.executable else 0o644)


def changes_in(folder: Path, start: Tree) -> Changes:
    """Returns how `folder` differs from `start`.

    Links are not followed, and new ones are ignored.
    """
    now: Tree = {}
    for place, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not _BY_PRODUCTS.fullmatch(name)]
        for path in (Path(place, name) for name in files):
            name = str(path.relative_to(folder))
            if path.is_symlink() or not path.is_file() or _BY_PRODUCTS.fullmatch(path.name):
                continue
            if (name in start or path.stat().st_size <= LARGEST) and os.access(path, os.R_OK):
                now[name] = File(path.read_bytes(), bool(path.stat().st_mode & 0o100))
    gone = [name for name in start if not os.path.lexists(folder / name)]
    return {name: f for name, f in now.items() if f != start.get(name)} | dict.fromkeys(gone)


def diff(start: Tree, changes: Changes) -> str:
    pieces = []
    for name, after in sorted(changes.items()):
        versions = (start.get(name), after)
        if any(file and b"\0" in file.content for file in versions):
            pieces.append(f"Binary file {name} differs")
        else:
            old, new = (file.text if file else None for file in versions)
            pieces.append(Change(name, old, new).diff(name).removesuffix("\n"))
    return "".join(f"{piece}\n" for piece in pieces).encode(errors="replace").decode()
