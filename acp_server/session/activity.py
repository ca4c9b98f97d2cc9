"""What is running beside the turn, for a client's status line."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from acp_server.core.events import RunningTask, TasksShown
from acp_server.core.frontend import User


class Activity:
    """Tracks the running background commands and subagents, and shows them to the front end."""

    def __init__(self, user: User) -> None:
        self._user = user
        self.running: dict[str, RunningTask] = {}

    async def began(self, task: RunningTask) -> None:
        self.running[task.id] = task
        await self._show()

    async def ended(self, task_id: str) -> None:
        if self.running.pop(task_id, None):
            await self._show()

    @asynccontextmanager
    async def during(self, task: RunningTask) -> AsyncIterator[None]:
        try:
            await self.began(task)
            yield
        finally:
            with anyio.CancelScope(shield=True):
                await self.ended(task.id)

    async def _show(self) -> None:
        await self._user.emit(TasksShown(tuple(self.running.values())))
