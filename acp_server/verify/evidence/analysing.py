"""Runs a project's type checkers and linters, and keeps the findings that the change added.

They run on the old code only if they find something in the new.
"""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.core.verdict import Problem
from acp_server.snapshots import Unavailable
from acp_server.snapshots.trial import Trial, open_trial
from acp_server.verify.discovery import text_at
from acp_server.verify.evidence.analysers import Analyser
from acp_server.verify.evidence.case import Case
from acp_server.verify.evidence.diagnostics import Diagnostic, added, diagnostics_in
from acp_server.verify.evidence.silencing import silenced
from acp_server.verify.obstacles import error_line
from acp_server.verify.roles import is_prose, is_test


@dataclass
class _Run:
    """What one run of an analyser showed."""

    ran: bool
    failed: bool = False
    found: list[Diagnostic] = field(default_factory=list)
    error: str = ""  # Its most telling line, for when it failed and named no place.


async def analyse(case: Case) -> list[Problem]:
    problems = []
    for analyser in case.plan.analysers:
        try:
            problems += await _added_by_change(case, analyser)
        except Unavailable as error:
            case.plan.unchecked.append(f"{analyser.tool} gave no answer ({error})")
    if any(analyser.kind == "types" for analyser in case.plan.analysers):
        plan = case.plan
        own = [c for c in plan.changes if not (is_test(c.name) or is_prose(c))]
        problems += await run_sync(list, silenced([c for c in own if c.name not in plan.accepted]))
    return problems


async def _added_by_change(case: Case, analyser: Analyser) -> list[Problem]:
    if analyser.in_copy:
        async with open_trial(case.snapshots, case.trees.present) as trial:
            now = await _run(case, analyser, trial)
    else:
        now = await _run(case, analyser, None)
    if not now.failed:
        return []
    async with open_trial(case.snapshots, await case.trees.without(case.plan.changes)) as trial:
        before = await _run(case, analyser, trial)
    if before.failed and not (before.found and now.found):
        raise Unavailable(now.error if before.found else before.error)
    if not now.found:
        if not before.ran:
            raise Unavailable(now.error)
        return [Problem(analyser.kind, now.error, tool=analyser.tool)]
    return [
        Problem(analyser.kind, each.message, each.path, each.line, analyser.tool)
        for each in added(before.found, now.found)
    ]


async def _run(case: Case, analyser: Analyser, trial: Trial | None) -> _Run:
    top, suite, settings = trial.folder if trial else case.root, analyser.suite, case.settings
    targets = [name for name in analyser.targets if os.path.exists(top / suite.folder / name)]
    if analyser.targets and not targets:
        return _Run(ran=False)
    paths = shlex.join(os.path.join(".", name) for name in targets)
    command = replace(suite, command=f"{suite.command} {analyser.flags} {paths}")
    timeout = settings.timeout if settings.run == "full" else min(settings.budget, settings.timeout)
    output, ended = await case.checker.output_of(command, trial, timeout)
    if ended.timed_out:
        raise Unavailable(f"it takes more than {timeout:g} s")
    # clippy only warns. Any other tool's warnings are what the owner chose to let pass.
    only_warns = analyser.tool == "clippy"
    found = [each for each in diagnostics_in(output) if only_warns or not each.is_warning]
    cwd = (trial.place if trial else top) / suite.folder
    found = await run_sync(_located, found, cwd, top, suite.folder)
    failed = bool(ended.code or (found and only_warns))
    return _Run(True, failed, found, error_line(output) or f"exit code {ended.code}")


def _located(found: Sequence[Diagnostic], cwd: Path, top: Path, folder: str) -> list[Diagnostic]:
    """Give each finding its path from the workspace and its line's text. Blocks."""
    lines: dict[str, list[str]] = {}
    located = []
    for each in found:
        name = os.path.normpath(os.path.join(folder, os.path.relpath(cwd / each.path, cwd)))
        if name.startswith("../") or not (top / name).is_file():
            continue
        if name not in lines:
            lines[name] = text_at(top / name).split("\n")
        code = "".join(lines[name][each.line - 1 : each.line]).strip()
        located.append(replace(each, path=name, code=code))
    return located
