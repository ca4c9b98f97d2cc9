"""Definitions of subagents."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from acp_server.config.extensions.hooks import read_hooks
from acp_server.config.extensions.reading import CatalogReader, Owner, files_beneath, with_variables
from acp_server.config.extensions.skills import LONGEST_DESCRIPTION, command_name
from acp_server.config.front_matter import Malformed, Page
from acp_server.config.grants import TrustRequest
from acp_server.core.agents import AgentDefinition
from acp_server.core.effects import Mode
from acp_server.core.patterns import lazy_pattern
from acp_server.core.text import one_line

_EDITING = ("edit_file", "apply_patch")
_OUR_TOOLS = {
    "Bash": ("shell", "task"),
    "Read": ("read_file", "outline"),
    "Write": ("write_file", "apply_patch"),
    "Edit": _EDITING,
    "MultiEdit": _EDITING,
    "Glob": ("list_files",),
    "LS": ("list_files",),
    "Grep": ("grep",),
    "LSP": ("find_definition", "find_references"),
    "WebFetch": ("web_fetch",),
    "WebSearch": ("web_search",),
    "TodoWrite": ("todo",),
    "Skill": ("skill",),
    "Agent": ("subagent",),
    "Task": ("subagent",),
}
_MODES: dict[str, Mode] = {"plan": "plan", "default": "ask", "manual": "ask", "dontAsk": "ask"}
_OTHERS_MODEL = lazy_pattern(
    r"inherit|default|fast|(sonnet|opus|haiku|claude-)[^/]*", re.IGNORECASE
)


def read_agents(reader: CatalogReader, place: Path, owner: Owner, models: Collection[str]) -> None:
    """Read a folder of subagent definitions, or one file. `models` are those in the settings."""
    for path in [place] if os.path.isfile(place) else files_beneath(place, ".md"):
        with reader.parsing(path):
            page = Page(reader.markdown(path, owner))
            if "name" in page or "description" in page:
                _add(reader, page, path, owner, models)
            elif page.body:
                reader.skip(path, "an agent needs `name` and `description` in its front matter")


def our_tools(names: tuple[str, ...]) -> tuple[str, ...]:
    """Translate Claude Code's tool names into globs of ours. Our own names stay as they are."""
    globs: list[str] = []
    for name in (name.partition("(")[0] for name in names):
        whole_server = name.startswith("mcp__") and name.count("__") == 1
        globs += _OUR_TOOLS.get(name, (f"{name}__*" if whole_server else name,))
    return tuple(dict.fromkeys(globs))


def _add(
    reader: CatalogReader, page: Page, path: Path, owner: Owner, models: Collection[str]
) -> None:
    name = owner.prefix + command_name(page.word("name") or path.stem)
    if first := reader.catalog.agents.get(name):
        if first.source != str(path):
            reader.skip(path, f"the name {name} is taken by {first.source}")
        return
    model, turns = page.word("model"), page.word("maxTurns")
    if turns and not re.fullmatch(r"[1-9][0-9]{0,8}", turns):
        raise Malformed(page.line("maxTurns"), f"`maxTurns` must be a number, not {turns!r}")
    # A model's name can send the code to another provider, or start a download.
    request = TrustRequest("models for subagents", path, (f"{name}: {model}",))
    in_plugin = bool(owner.prefix)
    hooks = page.value("hooks") if "hooks" in page and not in_plugin else None
    reader.catalog.agents[name] = AgentDefinition(
        name,
        one_line(page.text("description") or page.body, LONGEST_DESCRIPTION),
        with_variables(page.body, owner.variables),
        tools=our_tools(page.items("tools", spaces=True)) if "tools" in page else None,
        disallowed_tools=our_tools(page.items("disallowedTools", spaces=True)),
        model=model if _counts(model, models) and reader.granted(owner, request) else None,
        mode="plan" if page.flag("readonly") else _mode(page, in_plugin),
        max_steps=int(turns) if turns else None,
        isolated=page.word("isolation") == "worktree",
        skills=page.items("skills", spaces=True),
        source=str(path),
    )
    read_hooks(reader, hooks, path, owner, agent=name)
    if "mcpServers" in page:
        reader.skip(path, "`mcpServers` is not used: a subagent has its parent's servers")


def _counts(model: str, models: Collection[str]) -> bool:
    """Whether to use the model that a definition names.

    The user may have no account for a model that was named for another agent.
    """
    return model in models or bool(model and not _OTHERS_MODEL.fullmatch(model))


def _mode(page: Page, in_plugin: bool) -> Mode | None:
    """The mode that a definition asks for. Looser modes are left out: they would not apply."""
    return None if in_plugin else _MODES.get(page.word("permissionMode"))
