"""Chooses the test suites for a change: the nearest to each file, and those that depend on it."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from acp_server.core.messages import Data
from acp_server.verify.discovery import javascript, others, python
from acp_server.verify.discovery.commands import configured_suite
from acp_server.verify.discovery.files import inner_folders
from acp_server.verify.discovery.packages import affected, builds_for, has_tests
from acp_server.verify.reports import Suite

Finder = Callable[[Path, Path], Suite | None]  # From the workspace and a folder in it.

# Each finder, with the endings of the files that only its runner tests.
_LANGUAGES: dict[Finder, str] = {
    python.find: ".py",
    javascript.find: ".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte",
    others.cargo: ".rs",
    others.go: ".go",
    others.maven: ".java .kt .scala .groovy",
    others.gradle: ".java .kt .scala .groovy .kts .gradle",
    others.ruby: ".rb",
    others.php: ".php",
    others.dotnet: ".cs .fs .vb",
    others.cmake: "",  # C may also be part of a package in another language.
}
_LAST_RESORTS = (others.make, others.ci_script)
_BY_MANIFEST: dict[str, Finder] = {
    "package.json": javascript.find,
    "Cargo.toml": others.cargo,
    "go.mod": others.go,
    "pyproject.toml": python.find,
}
_C_FAMILY = (".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".cmake")


class FoundSuites(Data):
    """The test suites that were found, and the files that none covers."""

    suites: tuple[Suite, ...]
    untested: tuple[str, ...] = ()  # The files that no suite was found for.


def discover(root: Path, names: Iterable[str] = (), configured: str | None = None) -> FoundSuites:
    """Find the suites for these files or, with no files, the whole workspace's suites."""
    if configured:
        return FoundSuites((configured_suite(root, configured),))
    search = _Search(root)
    if not (names := list(names)):
        return FoundSuites(search.all_suites())
    nearest = {name: search.nearest(name) for name in names}
    packages = affected(root, names)
    tested = [each for each in packages if has_tests(each)]
    dependents = [search.suite(each.folder, _BY_MANIFEST[each.manifest.name]) for each in tested]
    suites = _without_repeats([suite for suite in (*nearest.values(), *dependents) if suite])
    built = (
        replace(suite, command=builds_for(root, root / suite.folder, packages) + suite.command)
        for suite in suites
    )
    used = [p.folder for p in packages if any(p.name in other.needs for other in packages)]
    covered = {n for n in names if any(dependents) and set(used) & set((root / n).parents)}
    return FoundSuites(tuple(built), tuple(n for n in names if not nearest[n] and n not in covered))


class _Search:
    """Looks for suites in one workspace, asking each finder about a folder once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.suite = cache(self._suite)

    def nearest(self, name: str) -> Suite | None:
        """Find the suite closest to a file.

        Code counts only for its language's runner, or for a command that may run anything.
        """
        suffix = Path(name).suffix
        own = [finder for finder, endings in _LANGUAGES.items() if suffix in endings.split()]
        rounds = [own, _LAST_RESORTS] if own else [[*_LANGUAGES, *_LAST_RESORTS]]
        if suffix in _C_FAMILY:
            rounds = [[others.cmake], *rounds]
        folders = [self._root / parent for parent in Path(name).parents]
        found = (self.suite(f, finder) for finders in rounds for f in folders for finder in finders)
        return next(filter(None, found), None)

    def all_suites(self) -> tuple[Suite, ...]:
        """Find the top folder's suites or, if it has none, those one or two folders down."""
        level = [self._root]
        for _ in range(3):
            if found := [suite for folder in level for suite in self._suites_in(folder)]:
                return tuple(found)
            level = [inner for folder in level for inner in inner_folders(folder)][:200]
        return ()

    def _suites_in(self, folder: Path) -> list[Suite]:
        own = [suite for finder in _LANGUAGES if (suite := self.suite(folder, finder))]
        return own or [suite for f in _LAST_RESORTS if (suite := self.suite(folder, f))][:1]

    def _suite(self, folder: Path, finder: Finder) -> Suite | None:
        suite = finder(self._root, folder)
        if suite and folder != self._root:
            return replace(suite, folder=str(folder.relative_to(self._root)))
        return suite


def _without_repeats(suites: list[Suite]) -> list[Suite]:
    """Leave out a crate whose whole workspace is tested anyway."""
    wholes = [suite for suite in suites if "cargo test --workspace" in suite.command]
    return [
        suite
        for suite in dict.fromkeys(suites)
        if suite in wholes
        or suite.runner != "cargo"
        or not any(suite.folder.startswith(whole.name_of("")) for whole in wholes)
    ]
