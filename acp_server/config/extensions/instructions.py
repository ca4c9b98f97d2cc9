"""AGENTS.md, CLAUDE.md and its imports, and the rules of Claude Code and Cursor."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from acp_server.config import paths
from acp_server.config.claude import claude_home
from acp_server.config.extensions.catalog import Instruction, Skill
from acp_server.config.extensions.reading import USER, CatalogReader, Owner, files_beneath
from acp_server.config.extensions.skills import add_skill, command_name
from acp_server.config.front_matter import Page
from acp_server.core.patterns import lazy_pattern
from acp_server.core.repository import main_checkout, private_file

MOST_HOPS = 4
NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".cursorrules", "CLAUDE.local.md")
RULE_FOLDERS = (".claude/rules", ".cursor/rules")
_FENCE = lazy_pattern(r"\s*(`{3,}(?!.*`)|~{3,})")
_SPAN = lazy_pattern(r"(`+).+?\1")
_MENTION = lazy_pattern(r"(?<![^\s(])@((?:\\ |[^\s`])+)")


def read_instructions(reader: CatalogReader) -> None:
    """Read the instructions that apply to the whole project."""
    _add_file(reader, paths.config_dir() / "AGENTS.md", USER)
    _add_file(reader, claude_home() / "CLAUDE.md", USER)
    _add_rules(reader, claude_home() / "rules", reader.project, USER)
    root, main = reader.folders[-1], main_checkout(reader.project)
    for folder in reversed(root.parents):
        # Around a worktree may lie the main checkout, whose instructions are another branch's.
        for name in () if folder.is_relative_to(main) else NAMES:
            _add_file(reader, folder / name, Owner(confined_to=folder))
    for folder in reversed(reader.folders):
        read_folder(reader, folder)
        if not (local := private_file(folder, "CLAUDE.local.md")).is_relative_to(folder):
            _add_file(reader, local, Owner(confined_to=main))


def read_folder(reader: CatalogReader, folder: Path) -> None:
    """Read the instructions in one folder of the project, which apply to the files beneath it."""
    for name in NAMES:
        _add_file(reader, folder / name, reader.of_project)
    for rules in RULE_FOLDERS:
        _add_rules(reader, folder / rules, folder, reader.of_project)


def mentions(text: str) -> Iterator[str]:
    """Each `@word` outside code."""
    fence = ""
    for line in text.split("\n"):
        marks = found[1] if (found := _FENCE.match(line)) else ""
        if fence:
            fence = "" if marks.startswith(fence) and line.strip() == marks else fence
        elif marks:
            fence = marks
        elif "@" in line:
            yield from (m.replace("\\ ", " ") for m in _MENTION.findall(_SPAN.sub("`", line)))


def mentioned_file(word: str, folder: Path) -> Path | None:
    """The file that an `@word` names, or None. Punctuation after the name is ignored."""
    for name in (word, word.partition("#")[0].rstrip(".,;:!?)*_")):
        path = folder / os.path.expanduser(name)
        if name and os.path.isfile(path):
            return Path(os.path.realpath(path.parent), path.name)
    return None


def _add_file(reader: CatalogReader, path: Path, owner: Owner) -> None:
    _add(reader, Instruction(path, reader.markdown(path, owner).strip()), owner)


def _add(reader: CatalogReader, new: Instruction, owner: Owner, hops: int = 0) -> None:
    if not new.text or _is_known(reader, new):
        return
    reader.catalog.instructions.append(new)
    folder = Path(os.path.realpath(new.path)).parent
    for word in mentions(new.text):
        path = mentioned_file(word, folder)
        if path and hops == MOST_HOPS:
            reader.skip(path, f"it is more than {MOST_HOPS} imports away")
        elif path:
            text = reader.markdown(path, owner).strip()
            _add(reader, replace(new, path=path, text=text), owner, hops + 1)
        elif word.endswith(".md"):
            reader.skip(new.path, f"it imports {word}, which does not exist")


def _is_known(reader: CatalogReader, new: Instruction) -> bool:
    """Whether the catalog has this file already, or a copy of it.

    Equal texts in two folders are not copies if they have imports, which name different files.
    """
    real = os.path.realpath(new.path)
    for known in reader.catalog.instructions:
        if known.text != new.text or (known.globs and known.globs != new.globs):
            continue
        other = os.path.realpath(known.path)
        if os.path.dirname(other) == os.path.dirname(real) or not any(mentions(new.text)):
            if known.path != new.path:
                reader.skip(new.path, f"the same as {known.path}")
            return True
    return False


def _add_rules(reader: CatalogReader, folder: Path, base: Path, owner: Owner) -> None:
    is_cursors = folder.parent.name == ".cursor"
    for path in files_beneath(folder, ".md", ".mdc"):
        with reader.parsing(path):
            page = Page(reader.markdown(path, owner))
            globs = () if page.flag("alwaysApply") else page.items("paths") + page.items("globs")
            if globs or page.flag("alwaysApply") or not is_cursors:
                file = Instruction(path, page.body, globs, base if globs else None, is_rule=True)
                _add(reader, file, owner)
            elif page.body:
                name = command_name(path.parent.name if path.stem == "RULE" else path.stem)
                about = page.text("description")
                rule = Skill(
                    name, about or "A rule", page.body, path, "rule", for_model=bool(about)
                )
                add_skill(reader, rule)
