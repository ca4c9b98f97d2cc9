"""The skill tool, and using a skill, which a slash command does too."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from acp_server.config.extensions.catalog import Skill
from acp_server.config.extensions.instructions import mentioned_file, mentions
from acp_server.config.grants import TrustRequest
from acp_server.core.effects import Start
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data
from acp_server.core.text import one_line
from acp_server.features.skills.text import Inline, fill, fill_rules
from acp_server.policy.rules import TurnRules
from acp_server.tools.call import Call
from acp_server.tools.runtime import ToolRuntime
from acp_server.tools.tool import Intent, Output, Tool
from acp_server.workspace.workspace import Workspace

MOST_MENTIONED = 8


class SkillUsed(Data, tag="skill_used"):
    """Records that a skill was used."""

    name: str


class SkillRan(Data, tag="skill_ran"):
    """Records a skill's command, so that a parked turn does not run it again when resumed."""

    call_id: str
    command: str
    output: str


class SkillArguments(Data):
    """Load a skill's instructions."""

    name: str
    arguments: str = ""


class UseSkill(Tool[SkillArguments]):
    """Loads a skill's instructions for the model."""

    name = "skill"
    arguments = SkillArguments
    kind = "think"
    timeout = None  # Its commands keep their own time.

    def __init__(
        self,
        skills: Callable[[], Mapping[str, Skill]],
        project: Path,
        ask_trust: Callable[[TrustRequest], Awaitable[bool]],
    ) -> None:
        self._skills = skills
        self._project = project
        self._ask_trust = ask_trust

    def offered(self) -> bool:
        return any(skill.for_model for skill in self._skills().values())

    def intent(self, args: SkillArguments, workspace: Workspace) -> Intent:
        name = self._name(args)
        alias = self._skills()[name].alias if name in self._skills() else ""
        names = (name, alias) if alias in aliases(self._skills()) else (name,)
        return Intent(f"Use the skill {one_line(args.name)}", (Start(names),))

    async def run(self, args: SkillArguments, call: Call) -> Output:
        usable = {name: skill for name, skill in self._skills().items() if skill.for_model}
        name = self._name(args)
        if name not in usable:
            why = "Only the user can start" if name in self._skills() else "There is no skill"
            raise ToolError("not_found", f"{why} {name!r}. Use one of: {', '.join(usable)}.")
        text = await self.use(usable[name], args.arguments, call.runtime, call.id)
        return Output(text)

    async def use(self, skill: Skill, arguments: str, runtime: ToolRuntime, call_id: str) -> str:
        """Return the skill's text for the model. `call_id` must be the same when a turn resumes."""
        journal = runtime.journal
        trusted = not skill.want or await self._ask_trust(skill.want)
        allowed = skill.allowed_tools if trusted else ()
        journal.keep(SkillUsed(skill.name))
        known = {"CLAUDE_PROJECT_DIR": str(self._project), "CLAUDE_SESSION_ID": journal.header.id}
        if allowed or skill.disallowed_tools:
            allow = fill_rules(allowed, known | skill.variables)
            deny = fill_rules(skill.disallowed_tools, known | skill.variables)
            journal.keep(TurnRules(f"skill {skill.name}", allow, deny))
        text, pieces = "", fill(skill, arguments, known)
        for number, piece in enumerate(pieces):
            if isinstance(piece, Inline):
                piece = await _run_once(runtime, f"{call_id}_{number}", piece.command)
            text += piece
        if skill.kind == "command":
            written = " ".join(piece for piece in pieces if isinstance(piece, str))
            text += await _mentioned(runtime, f"{call_id}_f", written)
        if skill.kind == "skill":
            text = f"[The skill's files are in {skill.path.parent}]\n{text}"
        if skill.agent and "subagent" in runtime.tools and runtime.tools["subagent"].offered():
            report = await _perform(
                runtime, "subagent", f"{call_id}_s", prompt=text, agent=skill.agent
            )
            return f"A subagent has carried out the skill {skill.name}. Its report:\n{report}"
        return text

    def _name(self, args: SkillArguments) -> str:
        name = args.name.strip().removeprefix("/")
        return aliases(self._skills()).get(name, name)


def aliases(skills: Mapping[str, Skill]) -> dict[str, str]:
    """The skills' names, by those of their folders that name no skill."""
    others = (skill for skill in reversed(list(skills.values())) if skill.alias not in skills)
    return {skill.alias: skill.name for skill in others if skill.alias}


async def _perform(runtime: ToolRuntime, name: str, call_id: str, **arguments: str) -> str:
    """Call a tool with the usual hooks, rules and prompts. A refusal becomes the output."""
    tool = runtime.tools[name]
    result = await runtime.perform(tool, tool.parse(arguments), call_id)
    return result.text.removesuffix("[Exit code 0]").removesuffix("\n")


async def _mentioned(runtime: ToolRuntime, call_id: str, text: str) -> str:
    """The files that a command names as `@path`, each read as the model would read it."""
    files = (mentioned_file(word, runtime.workspace.root) for word in mentions(text))
    found = ""
    for number, path in enumerate(list(dict.fromkeys(filter(None, files)))[:MOST_MENTIONED]):
        read = await _perform(runtime, "read_file", f"{call_id}{number}", path=str(path))
        found += f"\n\n[{runtime.workspace.label(path)}]\n{read}"
    return found


async def _run_once(runtime: ToolRuntime, call_id: str, command: str) -> str:
    for ran in runtime.journal.history.turn.records.all(SkillRan):
        if (ran.call_id, ran.command) == (call_id, command):
            return ran.output
    output = await _perform(runtime, "shell", call_id, command=command)
    runtime.journal.keep(SkillRan(call_id, command, output))
    return output
