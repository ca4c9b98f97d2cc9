"""Skills and commands from files: listed for the model, and as slash commands for the user."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from acp_server.agent.turn import Turn
from acp_server.config.extensions.catalog import Skill
from acp_server.core.agents import AgentDefinition
from acp_server.core.effects import Start
from acp_server.core.events import CommandInfo
from acp_server.core.messages import UserMessage
from acp_server.core.text import one_line
from acp_server.features.instructions import SKILLS, skill_lines, skill_room
from acp_server.features.skills.tool import SkillUsed, UseSkill, aliases
from acp_server.policy.decisions import Allow, Policy
from acp_server.session.asker import Asker
from acp_server.session.commands import Commands
from acp_server.session.project import Project
from acp_server.session.prompt_commands import PromptCommands
from acp_server.tools.find_tools import ToolsLoaded, loaded_tools


class Skills:
    """Offers the project's skills to the model and to the user."""

    def __init__(
        self,
        project: Project,
        user: Asker,
        commands: Commands,
        agent: AgentDefinition | None,
        main_policy: Callable[[], Policy],
    ) -> None:
        self.tool = UseSkill(self._all, project.root, project.trust.ask)
        self.commands = PromptCommands(commands)
        self._all_commands = commands
        self._project = project
        self._user = user
        self._agent = agent
        self._main_policy = main_policy

    def section(self, turn: Turn) -> str:
        usable = [skill for skill in self._all().values() if skill.for_model]
        if not usable or all(spec.name != self.tool.name for spec in turn.tools.specs()):
            return ""
        return "\n".join([SKILLS, *skill_lines(usable, skill_room(turn.model.info.window))])

    def in_use(self, turn: Turn) -> str:
        used = dict.fromkeys(each.name for each in turn.history.records.all(SkillUsed))
        paths = [f"{name} ({self._all()[name].path})" for name in used if name in self._all()]
        return f"Skills used so far, to load again if needed: {', '.join(paths)}" if paths else ""

    async def open_folders(self) -> None:
        """Let the model read each skill's folder, since a skill refers to the files beside it."""
        catalog = self._project.extensions
        files = (skill.path.resolve() for skill in catalog.skills.values())
        folders = {file.parent for file in files if file.name.lower() == "skill.md"}
        folders |= {plugin.root.resolve() for plugin in catalog.plugins}
        # A folder that is opened passes the sandbox's covers, and commands cannot write it.
        project = self._project.root
        apart = {f for f in folders if not (f.is_relative_to(project) or f in project.parents)}
        self._project.readable += sorted(apart - {*self._project.readable, Path.home()})

    async def prepare(self, turn: Turn, message: UserMessage) -> None:
        # The prompt names the tool, so even a compact request must hold it.
        if (
            turn.small_window
            and self.tool.offered()
            and self.tool.name not in loaded_tools(turn.history)
        ):
            turn.journal.keep(ToolsLoaded((self.tool.name,)))
        used = {each.name for each in turn.history.records.all(SkillUsed)}
        for given in self._agent.skills if self._agent else ():
            name = aliases(self._all()).get(given, given)
            if name not in self._all():
                await self._user.warn_once(f"A subagent names an unknown skill, {name}.")
            elif name not in used:
                await self._preload(self._all()[name], turn)

    async def offer_commands(self) -> None:
        offered, names = {}, {}
        for skill in filter(lambda skill: skill.for_user, self._all().values()):
            name = f"skill:{skill.name}" if self.commands.is_taken(skill.name) else skill.name
            names[skill.name] = name
            info = CommandInfo(name, one_line(skill.description, 200), skill.hint)
            offered[info] = partial(self._expand, skill)
        known = aliases(self._all()).items()
        self._all_commands.aliases = {alias: names[own] for alias, own in known if own in names}
        await self.commands.offer(offered)

    async def _preload(self, skill: Skill, turn: Turn) -> None:
        """Load a subagent's skill under the parent's policy: it may lack the skill tool."""
        policy = self._main_policy()
        decision = policy.decide(self.tool.name, Start((skill.name,)))
        if isinstance(decision, Allow):
            turn.tell(await self._expand(skill, turn, ""))
            return
        text = f"The skill {skill.name} was not loaded for a subagent: {decision.reason}"
        turn.tell(text)
        await self._user.warn_once(text)

    async def _expand(self, skill: Skill, turn: Turn, arguments: str) -> str:
        occasion = ascii((turn.state.id, turn.state.steps, skill.name, arguments))
        call_id = f"skill_{hashlib.sha256(occasion.encode()).hexdigest()[:16]}"
        return await self.tool.use(skill, arguments, turn.tools, call_id)

    def _all(self) -> dict[str, Skill]:
        return self._project.extensions.skills
