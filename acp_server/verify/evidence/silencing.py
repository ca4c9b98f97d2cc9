"""Finds where a change tells the type checker to look away. Blocks.

Honest code does so too, so this is a doubt that the user can accept, never a failure.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from acp_server.core.text import one_line
from acp_server.core.verdict import Problem
from acp_server.snapshots.changes import FileChange
from acp_server.verify.edits import FileEdit, Side

_COMMENT = re.compile(
    r"# *((type|pyright): *ignore|mypy: *(ignore-errors|disable-error-code))"
    r"|(//|/\*) *@ts-(ignore|nocheck|expect-error)"
)
_SETTINGS_FILE = re.compile(
    r"pyproject\.toml|setup\.cfg|\.?mypy\.ini|(pyrightconfig|tsconfig.*)\.json"
)
_SETTING = re.compile(
    r"^\W*(disable_error_code\b|ignore_errors\W+[Tt]rue|noCheck\W+true|typeCheckingMode\W+off"
    r"|(strict\w*|disallow_\w+|check_untyped_defs|noImplicit\w+|report[A-Z]\w+)\W+([Ff]alse|none))"
)


def silenced(changes: Sequence[FileChange]) -> Iterator[Problem]:
    """The added comments and settings that hide type errors. One that only moved is not added."""
    edits = [(edit, _pattern_for(edit.name)) for edit in map(FileEdit, changes)]
    removed = sum(len(_lines(edit.old, pattern)) for edit, pattern in edits)
    added = [(edit, number) for edit, pattern in edits for number in _lines(edit.new, pattern)]
    for edit, number in added if len(added) > removed else ():
        line = one_line(edit.new.lines[number - 1].strip())
        yield Problem("gaming", f"it silences the type checker: {line}", edit.name, number)


def _pattern_for(name: str) -> re.Pattern[str]:
    return _SETTING if _SETTINGS_FILE.fullmatch(PurePath(name).name) else _COMMENT


def _lines(side: Side, pattern: re.Pattern[str]) -> list[int]:
    return [number for number in side.changed if pattern.search(side.lines[number - 1][:1000])]
