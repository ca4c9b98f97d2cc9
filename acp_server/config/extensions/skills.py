"""Skills and slash commands."""

import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from acp_server.config.extensions.catalog import Skill
from acp_server.config.extensions.hooks import read_hooks
from acp_server.config.extensions.reading import CatalogReader, Owner, files_beneath
from acp_server.config.front_matter import Page
from acp_server.config.grants import TrustRequest
from acp_server.core.agents import OUR_AGENTS, WORKER
from acp_server.core.text import one_line

LONGEST_DESCRIPTION = 1024


def read_skills(reader: CatalogReader, folder: Path, owner: Owner) -> None:
    """Read a folder of skills, or the folder of one skill."""
    reader.catalog.watched.add(folder)
    places = [folder]
    with suppress(OSError):
        places += sorted(folder.iterdir())
    for place in places:
        files = (place / name for name in ("SKILL.md", "skill.md"))
        if path := next(filter(os.path.lexists, files), None):
            _read(reader, path, owner, None)
        elif place != folder and os.path.isdir(place) and not place.name.startswith("."):
            reader.skip(place, "it has no SKILL.md")


def read_commands(reader: CatalogReader, place: Path, owner: Owner) -> None:
    """Read a folder of commands, or one file. `git/push.md` becomes `/git:push`."""
    reader.catalog.watched.add(place)
    if os.path.isfile(place):
        _read(reader, place, owner, place.stem)
    for path in files_beneath(place, ".md"):
        _read(reader, path, owner, ":".join(path.relative_to(place).with_suffix("").parts))


def add_skill(reader: CatalogReader, skill: Skill) -> bool:
    """Add a skill unless its name is taken, and return whether it was added."""
    first = reader.catalog.skills.setdefault(skill.name, skill)
    if first.path != skill.path:
        reader.skip(skill.path, f"the name {skill.name} is taken by {first.path}")
    return first is skill


def command_name(name: str) -> str:
    """Turn a name into one that can be typed after a slash."""
    return re.sub(r"[^\w:.-]+", "-", unicodedata.normalize("NFC", name)).strip("-") or "unnamed"


def _read(reader: CatalogReader, path: Path, owner: Owner, command: str | None) -> None:
    with reader.parsing(path):
        text = reader.markdown(path, owner)
        page = Page(text)
        if not page.body and "description" not in page:
            return reader.skip(path, "it is empty") if text else None
        name = owner.prefix + command_name(command or page.word("name") or path.parent.name)
        allowed = page.items("allowed-tools", spaces=True)
        request = TrustRequest("tools that need no approval", path, allowed)
        agent = page.word("agent")
        agent = OUR_AGENTS.get(agent, agent) or WORKER.name
        skill = Skill(
            name,
            _description(page),
            page.body,
            path,
            "command" if command else "skill",
            hint=page.text("argument-hint"),
            argument_names=page.items("arguments", spaces=True),
            for_model=not page.flag("disable-model-invocation"),
            for_user=page.flag("user-invocable", default=True),
            allowed_tools=allowed,
            want=request if allowed and owner.needs_trust else None,
            disallowed_tools=page.items("disallowed-tools", spaces=True),
            agent=agent if page.word("context") == "fork" else None,
            variables=owner.variables | {"CLAUDE_SKILL_DIR": str(path.parent)},
            alias="" if command else owner.prefix + command_name(path.parent.name),
        )
        hooks = page.value("hooks") if "hooks" in page else None
        if add_skill(reader, skill):
            read_hooks(reader, hooks, path, owner, skill=name)
    return None


def _description(page: Page) -> str:
    first_paragraph = page.body.partition("\n\n")[0].lstrip("# ")
    about = page.text("description") or one_line(first_paragraph, 200)
    return one_line(f"{about} {page.text('when_to_use')}", LONGEST_DESCRIPTION)
