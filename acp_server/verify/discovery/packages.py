"""Finds the packages of a monorepo that depend on a changed one, and the builds that they need."""

import os
import re
import shlex
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from acp_server.core.patterns import lazy_pattern
from acp_server.verify.discovery import javascript
from acp_server.verify.discovery.files import (
    folders_below,
    has,
    listed,
    table_at,
    table_in,
    text_at,
    upwards,
)

_RUST_TEST = lazy_pattern(r"#\[[\w:(]*test\b|//[/!] ```")
_BUILD_OUTPUT = lazy_pattern(r"['/](dist|build|lib|out|esm?|cjs)[/']")


@dataclass(frozen=True)
class MonorepoPackage:
    """A folder with a manifest, and the names of the packages that it takes from this project."""

    manifest: Path
    name: str
    needs: frozenset[str]

    @property
    def folder(self) -> Path:
        return self.manifest.parent


def affected(root: Path, names: Collection[str]) -> list[MonorepoPackage]:
    """The packages that hold these files and all that depend on them, each after what it needs.

    It is empty unless some package depends on another.
    """
    found = []
    for manifest, read in _READERS.items():
        holders = {_holder(root, name, manifest) for name in names} - {None}
        if not holders:
            continue
        packages = [read(root, f / manifest) for f in folders_below(root) if has(f, manifest)]
        reached = [each for each in packages if each.folder in holders]
        for package in reached:  # It grows as we go.
            reached += [p for p in packages if package.name in p.needs and p not in reached]
        if any(package.name in other.needs for package in reached for other in reached):
            found += _in_order(reached)
    return found


def builds_for(root: Path, folder: Path, packages: list[MonorepoPackage]) -> str:
    """The commands, each ending in `&&`, that build what the tests in `folder` import."""
    needed = {n for p in packages if p.folder.is_relative_to(folder) for n in p.needs}
    for package in reversed(packages):
        needed |= package.needs if package.name in needed else set()
    built = [each.folder for each in packages if each.name in needed and _is_built(each)]
    return "".join(
        f"(cd {shlex.quote(os.path.relpath(each, folder))} && "
        f"{javascript.script_command(root, each, 'build')}) && "
        for each in built
    )


def has_tests(package: MonorepoPackage) -> bool:
    """Whether a crate or Go module has tests. For other packages, finding their suite tells.

    One without is an example or a fuzzer, whose own dependencies may never have been fetched.
    """
    files = (folder / name for folder in folders_below(package.folder) for name in listed(folder))
    if package.manifest.name == "Cargo.toml":
        return any(_RUST_TEST.search(text_at(file)) for file in files if file.suffix == ".rs")
    return package.manifest.name != "go.mod" or any(f.name.endswith("_test.go") for f in files)


def _is_built(package: MonorepoPackage) -> bool:
    """Whether others import what the package's build makes, rather than its source."""
    if package.manifest.name != "package.json":
        return False  # The other languages' tools build what they need.
    manifest = table_at(package.manifest)
    entries = str([manifest.get(key) for key in ("main", "module", "exports", "bin")])
    return "build" in javascript.scripts_in(package.folder) and bool(_BUILD_OUTPUT.search(entries))


def _holder(root: Path, name: str, manifest: str) -> Path | None:
    return next((up for up in upwards(root, (root / name).parent) if has(up, manifest)), None)


def _in_order(packages: list[MonorepoPackage]) -> list[MonorepoPackage]:
    ordered: list[MonorepoPackage] = []
    while waiting := [each for each in packages if each not in ordered]:
        names = {each.name for each in waiting}
        ordered += [each for each in waiting if not each.needs & names] or waiting[:1]
    return ordered


def _npm(root: Path, file: Path) -> MonorepoPackage:
    manifest = table_at(file)
    kinds = ("dependencies", "devDependencies", "peerDependencies")
    wanted = {name: str(spec) for kind in kinds for name, spec in table_in(manifest, kind).items()}
    ups = upwards(root, file.parent)
    linked = (
        name
        for name, spec in wanted.items()
        if spec.startswith(("workspace:", "file:", "link:"))
        or any(os.path.islink(up / "node_modules" / name) for up in ups)
    )
    return MonorepoPackage(file, str(manifest.get("name")), frozenset(linked))


def _cargo(root: Path, file: Path) -> MonorepoPackage:
    manifest = table_at(file)

    def local() -> Iterator[str]:
        for kind in ("dependencies", "dev-dependencies", "build-dependencies"):
            for name, spec in table_in(manifest, kind).items():
                if table_in(spec).keys() & {"path", "workspace"}:
                    yield str(spec.get("package", name))

    return MonorepoPackage(file, str(table_in(manifest, "package").get("name")), frozenset(local()))


def _go(root: Path, file: Path) -> MonorepoPackage:
    text = text_at(file)
    name = "".join(re.findall(r"^module +(\S+)", text, re.MULTILINE))
    shared = any(has(up, "go.work") for up in upwards(root, file.parent))
    local = r"(\S+) +v\d" if shared else r"(\S+)(?: +v\S+)? +=> +\."
    return MonorepoPackage(file, name, frozenset(re.findall(rf"(?<!\S){local}", text)))


def _python(root: Path, file: Path) -> MonorepoPackage:
    manifest = table_at(file)
    project, poetry = table_in(manifest, "project"), table_in(manifest, "tool", "poetry")
    lists = [project.get("dependencies"), project.get("optional-dependencies")]
    lists += [manifest.get("dependency-groups"), list(table_in(poetry, "dependencies"))]
    name = _normal(str(project.get("name") or poetry.get("name")))
    needs = {_normal(each) for each in re.findall(r"['\"]([\w.-]+)(?![\w.-]*':)", str(lists))}
    return MonorepoPackage(file, name, frozenset(needs - {name}))


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


_READERS: dict[str, Callable[[Path, Path], MonorepoPackage]] = {
    "package.json": _npm,
    "Cargo.toml": _cargo,
    "go.mod": _go,
    "pyproject.toml": _python,
}
