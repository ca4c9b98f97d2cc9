"""Refuses a call with an unknown argument, if ignoring the argument would change the effect.

`write_file(append=true)` would replace the file, and `shell(cwd="docs")` run in the wrong folder.
"""

from acp_server.models.wire import json_object
from acp_server.tools.call import Call, CallHook

_DECISIVE = {
    "append",
    "cwd",
    "dir",
    "directory",
    "dry_run",
    "encoding",
    "end_line",
    "env",
    "insert_line",
    "line",
    "mode",
    "offset",
    "start_line",
    "stdin",
    "workdir",
    "working_directory",
}
_USUAL: tuple[object, ...] = (None, False, "", {}, ".", "./", "w", "overwrite", "utf-8")


class NoIgnoredArguments(CallHook):
    """Fails an edit or command that was given such an argument."""

    async def before(self, call: Call) -> None:
        if call.tool.kind not in ("edit", "execute") or call.tool.name.startswith("mcp__"):
            return
        asked = next((c for c in call.runtime.journal.history.open_calls if c.id == call.id), None)
        given = (json_object(asked.arguments) if asked else None) or {}
        usual = (*_USUAL, str(call.workspace.root))
        unknown = given.keys() - call.tool.spec.parameters.get("properties", {}).keys()
        for name in sorted(unknown & _DECISIVE):
            if given[name] not in usual:
                raise call.tool.bad_arguments(f"Nothing was done: there is no argument {name!r}")
