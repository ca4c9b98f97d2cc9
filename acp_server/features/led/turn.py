"""Leads one turn: labels each request, finds its place, gets the code, and proposes it.

Each decision is kept in the journal, so a turn that was parked on a question goes on from there.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.agent.loop import deliver_queued
from acp_server.agent.streaming import ShownReply
from acp_server.agent.turn import Gate, Turn
from acp_server.core.events import AgentSaid
from acp_server.core.messages import AssistantMessage, Attachment, Data, Image, UserMessage, new_id
from acp_server.core.verdict import Verdict
from acp_server.features.budget import keep_budget
from acp_server.features.fix.repair import repair
from acp_server.features.led import intent, prompts
from acp_server.features.led.correcting import corrected
from acp_server.features.led.index import Index, read_index
from acp_server.features.led.intent import ADDITIONS, LedStep
from acp_server.features.led.jobs import creates_file, job_for, new_file
from acp_server.features.led.locating import Locator, Lost, ask
from acp_server.features.led.ranking import files_in
from acp_server.features.led.work import Written, propose, renamed, written
from acp_server.snapshots import Snapshots

LONGEST_REQUEST = 4000  # Characters. A longer one is more than one piece of code.


class Planned(Data, tag="led_plan"):
    """The steps of a request. Without any, the model leads the rest of the turn."""

    number: int  # How many of the turn's messages have been taken, with this request's.
    request: str
    steps: tuple[LedStep, ...] = ()


@dataclass
class LedTurn:
    """A turn in which the runtime decides each step."""

    turn: Turn
    snapshots: Snapshots
    instructions: str
    on_stop: Gate

    async def run(self) -> Verdict | None:
        """Return the verdict, or None if the tool loop must go on with the turn."""
        turn, history = self.turn, self.turn.history
        plan = turn.state.records.last(Planned)
        if turn.state.goal.output_schema or (not plan.steps if plan else turn.state.steps):
            return None
        while True:
            if not history.model_has_stopped:
                if turn.state.nudges:
                    return None
                plan, index = await self._planned()
                if plan.steps and plan.steps[0].kind == "pass":
                    return await repair(turn, self.snapshots, "".join(plan.steps[0].names))
                if not await self._serve(plan, index):
                    return None
            elif nudge := await self.on_stop(turn):
                turn.journal.append(nudge)
            else:
                verdict = await turn.parts.judge(turn)
                if history.model_has_stopped:  # The user may have spoken during the checks.
                    return _with_doubt(verdict, turn.state.records.all(Planned))

    async def _planned(self) -> tuple[Planned, Index]:
        """The plan for the waiting request, from the journal if the turn has been here before."""
        turn = self.turn
        plans = turn.state.records.all(Planned)
        if len(plans) > turn.state.steps:  # Each request ends in one reply.
            plan, index = plans[-1], await read_index(turn, plans[-1].request)
        else:
            served = plans[-1].number if plans else 0
            await deliver_queued(turn)
            messages = turn.state.requests[served:]
            request = "\n".join(map(_words, messages))
            index = await read_index(turn, request)
            images = any(isinstance(part, Image) for each in messages for part in each.parts)
            steps = () if images else await self._steps(request, index)
            plan = Planned(served + len(messages), request, steps)
            turn.journal.keep(plan)
        return plan, index

    async def _serve(self, plan: Planned, index: Index) -> bool:
        """Carry out a plan, and say what was done. False if it cannot be led."""
        turn = self.turn
        if not plan.steps:
            return False
        if plan.steps[0].kind == "question":
            return await self._answer(plan, index)
        said = []
        for number, step in enumerate(plan.steps):
            key = f"led_{turn.state.id}_{plan.number}_{number}"
            done = await self._written(key, step, plan, index)
            refusal = await propose(turn, done)
            said.append(refusal or done.account)
            if refusal or not done.changes:
                break
            index = await read_index(turn, plan.request)
        message_id, text = new_id("msg"), " ".join(said)
        await turn.user.emit(AgentSaid(message_id, text))
        turn.journal.append(AssistantMessage(text), message_id)
        return True

    async def _steps(self, request: str, index: Index) -> tuple[LedStep, ...]:
        creates = new_file(request, index)
        named = files_in(request, index.files)
        elsewhere = named and not creates and not set(named) & index.texts.keys()
        if len(request) > LONGEST_REQUEST or elsewhere or not (creates or index.definitions):
            return ()
        steps = intent.steps_in(await ask(self.turn, intent.request_for(request)), request)
        steps = await run_sync(corrected, steps, request, index)
        if self.turn.state.goal.read_only and steps[0].kind != "other":
            steps = (LedStep("question"),)
        kind = steps[0].kind
        if kind == "other" and creates:
            steps = corrected([LedStep("function")], request, index)
        elif kind == "other" or (kind == "question" and not index.definitions):
            return ()
        if kind == "pass" and self.turn.changed():  # `repair` would take that for its own edit.
            return ()
        if kind != "question" and self.turn.mode() == "plan":
            return ()
        return steps

    async def _written(self, key: str, step: LedStep, plan: Planned, index: Index) -> Written:
        """The step's changes, from the journal if the turn has been here before."""
        turn = self.turn
        if kept := next((w for w in turn.state.records.all(Written) if w.key == key), None):
            return kept
        locator, request = self._locator(key, plan, index), plan.request
        creates = creates_file(step, request, index)
        try:
            found = [] if creates else await locator.places(step)
        except Lost:
            return Written(key, "No place for this was found. Name the function or the file.")
        await index.refresh(turn, (each.path for each in found))
        about = [now for each in found if (now := index.find(each.path, each.title))]
        if len(about) < len(found) or not (about or creates):
            return Written(key, "The code for this was not found. Save your files, and name it.")
        if step.kind == "rename":
            done = await renamed(turn, key, about[0], step.names[1], index)
        else:
            job = replace(job_for(step, request, about, index), steps=len(plan.steps))
            await index.refresh(turn, [job.path])
            earlier = self._earlier(plan)
            if earlier and any(place.title == about[0].title for place in locator.recent if about):
                job = replace(job, earlier=earlier.request)
            done = await written(turn, key, job, index, self.snapshots, self.instructions)
        turn.journal.keep(done)
        return done

    async def _answer(self, plan: Planned, index: Index) -> bool:
        turn = self.turn
        found = await self._locator("", plan, index).best()
        await index.refresh(turn, (each.path for each in found))
        about = [index.find(each.path, each.title) or each for each in found]
        if not about:
            turn.journal.keep(replace(plan, steps=()))
            return False
        talk = [
            m
            for m in turn.history.messages
            if not (isinstance(m, UserMessage) and m.author == "runtime")
        ]
        earlier = talk[-3:-1] if self._earlier(plan) and len(talk) > 2 else []
        await keep_budget(turn)
        with ShownReply(turn.user, turn.journal) as shown:
            reply = await turn.model.reply(
                prompts.for_answer(plan.request, about, earlier), shown.listen
            )
        places = ", ".join(f"`{each.title}` ({each.path}:{each.first})" for each in about)
        ending = "\n\nThe answer was cut off." * (reply.finish == "length")
        ending += f"\n\nThe model was shown {places}."
        await turn.user.emit(AgentSaid(shown.id, ending))
        turn.journal.append(AssistantMessage(reply.text + ending), shown.id)
        return True

    def _locator(self, key: str, plan: Planned, index: Index) -> Locator:
        last = self.turn.history.records.last(Written)
        return Locator(self.turn, index, plan.request, last.places if last else (), f"{key}_where")

    def _earlier(self, plan: Planned) -> Planned | None:
        """The request before this one, if it was led."""
        plans = self.turn.history.records.all(Planned)
        return plans[-2] if len(plans) > 1 and plans[-2].steps else None


def _with_doubt(verdict: Verdict, plans: Sequence[Planned]) -> Verdict:
    """Take `verified` away from new behaviour that no test tells from the old.

    The judge must allow for a change that is meant to alter nothing. Here the request is known to
    ask for something new, and tests that passed without it say nothing of whether it was done.
    """
    wants_new = any(step.kind in (*ADDITIONS, "change") for plan in plans for step in plan.steps)
    told = (verdict.checks and verdict.checks.fixed) or (
        verdict.evidence and verdict.evidence.fail_without_change
    )
    if verdict.outcome != "verified" or told or not wants_new:
        return verdict
    reason = (
        "nothing broke, but no test checks what you asked for. Read the diff, or ask for a test"
    )
    return replace(verdict, outcome="unverified", reason=reason)


def _words(message: UserMessage) -> str:
    """What was typed, and the name of each attachment, which says where to look."""
    names = (f"({part.name})" for part in message.parts if isinstance(part, Attachment))
    return " ".join([message.text, *names]).strip()
