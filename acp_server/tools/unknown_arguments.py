"""Finds the arguments that a tool does not take. A call with one is refused, never run without it.

Otherwise `write_file(append=true)` would replace the file, and `shell(cwd="docs")` would run in the
wrong folder.
"""

from pathlib import Path
from typing import Any

# Other agents' tools take these as remarks for the user. They ask nothing of the tool.
_REMARKS = {"description", "explanation", "justification", "reason", "thought"}
_FOLDERS = {"cwd", "dir", "directory", "workdir", "working_directory"}
# Values that ask for what the tools do anyway.
_USUAL: dict[str, tuple[object, ...]] = {
    "append": (False,),
    "dry_run": (False,),
    "encoding": ("utf-8", "utf8"),
    "mode": ("w", "overwrite"),
    "overwrite": (True,),
    "recursive": (True,),
    "-n": (True,),
    "output_mode": ("content",),
}


def unknown_arguments(given: dict[str, Any], arguments: type, root: Path) -> list[str]:
    """The names in `given` that ask for something which the class `arguments` cannot express."""
    # An MCP tool has no such class: its server gets all that was given.
    known = getattr(arguments, "__struct_encode_fields__", given)

    def asks_nothing(name: str, value: object) -> bool:
        usual = (".", "./", str(root)) if name in _FOLDERS else _USUAL.get(name, ())
        return name in _REMARKS or value in (None, "", [], {}, *usual)

    return [name for name in given if name not in known and not asks_nothing(name, given[name])]
