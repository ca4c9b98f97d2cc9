"""Between the policy and the user: turns a decision into going on, a question or a refusal."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from acp_server.core.effects import Change, Effect, Read, Run, Write
from acp_server.core.errors import Refused
from acp_server.core.questions import Answer, Question
from acp_server.core.views import CallView
from acp_server.policy.decisions import Allow, Ask, Decision, Deny, Policy, strictest
from acp_server.policy.offers import Offer, offers
from acp_server.tools.call import Call


class Permissions:
    def __init__(self, policy: Callable[[], Policy], save: Callable[[Offer], None]) -> None:
        """The policy is fetched for each decision, since the mode may change in mid-turn."""
        self.policy = policy
        self._save = save  # Called for an "always" answer.

    def decide(self, call: Call, effect: Effect | None) -> Decision:
        return self.policy().decide(call.tool.name, effect)

    def may_read(self, call: Call, path: Path) -> bool:
        decision = self.decide(call, Read(path))
        if not isinstance(decision, Ask):
            return isinstance(decision, Allow)
        # The user has let this call into the folders that it named, but not past a further rule.
        named = (effect for effect in call.intent.effects if isinstance(effect, Read))
        return any(
            path.is_relative_to(effect.path)
            and (not decision.firm or self.decide(call, effect) == decision)
            for effect in named
        )

    def denies(self, tool: str, effects: tuple[Effect, ...]) -> bool:
        return any(isinstance(self.policy().decide(tool, effect), Deny) for effect in effects)

    def forecast(self, tool: str, effects: tuple[Effect, ...]) -> int:
        """How many questions a call would raise: one for each file that it writes, else one."""
        policy = self.policy()
        decided = [(effect, policy.decide(tool, effect)) for effect in effects or [None]]
        if any(isinstance(decision, Deny) for _, decision in decided):
            return 0
        asked = [effect for effect, decision in decided if isinstance(decision, Ask)]
        return len({each.path for each in asked if isinstance(each, Write)}) or int(bool(asked))

    async def authorize(self, call: Call) -> None:
        """Return once the call may run. A write is only asked about later, with its diff."""
        effects = call.intent.effects
        decided = [(effect, self.decide(call, effect)) for effect in effects or [None]]
        runs = [decision for effect, decision in decided if isinstance(effect, Run)]
        call.unsandboxed = bool(runs) and all(each == Allow(outside=True) for each in runs)
        decision = _weigh(call, [decision for _, decision in decided])
        proposes = any(isinstance(effect, Write) for effect in effects)
        if isinstance(decision, Deny) or not proposes:
            await self._settle(call, decision, call.view, "call")

    async def approve(self, call: Call, change: Change, shown: CallView) -> Change:
        """The change as it may be written: as proposed, or as the user amended it."""
        path = Path(change.path)
        declared = [e for e in call.intent.effects if isinstance(e, Write) and e.path == path]
        moved = [Read(Path(change.moved_from))] if change.moved_from else []
        effects: list[Effect] = [*(declared or [Write(path)]), *moved]
        decision = _weigh(call, [self.decide(call, effect) for effect in effects])
        answer = await self._settle(call, decision, shown, "edit")
        if answer and answer.amended is not None:
            return replace(change, after=answer.amended.replace("\r\n", "\n"))
        return change

    async def _settle(
        self, call: Call, decision: Decision, about: CallView, noun: str
    ) -> Answer | None:
        if isinstance(decision, Allow):
            return None
        if isinstance(decision, Deny):
            raise Refused("denied", f"Denied: {decision.reason}. The user was not asked.")
        offered = offers(decision)
        options = tuple(offer.option for offer in offered)
        position = call.runtime.questions.next(call.id)
        question = Question(about, options, decision.reason, position=position)
        answer = await _answer(call, question, decision.firm)
        said = f" They said: {answer.feedback}" if answer.feedback else ""
        if not answer.option.allows:
            noun = "command" if about.command else noun
            raise Refused("rejected", f"The user rejected this {noun}.{said}")
        # An answer from before a restart counts for what its label said, and no more.
        taken = next((offer for offer in offered if offer.option == answer.option), None)
        if taken:
            self._take(call, taken)
        if said:
            call.notes.append(f"The user allowed this.{said}")
        return answer

    def _take(self, call: Call, offer: Offer) -> None:
        call.unsandboxed = call.unsandboxed or offer.outside
        if offer.rules:
            self._save(offer)


def _weigh(call: Call, decisions: Sequence[Decision]) -> Decision:
    """Approval in advance skips the mode's own prompts. It never lets a command out."""
    standing = (each for each in decisions if not (call.pre_approved and _is_routine(each)))
    return strictest([*standing, *call.rulings])


def _is_routine(decision: Decision) -> bool:
    return isinstance(decision, Ask) and not decision.firm and decision.sandbox != "outside"


async def _answer(call: Call, question: Question, firm: bool) -> Answer:
    for hook in call.runtime.hooks:
        answer = await hook.asking(call, question)
        if answer and not (firm and answer.option.allows):
            return answer
    return await call.user.ask(question)
