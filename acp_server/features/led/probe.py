"""Runs in the project's Python as a test file, and records what some statements give.

It is copied into a trial tree, beside a JSON file that names a module and the statements. It uses
only what Python 3.8 has.
"""

from __future__ import annotations

import ast
import importlib
import json
import re
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

PATIENCE = 3  # Seconds for one statement.


def _interrupt(*_: object) -> None:
    raise TimeoutError("it never ends")


def _spelt(value: object) -> str:
    return re.sub(r"0x[0-9a-fA-F]+", "", repr(value))[:200]


def _outcome(statement: str, names: dict[str, Any]) -> tuple[str, str]:
    """Whether the statement held, was false, was refused or crashed, and the value that it saw."""
    signal.alarm(PATIENCE)
    try:
        node = ast.parse(statement).body[0]
        if isinstance(node, ast.Expr):
            return "ran", _spelt(eval(statement, names))
        if not isinstance(node, ast.Assert):
            exec(statement, names)
            return "ran", ""
        test = node.test
        subject = test.left if isinstance(test, ast.Compare) else test
        names["_seen"] = eval(compile(ast.Expression(subject), "<example>", "eval"), names)
        if isinstance(test, ast.Compare):
            test.left = ast.copy_location(ast.Name("_seen", ast.Load()), test.left)
            held = eval(compile(ast.Expression(test), "<example>", "eval"), names)
        else:
            held = names["_seen"]
        return "held" if held else "false", _spelt(names["_seen"])
    except BaseException as error:  # A sample may call `sys.exit`.
        line = traceback.extract_tb(error.__traceback__)[-1].line or ""
        meant = line.startswith("raise ") and not isinstance(error, TimeoutError)
        return "refused" if meant else "raised", f"{type(error).__name__}: {error}"[:200]
    finally:
        signal.alarm(0)


def _record(job: dict[str, Any], results: Path) -> None:
    signal.signal(signal.SIGALRM, _interrupt)
    sys.path.insert(0, str(results.parent / job["folder"]))
    names: dict[str, Any] = {}
    try:
        for module in (job["module"].partition(".")[0], job["module"]):
            names.update(vars(importlib.import_module(module)))
        names.setdefault(
            job["module"].partition(".")[0], sys.modules[job["module"].partition(".")[0]]
        )
        outcomes = [_outcome(statement, names) for statement in job["statements"]]
    except Exception as error:
        outcomes = [("raised", f"{type(error).__name__}: {error}"[:200])] * len(job["statements"])
    results.write_text(json.dumps(outcomes))


if Path(__file__).with_suffix(".json").exists():
    _record(
        json.loads(Path(__file__).with_suffix(".json").read_text()),
        Path(__file__).with_suffix(".out"),
    )
