"""Extracts reasoning that a server left in the text, between <think> and </think>."""

from typing import Literal

_OPEN, _CLOSE = "<think>", "</think>"


class Thoughts:
    """Splits a streaming reply into reasoning and answer.

    The tag counts only at the start of a reply; elsewhere it is ordinary text.
    """

    def __init__(self) -> None:
        self._state: Literal["start", "thinking", "answering"] = "start"
        self._pending = ""

    def feed(self, text: str, final: bool = False) -> tuple[str, str]:
        """Take more of the reply, and return the reasoning and answer that are certain so far."""
        text, self._pending = self._pending + text, ""
        if self._state == "start":
            start = text.lstrip()
            if start.startswith(_OPEN):
                self._state, text = "thinking", start.removeprefix(_OPEN)
            elif _OPEN.startswith(start) and len(text) < 100 and not final:
                self._pending = text
                return "", ""
            else:
                self._state = "answering"
        if self._state == "answering":
            return "", text
        thought, closed, answer = text.partition(_CLOSE)
        if closed:
            self._state = "answering"
        elif not final and (tag := text.rfind("<")) >= 0 and _CLOSE.startswith(text[tag:]):
            thought, self._pending = text[:tag], text[tag:]
        return thought, answer
