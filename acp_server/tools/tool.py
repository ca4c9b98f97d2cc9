"""The base class of tools, and the types that a tool returns."""

import inspect
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec

from acp_server.core.effects import Change, Effect
from acp_server.core.errors import ToolError
from acp_server.core.messages import Data, Image
from acp_server.core.model import ToolSpec
from acp_server.core.views import Kind, Location
from acp_server.tools.schema import plain_schema
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.tools.call import Call

Args = TypeVar("Args")


class Intent(Data):
    """What a call would do, known before anything is touched."""

    title: str
    effects: tuple[Effect, ...] = ()
    locations: tuple[Location, ...] = ()
    details: str = ""  # Markdown for the user who is asked, where the title cannot hold it all.


class Output(Data):
    """A result. It follows whatever the tool streamed with `Call.stream`."""

    text: str
    failed: bool = False
    exit_code: int | None = None
    images: tuple[Image, ...] = ()


class Proposal(Data):
    """Edits, only proposed: the runtime shows each file, asks, and writes."""

    changes: tuple[Change, ...]
    note: str = ""  # For the model, after the runtime's account of what was written.


class Tool(ABC, Generic[Args]):
    """The base class of every tool.

    Subclasses set the attributes below. The docstring of `arguments` is the description.
    """

    name: str
    arguments: type[Args]
    kind: Kind = "other"
    parallel: bool = False  # Whether it may run beside its neighbours: true if it only reads.
    on_demand: bool = False  # Left out of a smaller window until `find_tools` or a call loads it.
    plentiful: bool = False  # One of too many, so `on_demand` holds in a large window too.
    comes_later: bool = False  # `offered` turns true in mid-session. A large window has it at once.
    timeout: float | None = 60  # Seconds; None for a tool that keeps its own time.

    @cached_property
    def spec(self) -> ToolSpec:
        description = " ".join(inspect.cleandoc(self.arguments.__doc__ or "").split())
        return ToolSpec(self.name, description, plain_schema(self.arguments))

    def offered(self) -> bool:
        """Whether the model is told of this tool. If not, the tool still runs when called."""
        return True

    def parse(self, raw: dict[str, Any]) -> Args:
        # Models write null for "no value", and numbers as strings.
        given = {key: value for key, value in raw.items() if value is not None}
        try:
            return msgspec.convert(given, self.arguments, strict=False)
        except msgspec.ValidationError as error:
            raise self.bad_arguments(str(error)) from error

    def bad_arguments(self, problem: str) -> ToolError:
        schema = msgspec.json.encode(self.spec.parameters).decode()
        return ToolError("bad_arguments", f"{problem}. Call {self.name} again with: {schema}")

    @abstractmethod
    def intent(self, args: Args, workspace: Workspace) -> Intent:
        """Declare the call's effects, without causing any."""

    @abstractmethod
    async def run(self, args: Args, call: "Call") -> Output | Proposal:
        """Carry out the call.

        Raises `ToolError`. A tool with `Write` effects only returns a `Proposal`.
        """
