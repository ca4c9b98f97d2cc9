"""Runs in the project's Python, and records which of the project's lines each test executes.

It is copied into a folder of a trial tree, where it is loaded by `sitecustomize` for unittest and
as a plugin for pytest, and where it leaves a line of JSON for each test. It needs no coverage
package, and uses only what Python 3.8 has.

PYTEST_DONT_REWRITE: or pytest would warn that it is imported already.
"""

from __future__ import annotations

import json
import os
import reprlib
import signal
import sys
import threading
import time
import traceback
import unittest
from types import FrameType
from typing import Any

FOLDER = os.path.dirname(os.path.realpath(__file__))
ROOT = os.path.dirname(FOLDER) + os.sep
# Tracing slows code down several times, so a long test and a long suite are traced only in part.
EVENTS = int(os.environ.get("ACP_TRACE_EVENTS", "200000"))
DEADLINE = time.monotonic() + 90
PATIENCE = float(os.environ.get("ACP_TRACE_PATIENCE", "30"))  # Seconds of processor time.

WITH_VALUES = "ACP_TRACE_EVENTS" in os.environ  # Only one test is run.
# With these, pytest describes a failed assert. The methods that they call are not to blame.
_DESCRIBING = ("_call_reprcompare", "_saferepr")

_names: dict[str, str] = {}
_current: list[Recording] = []


def own_name(filename: str) -> str:
    """The file's path within the project, or nothing if it is not the project's."""
    if filename not in _names:
        path = os.path.realpath(filename)
        own = path.startswith(ROOT) and path.endswith(".py") and not path.startswith(FOLDER)
        _names[filename] = path[len(ROOT) :] if own and "site-packages" not in path else ""
    return _names[filename]


class _PlainRepr(reprlib.Repr):
    """Spells a value without calling the project's code, which could change what the test does."""

    def repr_instance(self, x: Any, level: int) -> str:
        plain = x is None or type(x) in (bool, float, bytes)
        return repr(x)[:40] if plain else f"<{type(x).__name__}>"

    def repr1(self, x: Any, level: int) -> str:
        # reprlib would sort all of a large set, and refuses a very long number.
        large = type(x) in (dict, set, frozenset) and len(x) > 100
        large = large or (type(x) is int and x.bit_length() > 1000)
        built_in = type(x).__module__ == "builtins" and not large
        return super().repr1(x, level) if built_in else self.repr_instance(x, level)


_spelt = _PlainRepr().repr


class EndlessLoop(BaseException):
    """Fails a test that would never end, with a traceback into the loop."""


def _interrupt(*_: object) -> None:
    global PATIENCE
    PATIENCE = min(PATIENCE, 5)  # The same bug may hold up many tests.
    raise EndlessLoop("the test never ends")


class Recording:
    """Records the lines that one test executes, and how it fails."""

    def __init__(self, test: str) -> None:
        self.record: dict[str, Any] = {"test": test}
        self._steps: dict[tuple[str, int], int] = {}  # When each line ran last.
        self._events = 0
        self._values: dict[tuple[str, int], str] = {}  # As each function's last call left them.
        self._before = sys.gettrace()
        _current.append(self)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGVTALRM, _interrupt)
            signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
        self.record["partial"] = time.monotonic() > DEADLINE
        if not self.record["partial"]:
            threading.settrace(self._on_call)
            sys.settrace(self._on_call)

    def fail(self, message: str, trace: Any) -> None:
        frames = ((own_name(f.f_code.co_filename), line) for f, line in traceback.walk_tb(trace))
        self.record.setdefault("frames", [frame for frame in frames if frame[0] and frame[1]][-50:])
        self.record.setdefault("failure", message[:2000])

    def stop_tracing(self) -> None:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        sys.settrace(self._before)
        threading.settrace(self._before)

    def end(self) -> None:
        self.stop_tracing()
        _current.clear()
        self.record["partial"] |= self._events > EVENTS
        steps = dict(self._steps)
        lines = [(own_name(file), line) for file, line in sorted(steps, key=steps.__getitem__)]
        values = [(own_name(file), line, text) for (file, line), text in self._values.items()]
        with open(os.path.join(FOLDER, f"{os.getpid()}.jsonl"), "a") as file:
            print(json.dumps(dict(self.record, lines=lines, values=values)), file=file)

    def _on_call(self, frame: FrameType, event: str, arg: Any) -> Any:
        if self._events > EVENTS or frame.f_code.co_name in _DESCRIBING:
            sys.settrace(None)
            return None
        return self._on_line if own_name(frame.f_code.co_filename) else None

    def _on_line(self, frame: FrameType, event: str, arg: Any) -> Any:
        if event == "line":
            self._events += 1
            self._steps[frame.f_code.co_filename, frame.f_lineno] = self._events
            frame.f_trace_lines = self._events <= EVENTS
        elif event == "return" and WITH_VALUES and self._events < 20_000:
            self._note_values(frame)
        return self._on_line

    def _note_values(self, frame: FrameType) -> None:
        code = frame.f_code
        if not code.co_name.startswith("<"):
            pairs = [f"{name} = {_spelt(value)}" for name, value in list(frame.f_locals.items())]
            told = ", ".join([pair for pair in pairs if "= <" not in pair][:8])
            self._values.pop((code.co_filename, frame.f_lineno), None)
            self._values[code.co_filename, frame.f_lineno] = told


def pytest_runtest_logstart(nodeid: str) -> None:
    if not _current:
        Recording(nodeid)


def pytest_runtest_makereport(call: Any) -> None:
    """Stop tracing on a failure: printing it calls `__repr__` methods that are not to blame."""
    if _current and call.excinfo:
        _current[0].stop_tracing()


def pytest_exception_interact(call: Any) -> None:
    if _current:
        _current[0].fail(call.excinfo.exconly(tryshort=True), call.excinfo.tb)


def pytest_runtest_logfinish(nodeid: str) -> None:
    if _current and _current[0].record["test"] == nodeid:
        _current[0].end()


def watch_unittest() -> None:
    run = unittest.TestCase.run

    def traced_run(self: unittest.TestCase, result: Any = None) -> Any:
        if _current:
            return run(self, result)
        kind = type(self)
        file = own_name(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")
        recording = Recording(f"{file}::{kind.__name__}::{self._testMethodName}")
        try:
            return run(self, result)
        finally:
            recording.end()

    def noting(add: Any) -> Any:
        def note(self: unittest.TestResult, *arguments: Any) -> Any:
            if _current and (error := arguments[-1]):
                _current[0].fail("".join(traceback.format_exception_only(*error[:2])), error[2])
            return add(self, *arguments)

        return note

    unittest.TestCase.run = traced_run  # type: ignore[method-assign]
    for name in ("addError", "addFailure", "addSubTest"):
        setattr(unittest.TestResult, name, noting(getattr(unittest.TestResult, name)))
