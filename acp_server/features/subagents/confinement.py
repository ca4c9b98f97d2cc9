"""Holds a subagent to its definition and, if it is isolated, to its copy of the project.

Invariant: a definition only ever takes away. An edit that `ask` mode would show has no effect
beyond the copy until it is approved.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.agents import AgentDefinition
from acp_server.core.effects import Effect, Read, Write
from acp_server.features.compaction.search_history import SearchHistory
from acp_server.features.permissions.rules import Rules
from acp_server.features.subagents.child import ChildSetup
from acp_server.policy.decisions import Allow, Ask, Decision, Deny, Policy, restricts, strictest
from acp_server.processes.running import Launch
from acp_server.session.project import Project
from acp_server.snapshots.trial import Trial
from acp_server.tools.call import Call
from acp_server.tools.find_tools import FindTools
from acp_server.tools.runtime import Launcher

MAX_STEPS = 500
ROLE = (
    "You are a subagent, and cannot ask the user. Your last message is all that the agent who "
    "sent you gets: make it a complete report."
)


@dataclass
class Confinement:
    """Narrows a subagent's policy, steps and launcher."""

    setup: ChildSetup
    project: Project
    rules: Rules
    parents_policy: Callable[[], Policy]
    tools: Container[str]

    def __post_init__(self) -> None:
        if self.setup.trial:
            self.project.readable.append(self.setup.trial.home)

    async def prepare(self) -> None:
        settings = self.project.settings
        steps = min(self.setup.agent.max_steps or MAX_STEPS, settings.max_steps)
        self.project.settings = replace(settings, max_steps=steps)
        if self.setup.trial:  # `_is_sealed` needs it, and the first look takes a moment.
            await run_sync(lambda: self.rules.sandbox.support)

    def role(self, _: Turn) -> str:
        return f"{ROLE}\n\n{self.setup.agent.prompt}".strip()

    def policy(self) -> Policy:
        own = _Restricted(self.rules.policy, self.setup.agent, self.tools)
        trial = self.setup.trial
        return _InCopy(own, self.parents_policy(), trial, self._is_sealed) if trial else own

    def in_copy(self, launcher: Launcher) -> Launcher:
        """Have an isolated child's commands import from its copy, not from the user's folder."""
        if not (trial := self.setup.trial):
            return launcher

        def launch(call: Call, command: str) -> Launch:
            started = launcher(call, command)
            # The project's environment names the user's folder, however deep copies are nested.
            folder = call.trial.place if call.trial else trial.folder
            redirected = trial.enter(started).env | {"ACP_TRIAL_FOLDER": str(folder)}
            return replace(started, env=redirected)

        return launch

    def _is_sealed(self) -> bool:
        """Whether commands in the copy can affect nothing else.

        A hook's program starts in the copy, with no sandbox, and may run what is there.
        """
        hooks = self.project.extensions.hooks
        return self.rules.is_sealed() and not any(hook.type == "command" for hook in hooks)


@dataclass(frozen=True)
class _Restricted:
    policy: Callable[[], Policy]
    agent: AgentDefinition
    tools: Container[str]

    def decide(self, tool: str, effect: Effect | None) -> Decision:
        if not self._may_use(tool):
            return Deny(f"the subagent {self.agent.name} does not have this tool")
        return self.policy().decide(tool, effect)

    def hides(self, tool: str, kind: str) -> bool:
        return not self._may_use(tool) or self.policy().hides(tool, kind)

    def _may_use(self, tool: str) -> bool:
        runtimes = tool not in self.tools  # Such as a test run.
        return runtimes or tool in (FindTools.name, SearchHistory.name) or self.agent.may_use(tool)


@dataclass(frozen=True)
class _InCopy:
    own: Policy
    parents: Policy
    trial: Trial
    is_sealed: Callable[[], bool]

    def decide(self, tool: str, effect: Effect | None) -> Decision:
        decision, folder = self.own.decide(tool, effect), self.trial.folder
        if isinstance(effect, Read | Write) and effect.path.is_relative_to(folder):
            # A rule that names a file of the project by its full path holds for its copy too.
            original = Path(self.trial.root, effect.path.relative_to(folder))
            theirs = self.parents.decide(tool, replace(effect, path=original))
            if restricts(theirs):
                return strictest([decision, theirs])
            if isinstance(decision, Ask) and not restricts(decision) and self.is_sealed():
                return Allow()  # The user is asked about the merge.
        elif isinstance(effect, Write) and effect.path.is_relative_to(self.trial.root):
            return Deny(f"this subagent is isolated, and edits only its copy in {folder}")
        return decision

    def hides(self, tool: str, kind: str) -> bool:
        return self.own.hides(tool, kind)
