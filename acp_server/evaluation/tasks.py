"""Reads and writes the task files of `acp-agent eval`. Their format is public.

pydantic checks them, so that one message lists every mistake. It is slow to import: keep this
module off the start-up path.
"""

import fnmatch
import hashlib
import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import msgspec
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from acp_server.core.errors import UsageError

Tier = Literal["1", "1.5", "1.6", "2", "fix", "request"]
TIERS: tuple[Tier, ...] = get_args(Tier)
BUILT_IN = Path(__file__).with_name("builtin")
PYTEST = "python -m pytest"

_PIN = r"^[A-Za-z0-9][\w.-]*==[\w.!+]+$"
_NAME = r"^(?!/)(?!(.*/)?(\.\.|\.git)(/|$))[^\u0000\n]+$"
_COMMIT = r"^[0-9a-f]{7,64}$"
_ID = r"^[A-Za-z0-9][\w.-]{0,99}$"
# What a message says in place of a pattern, or of pydantic's words for Python's types.
_ADVICE = {
    _PIN: "Give it as NAME==VERSION",
    _NAME: "Give a relative path that stays in the project and out of .git",
    _COMMIT: "Give a commit's id: 7 to 64 hexadecimal digits, in lower case",
    _ID: "Use up to 100 letters, digits, `_`, `.` and `-`, and start with a letter or digit",
    "extra_forbidden": "There is no such field",
    "tuple_type": "Input should be a list",
    "model_type": "Input should be a table of fields",
    "union_tag_not_found": 'Give a `type`: "package" or "repository"',
}

Pin = Annotated[str, Field(pattern=_PIN)]
Name = Annotated[str, Field(pattern=_NAME)]
# pydantic's own schema would say `patternProperties`, which lets any other name pass.
Files = Annotated[
    dict[Name, str],
    WithJsonSchema(
        {
            "type": "object",
            "propertyNames": {"pattern": _NAME},
            "additionalProperties": {"type": "string"},
        }
    ),
]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", regex_engine="python-re")


class Package(_Table):
    """A source distribution, which pip or npm downloads from its configured registry."""

    type: Literal["package"]
    requirement: Pin
    sha256: str = ""
    registry: Literal["pypi", "npm"] = "pypi"


class Repository(_Table):
    """A commit of a git repository. A relative `path` starts at the task file's folder."""

    type: Literal["repository"]
    path: str
    commit: Annotated[str, Field(pattern=_COMMIT)]


class Edit(_Table):
    """Replaces one line of the file `path` with `new`, or the whole file if there is no `line`.

    Lines are counted from 1.
    """

    path: Name
    new: str
    line: Annotated[int, Field(ge=1, strict=True)] | None = None


class OldFunction(_Table):
    """Puts a function, NAME or CLASS.NAME, back as an earlier `release` on PyPI had it."""

    path: Name
    function: str
    release: Pin


class Replacement(_Table):
    """Replaces each `old` in the file `path` with `new`.

    Without `old`, `new` goes at the end of the file, which need not exist.
    """

    path: Name
    new: str
    old: str = ""


class Task(_Table):
    """One task: a defect to fix in a `source`, or a `prompt` to carry out.

    A prompt is carried out in the `source` or, without one, in an empty folder.
    """

    id: Annotated[str, Field(pattern=_ID)]
    check: str = PYTEST
    requirements: tuple[Pin, ...] = ()
    prompt: str = ""
    solution: Files = Field(default={})
    tests: Files = Field(default={})
    source: Annotated[Package | Repository, Field(discriminator="type")] | None = None
    defect: tuple[Edit, ...] = ()
    test: str = ""
    reverted: tuple[OldFunction, ...] = ()  # In place of `defect`.
    change: tuple[Replacement, ...] = ()  # The reference solution of a `prompt` in a `source`.

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        to_write, to_fix = (
            (self.prompt, self.solution, self.tests),
            (self.defect or self.reverted, self.test),
        )
        if self.change:
            if not (self.source and self.prompt and self.tests) or self.solution or any(to_fix):
                raise ValueError(
                    "With a `change`, give `source`, `prompt` and `tests`, "
                    "and no `solution`, `defect` or `test`"
                )
            return self
        if self.source and (any(to_write) or not all(to_fix)):
            raise ValueError(
                "With a `source`, give `defect` and `test`, and no `prompt`, `solution` or `tests`"
            )
        if not self.source and (any(to_fix) or not all(to_write)):
            raise ValueError(
                "Without a `source`, give `prompt`, `solution` and `tests`, "
                "and no `defect` or `test`"
            )
        return self

    @property
    def paths(self) -> list[str]:
        """The files that the reference solution writes."""
        edited = (
            each.path for edits in (self.defect, self.reverted, self.change) for each in edits
        )
        return list(dict.fromkeys([*self.solution, *edited]))

    @property
    def tiers(self) -> tuple[Tier, ...]:
        if not self.source:
            return ("1",)
        if self.change:
            return ("request",)
        return ("1.5", "1.6", "2", "fix") if len(self.paths) == 1 else ("1.5", "2", "fix")

    @property
    def digest(self) -> str:
        """A hash that tells whether the task has changed since a run.

        Stored results hold it, so its input must stay the same: the fields in their order, without
        defaults, but with `check` whenever the file names it.
        """
        first = self.model_dump(include={"id", "check"}, exclude_unset=True)
        fields = first | self.model_dump(exclude_defaults=True)
        return hashlib.sha256(msgspec.json.encode(fields)).hexdigest()[:12]


class TaskFile(_Table):
    """Tasks for `acp-agent eval`, in TOML or JSON."""

    version: Literal[1]
    tasks: tuple[Task, ...]

    @field_validator("version", mode="before")
    @classmethod
    def _is_whole_number(cls, version: object) -> object:
        if isinstance(version, bool | float):  # `true` and `1.0` equal 1 in Python.
            raise ValueError("Input should be 1")
        return version


def load_tasks(places: Sequence[Path] = (), patterns: Sequence[str] = ()) -> list[Task]:
    """Reads the tasks in these files and folders, or else the built-in ones.

    With `patterns`, only tasks whose id matches one are returned. A `UsageError` lists the mistakes
    of all the files, one on each line.
    """
    tasks, mistakes = [], []
    for file in task_files(places):
        try:
            tasks += _read(file)
        except UsageError as error:
            mistakes.append(str(error))
    if mistakes:
        raise UsageError("\n".join(mistakes))
    if twice := [name for name, seen in Counter(task.id for task in tasks).items() if seen > 1]:
        raise UsageError(f"Two tasks have the id {twice[0]}. Rename one.")
    if not tasks:
        raise UsageError(f"There are no tasks in {', '.join(map(str, places))}.")
    for pattern in patterns:
        if not any(fnmatch.fnmatchcase(task.id, pattern) for task in tasks):
            raise UsageError(f"No task is called {pattern}. `acp-agent eval list` names them.")
    return [t for t in tasks if any(fnmatch.fnmatchcase(t.id, p) for p in patterns or ["*"])]


def pinned(requirement: str) -> str:
    """Returns the requirement, or raises `UsageError` if it names no exact version."""
    if not re.match(_PIN, requirement):
        raise UsageError(f"Give {requirement!r} as NAME==VERSION.")
    return requirement


def task_files(places: Sequence[Path]) -> list[Path]:
    files: list[Path] = []
    for place in places or [BUILT_IN]:
        files += sorted([*place.glob("*.toml"), *place.glob("*.json")]) or [place]
    return [file.resolve() for file in files if not file.is_dir()]


def save_tasks(file: Path, tasks: Sequence[Task]) -> None:
    scratch = file.with_name(f".{file.name}.part")
    text = TaskFile(version=1, tasks=tuple(tasks)).model_dump_json(indent=2, exclude_defaults=True)
    scratch.write_text(f"{text}\n", encoding="utf-8")
    scratch.replace(file)


def _read(file: Path) -> list[Task]:
    try:
        text = file.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text) if file.suffix == ".toml" else msgspec.json.decode(text)
        tasks = TaskFile.model_validate(table).tasks
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}.") from error
    except ValidationError as error:
        lines = (f"{file}: {_describe(mistake)}" for mistake in error.errors())
        raise UsageError("\n".join(lines)) from error
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise UsageError(f"{file}: {error}") from error
    return [_anchored(task, file.parent) for task in tasks]


def _describe(mistake: Any) -> str:
    """Words one of pydantic's errors, as in `tasks[2].id: Field required.`"""
    steps = (step for step in mistake["loc"] if step != "[key]")
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    place = re.sub(r"\.source\.(package|repository)", ".source", place).removeprefix(".")
    advice = _ADVICE.get(mistake.get("ctx", {}).get("pattern", mistake["type"]))
    words = advice or mistake["msg"].removeprefix("Value error, ")
    return f"{place}: {words}." if place else f"{words}."


def _anchored(task: Task, folder: Path) -> Task:
    """Makes the path of the task's repository absolute."""
    if not isinstance(task.source, Repository):
        return task
    path = (folder / Path(task.source.path).expanduser()).resolve()
    return task.model_copy(update={"source": task.source.model_copy(update={"path": str(path)})})
