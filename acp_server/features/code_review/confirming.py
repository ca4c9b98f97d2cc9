"""Places the reviewer's claims in the files, and runs the tests that come with them."""

import os
from collections.abc import Sequence
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from acp_server.agent.turn import Turn
from acp_server.core.errors import ToolError
from acp_server.core.text import one_line
from acp_server.core.verdict import ReviewFinding
from acp_server.features.code_review.briefing import Claim
from acp_server.snapshots import Snapshots, Unavailable
from acp_server.snapshots.trial import open_trial
from acp_server.verify.comparison import failure_of
from acp_server.verify.discovery import discover
from acp_server.verify.reports import Report, Suite
from acp_server.verify.roles import is_test
from acp_server.verify.running import Checker, NotRun, with_checker


async def findings_from(
    turn: Turn, snapshots: Snapshots, claims: Sequence[Claim], failing: Sequence[str]
) -> list[ReviewFinding]:
    """`failing` are the tests that fail without any claim's test."""
    root = turn.workspace.root
    findings = [await _placed(turn, claim) for claim in claims]
    tests: dict[int, tuple[str, Suite]] = {}
    for at, claim in enumerate(claims):
        if not (claim.test_code and claim.test_path):
            continue
        name = _relative(root, claim.test_path)
        if name.startswith("../") or os.path.lexists(root / name) or not is_test(name):
            findings[at] = replace(findings[at], note="its test is not a new test file")
        elif suites := (await run_sync(discover, root, [name], turn.settings.check)).suites:
            tests[at] = name, suites[0]
        else:
            findings[at] = replace(findings[at], note="no way to run its test was found")

    async def run_all(checker: Checker) -> None:
        for at, (name, suite) in tests.items():
            await checker.say(f"[Running the reviewer's {name}]")
            try:
                async with open_trial(snapshots) as trial:
                    await trial.write(name, claims[at].test_code.encode(errors="replace"))
                    timeout = turn.settings.checks.timeout
                    report = await checker.run(suite, [name], trial=trial, timeout=timeout)
                findings[at] = weighed(findings[at], name, report, failing)
            except Unavailable as error:
                findings[at] = replace(findings[at], note=str(error))

    try:
        if tests:
            allowed = list(dict.fromkeys(suite for _, suite in tests.values()))
            await with_checker(turn.tools, allowed, f"review_{turn.state.id}_tests", run_all)
    except NotRun as error:
        findings = [
            replace(f, note=str(error)) if at in tests else f for at, f in enumerate(findings)
        ]
    return findings


def weighed(
    finding: ReviewFinding, file: str, report: Report, failing: Sequence[str]
) -> ReviewFinding:
    """Only a test that ran and failed confirms. A file that does not load shows nothing."""
    if report.opaque:
        return replace(finding, note="the check command does not say which test fails")
    ran = [name for name in report.tests if "::" in name and name not in failing]
    # cargo and go name a test by its crate or package, and not by its file.
    own = [name for name in ran if name.startswith(f"{file}::")] or [
        name for name in ran if _title(name) in finding.test_code
    ]
    if failed := [name for name in own if report.tests[name] == "failed"]:
        why = one_line(failure_of(failed[0], report).message, 200)
        return replace(finding, status="confirmed", note=f"{failed[0]} fails: {why}")
    if report.complete and any(report.tests[name] == "passed" for name in own):
        return replace(finding, status="unconfirmed", note="its test passes")
    return replace(finding, note="its test did not run")


def _title(test: str) -> str:
    return test.rpartition("::")[2].partition("/")[0]


async def _placed(turn: Turn, claim: Claim) -> ReviewFinding:
    """Bring a claim's line within its file."""
    name = _relative(turn.workspace.root, claim.path)
    try:
        text = await turn.workspace.read(turn.workspace.root / name)
    except ToolError:
        text = None
    line = min(claim.line, len((text or "").splitlines()) or 1)
    return ReviewFinding(name, line, claim.message.strip(), test_code=claim.test_code)


def _relative(root: Path, path: str) -> str:
    return os.path.relpath(root / path.replace("\0", ""), root)
