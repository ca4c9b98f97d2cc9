"""Chooses which tools a request includes, and shortens it for a small context window.

Invariant: within a profile, the tools of a request are those of the one before, and then the ones
that have been loaded since. Tools begin the prompt that a server caches, so a large window gets
every built-in tool from the start.
"""

from msgspec.structs import replace

from acp_server.agent.prompt import BRIEF_ENGINEER, ENGINEER
from acp_server.agent.turn import Turn
from acp_server.core.model import Request, ToolSpec
from acp_server.tools.find_tools import FindTools, loaded_tools, loads_by_call

# The compact profile: each tool's description, and the optional arguments that are mentioned.
# Loading one of these by name gives its whole form.
COMPACT = {
    "read_file": ("Read a file.", ("offset",)),
    "write_file": ("Create or replace a whole file.", ()),
    "edit_file": ("Replace old_text, which must occur once.", ()),
    "grep": ("Search files for a regex.", ("path",)),
    "shell": ("Run a bash command.", ()),
    "todo": ("Set your plan.", ()),
}
LARGE_WINDOW = 32_000
CATALOGUE_ROOM = 700  # Characters that name the tools that are left out.
COMPACT_CATALOGUE_ROOM = 140


def fit_profile(turn: Turn, request: Request) -> Request:
    compact, tools = turn.small_window, turn.tools.tools
    if compact:
        request = replace(request, system=request.system.replace(ENGINEER, BRIEF_ENGINEER, 1))
    large = not compact and turn.model.info.window >= LARGE_WINDOW
    if large:
        request = _with_later_tools(turn, request)
    finder = tools.get(FindTools.name)
    if not isinstance(finder, FindTools):  # Nothing could be loaded, so nothing is left out.
        return request

    def waits(name: str) -> bool:
        if name not in tools or compact:
            return name in tools and name not in COMPACT
        return tools[name].on_demand and (tools[name].plentiful or not large)

    loaded = loaded_tools(turn.history)
    deferred = {spec.name: spec for spec in request.tools if waits(spec.name)}
    finder.left_out = deferred.keys() - loaded
    specs = [
        _brief(spec) if compact and spec.name in COMPACT and spec.name not in loaded else spec
        for spec in request.tools
        if spec.name not in deferred
    ]
    if deferred:
        room = COMPACT_CATALOGUE_ROOM if compact else CATALOGUE_ROOM
        specs.append(finder.naming(list(deferred), room))
        specs += (deferred[name] for name in loaded if name in deferred)
    if large and deferred:
        loads = loads_by_call(turn.history)
        request = replace(request, deferred=tuple(deferred.values()), loads=loads)
    return replace(request, tools=tuple(specs))


def _with_later_tools(turn: Turn, request: Request) -> Request:
    policy = turn.tools.permissions.policy()
    later = {
        name: tool.spec
        for name, tool in turn.tools.tools.items()
        if tool.comes_later and not policy.hides(name, tool.kind)
    }
    others = (spec for spec in request.tools if spec.name not in later)
    return replace(request, tools=(*others, *later.values()))


def _brief(spec: ToolSpec) -> ToolSpec:
    description, optional = COMPACT[spec.name]
    mentioned = (*spec.parameters.get("required", ()), *optional)
    properties = {
        name: {key: value for key, value in schema.items() if key != "description"}
        for name, schema in spec.parameters["properties"].items()
        if name in mentioned
    }
    return ToolSpec(spec.name, description, spec.parameters | {"properties": properties})
