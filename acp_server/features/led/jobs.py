"""A job: one piece of code to write, and the place where it goes. All of this is pure."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from acp_server.core.messages import Data
from acp_server.features.led.index import Index
from acp_server.features.led.intent import ADDITIONS, Kind, LedStep
from acp_server.features.led.ranking import FRAME, files_in, paths_in
from acp_server.source import syntax
from acp_server.source.definitions import Definition
from acp_server.source.functions import LANGUAGES
from acp_server.verify.roles import is_test


class Job(Data):
    """What to write. `about` are the definitions to change or test, or an addition's neighbour."""

    kind: Kind
    request: str
    path: str  # The file that new code goes into. It need not exist.
    about: tuple[Definition, ...] = ()
    name: str = ""  # Of an addition, if the request gives one.
    earlier: str = ""  # The request that this one follows up.
    exported: bool = True  # Whether a new function is exported, as its neighbours are.
    steps: int = 1  # How many the request has. They share the time that the user waits.

    @property
    def language(self) -> str:
        return syntax.language_of(self.path) or ""

    @property
    def owner(self) -> str:
        """The class that an addition joins."""
        return self.about[0].name if self.kind in ("method", "property") else ""

    @property
    def title(self) -> str:
        names = ", ".join(each.title for each in self.about)
        if self.kind == "change":
            return f"Change {names} in {', '.join(dict.fromkeys(d.path for d in self.about))}"
        if self.kind == "test":
            return f"Write a test of {names} in {self.path}"
        if not self.about:
            return f"Write {self.path}"
        return f"Add {self.name or f'a {self.kind}'} to {self.owner or self.path}"


def new_file(request: str, index: Index) -> str | None:
    """The source file that the request names and the project lacks."""
    for path in paths_in(request):
        inside = not path.startswith("/") and ".." not in PurePosixPath(path).parts
        is_product = re.fullmatch(r"[A-Z][a-z0-9]*\.js|node\.js", path)  # Such as Next.js.
        is_source = syntax.language_of(path) in LANGUAGES and not is_product
        if inside and is_source and not files_in(path, index.files):
            return path
    return _new_module(request, index)


def _new_module(request: str, index: Index) -> str | None:
    """The file for "a shop.testing module", if `shop` is a package that has no such module."""
    for found in re.finditer(r"(?i)module `?(\w+)\.(\w+)|\b(\w+)\.(\w+)`? module", request):
        package, name = filter(None, found.groups())
        for path in sorted(index.texts, key=len):
            if f"/{path}".endswith(f"/{package}/__init__.py"):
                stem = posixpath.join(posixpath.dirname(path), name)
                exists = {f"{stem}.py", f"{stem}/__init__.py"} & index.files
                return None if exists or name == "py" else f"{stem}.py"
    return None


def creates_file(step: LedStep, request: str, index: Index) -> bool:
    """Whether the step writes a new file. A bug report may name others' files."""
    if step.kind != "change":
        return step.kind in ADDITIONS and bool(new_file(request, index))
    known = {each.name for each in index.definitions} & {*step.names}
    return bool(new_file(request, index)) and not known and not FRAME.search(request)


def job_for(step: LedStep, request: str, about: Sequence[Definition], index: Index) -> Job:
    """With nothing in `about`, the job is to write a new file."""
    path = about[0].path if about else new_file(request, index) or ""
    if step.kind == "test":
        path = _test_file(request, about[0], index)
    job = Job(step.kind if about else "function", request, path, tuple(about))
    if step.kind not in ADDITIONS:
        return job
    beside = (each for each in index.of(path) if each.owner == job.owner)
    taken = {each.name: each for each in beside}
    name = next((name for name in step.names if name not in taken and name != job.owner), "")
    if not name and (there := [taken[name] for name in step.names if name in taken]):
        return Job("change", request, path, tuple(there))  # It exists already.
    return replace(job, name=name)


def _test_file(request: str, tested: Definition, index: Index) -> str:
    """The file that the request names, else the tests beside the code, else a new file."""
    named = [*files_in(request, index.texts), new_file(request, index) or ""]
    if path := next(filter(is_test, filter(None, named)), None):
        return path
    file = PurePosixPath(tested.path)
    if tested.language == "go":
        return str(file.with_name(f"{file.stem}_test.go"))
    python = tested.language == "python"
    tests = [p for p in index.texts if is_test(p) and p.endswith(".py") == python and "test" in p]
    stem = file.parent.name if file.stem in ("__init__", "index") else file.stem
    own = [p for p in tests if stem and stem in PurePosixPath(p).stem]
    using = [p for p in index.tests_of([tested.owner or tested.name]) if p in tests]
    if found := [p for p in using if p in own] or own or using:
        return found[0]
    folder = posixpath.dirname(tests[0]) if tests else ""
    name = f"test_{stem or 'main'}.py" if python else f"{file.stem}.test{file.suffix}"
    return posixpath.join(folder if tests or python else str(file.parent), name).removeprefix("./")
