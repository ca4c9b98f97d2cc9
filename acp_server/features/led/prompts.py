"""The prompts of a led turn. All of this is pure.

A small machine reads about 30 tokens a second, so a prompt shows a few hundred. All the prompts of
one job begin alike, and the server reads that part once.
"""

import re
import textwrap
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from acp_server.core.messages import AssistantMessage, Message, Text, UserMessage
from acp_server.core.model import Request
from acp_server.core.text import fenced, one_line
from acp_server.features.led.examples import SCRIPT_ASSERT
from acp_server.features.led.index import Index
from acp_server.features.led.jobs import Job
from acp_server.features.led.ranking import rank, spelt_as_code
from acp_server.features.led.showing import comment_mark, shown
from acp_server.source.definitions import MAKERS, Definition
from acp_server.source.imports import imports_in
from acp_server.source.splicing import closed_blocks

SYSTEM = "You are an expert programmer. Answer with one block of code, without comments."
ROOM = 1100  # Characters of code that are shown beside what is to be changed.
NEW_CODE = 260  # Tokens for one new function. A whole file gets three times as many.
# What a small model goes on with after the code: a demonstration.
_AFTERWARDS = ("\n# Example", "\n# Test", "\n// Example", "\n// Test")
_PRINTING = ("\nprint(", "\nconsole.log(")  # A whole file may be a script that needs these.


def for_code(job: Job, index: Index, instructions: str, retry: Sequence[str] = ()) -> Request:
    """`retry` holds an earlier sample, and what was wrong with it."""
    messages: list[Message] = [_user(f"{_case(job, index)}\n{_order(job)}")]
    if retry:
        messages += AssistantMessage(retry[0]), _user(f"{retry[1]}\nWrite it again, corrected.")
    copied = sum(len(shown(each, job.request)) for each in job.about if job.kind == "change")
    limit = copied // 3 + (NEW_CODE * 2 // 3 if copied else NEW_CODE if job.about else 3 * NEW_CODE)
    start = f"```{job.language}\n{_opening(job)}"
    stop = () if job.kind == "test" else (*_AFTERWARDS, *_PRINTING * bool(job.about))
    return Request(
        _system(instructions), tuple(messages), (), "code", limit, start=start, stop=stop
    )


def for_fresh_start(job: Job, index: Index, instructions: str, sample: str = "") -> Request:
    """The request for code, asked so that the model cannot copy what has misled it.

    The function is begun with its header, as an earlier `sample` had it. A new one is asked for
    without its neighbours. A changed one gets the request as a comment, which splicing leaves out.
    """
    usual = for_code(job, index, instructions)
    first = job.about[0] if job.about else None
    if not first or not (
        job.kind == "function" or (job.kind, first.kind) == ("change", "function")
    ):
        return usual
    code = next(iter(closed_blocks(sample)), first.code if job.kind == "change" else "")
    header = re.match(r"(.*?[:{])\n([ \t]+)", code, re.DOTALL)
    if job.kind == "function":
        start = f"```{job.language}\n{header[1]}\n" if header else usual.start
        asked = _user(f"Request: {job.request}\n{_order(job)}")
        return replace(usual, messages=(asked,), start=start)
    if not header:
        return usual
    comment = f"{header[2]}{comment_mark(job.language)} {one_line(job.request, 200)}\n"
    return replace(usual, start=f"```{job.language}\n{header[1]}\n{comment}")


def for_examples(job: Job, index: Index, instructions: str) -> Request:
    """A function gets bare asserts. A method gets a test, in which a model sets its object up."""
    what = job.name or " and ".join(each.title for each in job.about[:3]) or "the code"
    order = f"Check `{what}` with one short assert for each case that I named."
    opening = "assert" if job.language == "python" else SCRIPT_ASSERT
    in_class = job.owner or (job.about and job.about[0].owner)
    if in_class and not re.match(r"@(class|static)method|static ", job.about[0].code):
        made = _usage(in_class, index)
        if job.language == "python":
            order = "Write a short test of each thing that I asked for."
            opening = f"def test_{job.name or job.about[0].name}():\n    "
            opening += f"{made}\n" if made else f"obj = {in_class}"
        else:
            opening = f"{made}\n" if made else f"const obj = new {in_class}"
    asked = _user(f"{_case(job, index)}\nSuppose that is done. {order}")
    start, stop = f"```{job.language}\n{opening}", ("\ndef ",)
    return Request(_system(instructions), (asked,), (), "examples", 80, 0, start=start, stop=stop)


def for_answer(question: str, about: Sequence[Definition], earlier: Sequence[Message]) -> Request:
    room = 3 * ROOM // len(about)
    code = (f"{d.path}, {d.title}:\n{fenced(d.text[:room], d.language)}" for d in about)
    system = "Answer the question briefly, from the code that is shown. If it does not say, say so."
    return Request(system, (*earlier, _user("\n".join([*code, question]))), (), "answer", 400)


def _system(instructions: str) -> str:
    return f"{SYSTEM}\n\n{instructions}".strip()


def _case(job: Job, index: Index) -> str:
    if job.kind == "change":
        context = _to_change(job, index)
    elif job.kind == "test":
        context = _to_test(job, index)
    else:
        context = _to_join(job, index)
    earlier = job.earlier and f"Done already: {one_line(job.earlier, 300)}"
    return "\n".join(filter(None, [*context, earlier, f"Request: {job.request}"]))


def _order(job: Job) -> str:
    if job.kind == "change":
        names = " and ".join(f"`{each.name}`" for each in job.about)
        return f"Rewrite {names} to do that. Keep all else as it is."
    if job.kind == "test":
        return "Write only the new test."
    if not job.about:
        return f"Write the file {job.path}."
    home = f" of {job.owner}" if job.owner else ""
    name = f" `{job.name}`" if job.name else ""
    typed = job.language == "python" and ") -> " in job.about[0].code
    return f"Write only the new {job.kind}{name}{home}{', with type annotations' * typed}."


def _opening(job: Job) -> str:
    """The first words of the code. They end at a word's end, where a token ends too."""
    if job.kind == "change":
        first = job.about[0]
        found = re.match(rf".*?(?<![\w$@]){re.escape(first.name)}\b(?!\.)", first.code, re.DOTALL)
        return found[0] if found else ""
    if job.kind == "test":
        return {"python": "def test", "go": "func Test"}.get(job.language, "")
    if not job.about:
        return ""
    if job.language == "python":
        # The model copies the parameters from the request, which leaves `self` out.
        plain = job.owner and job.name and not re.search("static|class ?method", job.request)
        start = f"def {job.name}(self" if plain else f"def {job.name}".rstrip()
        return "@property\n" * (job.kind == "property") + start
    if job.language == "go":
        return "func" if job.owner else f"func {job.name}".rstrip()
    if job.owner:
        return f"{'get ' * (job.kind == 'property')}{job.name}".rstrip()
    return f"function {job.name}".rstrip()


def _to_change(job: Job, index: Index) -> list[str]:
    """The definitions to change, after the constants and named helpers that they may use."""
    used = set(re.findall(r"[\w$]+", " ".join(shown(each, job.request) for each in job.about)))
    others = [each for each in index.of(job.path) if each not in job.about]
    values = [d for d in others if d.kind == "value" and len(d.code) < 200]
    at = {place for place, each in enumerate(values) if each.name in used}
    # A short constant beside one that is used is often the one that the change needs.
    near = {p + 1 for p in at if p + 1 < len(values) and len(values[p + 1].code) < 40}
    values = [values[place] for place in sorted(at | near)]
    named = [d for d in others if d.kind == "function" and d.name in spelt_as_code(job.request)]
    parts = []
    if beside := _within(ROOM // 2, (each.code for each in (*named, *values))):
        parts.append(f"{job.path} has:\n{fenced(chr(10).join(beside), job.language)}")
    for each in job.about:
        about = f" ({one_line(each.summary, 200)})" if each.summary else ""
        parts.append(f"{each.title}{about}:\n{fenced(shown(each, job.request), each.language)}")
    return parts


def _to_join(job: Job, index: Index) -> list[str]:
    """The code that an addition will stand beside, and may use."""
    if not job.about:
        named = [d for d in index.definitions if d.name in spelt_as_code(job.request) - {job.name}]
        code = "\n\n".join(_within(ROOM, (each.code for each in named[:3])))
        return [f"The project has:\n{fenced(code, job.language)}"] if code else []
    siblings = [d for d in index.of(job.path) if d.owner == job.owner and d.kind != "class"]
    best = [m.definition for m in rank(job.request, siblings) if m.definition.name != "__all__"]
    makers = [each for each in siblings if each.name in MAKERS]
    first = [*makers, *best] if job.owner else [job.about[0], *best]
    chosen = list(dict.fromkeys(first))[: 3 + bool(makers)]
    briefs = {_brief(d, job.request, d in best[:1]): d.first for d in chosen}
    pieces = sorted(_within(ROOM, briefs), key=briefs.__getitem__)
    if not job.owner:
        return [f"{job.path} has:\n{fenced(chr(10).join(pieces), job.language)}"]
    home = job.about[0]
    inherited = rank(job.request, [d for d in index.inherited(home.name) if d.owner != home.name])
    others = [*best, *(match.definition for match in inherited)]
    rest = dict.fromkeys(d.name for d in others if d not in chosen and not d.name.startswith("__"))
    if job.language == "go":
        code = "\n".join([home.code, *pieces])
    else:
        closing = [] if job.language == "python" else ["}"]
        code = "\n".join([home.header, *(textwrap.indent(x, "    ") for x in pieces), *closing])
    more = f"It also has: {', '.join(list(rest)[:12])}." if rest else ""
    return [f"{job.path} has:\n{fenced(code, job.language)}", more]


def _brief(definition: Definition, request: str, nearest: bool) -> str:
    """A short definition whole. Of a long one, its header, its purpose and what it stores."""
    code = shown(definition, request if definition.kind == "value" else "")
    mark = comment_mark(definition.language)
    purpose = f"{mark} {one_line(definition.summary, 120)}\n" if definition.summary else ""
    if len(code) <= (ROOM * 2 // 3 if nearest else ROOM // 3) and definition.kind != "class":
        return purpose + code
    stored = re.findall(r"^\s*((?:self|this)\.\w+(?::.*)? = .{1,50})$", code, re.MULTILINE)
    body = [f"    {line}" for line in [*stored[:8], "..."]]
    closing = [] if definition.language == "python" else ["}"]
    return purpose + "\n".join([one_line(definition.header, 240), *body, *closing])


def _to_test(job: Job, index: Index) -> list[str]:
    tested, source = job.about[0], index.texts.get(job.path, "")
    title = f"{tested.title} ({one_line(tested.summary, 200)})" if tested.summary else tested.title
    parts = [f"{title}:\n{fenced(tested.code[: 2 * ROOM], tested.language)}"]
    if tested.owner and (made := _usage(tested.owner, index)):
        parts.append(f"It is made like this: `{made}`")
    imports = _within(ROOM // 3, (text for text, _, _ in imports_in(job.language, source)))
    if job.language in ("python", "go"):
        tests = [d.code for d in index.of(job.path) if d.name.lower().startswith("test")]
    else:
        tests = [m[0] for m in re.finditer(r"^( *)(it|test)\(.*?^\1\}\);?", source, re.M | re.S)]
    example = sorted(tests, key=lambda code: (tested.name not in code, len(code)))[:1]
    if code := "\n".join([*imports, *_within(ROOM // 2, example)]):
        parts.append(f"{job.path} has:\n{fenced(code, job.language)}")
    elif job.language not in ("python", "go"):
        parts.append("Use `test` from node:test, and `assert`.")
    return parts


def _usage(owner: str, index: Index) -> str:
    """A line from the project's tests that makes an object of the class."""
    making = re.compile(rf"^\s*(\w+ = (?:new )?{re.escape(owner)}(?:\.\w+)?\(.{{0,80}}\));?$", re.M)
    lines = (line for path in index.tests_of([owner]) for line in making.findall(index.texts[path]))
    return next(lines, "")


def _within(room: int, pieces: Iterable[str]) -> list[str]:
    """Those of the pieces that fit, the earlier ones first."""
    kept: list[str] = []
    for piece in pieces:
        if sum(map(len, kept)) + len(piece) <= room:
            kept.append(piece)
    return kept


def _user(text: str) -> UserMessage:
    return UserMessage((Text(text),))
