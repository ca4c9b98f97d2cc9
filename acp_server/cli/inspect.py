"""`acp-agent inspect`: shows the instructions, skills, hooks and servers that are loaded."""

import argparse
import json
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import msgspec

from acp_server.app.host import Host, open_host
from acp_server.app.wiring import Wiring
from acp_server.cli.options import add_output_flag, add_session_flags, flags_from, workspace_from
from acp_server.config.loading import Flags
from acp_server.core.events import Event
from acp_server.core.questions import Question, Unanswered
from acp_server.features.inspection import Inspection, as_text
from acp_server.journal.store import Store

MCP_PATIENCE = 15  # Seconds.


class _Nobody:
    buffers = None

    async def emit(self, event: Event) -> None:
        """Whatever is wrong is in the report."""

    async def ask(self, question: Question) -> Unanswered:
        return Unanswered("inspecting asks nothing")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "It starts the trusted MCP servers, to count their tools.\n\n"
        "example:\n  acp-agent inspect --output json"
    )
    add_session_flags(parser)
    add_output_flag(parser)


def main(args: argparse.Namespace) -> int:
    folder = workspace_from(args)
    inspection = anyio.run(inspect_folder, folder, flags_from(args))
    data = msgspec.to_builtins(inspection)
    if args.output == "json":
        print(json.dumps(data))
    elif args.output == "jsonl":
        for row in [*data["loaded"], *({"kind": "skipped"} | each for each in data["skipped"])]:
            print(json.dumps(row))
    else:
        print(as_text(inspection, folder.resolve()))
    return 0


async def inspect_folder(folder: Path, flags: Flags) -> Inspection:
    async with scratch_session(folder, flags) as (_, features):
        return await features.inspector.inspect(
            max(MCP_PATIENCE, features.project.settings.mcp_wait)
        )


@asynccontextmanager
async def scratch_session(folder: Path, flags: Flags) -> AsyncIterator[tuple[Host, Wiring]]:
    """A real session, from which a report cannot differ. It needs no model, and is not kept."""
    with tempfile.TemporaryDirectory() as scratch:
        async with open_host(flags) as host:
            session = await host.open(Store(Path(scratch)).create(folder), lambda _: _Nobody())
            yield host, await host.features(session)
