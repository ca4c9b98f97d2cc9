"""Runs the daemon, which serves an editor until its input ends or a signal stops it."""

import signal

import anyio
from anyio.abc import TaskStatus

from acp_server.acp.methods import Methods
from acp_server.acp.rpc import RpcConnection
from acp_server.acp.stdio import LineWriter, read_lines
from acp_server.app.host import open_host
from acp_server.config.loading import Flags

LAST_WORDS = 2  # Seconds for the last answers, and again for an editor to read them.


async def serve(source: int, sink: int, flags: Flags) -> None:
    writer = LineWriter(sink)
    connection = RpcConnection(writer)
    async with anyio.create_task_group() as background:
        background.start_soon(writer.run)
        async with open_host(flags) as host, anyio.create_task_group() as requests:
            with anyio.CancelScope() as listening:
                await background.start(_stop_on_signal, listening)
                handle = Methods(host, connection).handle
                await connection.listen(read_lines(source), handle, requests)
            writer.stop_waiting()
            await host.close_all(park="the editor closed")
            connection.end()
            requests.cancel_scope.deadline = anyio.current_time() + LAST_WORDS
        with anyio.move_on_after(LAST_WORDS):
            await writer.flush()
        background.cancel_scope.cancel()


async def _stop_on_signal(scope: anyio.CancelScope, *, task_status: TaskStatus[None]) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        task_status.started()
        async for _ in signals:
            scope.cancel()
