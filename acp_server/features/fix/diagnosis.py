"""Finds the functions that may cause a test to fail, and what to tell the model about it."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.messages import Data
from acp_server.features.fix.bench import TrialSuite
from acp_server.features.fix.prompts import FailureShown, excerpt
from acp_server.features.fix.ranking import Place, Suspect, Trace, rank
from acp_server.source import syntax
from acp_server.source.functions import LANGUAGES, Function, functions_in
from acp_server.verify.reports import Report
from acp_server.verify.roles import is_test
from acp_server.workspace.encoding import Document
from acp_server.workspace.listing import find_files

FILES_READ = 2000  # Without coverage, any of the project's files may hold the bug.
LARGEST_FILE = 300_000
_FRAME = re.compile(r"""(?:file://)?([^\s"'()]+\.(?:py|[cm]?[jt]sx?))(?:", line |:)(\d+)""")


class Diagnosis(Data):
    """What is known about a failing test: its failure, and the suspect functions."""

    evidence: FailureShown
    suspects: tuple[Suspect, ...]
    documents: dict[str, Document]  # The suspects' files.
    failures: tuple[Trace, ...]  # Of the other tests that fail.
    passes: tuple[Trace, ...]
    traced_as: str  # The failing test's name in its trace. Empty without coverage.

    def through(self, function: Function, tests: Iterable[str]) -> list[str]:
        """Those of the failing tests that ran this function, as far as coverage tells."""
        traced = tests_through([function], self.failures)
        return [test for test in tests if any(is_same_test(name, test) for name in traced)]


def tests_through(functions: Iterable[Function], traces: Iterable[Trace]) -> list[str]:
    """The names of the traces that ran any of these functions."""
    places = {(function.path, line.number) for function in functions for line in function.lines}
    return [trace.test for trace in traces if not places.isdisjoint(trace.lines)]


async def diagnose(
    trial_suite: TrialSuite,
    test: str,
    report: Report,
    traces: Sequence[Trace],
    may_read: Callable[[str], bool],
    may_change: Callable[[str], bool],
) -> Diagnosis:
    """Rank the suspects for a failing test.

    The failing test has two traces: first from its run alone, then from that of the suite.
    """
    own = [trace for trace in traces if is_same_test(trace.test, test)]
    target = replace(own[0], test=test) if own else Trace(test)
    if len(own) > 1 and own[1].failure is not None and not own[1].partial:
        # Alone, a test also runs what the project sets up once, which would seem to be its own.
        again = {*own[1].lines}
        target = replace(target, lines=tuple(place for place in target.lines if place in again))
    if target.failure is None:
        detail = report.details.get(test) or report.output
        frames = frames_in(detail, trial_suite.trial.place, trial_suite.suite.folder)
        target = replace(target, frames=frames, failure=gist(detail))
    names = {path for path, _ in target.lines + target.frames}
    if not target.lines:
        python = trial_suite.suite.runner in ("pytest", "unittest")
        wanted = LANGUAGES[:1] if python else [each for each in LANGUAGES if each != "go"]
        listed = await find_files(trial_suite.trial.root / trial_suite.suite.folder)
        sources = [trial_suite.suite.name_of(n) for n in listed if syntax.language_of(n) in wanted]
        names.update(sources[:FILES_READ])
    test_file = test.partition("::")[0]
    names = {name for name in (*names, test_file) if may_read(name)}

    def work() -> Diagnosis:
        read = ((name, trial_suite.read(name)) for name in sorted(names))
        documents = {name: d for name, d in read if d and len(d.text) < LARGEST_FILE}
        code = test_code(documents[test_file].text, target) if test_file in documents else ""
        files = {
            name: functions_in(name, document.text)
            for name, document in documents.items()
            if may_change(name) and not is_test(name) and Path(name).name != "conftest.py"
        }
        others = [trace for trace in traces if not is_same_test(trace.test, test)]
        suspects = tuple(rank(target, code, others, files))
        evidence = FailureShown(code or test, target.failure or "", target.values)
        failures = tuple(trace for trace in others if trace.failure is not None)
        passes = tuple(trace for trace in others if trace.failure is None)
        return Diagnosis(
            evidence, suspects, documents, failures, passes, own[0].test if own else ""
        )

    return await run_sync(work)


def frames_in(detail: str, root: Path, folder: str) -> tuple[Place, ...]:
    """The project's places in a printed traceback or stack, the innermost last."""
    frames = []
    for file, line in _FRAME.findall(detail):
        path = root / folder / file
        if path.is_relative_to(root) and not {"node_modules", ".."} & set(path.parts):
            frames.append((str(path.relative_to(root)), int(line)))
    innermost_first = re.search(r"^\s+at .*:\d+", detail, re.MULTILINE)
    return tuple(reversed(frames) if innermost_first else frames)


def gist(detail: str) -> str:
    """The error, without its traceback or stack."""
    lines = [line for line in detail.splitlines() if line.strip()]
    marked = [line[1:].strip() for line in lines if line.startswith("E  ")]  # By pytest.
    plain = [line for line in lines if not re.match(r"\s+at |Traceback |  File |    ", line)]
    return "\n".join(marked or plain)


def test_code(source: str, target: Trace) -> str:
    """The test, as far as the line where it fails."""
    file, *titles = target.test.split("::")
    tree = syntax.parse_file(file, source)
    if not tree or not titles:
        return ""
    python = syntax.language_of(file) == "python"
    title = titles[-1].partition("[")[0] if python else titles[-1]
    failing = [line - 1 for path, line in target.frames if path == file]
    found = []
    for node in syntax.walk(tree.root_node):
        if node.type == "function_definition":
            name = node.child_by_field_name("name")
        elif node.type == "call_expression" and (given := node.child_by_field_name("arguments")):
            name = next(iter(given.named_children), None)
        else:
            continue
        if name and syntax.text_of(name).strip("'\"`") == title:
            rows = range(node.start_point[0], node.end_point[0] + 1)
            found.append((rows, next((row - rows[0] for row in failing if row in rows), None)))
    if not found:
        return ""
    rows, at = max(found, key=lambda each: each[1] is not None)
    lines = source.split("\n")[rows.start : rows.stop]
    margin = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
    return excerpt([line.removeprefix(margin) for line in lines], at)


def is_same_test(one: str, other: str) -> bool:
    """Whether two names mean the same test, or test file.

    pytest names a test from its own root folder, which may lie above or below ours.
    """
    return f"/{one}".endswith(f"/{other}") or other.endswith(f"/{one}")
