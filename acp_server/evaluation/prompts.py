"""Builds each tier's prompt, and reads the file out of a tier 1.6 reply."""

import re
from pathlib import PurePath

from acp_server.core.text import fenced
from acp_server.evaluation.grading import Baseline
from acp_server.evaluation.tasks import Task, Tier
from acp_server.evaluation.trees import Tree
from acp_server.source.functions import functions_in

FAILURE_LINES = 12
TEST_LINES = 150
_BLOCK = re.compile(r"^(`{3,})[^`\n]*\n(.*?)^\1`*[ \t]*$", re.DOTALL | re.MULTILINE)


def prompt_for(task: Task, tier: Tier, start: Tree, baseline: Baseline) -> str:
    if tier in ("1", "request"):
        return task.prompt.strip()
    if tier == "fix":
        return f"/fix {task.test}"
    failing = f"The test {task.test} fails."
    order = "Fix the bug in the project's code. Do not change the tests."
    if tier == "2":
        return f"{failing} {order}"
    if tier == "1.6":
        order = f"Reply with the whole of {task.paths[0]}, with the bug fixed, in one code block."
    failure = "\n".join(baseline.failure.strip().splitlines()[-FAILURE_LINES:])
    files = [f"The bug is in {name}:\n{_shown(name, start[name].text)}" for name in task.paths]
    parts = [failing, _test_code(task.test, start), f"It says:\n{fenced(failure)}", *files, order]
    return "\n\n".join(filter(None, parts))


def file_in(reply: str) -> str | None:
    """Returns the reply's longest closed code block, if it has one."""
    return max((found[2] for found in _BLOCK.finditer(reply)), key=len, default=None)


def _test_code(test: str, start: Tree) -> str:
    """Returns the test's function or, if that is not found, the start of its file."""
    path, *names = test.partition("[")[0].split("::")
    if path not in start:
        return ""
    source = start[path].text
    for function in functions_in(path, source):
        if names and function.name.split(".")[-1] == names[-1]:
            return _shown(path, "\n".join(line.text for line in function.lines))
    return _shown(path, "\n".join(source.splitlines()[:TEST_LINES]))


def _shown(name: str, text: str) -> str:
    suffix = PurePath(name).suffix[1:]
    return fenced(text, "python" if suffix == "py" else suffix)
