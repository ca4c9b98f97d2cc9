"""Mends a model's label where the project's facts rule it out. All of this is pure.

A small model is good at telling a question from an order, and at copying names. It cannot know
which of those names exist, and that decides between adding code and changing it.
"""

import builtins
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from msgspec.structs import replace

from acp_server.features.led.index import Index
from acp_server.features.led.intent import ADDITIONS, LedStep
from acp_server.features.led.ranking import spelt_as_code, words_in
from acp_server.source.names import SCRIPT_GLOBALS

_CALL = re.compile(r"(?<![\w$])(?:([\w$]*)(\.))?([A-Za-z_$][\w$]*)\((?!e?s\))", re.ASCII)
# A call after one of these words is a means, and not what is asked for.
_MEANS = re.compile(r"(?i)\b(?:uses?|using|calls?|calling|raises?|throws?|throw new) `?([\w$.]+)")
_STATEMENT = re.compile(r"[.:;] ((It|That|This) (should|must)|Should|Must) ")
_ASKING = re.compile(r"(?i)[?\uff1f]|\b(explain|tell me|show me|describe)\b|^(how|why|wh[aeio])")
_PARAMETERS = r"\(\*{0,2}[a-z_]\w*(=[^,()]+)?(, ?\*{0,2}[a-z_]\w*(=[^,()]+)?)*\)"


def corrected(steps: Sequence[LedStep], request: str, index: Index) -> tuple[LedStep, ...]:
    facts = _Facts(request, index)
    first, *later = (_corrected(step, facts) for step in steps)
    if first.kind in ("function", "method") and _wants_shortcut(first, facts):
        return replace(first, kind="method"), replace(first, kind="function")
    # A later step that adds what exists already only echoes a name from the request.
    meant = (new for old, new in zip(steps[1:], later, strict=True) if _is_meant(old, new, facts))
    return tuple({(step.kind, step.names): step for step in (first, *meant)}.values())


def _wants_shortcut(step: LedStep, facts: "_Facts") -> bool:
    """Whether a name is to be both a method and a function, which models label as only one."""
    both = re.search(
        r"\b(also( want| add)?|plus|and( as)?) a (module-level|top-level|shortcut)", facts.request
    )
    return bool(both and step.names and facts.classes_named())


def _is_meant(labelled: LedStep, mended: LedStep, facts: "_Facts") -> bool:
    if labelled.kind not in ADDITIONS:
        return mended.kind in (*ADDITIONS, "change", "test", "rename")
    return mended.kind in ADDITIONS and bool({*mended.names} - facts.known)


def _corrected(step: LedStep, facts: "_Facts") -> LedStep:
    request = facts.request
    if step.kind == "rename":
        *before, new = step.names or ("",)
        if before and before[-1] in facts.known and {*before[:-1]} <= facts.classes | facts.modules:
            return LedStep("rename", (before[-1], new))
        return LedStep("change", tuple(facts.known & {*before[-1:]}))  # Of a variable in it.
    if step.kind == "question" and _STATEMENT.search(request) and not _ASKING.search(request):
        step = replace(step, kind="change")
    if step.kind in ("pass", "change") and (passing := _as_pass(step, facts)):
        return passing
    if step.kind in ADDITIONS:
        return _addition(step, facts)
    is_order = step.kind in ("change", "pass") or (
        step.kind == "question"
        and any(map(facts.is_called_on_object, step.names))
        and not re.search("[?\uff1f]", request)
    )
    if is_order and (name := _declared(step, facts)):
        owned = facts.classes_named() and not facts.is_called_bare(name)
        return _addition(LedStep("method" if owned else "function", (name,), step.hint), facts)
    if step.kind == "change" and _is_about_prose(step, facts):
        return LedStep("other")
    return replace(step, kind="change") if step.kind == "pass" else step


@dataclass
class _Facts:
    """What the project knows of a request's words."""

    request: str
    index: Index

    def __post_init__(self) -> None:
        self.definitions = self.index.definitions
        self.known = {each.name for each in self.definitions}
        self.classes = {each.name for each in self.definitions if each.kind == "class"}
        paths = map(PurePosixPath, self.index.texts)
        self.modules = {part for path in paths for part in (path.stem, *path.parent.parts)}
        self.modules.add(self.index.name)

    def new_calls(self) -> list[str]:
        """The names that the request calls, and that neither the project nor the language has."""
        foreign = {*sys.stdlib_module_names, *SCRIPT_GLOBALS} - self.modules - self.known
        owners = self.classes & spelt_as_code(self.request) or self.classes_named()
        # Another class's method of the same name does not count.
        taken = {d.name for d in self.definitions if not (owners and d.owner)} | {
            d.name for owner in owners for d in self.index.inherited(owner)
        }
        taken |= {*dir(builtins), *foreign - sys.stdlib_module_names, *self.modules}
        calls = _CALL.findall(self.request)
        new = dict.fromkeys(n for on, _, n in calls if on not in foreign and n not in taken)
        means = set(re.findall(r"[\w$]+", " ".join(_MEANS.findall(self.request))))
        return [name for name in new if name not in means]

    def classes_named(self) -> set[str]:
        """The classes whose names the request holds, also as plain words: "the LRU caches"."""
        said = set(words_in(self.request))
        return {name for name in self.classes if set(words_in(name)) <= said}

    def is_called_on_object(self, name: str) -> bool:
        calls = _CALL.findall(self.request)
        modules = self.modules - set(map(str.lower, self.classes))  # `cart` may be a Cart.
        return any(n == name and dot and on not in modules for on, dot, n in calls)

    def is_called_bare(self, name: str) -> bool:
        """Whether an example calls it with values, as only a function can be called."""
        example = rf"""(?<![\w.]){re.escape(name)}\(['"\d\[{{]"""
        return bool(re.search(example, self.request)) and not self.is_called_on_object(name)


def _as_pass(step: LedStep, facts: _Facts) -> LedStep | None:
    """A request that names a test and no other code asks to make it pass."""
    spelt, index = spelt_as_code(facts.request), facts.index
    tests = [name for name in step.names if name not in facts.known and index.tests_of([name])]
    about_code = bool(facts.known & {*step.names})
    if step.kind == "pass":
        named = tuple(name for name in tests if name in spelt)
        return LedStep("pass", named[:1]) if tests or not about_code else None
    named = tuple(name for name in tests if name in spelt and name.lower().startswith("test"))
    return LedStep("pass", named[:1]) if named and not about_code else None


def _declared(step: LedStep, facts: _Facts) -> str:
    """The function that a request asks for, though its label speaks of existing code."""
    new, request = facts.new_calls(), facts.request
    subjects = (facts.known - facts.classes) & spelt_as_code(request)
    if any(re.search(rf"\b{re.escape(name)} ", request) for name in subjects & {*step.names}):
        return ""  # It speaks of that function, and does not merely call it in an example.
    for name in new:
        in_label = name in step.names
        if in_label and (not subjects & {*step.names} or facts.classes & {*step.names}):
            return name
        # A list of parameters, before any mention of existing code, introduces the function.
        found = re.search(rf"(?<![\w.]){re.escape(name)}{_PARAMETERS}", request, re.ASCII)
        if found and not subjects & spelt_as_code(request[: found.start()]):
            later = re.findall(r"[\w$]+(?![\w$(])", request[found.end() :])
            if not (facts.known - facts.classes) & {*step.names} & {*later}:  # "Use f(x) in g"
                return name
    return ""


def _addition(step: LedStep, facts: _Facts) -> LedStep:
    """Settle an addition's name, and whether it belongs to a class."""
    request, new = facts.request, facts.new_calls()
    names = [name for name in step.names if name not in facts.classes | facts.modules]
    called = [name for name in names if f"{name}(" in request]
    unknown = [name for name in names if name not in facts.known]
    name = next(iter([n for n in names if n in new] or called or unknown or new), "")
    if step.kind == "property" and not re.search(rf"\b{re.escape(name)}\([^)]", request):
        name = names[-1] if names else ""
    elif step.kind == "property" and name:
        step = replace(step, kind="method")
    name = name or next(iter(names), "")
    in_class = facts.is_called_on_object(name) or any(
        f"{owner}.{name}" in request for owner in facts.classes
    )
    if step.kind == "method" and not in_class:
        says_so = re.search(r"m[eé]th?od", request, re.IGNORECASE)
        in_class = bool(says_so or facts.classes_named()) and not facts.is_called_bare(name)
    if step.kind == "function" and not facts.classes & {*step.names}:
        in_class = False  # Both may be wanted: a method, and a function that calls it.
    if not facts.classes or not (in_class or step.kind == "property"):
        exists = any(each.title == name and each.kind == "function" for each in facts.definitions)
        return LedStep("change" if exists else "function", (name,) * bool(name), step.hint)
    kind = "property" if step.kind == "property" else "method"
    return replace(step, kind=kind, names=(name,) * bool(name))


def _is_about_prose(step: LedStep, facts: _Facts) -> bool:
    """Whether the label names a file that is no source, such as README, and no code."""
    others = {PurePosixPath(path).stem for path in facts.index.files - facts.index.texts.keys()}
    named = {name for name in step.names if name.isupper()} & others
    return bool(named) and not facts.known & {*step.names} - named
