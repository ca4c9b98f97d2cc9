"""Turns what a program wrote for a terminal into the text that would be left on the screen."""

from acp_server.core.patterns import lazy_pattern

_DRAWS = lazy_pattern(r"[\x1b\x08]|\r(?!\n)")
_SEQUENCE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
_PIECES = lazy_pattern(rf"({_SEQUENCE}|\r+\n?|\n|\x08)")
_UP = lazy_pattern(r"\x1b\[(\d{0,4})[AF]")
_TO_LINE_START = lazy_pattern(r"\r+|\x1b\[[01]?G")
_WIDEST_FRAME = 300  # A longer line is data, such as a body that curl printed between frames.
_HELD = 8_000  # Characters within which a later frame may still replace an earlier one.


def plain(text: str) -> str:
    """Drop colour codes, and each frame of a progress display that a later one replaced."""
    if not _DRAWS.search(text):
        return text
    lines: list[str] = []
    line, overwrites = "", False
    for index, piece in enumerate(_PIECES.split(text)):
        if index % 2 == 0:
            if piece and overwrites and len(line) > _WIDEST_FRAME:
                lines.append(f"{line}\n")
            if piece:
                line, overwrites = piece if overwrites else line + piece, False
        elif piece.endswith("\n"):
            lines.append(line + piece[-2:])
            line, overwrites = "", False
        elif _TO_LINE_START.fullmatch(piece):
            overwrites = True
        elif piece == "\x08":
            line = line[:-1]
        elif piece == "\x1b[2K" or (overwrites and piece in ("\x1b[K", "\x1b[0K")):
            line = ""
        elif up := _UP.fullmatch(piece):
            del lines[-(int(up[1] or 1) or 1) :]
            line = ""
    return "".join(lines) + line


class PlainStream:
    """Applies `plain` to text that comes in pieces, holding back the end that may be redrawn."""

    def __init__(self) -> None:
        self._held = ""

    def add(self, text: str) -> str:
        self._held += text
        if len(self._held) < 2 * _HELD:
            return ""
        early = self._held[:-_HELD]
        cut = early.rfind("\n") + 1
        if not cut and (frame := early.rfind("\r")) > 0:  # One line, drawn again and again.
            drawn, self._held = self._held[:frame], self._held[frame:]
            return plain(f"{drawn}\r ")[:-1]  # What is left under a next frame.
        cut = cut or max(early.rfind("\x1b"), 0) or len(early)
        ready, self._held = self._held[:cut], self._held[cut:]
        return plain(ready)

    def flush(self) -> str:
        ready, self._held = self._held, ""
        return plain(ready)
