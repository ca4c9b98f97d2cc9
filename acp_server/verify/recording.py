"""Notes what the verdict needs to know of a turn's commands, beyond the files that they changed."""

import time
from contextlib import suppress

from acp_server.core.effects import Run, Use
from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.policy.shell import is_read_only
from acp_server.snapshots import Snapshot, Snapshots, Unavailable
from acp_server.tools.call import Call, CallHook, Running
from acp_server.tools.tool import Output, Proposal
from acp_server.workspace.workspace import CLOCK_TICK

CHECKS = "checks"  # The tool that runs our own tests. What they change is no part of the verdict.
_DETACHES = lazy_pattern(r"(?<![&>|])&(?![&>])|\b(nohup|setsid)\b")


class LeftRunning(Data, tag="left_running"):
    """Journal record: the files before a command that may keep writing after its call ends."""

    snapshot: Snapshot


class CommandsBegan(Data, tag="commands_began"):
    """Journal record: when a turn first ran a command that may write."""

    time: float


class CommandWatch(CallHook):
    """Counts the commands that may write, and notes when they began and which of them run on."""

    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots
        self.commands = 0  # Each may have changed what git ignores, such as installed packages.

    async def around(self, call: Call, run: Running) -> Output | Proposal:
        if not may_write(call):
            return await run()
        self.commands += 1
        journal = call.runtime.journal
        if not journal.history.turn.records.all(CommandsBegan):
            journal.keep(CommandsBegan(time.time() - CLOCK_TICK))
        if getattr(call.args, "background", False) or _DETACHES.search(call.view.command or ""):
            with suppress(Unavailable):
                journal.keep(LeftRunning(await self._snapshots.take()))
        return await run()


def may_write(call: Call) -> bool:
    """Whether a call, other than our own checks, starts or waits for something that may write."""
    if call.tool.name == CHECKS:
        return False
    # `task` waits for a command in the background.
    return call.tool.name == "task" or any(
        isinstance(effect, Use) or (isinstance(effect, Run) and not is_read_only(effect.command))
        for effect in call.intent.effects
    )
