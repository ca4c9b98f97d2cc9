"""Reports test results as JSON lines: one for each test, and a last one if the run finished.

It runs in the project's own Python, 3.7 or later: as a pytest plugin, or as `sitecustomize` for
whatever starts unittest's runner, such as Django.
"""

from __future__ import annotations

import json
import os
import sys
import unittest
from collections.abc import Iterator
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_START = os.getcwd()
_REPORT = os.path.join(_HERE, "out", f"results.{os.getpid()}")
_open, _dumps = open, json.dumps  # A test may mock these.


def _write(**fields: object) -> None:
    with _open(_REPORT, "a", encoding="utf-8") as file:
        file.write(_dumps(fields) + "\n")


def _selection() -> list[str]:
    with _open(os.path.join(_HERE, "only"), encoding="utf-8") as file:
        return list(json.load(file))


def _wanted(name: str, only: list[str]) -> bool:
    """Whether to run a test. It may select too many: the caller filters the results exactly."""
    return not only or any(selector in name for selector in only)


class _Selector:
    def __init__(self, root: str) -> None:
        self._root = root

    def name(self, node_id: str) -> str:
        file, separator, rest = node_id.partition("::")
        return os.path.relpath(os.path.join(self._root, file), _START) + separator + rest

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        only = _selection()
        if only:  # A file that both the user's command and we have named is collected twice.
            once = {item.nodeid: item for item in items}
            items[:] = [item for name, item in once.items() if _wanted(self.name(name), only)]


class _Reporter(_Selector):
    _cut_short = False

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.pytest_runtest_logreport(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            _write(name=self.name(report.nodeid), status="failed", detail=report.longreprtext)
        elif report.skipped and not hasattr(report, "context"):  # Only a subtest has a context.
            _write(name=self.name(report.nodeid), status="skipped")
        elif report.passed and report.when == "call":
            _write(name=self.name(report.nodeid), status="passed")

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items if session.config.option.collectonly else ():
            _write(name=self.name(item.nodeid), status="passed")

    def pytest_keyboard_interrupt(self) -> None:
        self._cut_short = True  # Also called for `pytest.exit`.

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        stopped = self._cut_short or session.shouldstop or session.shouldfail
        if exitstatus in (0, 1, 5) and not stopped:
            _write(end=True)


def pytest_configure(config: Any) -> None:
    # xdist's workers collect, and pass their results on.
    plugin = _Selector if hasattr(config, "workerinput") else _Reporter
    if plugin is _Reporter:
        _write(start=True)
    config.pluginmanager.register(plugin(str(getattr(config, "rootpath", None) or config.rootdir)))


def _name(test: Any) -> str:
    test = getattr(test, "test_case", test)  # A subtest counts towards its test.
    kind = type(test)
    if kind.__module__ == "unittest.loader":  # It stands for a module that did not load.
        return _file_of(test._testMethodName)
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if not file or kind.__module__.startswith(("unittest.", "doctest")):
        return str(test.id())
    return f"{os.path.relpath(file, _START)}::{kind.__name__}::{test._testMethodName}"


def _file_of(module: str) -> str:
    files = (os.path.join(folder, *module.split(".")) + ".py" for folder in sys.path)
    return next((os.path.relpath(f, _START) for f in files if os.path.exists(f)), module)


def _each(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.TestSuite):
        for inner in suite:
            yield from _each(inner)
    else:
        yield suite


def _chosen(suite: Any) -> Any:
    """The tests to run, out of those that were found."""
    if not type(suite).__module__.startswith("unittest."):
        return suite  # It may have a way of its own to run them, as Django's parallel one has.
    tests, only = list(_each(suite)), _selection()
    discovers = len(sys.argv) == 1 and sys.argv[0].endswith("-m unittest")
    for folder in ("tests", "test") if discovers else ():
        # Plain discovery enters only packages.
        if os.path.isdir(folder) and not os.path.exists(os.path.join(folder, "__init__.py")):
            tests += _each(unittest.TestLoader().discover(folder))
    unloaded = [each for each in tests if type(each).__module__ == "unittest.loader"]
    return unittest.TestSuite(t for t in tests if t in unloaded or _wanted(_name(t), only))


def _report_on(result: Any) -> Any:
    """Make a unittest result write down what it is told."""
    start, add_success, stop_run = result.startTest, result.addSuccess, result.stopTestRun

    def started(test: Any) -> None:
        os.environ["ACP_CURRENT_TEST"] = _name(test)  # For the coverage probe.
        start(test)

    def succeeded(test: Any) -> None:
        add_success(test)
        _write(name=_name(test), status="passed")

    def stopped() -> None:
        stop_run()
        unexpected = [(test, "It passed, unexpectedly.") for test in result.unexpectedSuccesses]
        for test, detail, *_ in [*result.failures, *result.errors, *unexpected]:
            _write(name=_name(test), status="failed", detail=detail)
        for test, _ in [*result.skipped, *result.expectedFailures]:
            _write(name=_name(test), status="skipped")
        if not result.shouldStop and sys.exc_info()[0] is None:
            _write(end=True)

    result.startTest, result.addSuccess, result.stopTestRun = started, succeeded, stopped
    return result


def watch_unittest() -> None:
    """Report what unittest's runner runs, but not what a test itself runs with it."""
    run = unittest.TextTestRunner.run

    def reporting(runner: Any, suite: Any) -> Any:
        if "PYTEST_CURRENT_TEST" in os.environ or not os.environ.pop("ACP_UNITTEST", ""):
            return run(runner, suite)
        make_result = runner._makeResult
        runner._makeResult = lambda: _report_on(make_result())
        _write(start=True)
        try:
            return run(runner, _chosen(suite))
        finally:
            os.environ["ACP_UNITTEST"] = "1"

    unittest.TextTestRunner.run = reporting  # type: ignore[method-assign, assignment]
