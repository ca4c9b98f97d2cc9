"""What the user has granted one project. It is stored with our state, never in the repository."""

import fcntl
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import field

from acp_server.config import paths
from acp_server.config.json_files import read_json
from acp_server.core.errors import UsageError
from acp_server.core.messages import Data
from acp_server.core.versions import refuse_newer

_ADVICE = "Fix the file, or delete it to be asked again."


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
        subject = json.dumps([self.key, self.lines, self.data], sort_keys=True, default=str)
        return hashlib.sha256(subject.encode()).hexdigest()


class Grants(Data, omit_defaults=False):
    """acp-agent's grants.json: one project's trust and saved rules."""

    version: Literal[1] = 1
    project: str = ""
    trusted: dict[str, str] = field(default_factory=dict)  # A request's digest, by its key.
    declined: dict[str, str] = field(default_factory=dict)
    allow: tuple[str, ...] = ()

    def trusts(self, request: TrustRequest) -> bool:
        return self.trusted.get(request.key) == request.digest


def project_id(project: Path) -> str:
    return hashlib.sha256(os.fsencode(project.resolve())).hexdigest()[:16]


def grants_file(project: Path) -> Path:
    return paths.state_dir() / "projects" / project_id(project) / "grants.json"


def load_grants(project: Path) -> Grants:
    path = grants_file(project)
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
            grants = msgspec.structs.replace(change(load_grants(project)), project=str(project))
            draft = path.with_suffix(".new")
            draft.write_text(json.dumps(msgspec.to_builtins(grants), indent=2) + "\n")
            draft.replace(path)
    except OSError as error:
        raise UsageError(f"Cannot save {path}: {error.strerror}.") from error
