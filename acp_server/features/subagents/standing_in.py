"""An isolated child's copy in the project's place: for imports, and for the rules on its paths.

Invariant: an edit that `ask` mode would show has no effect beyond the copy until it is approved.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.effects import Effect, Read, Write
from acp_server.features.permissions.safety import Safety
from acp_server.policy.decisions import Allow, Ask, Decision, Deny, Policy, restricts, strictest
from acp_server.processes.running import Launch
from acp_server.session.extensions import extensions_of
from acp_server.session.session import Session
from acp_server.snapshots.trial import Trial
from acp_server.tools.call import Call


async def stand_in(child: Session, parent: Session, trial: Trial) -> None:
    launcher, policy = child.launcher, child.policy
    safety = child.shared(Safety, lambda: Safety(child))
    await run_sync(lambda: safety.sandbox.support)

    def launch(call: Call, command: str) -> Launch:
        started = launcher(call, command)
        # The project's environment names the user's folder, however deep the copies are nested.
        folder = call.trial.place if call.trial else trial.folder
        redirected = trial.enter(started).env | {"ACP_TRIAL_FOLDER": str(folder)}
        return replace(started, env=redirected)

    def is_sealed() -> bool:
        """A hook's program starts in the copy, with no sandbox, and may run what is there."""
        hooks = extensions_of(child).current.hooks
        return safety.is_sealed() and not any(hook.type == "command" for hook in hooks)

    child.launcher = launch
    child.policy = lambda: _InCopy(policy(), parent.policy(), trial, is_sealed)
    child.readable.append(trial.home)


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
