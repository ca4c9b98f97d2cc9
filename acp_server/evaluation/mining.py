"""Makes tasks from a project, by undoing past fixes and by small changes that its tests catch.

Every task that it yields has passed the controls.
"""

import random
import re
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from acp_server.core.errors import AgentError, UsageError
from acp_server.core.text import one_line
from acp_server.evaluation import trees
from acp_server.evaluation.grading import (
    FIRST_PATIENCE,
    control,
    is_off_limits,
    patience_after,
    run_tests,
)
from acp_server.evaluation.projects import TaskProject, intact
from acp_server.evaluation.tasks import Edit, Package, Repository, Task
from acp_server.processes.git import GitError
from acp_server.processes.history import GitHistory
from acp_server.source import syntax
from acp_server.source.mutations import mutations_of
from acp_server.verify.discovery import discover
from acp_server.verify.reports import Report

COMMITS_SEARCHED = 500
TRIES = 15  # Candidates, for each task that is wanted.
LARGEST_FIX = 3  # Files of code.
_SAYS_FIX = re.compile(r"\b(fix|bug|regress|crash|correct|repair|mend)", re.IGNORECASE)
_NOT_THE_PRODUCT = re.compile(r"(.*/)?(docs?|examples?|benchmarks?|bench|scripts)/.*|setup\.py")


class Miner:
    """Finds tasks in one repository or package, and reports each attempt through `say`."""

    def __init__(
        self,
        source: Package | Repository,
        check: str,
        requirements: Sequence[str],
        say: Callable[[str], None],
    ) -> None:
        self._source = source
        self._check = check
        self._requirements = tuple(requirements)
        self._say = say

    async def mutations(self, wanted: int, seed: int) -> AsyncIterator[Task]:
        """Yields up to `wanted` tasks that each change one operator or constant."""
        if wanted <= 0:
            return
        project = await intact(self._source, self._requirements)
        usual = await run_tests(project, project.start, self._check, FIRST_PATIENCE)
        if not usual.named("passed"):
            said = one_line(usual.output[-300:], 300)
            raise AgentError(f"No test passes in a clean copy, with `{self._check}`: {said}")
        names = sorted(filter(_is_code, project.start), key=lambda name: name.split("/"))
        found = [each for name in names for each in mutations_of(name, project.start[name].content)]
        random.Random(seed).shuffle(found)
        taken: set[tuple[str, str]] = set()
        for each in found[: TRIES * wanted]:
            if len(taken) == wanted or (each.path, each.function) in taken:
                continue
            name = f"mutation-{seed}-{len(taken) + 1}"
            edits = [Edit(path=each.path, new=each.bad, line=each.line)]
            task = await self._task(name, self._source, project, edits, usual)
            self._say(f"{each.path}:{each.line}: {_fate(task)}")
            if task:
                taken.add((each.path, each.function))
                yield task

    async def past_fixes(self, wanted: int) -> AsyncIterator[Task]:
        """Yields up to `wanted` tasks that each undo a past fix.

        Such a task has the project as the fix left it, tests included, but the code from before.
        """
        if not isinstance(self._source, Repository) or wanted <= 0:
            return
        tries = TRIES * wanted
        async for commit, subject, edits in _undone_fixes(self._source):
            source = self._source.model_copy(update={"commit": commit})
            project = await intact(source, self._requirements)
            usual = await run_tests(project, project.start, self._check, FIRST_PATIENCE)
            task = await self._task(f"fix-{commit[:10]}", source, project, edits, usual)
            self._say(f"{commit[:10]} {one_line(subject, 60)}: {_fate(task)}")
            if task:
                yield task
            wanted, tries = wanted - bool(task), tries - 1
            if not (wanted and tries):
                return

    async def _task(
        self,
        name: str,
        source: Package | Repository,
        project: TaskProject,
        edits: Sequence[Edit],
        usual: Report,
    ) -> Task | None:
        if not all(edit.path in project.start for edit in edits):
            return None
        tree = trees.edited(project.start, edits)
        report = await run_tests(project, tree, self._check, patience_after(usual))
        caught = [test for test in report.named("failed") if usual.tests.get(test) == "passed"]
        if not caught or not report.complete or report.timed_out:
            return None
        title = Path(source.path).name if isinstance(source, Repository) else source.requirement
        title = re.sub(r"[^A-Za-z0-9]+", "-", title.partition("=")[0]).strip("-")[:50] or "project"
        task = Task(
            id=f"{title}-{name}"[:100],
            check=self._check,
            requirements=self._requirements,
            source=source,
            defect=tuple(edits),
            test=caught[0],
        )
        return task if (await control(task)).baseline else None


async def repository_at(folder: Path) -> Repository:
    """Returns the last commit of the repository around `folder`. Uncommitted work is not used."""
    try:
        history = await GitHistory.open(folder)
        commit = await history.resolve("HEAD")
    except GitError as error:
        raise UsageError(f"{folder} is not in a git repository with a commit.") from error
    return Repository(type="repository", path=str(history.root), commit=commit)


def check_of(root: Path) -> str:
    """Finds the project's test command, or asks for --check if there is not exactly one."""
    suites = discover(root).suites
    if len(suites) != 1 or suites[0].folder:
        raise UsageError("No single test command was found. Name one with --check.")
    # The copies have no environment of their own: the repository's is put on their PATH.
    return re.sub(r"^(\S+/bin/|uv run --frozen )python", "python", suites[0].command)


async def _undone_fixes(source: Repository) -> AsyncIterator[tuple[str, str, list[Edit]]]:
    """Yields small commits, each with the edits that undo it.

    Those whose subject speaks of a fix come first, then others that also changed a test.
    """
    history = await GitHistory.open(Path(source.path))
    commits = await history.commits(source.commit, COMMITS_SEARCHED)
    for commit in sorted(commits, key=lambda each: not _SAYS_FIX.search(each.subject)):
        subject, changed = commit.subject, commit.changes
        code = list(filter(_is_code, changed))
        small = 0 < len(code) <= LARGEST_FIX and all(changed[name] == "M" for name in code)
        if not small or not (_SAYS_FIX.search(subject) or any(map(is_off_limits, changed))):
            continue
        try:
            old = [(await history.read(f"{commit.id}^", name)).decode() for name in code]
        except (GitError, UnicodeDecodeError):
            continue
        edits = [Edit(path=name, new=text) for name, text in zip(code, old, strict=True)]
        yield commit.id, subject, edits


def _is_code(name: str) -> bool:
    if not name.isprintable():  # A task file could not name it.
        return False
    programming = syntax.language_of(name) not in (None, "json", "yaml")
    return programming and not is_off_limits(name) and not _NOT_THE_PRODUCT.fullmatch(name)


def _fate(task: Task | None) -> str:
    return f"{task.id}, caught by {task.test}" if task else "no test reliably catches it"
