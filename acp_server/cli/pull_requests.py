"""Shows a verdict on a pull request: as a comment, and as annotations in GitHub's log.

Invariant: text from the project stays text. It can start no workflow command and no markup.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from acp_server.core.verdict import Verdict
from acp_server.verify.wording import verdict_message

MARKER = "<!-- acp-agent verdict -->"  # By which a script finds the comment, to replace it.
_ESCAPES = {ord(sign): f"%{ord(sign):02X}" for sign in "%\r\n"}
_ESCAPES_IN_PROPERTY = _ESCAPES | {ord(sign): f"%{ord(sign):02X}" for sign in ":,"}


def comment(verdict: Verdict) -> str:
    return f"{MARKER}\n### acp-agent verify\n\n{verdict_message(verdict)}"


def report_to_github(verdict: Verdict, folder: Path) -> None:
    """Print the annotations, and add to the job's summary and outputs if there are such."""
    top = Path(os.environ.get("GITHUB_WORKSPACE") or folder).resolve()
    prefix = folder.relative_to(top) if folder.is_relative_to(top) else Path()
    print(*annotations(verdict, prefix), sep="\n")
    additions = {
        "GITHUB_STEP_SUMMARY": comment(verdict),
        "GITHUB_OUTPUT": f"outcome={verdict.outcome}",
    }
    for variable, text in additions.items():
        if path := os.environ.get(variable):
            with open(path, "a", encoding="utf-8", errors="replace") as file:
                print(text, file=file)


def annotations(verdict: Verdict, prefix: Path) -> Iterator[str]:
    """Workflow commands: the verdict, then each finding. `prefix` leads to the workspace."""
    levels = {"verified": "notice", "no_changes": "notice", "unverified": "warning"}
    yield _command(levels.get(verdict.outcome, "error"), verdict_message(verdict, markdown=False))
    for level, message, path, start, end in _findings(verdict):
        place = {"file": prefix / path, "line": start, "endLine": end} if path else {}
        yield _command(level, message, **place)


def _findings(verdict: Verdict) -> Iterator[tuple[str, str, str | None, int | None, int | None]]:
    if checks := verdict.checks:
        for name, failure in checks.locations.items():
            if name in checks.broken:
                yield "error", f"{name} fails: {failure.message}", failure.path, failure.line, None
    if not (evidence := verdict.evidence):
        return
    for problem in evidence.problems:
        level = "error" if problem.kind in ("build", "types") else "warning"
        yield level, problem.message, problem.path, problem.line, None
    for lines in evidence.unrun:
        yield "warning", "No passing test runs this change.", lines.path, lines.start, lines.end
    for each in evidence.changed_expectations:
        yield "warning", f"Without this edit, {each.test} fails.", each.path, each.line, None


def _command(level: str, message: str, **place: object) -> str:
    given = {"title": "acp-agent"} | {key: value for key, value in place.items() if value}
    properties = (f"{key}={str(v).translate(_ESCAPES_IN_PROPERTY)}" for key, v in given.items())
    return f"::{level} {','.join(properties)}::{message.translate(_ESCAPES)}"
