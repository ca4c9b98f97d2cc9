"""Runs in the project's Python, and tries edits quickly, without starting the tests anew.

Once the tests are loaded, it forks for each edit. The child swaps the edited code into the live
functions and runs a few tests. That takes milliseconds, where a new process takes a second.

An edit that passes here is still tested in the usual way. This file is loaded as `tracer.py` is,
and uses only what Python 3.8 has.

PYTEST_DONT_REWRITE: or pytest would warn that it is imported already.
"""

from __future__ import annotations
import __future__

import ast
import gc
import json
import mmap
import os
import signal
import sys
import time
import unittest
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any, Callable, List, Tuple  # noqa: UP035

FOLDER = os.path.dirname(os.path.realpath(__file__))
ROOT = os.path.dirname(FOLDER)

RunTests = Callable[[List[Any]], None]  # It ends the process if one fails.  # noqa: UP006
Swaps = List[Tuple[FunctionType, CodeType]]  # noqa: UP006
Route = str  # The names that lead to a nested piece of code.
_in_pytest: list[bool] = []


class LiveFile:
    """One file, and the functions that were made from it."""

    def __init__(self, name: str, text: str, functions: list[FunctionType]) -> None:
        self._path = os.path.realpath(os.path.join(ROOT, name))
        self._data = text.encode(errors="replace")
        self._starts = [0]
        for line in self._data.split(b"\n"):
            self._starts.append(self._starts[-1] + len(line) + 1)
        tree = ast.parse(text)
        self._statements = tree.body
        whole = compile(tree, self._path, "exec", dont_inherit=True)
        self._flags = whole.co_flags & __future__.annotations.compiler_flag
        files = {each.__code__.co_filename for each in functions}
        self.names = {self._path, *(each for each in files if os.path.realpath(each) == self._path)}
        self.rows = len(self._starts)
        self._functions = [each for each in functions if each.__code__.co_filename in self.names]
        self._live: dict[int, list[tuple[FunctionType, Route]]] = {}  # By their statement's row.

    def row_of(self, offset: int) -> int:
        return self._data.count(b"\n", 0, offset) + 1

    def swaps(self, start: int, end: int, text: str) -> Swaps:
        """Each live function with its new code. None at all, if it does not fit them.

        Only the statement that holds the edit is compiled, since a whole file takes too long.
        """
        node = next(n for n in self._statements if self._starts[n.end_lineno or 0] >= end)
        row = min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])
        head = b"\n" * (row - 1) + self._data[self._starts[row - 1] : start]
        tail = self._data[end : self._starts[node.end_lineno or 0]]
        if row not in self._live:
            codes = self._compiled(head + self._data[start:end] + tail)
            routes = {(c.co_name, c.co_firstlineno): route for route, c in codes.items()}
            placed = ((f, (f.__code__.co_name, f.__code__.co_firstlineno)) for f in self._functions)
            self._live[row] = [(f, routes[at]) for f, at in placed if at in routes]
        live, codes = self._live[row], self._compiled(head + text.encode(errors="replace") + tail)
        fits = all(r in codes and codes[r].co_freevars == f.__code__.co_freevars for f, r in live)
        return [(f, codes[route]) for f, route in live] if fits else []

    def _compiled(self, data: bytes) -> dict[Route, CodeType]:
        try:
            code = compile(data.decode(), self._path, "exec", self._flags, dont_inherit=True)
        except SyntaxError:
            return {}
        return dict(_nested(code, ""))


def _nested(code: CodeType, route: Route) -> Iterator[tuple[Route, CodeType]]:
    names: list[str] = []
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            own = f"{route}/{inner.co_name} {names.count(inner.co_name)}"
            names.append(inner.co_name)
            yield own, inner
            yield from _nested(inner, own)


def _interrupt(*_: object) -> None:
    """Fail a test that hangs, so that it cleans up. If that is caught, the alarm ends the child."""
    raise TimeoutError("the test never ends")


def _passes(run: RunTests, tests: list[Any], swaps: Swaps, limit: float) -> bool:
    """Whether the tests pass with the new code, within `limit` seconds of processor time."""
    if not (child := os.fork()):
        try:
            for function, code in swaps:
                function.__code__ = code
            signal.signal(signal.SIGPROF, _interrupt)
            signal.setitimer(signal.ITIMER_PROF, limit)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(int(5 * limit) + 1)
            run(tests)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _rows_run(
    run: RunTests, tests: list[Any], swaps: Swaps, limit: float, of: LiveFile
) -> set[int]:
    """The rows of a file that the tests run, until one of them fails."""
    marks = mmap.mmap(-1, of.rows + 100)  # The child shares it. An edit adds only a few rows.

    def mark(frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code.co_filename not in of.names:
            return None
        if event == "line":
            marks[frame.f_lineno] = 1
        return mark

    def traced(chosen: list[Any]) -> None:
        sys.settrace(mark)
        run(chosen)

    _passes(traced, tests, swaps, 10 * limit)
    return {row for row, is_marked in enumerate(marks[:]) if is_marked}


class EditJudge:
    """Tries edits against one failing test."""

    def __init__(self, job: dict[str, Any], tests: dict[str, Any], run: RunTests) -> None:
        self._job, self._tests, self._run = job, tests, run
        self._test, self._guards = tests[job["test"]], self._named(job["guards"])
        began = time.monotonic()
        if not _passes(run, self._guards, [], job["seconds"] / 4):  # They need others, or are slow.
            self._guards, began = [], time.monotonic()
        _passes(run, [self._test], [], job["seconds"] / 4)
        self._limit = 0.2 + 3 * (time.monotonic() - began)
        functions = [each for each in gc.get_objects() if type(each) is FunctionType]
        self._sources = {
            name: LiveFile(name, text, functions) for name, text in job["sources"].items()
        }
        self._before: dict[str, set[int]] = {}

    def accepts(self, name: str, start: int, end: int, text: str, function: int) -> bool:
        source, (first, last, others) = self._sources[name], self._job["functions"][function]
        swaps, run, limit = source.swaps(start, end, text), self._run, self._limit
        tests, siblings = [self._test, *self._guards], self._named(others)
        if not (swaps and _passes(run, tests, swaps, limit)):
            return False
        if not _passes(run, siblings, swaps, 5 * limit):
            return False
        # The easiest way to pass is to switch off the branch that holds the bug. That is no fix.
        row, added = (
            source.row_of(start),
            text.count("\n") - source.row_of(end) + source.row_of(start),
        )
        needed = {n + added * (n >= row) for n in self._ran_before(name) if first <= n <= last}
        return needed <= _rows_run(run, tests + siblings, swaps, limit, source)

    def _ran_before(self, name: str) -> set[int]:
        if name not in self._before:
            own, others = (
                _rows_run(self._run, tests, [], self._limit, self._sources[name])
                for tests in ([self._test], self._guards)
            )
            self._before[name] = own | others
        return self._before[name]

    def _named(self, names: list[str]) -> list[Any]:
        return [self._tests[name] for name in names if name in self._tests]


def _screen(tests: dict[str, Any], run: RunTests) -> None:
    """Write a line for each edit, that says if it passed, and end the process."""
    with open(os.path.join(FOLDER, "job.json"), encoding="utf-8") as file:
        job = json.load(file)
    if job["test"] not in tests:
        return
    deadline, left = time.monotonic() + job["seconds"], job["wanted"]
    judge = EditJudge(job, tests, run)
    gc.disable()  # A collection would make each child copy all the memory.
    with open(os.path.join(FOLDER, "passed.jsonl"), "w", buffering=1) as results:
        for edit in job["edits"]:
            passed = judge.accepts(*edit)
            print(json.dumps(passed), file=results)
            left -= passed
            if not left or time.monotonic() > deadline:
                break
    os._exit(0)


def pytest_runtestloop(session: Any) -> None:
    def run(items: list[Any]) -> None:
        _in_pytest.append(True)
        for item, following in zip(items, [*items[1:], None]):  # noqa: B905
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)

    if "PYTEST_XDIST_WORKER" not in os.environ:
        _screen({item.nodeid: item for item in session.items}, run)


def pytest_runtest_makereport(item: Any, call: Any) -> None:
    """End a child at its first failure, before the time goes into describing it."""
    if _in_pytest and call.excinfo:
        try:  # What a fixture left behind could fail every later run.
            item.ihook.pytest_runtest_teardown(item=item, nextitem=None)
        finally:
            os._exit(1)


def _cases(suite: Any) -> Iterator[tuple[str, Any]]:
    """Each test of a suite, under the name that the tracer gives it."""
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from _cases(test)
        elif file := getattr(sys.modules.get(type(test).__module__), "__file__", None):
            name = os.path.relpath(os.path.realpath(file), ROOT)
            yield f"{name}::{type(test).__name__}::{getattr(test, '_testMethodName', '')}", test


def watch_unittest() -> None:
    usual = unittest.TestSuite.run

    def run(cases: list[Any]) -> None:
        result = unittest.TestResult()
        result.failfast = True
        if not unittest.TestSuite(cases).run(result).wasSuccessful():
            os._exit(1)

    def screened(self: unittest.TestSuite, *arguments: Any, **more: Any) -> Any:
        unittest.TestSuite.run = usual  # type: ignore[method-assign]
        _screen(dict(_cases(self)), run)
        return usual(self, *arguments, **more)

    unittest.TestSuite.run = screened  # type: ignore[method-assign]
