"""Splits a response into JSON events: server-sent events, JSON lines, or one plain body.

Servers mislabel these, so the content type is not consulted.
"""

from acp_server.models.failures import Transient
from acp_server.models.wire import Json, json_object

LARGEST_EVENT = 64 * 2**20


class Framing:
    """Turns the chunks of a response into JSON events as they arrive."""

    def __init__(self) -> None:
        self.done = False  # The stream said [DONE].
        self._line = bytearray()
        self._event: list[str] = []
        self._spent = 0  # Characters held or parsed in vain since the last event.

    def feed(self, data: bytes) -> list[Json]:
        # Only LF ends a line: JSON may hold U+2028 as it is, where `splitlines` would cut.
        self._line += data
        if len(self._line) > LARGEST_EVENT:
            raise Transient("sent a line that is too long to read", retries=1)
        if b"\n" not in data:
            return []
        *lines, self._line = self._line.split(b"\n")
        events = (self._read(line.decode(errors="replace")) for line in lines)
        return [event for event in events if event is not None]

    @property
    def leftover(self) -> str:
        """What could not be read as an event."""
        return "\n".join(self._event)

    def _read(self, line: str) -> Json | None:
        line = line.removeprefix("\ufeff").strip(" \t\r")
        if not line or line.startswith((":", "event:", "id:", "retry:")):
            return None
        if line.startswith("error:"):  # Older llama.cpp
            return {"error": json_object(line[6:]) or line[6:]}
        line = line.removeprefix("data:").lstrip()
        if line == "[DONE]":
            self.done = True
            return None
        if line == "null" and not self._event:
            return None
        self._event.append(line)
        tried = self.leftover if line.endswith("}") else ""
        if tried and (event := json_object(tried)) is not None:
            self._event, self._spent = [], 0
            return event
        # After one broken event, no further line would ever complete it.
        self._spent += len(tried or line)
        if self._spent > LARGEST_EVENT:
            raise Transient("sent an event that cannot be read", retries=1)
        return None
