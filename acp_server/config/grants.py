"""What the user has granted one project. It is stored with our state, never in the repository."""

import fcntl
import hashlib
import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import field
from msgspec.structs import replace

from acp_server.config import paths
from acp_server.config.json_files import read_json
from acp_server.core.errors import UsageError
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.core.repository import main_checkout, project_root
from acp_server.core.versions import refuse_newer

_ADVICE = "Fix the file, or delete it to be asked again."
_ANCHORED = lazy_pattern(r"^(Read|Edit)\((?=/[^/])")


class TrustRequest(Data):
    """Something that a project's file asks for, which counts only once the user has agreed."""

    kind: str  # As the prompt names it, such as "hooks" or "MCP servers".
    source: Path
    lines: tuple[str, ...]  # What the user is shown, as plain text.
    data: Any = None  # Whatever else matters, as JSON. A change to it or to `lines` asks again.

    @property
    def key(self) -> str:
        return f"{self.kind} in {self.source}"

    @property
    def digest(self) -> str:
        return hashlib.sha256(self._subject().encode()).hexdigest()

    def in_main_checkout(self, folder: Path) -> tuple[str, str]:
        """The key and digest that the same request has in the main checkout of this worktree."""
        own, main = f"{project_root(folder)}/", f"{main_checkout(folder)}/"
        subject = self._subject().replace(json.dumps(own)[1:-1], json.dumps(main)[1:-1])
        return self.key.replace(own, main), hashlib.sha256(subject.encode()).hexdigest()

    def _subject(self) -> str:
        return json.dumps([self.key, self.lines, self.data], sort_keys=True, default=str)


class Grants(Data, omit_defaults=False):
    """acp-agent's grants.json: one project's trust and saved rules."""

    version: Literal[1] = 1
    project: str = ""
    trusted: dict[str, str] = field(default_factory=dict)  # A request's digest, by its key.
    declined: dict[str, str] = field(default_factory=dict)
    allow: tuple[str, ...] = ()

    def answer(self, request: TrustRequest, folder: Path) -> bool | None:
        """Whether the request was trusted or declined, here or in the main checkout."""
        for key, digest in ((request.key, request.digest), request.in_main_checkout(folder)):
            if digest in (self.trusted.get(key), self.declined.get(key)):
                return self.trusted.get(key) == digest
        return None

    def with_answer(self, wants: Sequence[TrustRequest], folder: Path, trusted: bool) -> "Grants":
        # One branch's hooks must not take the place of the main checkout's.
        shared = dict(request.in_main_checkout(folder) for request in wants)
        own = {request.key: request.digest for request in wants}
        if trusted:
            return replace(self, trusted=shared | self.trusted | own)
        return replace(self, declined=shared | self.declined | own)


def project_id(project: Path) -> str:
    return hashlib.sha256(os.fsencode(os.path.realpath(project))).hexdigest()[:16]


def grants_file(folder: Path) -> Path:
    """The one file for all subfolders and worktrees of the folder's project."""
    return _file_of(main_checkout(folder))


def load_grants(folder: Path) -> Grants:
    shared = _read(grants_file(folder))
    if main_checkout(folder) == folder or not (file := _older_file(folder)):
        return shared
    older = _read(file)
    below = re.sub(r"[\\*?\[\]]", r"\\\g<0>", str(folder).removeprefix(str(project_root(folder))))
    allow = [_ANCHORED.sub(lambda found: found[0] + below, rule) for rule in older.allow]
    return Grants(
        trusted=older.trusted | shared.trusted,
        declined=older.declined | shared.declined,
        allow=tuple(dict.fromkeys([*shared.allow, *allow])),
    )


def _file_of(folder: Path) -> Path:
    return paths.state_dir() / f"projects/{project_id(folder)}/grants.json"


def _older_file(folder: Path) -> Path | None:
    """Release 0.1 kept a file for each opened folder, in which `/x` started at that folder."""
    file = _file_of(folder)
    return file if os.path.exists(file) and file != grants_file(folder) else None


def _read(path: Path) -> Grants:
    try:
        table = read_json(path)
    except UsageError as error:
        raise UsageError(f"{error} {_ADVICE}") from error
    refuse_newer(table.get("version"), Grants().version, path)
    try:
        return msgspec.convert(table, Grants)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {error}. {_ADVICE}") from error


def update_grants(project: Path, change: Callable[[Grants], Grants]) -> None:
    """Change the stored grants under a lock, since several editors may have the project open."""
    path = grants_file(project)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            grants = replace(change(load_grants(project)), project=str(main_checkout(project)))
            draft = path.with_suffix(".new")
            draft.write_text(json.dumps(msgspec.to_builtins(grants), indent=2) + "\n")
            draft.replace(path)
            if older := _older_file(project):  # It is part of the project's file now.
                older.replace(older.with_suffix(".merged"))
    except OSError as error:
        raise UsageError(f"Cannot save {path}: {error.strerror}.") from error
