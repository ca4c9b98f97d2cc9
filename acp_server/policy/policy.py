"""The policy: the mode and the rules together. Deny beats ask, which beats allow."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from acp_server.core.effects import Effect, Fetch, Read, Run, Start, Use, Write
from acp_server.policy.commands import CommandCase
from acp_server.policy.decisions import Allow, Ask, Decision
from acp_server.policy.files import FilePolicy, ruling
from acp_server.policy.reach import Reach, reach_of
from acp_server.policy.rules import host_of, touches
from acp_server.sandbox import Support


@dataclass(frozen=True)
class RulePolicy:
    """Decides on any effect, from the mode and the rules."""

    files: FilePolicy
    sandbox: Callable[[], Support]  # Only a command needs it, and finding out takes a moment.
    saves_rules: bool = True  # Whether an "always" answer would count.
    _reaches: dict[Run, Reach] = field(default_factory=dict)

    def reach(self, run: Run) -> Reach:
        """What a command reaches. It blocks the first time, so ask in a thread before deciding."""
        if run not in self._reaches:
            self._reaches[run] = reach_of(self.files, run)
        return self._reaches[run]

    def decide(self, tool: str, effect: Effect | None) -> Decision:
        decision = self._decide(tool, effect)
        if isinstance(decision, Ask) and not self.saves_rules:
            return replace(decision, rules=(), outside_rules=())
        return decision

    def _decide(self, tool: str, effect: Effect | None) -> Decision:
        if isinstance(effect, Read | Write):
            return self.files.decide(tool, effect)
        if isinstance(effect, Run):
            case = CommandCase(self.files, self.sandbox(), tool, effect, self.reach(effect))
            return case.decide()
        name = effect.tool if isinstance(effect, Use) else tool
        found = [rule for rule in self.files.rules if touches(rule, name, effect)]
        if restriction := ruling([rule for rule in found if rule.action != "allow"]):
            return restriction
        if found or effect is None or isinstance(effect, Start) or self.files.mode == "full":
            host = f"domain:{host_of(effect.url)}" if isinstance(effect, Fetch) else ""
            return Allow(named=any(rule.specifier == host for rule in found))
        return Ask(rules=_rules_for(name, effect))

    def hides(self, tool: str, kind: str) -> bool:
        if self.files.mode == "plan" and kind in ("edit", "delete", "move"):
            return True
        return any(r.action == "deny" and touches(r, tool, None) for r in self.files.rules)


def _rules_for(tool: str, effect: Fetch | Use) -> tuple[str, ...]:
    if isinstance(effect, Use):
        return (tool,)
    if tool == "web_search":
        return ("WebSearch",)
    host = host_of(effect.url)
    return (f"WebFetch(domain:{host})",) if host and not set(host) & set("*?[") else ()
