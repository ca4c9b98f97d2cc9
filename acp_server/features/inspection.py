"""All that a session has loaded, from where, and at what cost: `/inspect`, `acp-agent inspect`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync

from acp_server.config.extensions.catalog import Catalog, Instruction, Skipped
from acp_server.config.extensions.hooks import describe
from acp_server.config.extensions.instructions import NAMES, RULE_FOLDERS, read_folder
from acp_server.config.extensions.reading import CatalogReader
from acp_server.core.events import CommandInfo
from acp_server.core.messages import Data
from acp_server.core.model import Request
from acp_server.core.text import count, fenced, inert, one_line
from acp_server.core.tokens import request_tokens, text_tokens
from acp_server.features.instructions import skill_lines
from acp_server.features.language_servers.access import LanguageAccess
from acp_server.features.mcp.servers import McpServers
from acp_server.features.mcp.tool import ResourceTool
from acp_server.features.permissions.rules import Rules
from acp_server.session.commands import Command
from acp_server.session.extensions import ExtensionLoader
from acp_server.session.project import Project
from acp_server.workspace.listing import find_files


class Item(Data, omit_defaults=False):
    """One thing that is loaded. Its tokens are estimated before anything is cut to fit a window."""

    kind: str
    name: str
    source: str
    tokens: int = 0  # In every request.
    tokens_when_used: int = 0
    note: str = ""


class Inspection(Data, omit_defaults=False):
    """Everything that a session has loaded or skipped."""

    loaded: list[Item]
    skipped: list[Skipped]


@dataclass
class Inspector:
    """Gathers what a session has loaded. It asks nothing and runs no hook."""

    project: Project
    loader: ExtensionLoader
    mcp_servers: McpServers
    languages: LanguageAccess
    rules: Rules

    def command(self) -> Command:
        async def show(_: str) -> str:
            inspection = await self.inspect(self.project.settings.mcp_wait)
            return fenced(as_text(inspection, self.project.root))

        about = CommandInfo(
            "inspect", "Show the instructions, skills, hooks, servers and rules in use"
        )
        return Command(about, show)

    async def inspect(self, patience: float) -> Inspection:
        """List what is loaded, waiting up to `patience` seconds for MCP servers to start."""
        if self.loader.between_turns:
            await self.loader.reload()
        catalog = self.project.extensions
        nested, skipped = await _nested(self.loader.reader(), catalog)
        await self.mcp_servers.await_starts(patience)
        instructions = map(_instruction, catalog.instructions + nested)
        loaded = [*instructions, *_items(catalog), *_mcp(self.mcp_servers)]
        for server in await self.languages.statuses():
            facts = (" ".join(server.suffixes), server.state, server.problem)
            note = ", ".join(filter(None, facts))
            loaded.append(Item("language server", server.name, " ".join(server.command), note=note))
        if self.loader.between_turns:
            self.rules.refresh()
        book = self.rules.book
        loaded += dict.fromkeys(
            Item("permission rule", rule.text, rule.source, note=rule.action) for rule in book.rules
        )
        skipped += (Skipped("permissions", warning, broken=True) for warning in book.warnings)
        return Inspection(loaded, catalog.skipped + skipped)


def as_text(inspection: Inspection, project: Path) -> str:
    lines = []
    for kind in dict.fromkeys(item.kind for item in inspection.loaded):
        lines.append(f"{kind[0].upper()}{kind[1:]}s")
        for item in (item for item in inspection.loaded if item.kind == kind):
            costs = [count(item.tokens, "token")] if item.tokens else []
            costs += [f"{item.tokens_when_used:,} when used"] if item.tokens_when_used else []
            facts = (item.source if item.source != item.name else "", ", ".join(costs), item.note)
            lines.append("  " + "  ".join(filter(None, (item.name, *facts))))
    if inspection.skipped:
        lines += ["Skipped", *(f"  {each}" for each in inspection.skipped)]
    total = count(sum(item.tokens for item in inspection.loaded), "token")
    lines.append(f"\nAbout {total} in each request, before any is cut to fit the model's window.")
    text = "\n".join(inert(line).replace("\n", " ") if line[0] == " " else line for line in lines)
    short = text.replace(f" {project}{os.sep}", " ").replace(f" {Path.home()}{os.sep}", " ~/")
    return short if len(lines) > 1 else "Nothing is configured."


async def _nested(
    reader: CatalogReader, catalog: Catalog
) -> tuple[list[Instruction], list[Skipped]]:
    """Read the instructions in subfolders, which a session loads only when it works there."""
    project = reader.project
    known = reader.catalog.instructions
    known += catalog.instructions
    marks = (*(f"/{name}" for name in NAMES), *(f"/{name}/" for name in RULE_FOLDERS))
    names = await find_files(project)

    def read() -> list[Instruction]:
        nested = []
        folders = {name.partition(mark)[0] for name in names for mark in marks if mark in name}
        for folder in sorted(folders - {".claude"}):
            start = len(known)
            read_folder(reader, project / folder)
            nested += [
                Instruction(f.path, f.text, f.globs or (f"{folder}/",)) for f in known[start:]
            ]
        return nested

    return await run_sync(read), reader.catalog.skipped


def _instruction(file: Instruction) -> Item:
    name, size = str(file.path), text_tokens(file.text)
    if file.globs:
        return Item("instruction", name, name, 0, size, f"for {', '.join(file.globs)}")
    return Item("instruction", name, name, size)


def _items(catalog: Catalog) -> Iterator[Item]:
    for skill in catalog.skills.values():
        listed = text_tokens(skill_lines([skill], 1 << 20)[0]) if skill.for_model else 0
        notes = [f"allows {', '.join(skill.allowed_tools)}"] if skill.allowed_tools else []
        note = "; ".join([*notes, one_line(skill.description, 60)])
        yield Item(skill.kind, skill.name, str(skill.path), listed, text_tokens(skill.body), note)
    for agent in catalog.agents.values():
        sizes = text_tokens(agent.name + agent.description), text_tokens(agent.prompt)
        tools = "all tools" if agent.tools is None else ", ".join(agent.tools)
        yield Item("agent", agent.name, agent.source, *sizes, tools)
    for plugin in catalog.plugins:
        yield Item("plugin", plugin.name, str(plugin.root), note=plugin.version)
    for hook in catalog.hooks:
        owner = hook.skill or hook.agent
        yield Item("hook", describe(hook), str(hook.source), note=owner and f"only with {owner}")
    for name in catalog.variables:
        yield Item("variable", name, name)


def _mcp(servers: McpServers) -> Iterator[Item]:
    for server in servers.by_name.values():
        own = (tool for tool in servers.tools.values() if tool.server is server)
        specs = tuple(tool.spec for tool in own if not isinstance(tool, ResourceTool))
        tokens = request_tokens(Request(server.offers.instructions, (), specs)) if specs else 0
        status = server.status
        yield Item("MCP server", status.name, status.source, tokens, note=status.summary)
