"""The prompts that were typed in a workspace, for the Up key and the search."""

import json
import os
from contextlib import suppress
from pathlib import Path

from acp_server.config import paths
from acp_server.config.grants import project_id

VERSION = 1
RECALLED = 500


class PromptHistory:
    """Stores each prompt as a JSON line. It is only a convenience, so file errors are ignored."""

    def __init__(self, cwd: Path) -> None:
        self._file = paths.state_dir() / "prompts" / f"{project_id(cwd)}.jsonl"
        self._prompts: list[str] = []
        with suppress(OSError):
            for line in self._file.read_bytes().splitlines()[-RECALLED:]:
                with suppress(ValueError, LookupError, TypeError):
                    self._prompts.append(str(json.loads(line)["text"]))
        self._place = len(self._prompts)
        self._typed: dict[int, str] = {}  # What the box held when each place was left.

    def add(self, text: str) -> None:
        """Store a prompt, after the draft and the edits that were left on the way to it."""
        stored = [*self._prompts, ""]
        for place, typed in self._typed.items():
            if place != self._place and typed.strip() and typed != stored[place]:
                self._store(typed)
        self._store(text)
        self._place, self._typed = len(self._prompts), {}

    def _store(self, text: str) -> None:
        if self._prompts[-1:] != [text]:
            self._prompts.append(text)
            with suppress(OSError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                with open(self._file, "a", opener=lambda p, how: os.open(p, how, 0o600)) as file:
                    print(json.dumps({"version": VERSION, "text": text}), file=file)

    def latest_first(self) -> list[str]:
        return list(dict.fromkeys(reversed(self._prompts)))

    def step(self, by: int, shown: str) -> str | None:
        """Move to an earlier or later prompt. After the latest comes the unsent draft."""
        self._typed[self._place] = shown
        if not 0 <= self._place + by <= len(self._prompts):
            return None
        self._place += by
        return self._typed.get(self._place, [*self._prompts, ""][self._place])
