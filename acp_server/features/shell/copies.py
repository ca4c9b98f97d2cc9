"""Runs `plan` mode's tests in a copy of the workspace, so that they change nothing."""

from dataclasses import dataclass

from acp_server.core.effects import Run
from acp_server.core.errors import ToolError
from acp_server.snapshots import Snapshots, Unavailable
from acp_server.snapshots.trial import open_trial
from acp_server.tools.call import Call, CallHook, Running
from acp_server.tools.tool import Output, Proposal


@dataclass
class TestsInCopy(CallHook):
    """Runs a command in a trial tree, if it was allowed to run only in a copy."""

    snapshots: Snapshots

    async def around(self, call: Call, run: Running) -> Output | Proposal:
        if not any(isinstance(effect, Run) and effect.in_copy for effect in call.intent.effects):
            return await run()
        try:
            async with open_trial(self.snapshots) as call.trial:
                call.notes.append("[This ran in a copy. Whatever it wrote is gone.]")
                return await run()
        except Unavailable as error:
            raise ToolError("failed", f"The tests need a copy of the project: {error}.") from error
