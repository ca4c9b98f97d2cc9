"""What the readers of all formats share: files, trust, and a note of what was left out."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from acp_server.config.extensions.catalog import Catalog, Skipped
from acp_server.config.front_matter import Malformed
from acp_server.config.grants import TrustRequest
from acp_server.config.json_files import read_json
from acp_server.config.text_files import read_text
from acp_server.core.errors import UsageError
from acp_server.core.repository import project_folders

LARGEST_FILE = 1_000_000  # Bytes of Markdown.
MOST_FOLDERS = 500  # Searched beneath one folder.


@dataclass(frozen=True)
class Owner:
    """Whose files are being read."""

    confined_to: Path | None = None  # A link or an import that leaves this folder needs trust.
    needs_trust: bool = False  # For whatever they would run or allow.
    prefix: str = ""  # Of a plugin's names.
    variables: dict[str, str] = field(default_factory=dict)


USER = Owner()


@dataclass
class CatalogReader:
    """Fills a catalog: reads files, checks trust, and notes what was skipped."""

    project: Path
    trusts: Callable[[TrustRequest], bool]
    forbids: Callable[[Path], bool]  # Whether a rule keeps this file from the model.
    catalog: Catalog = field(default_factory=Catalog)
    files: dict[Path, bool] = field(default_factory=dict)  # What `forbids` said of each.

    @cached_property
    def folders(self) -> tuple[Path, ...]:
        """The opened folder, and those above it up to the project's root."""
        return project_folders(self.project)

    @cached_property
    def of_project(self) -> Owner:
        is_home = self.project == Path.home().resolve()
        return USER if is_home else Owner(self.folders[-1], needs_trust=True)

    def skip(self, place: Path | str, reason: str, broken: bool = False) -> None:
        if (skipped := Skipped(str(place), reason, broken)) not in self.catalog.skipped:
            self.catalog.skipped.append(skipped)

    def reject(self, path: Path | str, key: str, reason: str) -> None:
        """Report a broken entry, named `key`, in a JSON or YAML file."""
        line = line_of(path, key) if isinstance(path, Path) else None
        self.skip(f"{path}, line {line}" if line else path, reason, broken=True)

    def granted(self, owner: Owner, request: TrustRequest) -> bool:
        if not (owner.needs_trust and request.lines):
            return True
        granted = self.trusts(request)
        if (request, granted) not in self.catalog.wants:
            self.catalog.wants.append((request, granted))
        if not granted:
            self.skip(request.source, f"not trusted: {request.kind}")
        return granted

    def markdown(self, path: Path, owner: Owner) -> str:
        """The text, with LF line ends. Empty if there is none that the model may see."""
        if not os.path.lexists(path):
            return ""
        real = Path(os.path.realpath(path))
        if not os.path.isfile(real):
            self.skip(path, "not a file, or a link to nothing", broken=not os.path.isdir(real))
        elif owner.confined_to and any(map(self._is_forbidden, {path, real})):
            self.skip(path, "a rule keeps it from the model", broken=True)
        elif os.path.getsize(real) > LARGEST_FILE:
            self.skip(path, f"it is larger than {LARGEST_FILE:,} bytes", broken=True)
        elif self._may_leave(owner, real):
            return re.sub(r"\r\n?", "\n", self._decoded(path)).lstrip("\ufeff")
        return ""

    def json(self, path: Path, read: Callable[[Path], Any] = read_json) -> dict[str, Any] | None:
        """Read a JSON file. If it is broken, note that and return None."""
        try:
            return dict(read(path))
        except UsageError as error:
            self._failed(path, error)
            return None

    @contextmanager
    def parsing(self, path: Path) -> Iterator[None]:
        try:
            yield
        except Malformed as error:
            self.skip(f"{path}, line {error.line}", str(error), broken=True)

    def _is_forbidden(self, path: Path) -> bool:
        return self.files.setdefault(path, self.forbids(path))

    def _may_leave(self, owner: Owner, real: Path) -> bool:
        if not owner.confined_to or real.is_relative_to(owner.confined_to):
            return True
        request = TrustRequest("a file from outside the project", real, ("Show it to the model",))
        return self.granted(Owner(needs_trust=True), request)

    def _decoded(self, path: Path) -> str:
        try:
            text = read_text(path)
        except UsageError as error:
            self._failed(path, error)
            cause = error.__cause__  # One stray byte is no reason to lose the whole file.
            undecoded = cause.object if isinstance(cause, UnicodeDecodeError) else b""
            text = undecoded.decode(errors="replace")
        if "\0" in text:
            self.skip(path, "it is not text, or is UTF-16 without a byte order mark", broken=True)
            return ""
        return text

    def _failed(self, path: Path, error: UsageError) -> None:
        line, _, cause = str(error).removeprefix(str(path)).partition(": ")
        self.skip(f"{path}{line}", cause.rstrip("."), broken=True)


def files_beneath(folder: Path, *suffixes: str) -> list[Path]:
    """Find the files with these suffixes beneath a folder.

    Links are followed, since people share rules that way, but each folder is visited only once.
    """
    found: list[Path] = []
    seen: set[str] = set()
    for place, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(place)) in seen or len(seen) >= MOST_FOLDERS:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        wanted = (n for n in names if n.lower().endswith(suffixes) and not n.startswith("."))
        found += (Path(place, name) for name in sorted(wanted))
    return found


def line_of(path: Path, key: str) -> int | None:
    with suppress(UsageError):
        text = read_text(path)
        if found := re.search(rf"(?<![\w-]){re.escape(key)}\"?\s*:", text):
            return text.count("\n", 0, found.start()) + 1
    return None


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    """The value as a list. People often write a single item without its brackets."""
    return value if isinstance(value, list) else [] if value is None else [value]


def with_variables(text: str, variables: dict[str, str]) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda found: variables.get(found[1], found[0]), text)
