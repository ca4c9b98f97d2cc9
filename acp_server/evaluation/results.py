"""Stores a measurement's results in its folder. `results.jsonl` is a public format.

Invariant: a row is appended last, after its transcript and diff, so a run that has a row is whole.
A kill can cut short only the last line, which is then dropped.
"""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct, field

from acp_server.core.errors import UsageError
from acp_server.core.messages import Data
from acp_server.evaluation.tasks import Tier

Outcome = Literal[
    "passed",
    "failed",
    "broke_tests",
    "no_changes",
    "truncated",
    "empty",
    "degenerate",
    "needs_approval",
    "timeout",
    "error",
]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
FINISHED = OUTCOMES[:4]  # The run came to its own end.


class Limits(Struct, frozen=True):
    """The limits of one run. Null means that a limit is not known, or is left to the server."""

    seconds: float
    steps: int
    samples: int
    max_output: int | None = None
    context_window: int | None = None


class RunUsage(Struct, frozen=True):
    """The requests and tokens that a run used, as the model's server counted them.

    `reading` and `writing` are pairs of tokens and seconds, from which the speeds are computed.
    """

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    reading: tuple[int, float] = (0, 0)
    writing: tuple[int, float] = (0, 0)


class Row(Struct, frozen=True, kw_only=True):
    """The result of one run. `outcome` is the grader's, and `verdict` the agent's own, if any."""

    version: Literal[1] = 1
    task: str
    tier: Tier
    outcome: Outcome
    reason: str
    subject: str
    repeat: int = 1
    run: Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]  # Its folder under `runs`.
    task_digest: str = ""
    conditions: str = ""  # A digest of the subject and the limits that were asked for.
    agent: str = ""
    model: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    limits: Limits
    sampling: dict[str, Any] = field(default_factory=dict)  # As sent; the rest is the server's.
    verdict: str | None = None
    changed: tuple[str, ...] = ()
    prompt_fits: bool = True
    tools_dropped: bool = False  # The agent sent tools, and the server takes none for the model.
    seconds: float = 0
    spent: RunUsage = RunUsage()


class TranscriptEntry(Data):
    """One message, call or log excerpt in a run's transcript."""

    kind: Literal["prompt", "agent", "thought", "tool", "permission", "model", "log"]
    text: str


class RunResult(Data):
    """All that is kept of one run: its row, its transcript and the diff of its changes."""

    row: Row
    transcript: tuple[TranscriptEntry, ...] = ()
    diff: str = ""


class Transcript(Data):
    """The content of a run's `transcript.json`."""

    version: Literal[1]
    entries: tuple[TranscriptEntry, ...]


class ResultStore:
    """Reads and writes a measurement's --out folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._rows = folder / "results.jsonl"
        self._veto = folder / "controls-failed.txt"

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            file = self._rows.open("ab")
        except OSError as error:
            raise UsageError(f"Cannot write in {self.folder}: {error.strerror}.") from error
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(
                    f"Another measurement is writing in {self.folder}. "
                    "Wait for it, or choose another --out."
                ) from None
            file.truncate(self._rows.read_bytes().rfind(b"\n") + 1)
            yield

    def rows(self) -> list[Row]:
        try:
            lines = self._rows.read_bytes().split(b"\n")[:-1]
        except OSError as error:
            raise UsageError(f"{self._rows}: {error.strerror}.") from error
        rows = []
        for number, line in enumerate(lines, 1):
            try:
                rows += [msgspec.json.decode(line, type=Row)] if line.strip() else []
            except (msgspec.MsgspecError, ValueError) as error:
                raise UsageError(f"{self._rows}, line {number}: {error}") from error
        return rows

    def add(self, result: RunResult) -> None:
        folder = self.folder / "runs" / result.row.run
        folder.mkdir(parents=True, exist_ok=True)
        transcript = msgspec.json.encode(Transcript(1, result.transcript))
        (folder / "transcript.json").write_bytes(msgspec.json.format(transcript))
        (folder / "changes.diff").write_bytes(result.diff.encode())
        with self._rows.open("ab") as file:
            file.write(msgspec.json.encode(result.row) + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def result(self, row: Row) -> RunResult:
        folder = self.folder / "runs" / row.run
        try:
            stored = msgspec.json.decode((folder / "transcript.json").read_bytes(), type=Transcript)
            changes = (folder / "changes.diff").read_bytes().decode(errors="replace")
        except (OSError, msgspec.MsgspecError) as error:
            return RunResult(
                row, (TranscriptEntry("log", f"The transcript cannot be read: {error}"),)
            )
        return RunResult(row, stored.entries, changes)

    def vetoes(self) -> dict[str, str]:
        """Returns the tasks whose latest controls failed, each with its problem."""
        lines = self._veto.read_text().splitlines() if self._veto.exists() else []
        return {line.partition(": ")[0]: line.partition(": ")[2] for line in lines}

    def note_controls(self, problems: dict[str, str]) -> None:
        """Records each task's problem with its controls. An empty text means that it passed."""
        known = self.vetoes() | problems
        lines = [f"{task}: {' '.join(why.split())}\n" for task, why in known.items() if why]
        if lines:
            self._veto.write_text("".join(lines))
        else:
            self._veto.unlink(missing_ok=True)


def short_hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:8]
