"""Shows slow work, such as a download, to the user as a tool call with output."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from msgspec.structs import replace

from acp_server.core.events import CallOutput, CallShown
from acp_server.core.frontend import User
from acp_server.core.views import CallView, Kind


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 0.1):.1f} MB"


def view_of(title: str, kind: Kind, text: str = "") -> CallView:
    """Build the tool call that the user sees.

    The id is the same each time, so that a resumed turn finds its answer.
    """
    call_id = f"model_{hashlib.sha256(ascii(title).encode()).hexdigest()[:16]}"
    return CallView(call_id, "local_model", title, kind, text=text)


@asynccontextmanager
async def shown(user: User, view: CallView) -> AsyncIterator[None]:
    await user.emit(CallShown(replace(view, status="in_progress", text="")))
    end = replace(view, status="failed", text="Stopped.")
    try:
        yield
        end = replace(view, status="completed", text="")
    except Exception as error:
        end = replace(end, text=str(error))
        raise
    finally:
        with anyio.CancelScope(shield=True):
            await user.emit(CallShown(end))


class ByteCounter:
    """Reports a download's progress after each tenth, and more often on a slow connection."""

    QUIET = 10  # Seconds, at most.

    def __init__(self, user: User, view: CallView, done: int, total: int) -> None:
        self._user = user
        self._call_id = view.id
        self._done = self._done_before = done
        self._total = total
        self._said_at = anyio.current_time()

    async def add(self, size: int) -> None:
        self._done += size
        elapsed = anyio.current_time() - self._said_at
        new_tenth = self._done * 10 // self._total > self._done_before * 10 // self._total
        if new_tenth or elapsed > self.QUIET:
            speed = size_text((self._done - self._done_before) / max(elapsed, 1e-3))
            share = f"{self._done / self._total:.0%} of {size_text(self._total)}"
            self._done_before, self._said_at = self._done, anyio.current_time()
            await self._user.emit(CallOutput(self._call_id, f"{share}, {speed}/s\n"))
