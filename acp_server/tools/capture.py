"""A call's output, kept within bounds: head and tail for the model, the rest in a file."""

from pathlib import Path

from acp_server.core.terminal_text import PlainStream

FILE_LIMIT = 8_000_000  # Characters kept in the file; small enough for `read_file`.


class Capture:
    """Collects a call's output, using only a few times `room` of memory however much is added."""

    def __init__(self, room: int, file: Path) -> None:
        self.room = room
        self._file = file
        self._head = ""
        self._tail = ""
        self._size = 0
        self._saved = 0
        self._unsaveable = ""
        self._screen = PlainStream()

    def add(self, text: str) -> None:
        """Add what a program wrote, without its colours and the frames that it drew over."""
        self._keep(self._screen.add(text))

    def _keep(self, text: str) -> None:
        self._size += len(text)
        if self._size > self.room:
            # Until the first overflow, the head is all that came before.
            self._save(text if self._saved else self._head + text)
        self._head += text[: self.room - len(self._head)]
        self._tail = (self._tail + text[-self.room :])[-self.room :]

    def add_line(self, text: str) -> None:
        self._keep(self._screen.flush())
        if text:
            self._keep(text if self._tail[-1:] in ("", "\n") else "\n" + text)

    def text(self) -> str:
        self._keep(self._screen.flush())
        if self._size <= self.room:
            return self._head
        # Errors and summaries come last, so the tail gets the larger share.
        head = _whole_lines_from_start(self._head[: self.room * 2 // 5])
        tail = _whole_lines_from_end(self._tail[-self.room * 3 // 5 :])
        left_out = self._size - len(head) - len(tail)
        return f"{head}\n[{left_out:,} characters left out. {self._whereabouts()}]\n{tail}"

    def _whereabouts(self) -> str:
        if self._unsaveable:
            return f"They could not be saved: {self._unsaveable}."
        kept = "The whole output is" if self._saved == self._size else "Its start is"
        return f"{kept} in {self._file}: use grep or read_file."

    def _save(self, text: str) -> None:
        text = text[: FILE_LIMIT - self._saved]
        if not text or self._unsaveable:
            return
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open("ab" if self._saved else "wb") as file:
                # A NUL would make the tools take the file for a binary one.
                file.write(text.replace("\0", "\ufffd").encode(errors="replace"))
            self._saved += len(text)
        except OSError as error:
            self._unsaveable = error.strerror or str(error)


def _whole_lines_from_start(text: str) -> str:
    cut = text.rfind("\n")
    return text[:cut] if cut > len(text) // 2 else text


def _whole_lines_from_end(text: str) -> str:
    cut = text.find("\n")
    return text[cut + 1 :] if cut < len(text) // 2 else text
