"""Sends a call's output to the user, at a size and pace that an editor can draw."""

import anyio

from acp_server.core.events import CallOutput
from acp_server.core.frontend import User

LIMIT = 1_000_000  # Characters shown as they come. After that, only the end is shown.
END = 16_000
BURST = 50  # Pieces sent at once, before pacing starts.
PACE = 0.03  # Seconds between small pieces.
LARGE_PIECE = 16_000


class LiveOutput:
    """Streams one call's output. Past `LIMIT`, only the end is sent, when the call finishes."""

    def __init__(self, user: User, call_id: str) -> None:
        self._user = user
        self._call_id = call_id
        self._size = 0
        self._pieces = 0
        self._held = ""
        self._next_at = 0.0

    async def send(self, text: str) -> None:
        shown = text[: max(LIMIT - self._size, 0)]
        self._size += len(text)
        self._held = (self._held + text[len(shown) :])[-END:]
        if not shown:
            return
        self._pieces += 1
        if self._pieces > BURST and len(shown) < LARGE_PIECE:
            # Meanwhile the pipe gathers many small writes into one piece.
            await anyio.sleep_until(self._next_at)
        self._next_at = anyio.current_time() + PACE
        await self._user.emit(CallOutput(self._call_id, shown))

    async def finish(self) -> None:
        if not self._held:
            return
        skipped = self._size - LIMIT - len(self._held)
        gap = f"\n[{skipped:,} characters not shown]\n" if skipped else ""
        held, self._held = self._held, ""
        await self._user.emit(CallOutput(self._call_id, gap + held))
