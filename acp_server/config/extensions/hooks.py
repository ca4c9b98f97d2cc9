"""Claude Code's hooks, from a settings file, a plugin or front matter."""

import difflib
import re
import shlex
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from acp_server.config.extensions.catalog import Hook
from acp_server.config.extensions.reading import CatalogReader, Owner, listed
from acp_server.config.grants import TrustRequest
from acp_server.core.digests import Spelled
from acp_server.core.messages import Data

EVENTS = (
    *("SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "Notification"),
    *("PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure"),
    *("SubagentStart", "SubagentStop", "PreCompact", "PostCompact"),
)
GUARD = "PreToolUse"
_ALL_THAT_ACTS = "^(Bash|Edit|Write|WebFetch|WebSearch|mcp__.*)$"


class _Handler(Data):
    type: str = "command"
    command: str = ""
    args: tuple[str, ...] | None = None
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    allowed_variables: tuple[str, ...] = field(default=(), name="allowedEnvVars")
    prompt: str = ""
    server: str = ""
    tool: str = ""
    input: dict[str, Any] = field(default_factory=dict)
    timeout: Annotated[float, Meta(gt=0)] | None = None
    condition: str = field(default="", name="if")
    background: bool = field(default=False, name="async")


def read_hooks(
    reader: CatalogReader,
    events: Any,
    source: Path,
    owner: Owner,
    skill: str = "",
    agent: str = "",
) -> None:
    """Add the hooks of one file to the catalog. `events` is the value of its `hooks` key."""
    if not isinstance(events, dict):
        if events:
            reader.reject(source, "hooks", "`hooks` must map events to lists")
            add_unreadable_guard(reader, source, skill, agent)
        return
    found: list[Hook] = []
    for event, groups in events.items():
        if known := _event(reader, str(event), source):
            known = "SubagentStop" if agent and known == "Stop" else known
            blank = Hook(known, source, "broken", "", skill=skill, agent=agent)
            blank = replace(blank, variables=owner.variables)
            found += (hook for group in listed(groups) for hook in _group(reader, group, blank))
    running = [hook for hook in found if hook.type != "broken"]
    granted = reader.granted(owner, hooks_want(source, running))
    reader.catalog.hooks += (hook for hook in found if granted or hook.type == "broken")


def hooks_want(source: Path, hooks: list[Hook]) -> TrustRequest:
    """The request to trust a file's hooks."""
    return TrustRequest(
        "hooks", source, tuple(map(describe, hooks)), repr(list(map(_spelled, hooks)))
    )


def _spelled(hook: Hook) -> Spelled:
    """What the user's trust covers. Add any new field that changes what a hook does."""
    return Spelled(
        "Hook",
        event=hook.event,
        source=hook.source,
        type=hook.type,
        action=hook.action,
        matcher=hook.matcher,
        condition=hook.condition,
        args=hook.args,
        headers=hook.headers,
        allowed_variables=hook.allowed_variables,
        input=hook.input,
        timeout=hook.timeout,
        background=hook.background,
        variables=hook.variables,
        skill=hook.skill,
        agent=hook.agent,
    )


def add_unreadable_guard(
    reader: CatalogReader, source: Path, skill: str = "", agent: str = ""
) -> None:
    """Add a hook that asks before every call with effects, in place of unreadable hooks.

    Nobody can tell what those hooks would have stopped.
    """
    hook = Hook(GUARD, source, "broken", "it cannot be read", _ALL_THAT_ACTS)
    reader.catalog.hooks.append(replace(hook, skill=skill, agent=agent))


def describe(hook: Hook) -> str:
    when = " ".join(filter(None, (hook.event, hook.matcher, hook.condition)))
    kind = "" if hook.type == "command" else f"({hook.type}) "
    sent = "".join(f" with ${name}" for name in hook.allowed_variables)
    return f"{when}: {kind}{hook.action} {shlex.join(hook.args or ())}".rstrip() + sent


def _event(reader: CatalogReader, name: str, source: Path) -> str | None:
    by_letters = {event.lower(): event for event in EVENTS}
    letters = re.sub("[-_ ]", "", name).lower()
    if letters in by_letters:
        return by_letters[letters]
    if near := difflib.get_close_matches(letters, by_letters, n=1, cutoff=0.9):
        meant = by_letters[near[0]]
        reader.reject(source, name, f"there is no event {name}. Did you mean {meant}?")
        if meant == GUARD:
            add_unreadable_guard(reader, source)
    else:
        reader.skip(source, f"the event {name} does not occur in this agent")
    return None


def _group(reader: CatalogReader, group: Any, blank: Hook) -> list[Hook]:
    if not isinstance(group, dict):
        return _broken(reader, blank, "an entry must be an object with `hooks`")
    matcher = "|".join(map(str, listed(group.get("matcher"))))
    try:
        re.compile(matcher if matcher != "*" else "")
    except (re.error, RecursionError, OverflowError) as error:
        return _broken(reader, blank, f"the matcher {matcher!r} is not a valid regex: {error}")
    blank = replace(blank, matcher=matcher)
    handlers = listed(group.get("hooks", group))  # A handler may stand without its wrapper.
    return [hook for handler in handlers for hook in _hook(reader, handler, blank)]


def _hook(reader: CatalogReader, raw: Any, blank: Hook) -> list[Hook]:
    given = {k: v for k, v in raw.items() if v is not None} if isinstance(raw, dict) else raw
    try:
        handler = msgspec.convert(given, _Handler, strict=False)
    except msgspec.ValidationError as error:
        return _broken(reader, blank, str(error).replace("`$.", "`"))
    kind = handler.type.strip().lower()
    kind = "prompt" if kind == "agent" else kind
    tool = f"mcp__{handler.server}__{handler.tool}" if handler.server and handler.tool else ""
    actions = {"command": handler.command, "http": handler.url, "prompt": handler.prompt}
    action = (actions | {"mcp_tool": tool}).get(kind)
    if action is None:
        return _broken(reader, blank, f"there is no hook type {kind!r}")
    if not action.strip():
        return _broken(reader, blank, f"a hook of type {kind} has nothing to run")
    if handler.condition and not re.fullmatch(r"[\w*.-]+(\(.*\))?", handler.condition, re.DOTALL):
        return _broken(reader, blank, f"`if` is not a permission rule: {handler.condition!r}")
    shared = set(_Handler.__struct_fields__) & set(Hook.__struct_fields__)
    fields = {name: getattr(handler, name) for name in shared} | {"type": kind, "action": action}
    return [replace(blank, **fields)]


def _broken(reader: CatalogReader, blank: Hook, problem: str) -> list[Hook]:
    guards = blank.event == GUARD
    sequel = ". You will be asked about the calls that it might have stopped" if guards else ""
    reader.reject(blank.source, blank.event, f"{blank.event}: {problem}{sequel}")
    matcher = blank.matcher or _ALL_THAT_ACTS
    return [replace(blank, action=problem, matcher=matcher)] if guards else []
