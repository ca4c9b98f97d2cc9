"""Starting an agent, ours or another, and talking to it as an editor would."""

import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

import anyio

from acp_server.acp.rpc import Handler, RpcConnection
from acp_server.acp.stdio import LineWriter, read_lines
from acp_server.processes.running import Launch, open_process


@asynccontextmanager
async def spawn_agent(launch: Launch, handle: Handler, stderr: int) -> AsyncIterator[RpcConnection]:
    """Start an agent, and yield the connection to it.

    `handle` gets the agent's requests and notifications. Once the agent has exited, requests to it
    fail. Leaving the block ends it and every process that it started. An exception from the block
    comes out in an `ExceptionGroup`.
    """
    with ExitStack() as ours, ExitStack() as theirs:
        its_input, sink = os.pipe()
        source, its_output = os.pipe()
        for stack, ends in ((ours, (sink, source)), (theirs, (its_input, its_output))):
            for end in ends:
                stack.callback(os.close, end)
        writer = LineWriter(sink)
        connection = RpcConnection(writer)
        async with (
            open_process(launch, its_input, its_output, stderr),
            anyio.create_task_group() as tasks,
        ):
            theirs.close()

            async def listen() -> None:
                await connection.listen(read_lines(source), handle, tasks)
                connection.end()

            tasks.start_soon(writer.run)
            tasks.start_soon(listen)
            yield connection
            tasks.cancel_scope.cancel()
