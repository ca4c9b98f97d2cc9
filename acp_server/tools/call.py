"""One tool call in flight: all that a tool or a hook can see and do."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from acp_server.core.effects import Change, Read
from acp_server.core.events import CallShown
from acp_server.core.frontend import User
from acp_server.core.messages import ToolResult
from acp_server.core.questions import Answer, Question
from acp_server.core.views import CallView
from acp_server.policy.decisions import Allow, Decision
from acp_server.processes.running import Launch
from acp_server.tools.capture import Capture
from acp_server.tools.live import LiveOutput
from acp_server.tools.tool import Intent, Output, Proposal, Tool
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.snapshots.trial import Trial
    from acp_server.tools.runtime import ToolRuntime


@dataclass
class Call:
    """A running tool call, with its arguments, its output and the runtime around it."""

    runtime: "ToolRuntime"
    tool: Tool[Any]
    args: Any
    intent: Intent
    view: CallView
    capture: Capture
    live: LiveOutput
    rulings: list[Decision] = field(default_factory=list)  # From hooks; weighed with the policy's.
    notes: list[str] = field(default_factory=list)  # For the model, after the result.
    # How the files differ from the model's proposal. People would take these diffs for edits.
    corrections: list[str] = field(default_factory=list)
    read: dict[Path, str] = field(default_factory=dict)  # The files that the model is shown.
    applied: list[Change] = field(default_factory=list)
    pre_approved: bool = False  # By a hook or a skill. Skips the mode's prompt, but no rule's.
    unsandboxed: bool = False  # Set once a rule, the mode or the user has let its commands out.
    trial: "Trial | None" = None  # Where its commands run, if not in the workspace.

    @property
    def id(self) -> str:
        return self.view.id

    @property
    def workspace(self) -> Workspace:
        return self.runtime.workspace

    @property
    def user(self) -> User:
        return self.runtime.user

    @property
    def room(self) -> int:
        """How many characters of result reach the model unclipped."""
        return self.capture.room

    def may_read(self, path: Path) -> bool:
        """Whether the call may read a file that it did not name, as a search must check."""
        return self.runtime.permissions.may_read(self, path)

    def reads_freely(self, path: Path) -> bool:
        """Whether the model could read this file without anyone being asked."""
        return isinstance(self.runtime.permissions.decide(self, Read(path)), Allow)

    def launch(self, command: str) -> Launch:
        """How to start a shell command on this call's behalf."""
        return self.runtime.launcher(self, command)

    async def stream(self, text: str) -> None:
        """Add output, which the user sees now and the model sees in the result."""
        self.capture.add(text)
        await self.live.send(text)

    async def show(self, **fields: Any) -> None:
        """Change some fields of the call's view."""
        self.view = replace(self.view, **fields)
        await self.user.emit(CallShown(self.view))


Running = Callable[[], Awaitable[Output | Proposal]]


class CallHook:
    """Lets a feature take part in every call. Raising `ToolError` or `Refused` ends the call."""

    async def before(self, call: Call) -> None:
        """Runs before the policy decides. May replace `call.args` or add to `call.rulings`."""

    async def asking(self, call: Call, question: Question) -> Answer | None:
        """Runs before the user is asked.

        An answer replaces theirs, unless a rule requires a person.
        """

    async def around(self, call: Call, run: Running) -> Output | Proposal:
        """Wraps the tool's run, once the call is permitted."""
        return await run()

    async def review(self, call: Call, change: Change) -> None:
        """Checks each proposed file before the user sees it. May add to `call.rulings`."""

    async def after(self, call: Call, result: ToolResult) -> ToolResult | None:
        """Runs when the call has ended or failed. May add to `call.notes` or replace the result."""
        return None
