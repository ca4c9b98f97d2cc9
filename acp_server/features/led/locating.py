"""Decides where a step's work is done: by names, by ranking, by the model or by the user."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import partial

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.events import Notice
from acp_server.core.messages import Data, Text, UserMessage
from acp_server.core.model import Request
from acp_server.core.questions import Option, Question
from acp_server.core.text import one_line
from acp_server.core.views import CallView
from acp_server.features.budget import keep_budget
from acp_server.features.led.index import Index
from acp_server.features.led.intent import ADDITIONS, LedStep, short_request
from acp_server.features.led.ranking import (
    Match,
    best_line,
    files_in,
    is_english,
    rank,
    spelt_as_code,
    words_in,
)
from acp_server.source.definitions import MAKERS, Definition

# A match that scores so many times another is taken before it. A small model chooses worse than the
# ranking does, so it only decides what is closer than this.
CLEAR_LEAD = 1.15
CHANCE = 3.0  # A score that any definition may get from the common words of a request.
LISTED = 5
MOST_PLACES = 3
_DOTTED = re.compile(r"([\w$]+)\.(?=([\w$]+))")
NOWHERE = Option("nowhere", "None of these", "reject_once")


class Place(Data):
    """A definition, named so that it is found again after its file has changed."""

    path: str
    title: str


class Lost(Exception):
    """Nobody could say where to work."""


@dataclass
class Locator:
    """Finds the definitions that a step is about."""

    turn: Turn
    index: Index
    request: str
    recent: Sequence[Place]  # What the request before this one changed.
    question_id: str

    async def places(self, step: LedStep) -> list[Definition]:
        """What to change, rename or test. For an addition, its class or its neighbour."""
        pool = _pool(step, self.index.definitions)
        if files := files_in(self.request, self.index.texts):
            pool = [each for each in pool if each.path in files] or pool
        if step.kind in ("change", "test", "rename"):
            pool = originals(pool, spelt_as_code(self.request))
        if step.kind == "change":
            pool = _without_entries(pool, self.request)
        matches = await run_sync(rank, f"{self.request}\n{step.hint}", pool)
        names = self._names(step, pool)
        if step.kind == "function" and not names:  # Any neighbour will do, and the diff shows it.
            return [m.definition for m in (await self._in_english(matches, pool))[:1]]
        if not names:
            return [await self._pick(await self._in_english(matches, pool), self.recent)]
        return [
            await self._pick(self._called(name, matches), (), sure=True)
            for name in names[: MOST_PLACES if step.kind == "change" else 1]
        ]

    def _called(self, name: str, matches: Sequence[Match]) -> list[Match]:
        """The matches with this name. If the request puts a class before it, only that one's."""
        same = [match for match in matches if match.definition.name == name]
        said = spelt_as_code(self.request)
        owned = [m for m in same if m.definition.owner and m.definition.title in self.request]
        return owned or [m for m in same if m.definition.owner in said] or same

    async def best(self) -> list[Definition]:
        """The definitions from which a question is answered."""
        pool = [each for each in self.index.definitions if each.kind != "class" or each.doc]
        matches = await self._in_english(await run_sync(rank, self.request, pool), pool)
        found = [m.definition for m in matches[:MOST_PLACES] if m.score > matches[0].score / 2]
        recent = [d for place in self.recent if (d := self.index.find(place.path, place.title))]
        return found if spelt_as_code(self.request) else [*recent[:1], *found][:MOST_PLACES]

    def _names(self, step: LedStep, pool: Sequence[Definition]) -> list[str]:
        """The names in the request that settle the place."""
        known = {each.name for each in pool}
        said = [word for word in re.findall(r"[\w$]+", self.request) if word in known]
        spelt = [word for word in dict.fromkeys(said) if word in spelt_as_code(self.request)]
        if step.kind in ("method", "property"):
            return said[:1] or _class_meant(self.request, step.hint, known)
        if step.kind in ADDITIONS:
            return spelt[:1]
        before_dot = {name for name, member in _DOTTED.findall(self.request) if member in known}
        labelled = [name for name in step.names if name in known - before_dot]
        made = (d for d in pool if d.name in MAKERS and d.owner in step.names)
        if not labelled and (
            maker := next((d for d in made if f"{d.owner}(" in self.request), None)
        ):
            return [maker.name]  # A call of a class is a call of its constructor.
        # Among other plain words, as in "edit format of dates", a plain word is no name.
        others = set(step.names) - known - spelt_as_code(self.request)
        return [name for name in labelled if name in spelt or not others] or [
            # What is only called in an example may be the way in, and not the place.
            name
            for name in spelt
            if name not in before_dot and f"{name}(" not in self.request
        ][:1]

    async def _in_english(self, matches: list[Match], pool: Sequence[Definition]) -> list[Match]:
        """Rank again by a translation, if the project knows few of the request's words."""
        if len(pool) <= LISTED or is_english(self.request):
            return matches
        said = set(words_in(re.sub(r"`.*?`|'.*?'|\w*_\w*|\b\w{1,3}\b", " ", self.request)))
        known = await run_sync(_vocabulary, self.index)
        if 2 * len(said & known) >= len(said):
            return matches
        system = "Translate the message into English. Answer with the translation only."
        asked = short_request(system, UserMessage((Text(self.request[:400]),)), limit=80)
        return await run_sync(rank, f"{self.request}\n{await ask(self.turn, asked)}", pool)

    async def _pick(
        self, matches: Sequence[Match], recent: Sequence[Place], sure: bool = False
    ) -> Definition:
        """`sure`: the request means one of these, however little else matches."""
        best = [match.definition for match in matches[:LISTED]]
        if not best:
            raise Lost
        first, second = matches[0].score, matches[1].score if len(matches) > 1 else 0
        lately = [m.definition for m in matches if place_of(m.definition) in recent]
        clear = first > CLEAR_LEAD * second and first > CHANCE and lately in ([], best[:1])
        if clear or len(matches) == 1:
            return best[0]
        if lately and first < 2 * CHANCE:
            return lately[0]
        listed = list(dict.fromkeys([*lately, *best]))[:LISTED]
        if sure or first > CHANCE:
            close = [m.definition for m in matches if CLEAR_LEAD * m.score >= first]
            tied = [each for each in listed if each in close or each in lately]
            if picked := picked_in(await ask(self.turn, _which(self.request, tied, lately)), tied):
                return picked
        return await self._ask_user(listed)

    async def _ask_user(self, listed: Sequence[Definition]) -> Definition:
        options = [
            Option(f"{each.path}:{each.title}", f"{each.title} ({each.path})", "allow_once")
            for each in listed
        ]
        about = CallView(self.question_id, "ask_user", "Where should this be done?", "other")
        reason = "The request fits no place in the code clearly. These are the best guesses."
        answer = await self.turn.user.ask(Question(about, (*options, NOWHERE), reason))
        if answer.option not in options:
            raise Lost
        return listed[options.index(answer.option)]


def place_of(definition: Definition) -> Place:
    return Place(definition.path, definition.title)


async def ask(turn: Turn, request: Request) -> str:
    """The model's answer to a short request, which the user is not shown."""
    await keep_budget(turn)
    return (await turn.model.reply(request, partial(_pass_notices, turn))).text


async def _pass_notices(turn: Turn, piece: object) -> None:
    if isinstance(piece, Notice):
        await turn.user.emit(piece)


def picked_in(reply: str, listed: Sequence[Definition]) -> Definition | None:
    said = set(re.findall(r"[\w$./-]*[\w$]", reply))
    named = (each for each in listed if _label(each, listed) in said)
    return next(named, None) or next((each for each in listed if each.name in said), None)


def _label(one: Definition, listed: Sequence[Definition]) -> str:
    """What tells a definition from the others: its title, or else its file."""
    return one.path if sum(each.title == one.title for each in listed) > 1 else one.title


def _which(request: str, listed: Sequence[Definition], lately: Sequence[Definition]) -> Request:
    """Asks for a name, since a small model that is asked for a number picks nearly at random."""
    lines = [
        f"- `{_label(each, listed)}`{', just changed' * (each in lately)}: "
        f"{_glimpse(request, each)}"
        for each in listed
    ]
    words = "\n".join([*lines, f"\nRequest: {request[:600]}", "Which one must be edited?"])
    asked = short_request("Answer with one name.", UserMessage((Text(words),)), limit=24)
    # Without a start, it begins to explain.
    return replace(asked, start="The one to edit is `", stop=("`", "\n"))


def _class_meant(request: str, hint: str, classes: Set[str]) -> list[str]:
    """The class that the request names in plain words, as in "every LRU cache"."""
    said = f" {' '.join(words_in(request))} "
    places = {name: said.find(f" {' '.join(words_in(name))} ") for name in classes}
    named = [name for name in classes if places[name] >= 0]
    return sorted(named, key=lambda name: (name not in hint.split(), places[name], -len(name)))[:1]


def _glimpse(request: str, one: Definition) -> str:
    """Its purpose, and the line of its code that is most like the request."""
    line = best_line(request, one) or ("" if one.summary else one.code)
    quoted = f"`{one_line(line, 60)}`" if line else ""
    return f"{one_line(one.summary, 70)} {quoted}".strip()


def _pool(step: LedStep, definitions: Sequence[Definition]) -> list[Definition]:
    """The definitions that can be the step's place, each title of a file once."""
    longest_last = sorted(definitions, key=lambda each: len(each.code))
    kept = {id(each) for each in {place_of(each): each for each in longest_last}.values()}
    pool = [each for each in definitions if id(each) in kept]
    if step.kind in ("method", "property"):
        return [each for each in pool if each.kind == "class"]
    if step.kind == "function":
        return [each for each in pool if not each.owner and each.name != "__all__"]
    if step.kind == "change":  # A class is too long to write back, unless it holds only data.
        owners = {(each.path, each.owner) for each in pool if each.kind == "function"}
        return [
            d
            for d in pool
            if d.name != "__all__" and (d.language == "go" or (d.path, d.name) not in owners)
        ]
    return pool


def _without_entries(pool: Sequence[Definition], request: str) -> list[Definition]:
    """Leave out the values of a class that is itself in the pool, unless the request names them."""
    said = set(re.findall(r"[\w$]+", request))
    tables = {(each.path, each.name) for each in pool if each.kind == "class"}
    return [
        d for d in pool if d.kind != "value" or d.name in said or (d.path, d.owner) not in tables
    ]


def originals(pool: Sequence[Definition], spelt: Set[str]) -> list[Definition]:
    """Leave out values that are only made from other definitions, such as `ALL = A + B`.

    The work belongs in what they are made from. One stays if it alone has a name that is `spelt`.
    """
    names = Counter(each.name for each in pool)

    def is_derived(value: Definition) -> bool:
        made_of = value.code.partition("=")[2]
        used = set(re.findall(r"[\w$]+", made_of)) & names.keys()
        return bool(used) and not re.search(r"""['"`\[{]|\b\d|lambda|=>""", made_of)

    return [
        each
        for each in pool
        if each.kind != "value"
        or (each.name in spelt and names[each.name] == 1)
        or not is_derived(each)
    ]


def _vocabulary(index: Index) -> set[str]:
    words = {word for text in index.texts.values() for word in re.findall(r"\w+", text)}
    return set(words_in(" ".join(words)))
