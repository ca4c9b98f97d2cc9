"""Reports when a changed statement runs, and in which test.

It runs as `sitecustomize` in each process of the project's own Python, 3.8 or later. A changed file
is compiled with a marker before each changed statement, in memory only. Unlike tracing, that costs
the rest of the program nothing, and leaves the project's own coverage tool working.
"""

import os
import sys
from importlib.machinery import SourceFileLoader

TYPE_CHECKING = False  # Importing `typing` would slow every process that a test starts.
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_REPORT = os.path.join(os.path.dirname(_HERE), "keep", "python")
_MARKER = "__acp_ran__"
_TEST_VARIABLES = ("PYTEST_CURRENT_TEST", "ACP_CURRENT_TEST")
_TESTS_NAMED = 20  # For each statement. After so many, it counts as run whatever their results.
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT


def _write(line: str, calls: "Any" = (os.open, os.write, os.close)) -> None:
    """Write at once, since the process may be killed. A test may have mocked `os` by now."""
    try:
        file = calls[0](_REPORT, _APPEND, 0o666)
        calls[1](file, (line.replace("\n", " ") + "\n").encode(errors="replace"))
        calls[2](file)
    except OSError:
        pass


class _Marks(dict):  # type: ignore[type-arg]
    """The marks that the present test has passed. Only the first lookup of each calls Python."""

    def __init__(self) -> None:
        self.test = os.environ.get(_TEST_VARIABLES[0]) or os.environ.get(_TEST_VARIABLES[1], "")
        self.announced = False
        self._times: dict[str, int] = {}

    def __missing__(self, mark: str) -> None:
        self[mark] = None
        times = self._times[mark] = self._times.get(mark, 0) + 1
        if times <= _TESTS_NAMED or mark.endswith("entry"):
            _write(f"{mark}\t{self.test}")
        elif times == _TESTS_NAMED + 1:
            _write(f"{mark}\t")


_marks = _Marks()
_marked: "list[Any]" = []  # The code of the modules that have markers.
_traced: "dict[str, dict[int, list[str]]]" = {}  # The marks of other files, by line.


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


# By the file's path: each statement's line, column and last line, and its mark.
_targets = {
    os.path.join(_read(os.path.join(_HERE, "root")).decode(), name): points
    for name, points in eval(_read(os.path.join(_HERE, "targets"))).items()
}
_names = {os.path.basename(path) for path in _targets}


def _points_of(filename: str) -> "Any":
    """The statements to mark, if this is a changed file or an installed copy of one."""
    if filename.rpartition("/")[2] not in _names:
        return None
    try:
        real = os.path.realpath(filename)
        if real in _targets:
            return _targets[real]
        tail = real.split("/")[-1 if real.split("/")[-2] == "site-packages" else -2 :]
        alike = (path for path in _targets if path.split("/")[-len(tail) :] == tail)
        return next((_targets[path] for path in alike if _read(path) == _read(real)), None)
    except OSError:
        return None


def _with_markers(source: bytes, path: str, points: "Any") -> "Any":
    import ast

    marks = {(line, column): mark for line, column, _, mark in points}
    tree: Any = compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)

    def marked(value: "Any") -> "Any":
        mark = marks.get((value.lineno, value.col_offset))
        if not mark:
            return value
        either: Any = ast.parse(f"{_MARKER}[{mark!r}] or 0", mode="eval").body
        for inner in ast.walk(either):
            ast.copy_location(inner, value)
        either.values[1] = value
        return either

    for node in list(ast.walk(tree)):
        for part in ("body", "orelse", "finalbody"):
            block = getattr(node, part, None)
            if isinstance(block, ast.expr):  # A side of `a if b else c`, or a lambda's body.
                setattr(node, part, marked(block))
            for index, each in reversed(list(enumerate(block))) if type(block) is list else ():
                mark = marks.get((each.lineno, each.col_offset))
                if mark:
                    marker = ast.parse(f"{_MARKER}[{mark!r}]").body[0]
                    line = min(n.lineno for n in (each, *getattr(each, "decorator_list", ())))
                    for inner in ast.walk(marker):
                        vars(inner).update(lineno=line, end_lineno=line)
                    getattr(node, part).insert(index, marker)
    return compile(tree, path, "exec", dont_inherit=True)


def _get_code(loader: "Any", name: str, usual: "Any" = SourceFileLoader.get_code) -> "Any":
    points = _points_of(str(loader.path)) if type(loader) is SourceFileLoader else None
    if not points:
        return usual(loader, name)
    source = loader.get_data(loader.path)
    if b"numba" in source:  # It compiles bytecode, and would reject a marker.
        _write(f"unmeasured {points[0][3]}\t")
        return usual(loader, name)
    _marked.append(_with_markers(source, loader.path, points))
    return _marked[-1]


def _trace(code: "Any", points: "Any") -> None:
    """Watch a file that was not compiled here: a script, or one with a loader of its own."""
    import threading

    if sys.gettrace() not in (None, _on_call):
        _write(f"unmeasured {points[0][3]}\t")
        return
    lines = _traced[code.co_filename] = {}
    for first, _, last, mark in points:
        for line in range(first, last + 1):
            lines.setdefault(line, []).append(mark)
    sys.settrace(_on_call)
    threading.settrace(_on_call)


def _on_call(frame: "Any", event: str, argument: object) -> "Any":
    lines = _traced.get(frame.f_code.co_filename)
    if lines is None:
        return None
    for mark in lines.get(frame.f_lineno, ()) if event == "line" else ():
        _marks[mark]
    return _on_call


def _on_event(event: str, arguments: "Any") -> None:
    if event == "exec":
        code = arguments[0]
        points = _points_of(getattr(code, "co_filename", ""))
        if points and not any(code is each for each in _marked):
            _trace(code, points)
    elif event == "os.putenv" and arguments[0].decode(errors="replace") in _TEST_VARIABLES:
        _marks.clear()
        _marks.test = arguments[1].decode(errors="replace")
        for lines in _traced.values() if sys.gettrace() is not _on_call else ():
            _write(f"unmeasured {min(lines.values())[0]}\t")  # Another tracer has taken over.
        if not _marks.announced:
            _marks.announced = True
            _write("testing\t")
            _follow_subprocesses()


def _follow_subprocesses() -> None:
    """Keep this probe on the path of a Python that a test starts with a path of its own."""
    import subprocess

    popen: Any = subprocess.Popen
    start = getattr(popen, "_execute_child", None)

    def starting(self: object, args: "Any", *more: "Any") -> "Any":
        env = more[5]
        if env is not None and ("PYTHONPATH" in env or sys.executable in str(args)):
            path = str(env.get("PYTHONPATH", ""))
            if _HERE not in path:
                env = {**env, "PYTHONPATH": os.pathsep.join(filter(None, [path, _HERE]))}
        return start and start(self, args, *more[:5], env, *more[6:])

    if start:
        popen._execute_child = starting


def _load_hidden_sitecustomize() -> None:
    """Python imports only the first `sitecustomize` on its path, so go on to the next."""
    own, place = sys.modules.pop("sitecustomize"), sys.path.index(_HERE)
    del sys.path[place]
    try:
        __import__("sitecustomize")
    except ImportError:
        pass
    finally:
        sys.modules.setdefault("sitecustomize", own)
        sys.modules["acp_coverage"] = own


if __name__ == "sitecustomize":
    if hasattr(sys, "addaudithook"):
        setattr(sys.modules["builtins"], _MARKER, _marks)
        SourceFileLoader.get_code = _get_code  # type: ignore[method-assign, assignment]
        sys.addaudithook(_on_event)
    _load_hidden_sitecustomize()
