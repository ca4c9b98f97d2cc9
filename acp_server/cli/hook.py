"""`acp-agent hook`: what Claude Code runs at a prompt and when it stops.

At a prompt it notes the state of the files. At a stop it gives the verdict, if they have changed.

Invariant: Claude is sent back at most once for each prompt. Then the verdict goes to the user.
"""

import argparse
import hashlib
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import anyio
import msgspec

from acp_server.cli.verify import verdict_for
from acp_server.config import paths
from acp_server.config.loading import Flags
from acp_server.core.errors import AgentError
from acp_server.core.messages import Data
from acp_server.core.verdict import Verdict
from acp_server.processes.history import GitHistory
from acp_server.verify.plan import Subject
from acp_server.verify.wording import verdict_message

_HOOK_FAILED = 1  # Claude Code shows the error and goes on. With 2 it would go round again.
_ASK = (
    "acp-agent ran this project's checks on the change. Put right what it found. If that cannot "
    "be done, or the request rules it out, say so and stop.\n\n"
)


class _Event(Data):
    """What Claude Code tells a hook."""

    session_id: str
    cwd: str
    hook_event_name: str
    transcript_path: str = ""
    stop_hook_active: bool = False  # It has been sent back already.


class _Start(Data):
    """The files at the last prompt."""

    commit: str
    files: str  # A digest of how they differ from that commit.
    version: int


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  acp-agent hook < event.json"


def main(args: argparse.Namespace) -> int:
    try:
        event = msgspec.json.decode(sys.stdin.buffer.read(), type=_Event)
        # We run Claude Code's hooks too, and our own turns have their verdict already.
        ours = Path(event.transcript_path).is_relative_to(paths.sessions_dir())
        if not ours and (reply := anyio.run(_reply_to, event)):
            print(json.dumps(reply))
    except (AgentError, OSError, msgspec.MsgspecError) as error:
        print(f"acp-agent gave no verdict: {error}", file=sys.stderr)
        return _HOOK_FAILED
    return 0


async def _reply_to(event: _Event) -> dict[str, str]:
    folder = Path(os.environ.get("CLAUDE_PROJECT_DIR") or event.cwd).resolve()
    name = hashlib.sha256(event.session_id.encode()).hexdigest()[:24]
    note, history = paths.cache_dir() / "claude-hook" / name, await GitHistory.open(folder)
    if event.hook_event_name == "UserPromptSubmit":
        commit = await history.resolve("HEAD")
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_bytes(msgspec.json.encode(_Start(commit, await _digest(history, commit), 1)))
        return {}
    start = _Start("HEAD", "", 1)
    with suppress(OSError, msgspec.MsgspecError):
        start = msgspec.json.decode(note.read_bytes(), type=_Start)
    if start.files == await _digest(history, start.commit):
        return {}
    verdict = await verdict_for(folder, Flags({}), start.commit, Subject(()))
    message = verdict_message(verdict, markdown=False)
    if _needs_work(verdict) and not event.stop_hook_active:
        return {"decision": "block", "reason": _ASK + message}
    return {"systemMessage": message}


def _needs_work(verdict: Verdict) -> bool:
    """Whether Claude could do something about it, as it cannot if only docs changed."""
    found, checks = verdict.evidence, verdict.checks
    missing = found and (found.unrun or found.uncollected or found.problems)
    weakened = checks and (checks.lost or checks.altered)
    return verdict.outcome == "failed" or bool(missing or weakened)


async def _digest(history: GitHistory, commit: str) -> str:
    digest = hashlib.sha256()
    for name in sorted(await history.differing(commit, history.root)):
        digest.update(os.fsencode(name))
        with suppress(OSError):
            status = os.lstat(history.root / name)
            digest.update(f" {status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()
