"""What a subagent is: its instructions, tools, model and limits."""

from fnmatch import fnmatchcase

from acp_server.core.effects import Mode
from acp_server.core.messages import Data


class AgentDefinition(Data):
    """Describes a subagent. It can never give the subagent more than its parent has.

    Tools are named by globs.
    """

    name: str
    description: str  # For the parent's model: when to use this agent.
    prompt: str = ""  # Joins the system prompt.
    tools: tuple[str, ...] | None = None  # None: all.
    disallowed_tools: tuple[str, ...] = ()
    model: str | None = None  # None: the parent's.
    mode: Mode | None = None  # Holds only where it is stricter than the parent's.
    max_steps: int | None = None
    isolated: bool = False
    skills: tuple[str, ...] = ()  # Loaded before it starts.
    source: str = "built in"

    @property
    def claude_name(self) -> str:
        theirs = (name for name, ours in OUR_AGENTS.items() if ours == self.name)
        return next(theirs) if self in BUILT_IN else self.name

    def may_use(self, tool: str) -> bool:
        def among(globs: tuple[str, ...]) -> bool:
            return any(fnmatchcase(tool, glob) for glob in globs)

        return (self.tools is None or among(self.tools)) and not among(self.disallowed_tools)


WORKER = AgentDefinition("general", "does any task")
EXPLORER = AgentDefinition(
    "explore",
    "read-only search",
    "Search widely, read only what you need, and answer with paths and line numbers.",
    mode="plan",
)
ATTEMPT = AgentDefinition("attempt", "makes one try for `/attempts`", isolated=True)
BUILT_IN = (WORKER, EXPLORER)
# By Claude Code's names, which rules, hooks and instructions use.
OUR_AGENTS = {"general-purpose": WORKER.name, "Explore": EXPLORER.name, "Plan": EXPLORER.name}
