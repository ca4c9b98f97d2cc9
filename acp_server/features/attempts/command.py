"""Leads an `/attempts` turn. Each stage leaves a record, so a parked turn goes on where it was."""

from dataclasses import dataclass
from functools import partial

import anyio
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.agents import ATTEMPT
from acp_server.core.errors import AgentError, TurnStopped, UsageError
from acp_server.core.messages import Data
from acp_server.core.text import count, literal
from acp_server.core.turns import Goal
from acp_server.core.verdict import Verdict
from acp_server.features.attempts.comparing import CrossCheck, Work, work_of
from acp_server.features.attempts.ranking import Try, no_better_than, ranked, table
from acp_server.features.permissions.rules import Rules
from acp_server.features.subagents.delegation import AT_ONCE, Assignment, Delegation
from acp_server.features.subagents.errands import Errand
from acp_server.features.subagents.isolation import Isolation, Worktree, present_files, stored_tree
from acp_server.features.subagents.merging import Merge
from acp_server.session.arguments import read_arguments
from acp_server.snapshots import Unavailable
from acp_server.snapshots.changes import ChangeLog

MOST = 16
HINT = "N [--model NAME]... TASK"


class Ranked(Data, tag="attempts_ranked"):
    """Journal record: the tries, the best first."""

    tries: tuple[Try, ...]


class Offered(Data, tag="attempt_offered"):
    """Journal record: the winner has been offered, and `problem` says what was not taken."""

    problem: str = ""


class Order(Data):
    """What the user asked for."""

    task: str
    models: tuple[str | None, ...]  # One for each try. None is the session's.


def read_order(typed: str) -> Order:
    number, rest = [*typed.split(maxsplit=1), "", ""][:2]
    found = read_arguments(rest, ("model",))
    if not (number.isdecimal() and len(number) < 10 and 0 < int(number) <= MOST and found.text):
        raise UsageError(f"Use `/attempts {HINT}`, where N is from 1 to {MOST}.")
    models = found.all("model") or (None,)
    if len(models) > int(number):
        raise UsageError(f"{len(models)} models need at least as many attempts.")
    return Order(found.text, tuple(models[at % len(models)] for at in range(int(number))))


@dataclass
class AttemptsCommand:
    """Leads an `/attempts` turn."""

    delegation: Delegation
    change_log: ChangeLog
    rules: Rules

    async def run(self, turn: Turn, typed: str) -> Verdict:
        order = read_order(typed)
        if turn.mode() == "plan":
            raise UsageError("`plan` mode changes nothing. Pick another mode with /mode.")
        if not (known := turn.state.records.last(Ranked)):
            await self._fix_start(turn, order)
            works = await self._try_all(turn, order)
            known = Ranked(tuple(ranked(await CrossCheck(turn, self.change_log, works).tries())))
            turn.journal.keep(known)
            await turn.say(f"{table(known.tries)}\n\n{self._choice(turn, known.tries[0])}")
        if not (best := known.tries[0]).usable:
            return _without_winner(known.tries)
        problem = (turn.state.records.last(Offered) or await self._offer(turn, best, order)).problem
        verdict = no_better_than(best.verdict, await turn.parts.judge(turn))
        if not problem:
            return verdict
        outcome = "incomplete" if verdict.outcome != "failed" else verdict.outcome
        reason = f"try {best.number} was not taken whole ({problem}); {verdict.reason}"
        return replace(verdict, outcome=outcome, reason=reason)

    async def _fix_start(self, turn: Turn, order: Order) -> None:
        """Give all tries the same files, whatever the user saves while some still wait."""
        if stored_tree(turn.journal, _call_id(turn, len(order.models))):
            return
        try:
            start = await present_files(turn.workspace, self.change_log.snapshots)
        except Unavailable as error:
            raise AgentError(f"The tries need copies of the project, but {error}.") from error
        for number in range(1, len(order.models) + 1):
            turn.journal.keep(Worktree(_call_id(turn, number), start))

    async def _try_all(self, turn: Turn, order: Order) -> list[Work]:
        """One try's unanswered question parks the turn only when the others have got as far."""
        slots = anyio.Semaphore(await _at_once(turn, order))
        works: dict[int, Work] = {}
        failures: list[Exception] = []

        async def run(number: int) -> None:
            try:
                async with slots:
                    works[number] = await self._try(turn, order, number)
            except Exception as failure:
                failures.append(failure)

        async with anyio.create_task_group() as group:
            for number in range(1, len(order.models) + 1):
                group.start_soon(run, number)
        if failures:
            raise failures[0]
        return [works[number] for number in sorted(works)]

    async def _try(self, turn: Turn, order: Order, number: int) -> Work:
        model, call_id = order.models[number - 1], _call_id(turn, number)
        goal = Goal(needs_changes=True, expect=turn.state.goal.expect)
        job = Assignment(f"try {number}", replace(ATTEMPT, model=model), order.task, goal)
        errand = Errand(self.delegation, job, partial(Isolation, name=job.name, rules=self.rules))
        try:
            title = f"Try {number} of {len(order.models)}"
            verdict = (await errand.outcome(turn, title, call_id)).verdict
        except AgentError as error:
            verdict = Verdict("error", str(error))
        tree = stored_tree(turn.journal, call_id)
        assert verdict
        assert tree
        return await work_of(Try(number, verdict, model), tree, self.change_log)

    def _choice(self, turn: Turn, best: Try) -> str:
        if not best.usable:
            return "No try succeeded, so nothing is applied."
        report = self.delegation.child(_call_id(turn, best.number)).report.strip()
        return f"Try {best.number} is the best." + (f" It says:\n\n{report}" if report else "")

    async def _offer(self, turn: Turn, best: Try, order: Order) -> Offered:
        tree = stored_tree(turn.journal, _call_id(turn, best.number))
        assert tree
        merge = Merge(self.change_log.snapshots, tree.changes)
        result = await turn.tools.perform(merge, f"try {best.number}", f"{tree.call_id}_merge")
        whole = result.status == "ok" and not merge.left
        offered = Offered("" if whole else " ".join(merge.left) or f"an edit was {result.status}")
        turn.journal.keep(offered)
        turn.tell(
            f"The user had this task tried in copies: {order.task}\nOf the best try:\n{result.text}"
        )
        if not whole:
            kept = turn.journal.folder.resolve() / "output" / tree.call_id
            await turn.say(
                f"The try's own version of each file is kept under {literal(str(kept))}."
            )
        return offered


def _call_id(turn: Turn, number: int) -> str:
    return f"attempt_{turn.state.id}_{number}"


async def _at_once(turn: Turn, order: Order) -> int:
    """llama.cpp says how many replies it writes at once. More would only spoil its cache."""
    if any(order.models):
        return AT_ONCE
    await turn.connect()
    return min(turn.model.info.slots, AT_ONCE) if turn.model.info.steerable else AT_ONCE


def _without_winner(tries: tuple[Try, ...]) -> Verdict:
    outcomes = {each.verdict.outcome for each in tries}
    if outcomes == {"error"}:
        raise AgentError(tries[0].verdict.reason)
    reason = f"nothing was applied, as none of {count(len(tries), 'attempt')} succeeded"
    if len(outcomes) == 1 and outcomes.isdisjoint(("verified", "unverified")):
        raise TurnStopped(outcomes.pop(), f"{reason}; {tries[0].verdict.reason}")
    return Verdict("failed", reason)
