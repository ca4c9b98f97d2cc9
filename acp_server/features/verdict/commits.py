"""Finds the commits that a turn made, since committing is work that changes no file."""

import time
from contextlib import suppress
from pathlib import Path

from acp_server.core.effects import Run
from acp_server.core.messages import Data
from acp_server.core.text import one_line
from acp_server.journal.history import TurnState
from acp_server.policy.shell import is_read_only
from acp_server.processes.git import GitError, fields, git, head_commit
from acp_server.tools.call import Call, CallHook, Running
from acp_server.tools.tool import Output, Proposal
from acp_server.verify.recording import CHECKS

MOST_LISTED = 20


class HeadBefore(Data, tag="head_before"):
    """Journal record: the commit that was checked out before a turn's first command."""

    commit: str  # Empty if there was none.
    time: int


class NoteHead(CallHook):
    """Notes where git's HEAD stands before the first command of a turn that may move it."""

    async def around(self, call: Call, run: Running) -> Output | Proposal:
        journal = call.runtime.journal
        commands = (each.command for each in call.intent.effects if isinstance(each, Run))
        noted = call.tool.name == CHECKS or journal.history.turn.records.last(HeadBefore)
        if not (noted or all(map(is_read_only, commands))):
            journal.keep(HeadBefore(await head_commit(call.workspace.root), int(time.time())))
        return await run()


async def commits_of_turn(root: Path, state: TurnState) -> tuple[str, ...]:
    """Each new commit's short id and subject, oldest first. Switching branches makes none."""
    before = state.records.last(HeadBefore)
    if not before or await head_commit(root) == before.commit:
        return ()
    span = f"{before.commit}..HEAD" if before.commit else "HEAD"
    with suppress(GitError):
        listed = await git(root, "log", f"-{MOST_LISTED}", "-z", "--format=%ct %h %s", span, "--")
        made = (line.partition(" ") for line in reversed(fields(listed)))
        return tuple(one_line(text, 100) for when, _, text in made if int(when) >= before.time)
    return ()
