"""What lasts from one command to the next: the folder, variables and functions.

Each command gets a new shell, since the sandbox differs from one to the next. The shell first reads
a script that restores the state, and writes the state back as it exits.

Invariant: what a command set in the sandbox never reaches a process outside it, where a variable
such as `LD_PRELOAD` would be a way out. Values stay out of the journal, as they may be secrets.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from acp_server.core.messages import Data
from acp_server.core.patterns import lazy_pattern
from acp_server.core.text import first_few
from acp_server.features.shell.programs import ProgramLines
from acp_server.journal.journal import Journal

_LONGEST_REPORT = 4_000_000  # Bytes.
# Only text that expands to itself: a command can forge its report.
_DECLARED = lazy_pattern(
    r"""^declare -([-ilrtux]+) (\w+)=("(?:[^"\\$`]|\\.)*"|\$'(?:[^'\\]|\\.)*')$""", re.M | re.S
)
# CDPATH would send a later `cd` elsewhere than the rules assume.
_SHELLS_OWN = lazy_pattern(
    r"_|_acp\w*|BASH\w*|PWD|SHLVL|SHELLOPTS|LINENO|HISTCMD|OPTIND|S?RANDOM|SECONDS|EPOCH\w+|CDPATH"
)
_NO_FUNCTIONS = "shopt -u extglob\n"

# Under bubblewrap the shell is process 2, and /proc lists only this command's processes.
_FRAME = """\
unset _acp
_acp_others() {{
  if [ $$ = 2 ]; then set -- /proc/[0-9]*; [ $# -gt 2 ]; else jobs %% >/dev/null; fi
}}
_acp_leave() {{
  set +efuvx; unset GLOBIGNORE
  {{
    declare -p; printf '\\0'; declare -f; shopt -p extglob; printf '\\0'
    builtin pwd -P || echo "$PWD"; printf '\\0'
  }} >&{report}
  _acp_others || return
  echo $1 >&{signal}
  wait $!; set -- $?; wait
  while [ $$ = 2 ] && _acp_others; do command -p sleep 0.2; done
  exit $1
}}
{restore}
{{ printf '\\0'; declare -p; printf '\\0'; }} >&{report}
trap '{{ _acp_leave $?; }} 2>/dev/null' EXIT
[ -z "$_acp_gone" ] || exit 1
"""


class ShellPlace(Data, tag="shell_place"):
    """Journal record: the shell's folder, relative if inside, and the names of its variables."""

    folder: str = "."
    variables: tuple[str, ...] = ()


@dataclass
class _Definitions:
    variables: dict[str, str] = field(default_factory=dict)  # The line that sets or unsets each.
    functions: str = ""


class ShellReport(Data):
    """The state in which a command left its shell."""

    variables: dict[str, str]  # Only those that it changed.
    functions: str
    folder: Path


class Handover:
    """The two descriptors by which a command's shell gets its state and reports back."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._outlet, self._inlet = os.pipe()
        self.descriptors = (self._file.fileno(), self._inlet)

    def __enter__(self) -> "Handover":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        os.close(self._outlet)
        os.close(self._inlet)

    def wrap(self, command: str) -> str:
        """The command, led by the words that read the script. Its lines keep their numbers."""
        return f"IFS= read -rd '' -u {self._file.fileno()} _acp; eval \"$_acp\"; {command}"

    def give(self, restore: str) -> None:
        script = _FRAME.format(restore=restore, report=self._file.fileno(), signal=self._inlet)
        os.pwrite(self._file.fileno(), os.fsencode(script), 0)

    async def left_running(self) -> int:
        """Wait until the command is over but has left processes, and return its exit code."""
        await anyio.wait_readable(self._outlet)
        code = os.read(self._outlet, 8).strip()
        return int(code) if code.isdigit() else 0

    def report(self) -> ShellReport | None:
        """None if the shell wrote none: it was killed, or the command replaced its exit trap."""
        size = min(os.fstat(self._file.fileno()).st_size, _LONGEST_REPORT)
        parts = os.fsdecode(os.pread(self._file.fileno(), size, 0)).split("\0")
        if len(parts) != 6:
            return None
        before, after = _variables(parts[1]), _variables(parts[2])
        changed = {name: line for name, line in after.items() if before.get(name) != line}
        changed |= {name: f"unset {name}" for name in before.keys() - after.keys()}
        functions = re.sub(r"(?ms)^_acp_\w+ \(\) $.*?^\}\n", "", parts[3])
        functions = "" if functions == _NO_FUNCTIONS else functions
        return ShellReport(changed, functions, Path(parts[4].removesuffix("\n")))


class ShellState:
    """One session's shell, as the commands so far have left it."""

    def __init__(self, journal: Journal, root: Path) -> None:
        self._journal = journal
        self._root = root
        self._inside, self._outside = _Definitions(), _Definitions()

    @property
    def folder(self) -> Path:
        return self._root / self._place().folder

    def script(self, confined: bool, programs: ProgramLines) -> str:
        """The lines that restore the state."""
        known = self._inside if confined else self._outside
        lines = [programs.before, *known.variables.values(), programs.after]
        if known.functions:
            # Some parse only with extglob. In an `eval` of their own, none can break the rest.
            lines.append(f"shopt -s extglob; eval {shlex.quote(known.functions)}")
        if (folder := self._place().folder) != ".":
            # Relative, so that it also holds in a copy of the workspace.
            lines.insert(0, _enter(folder if os.path.isabs(folder) else f"./{folder}"))
        return "\n".join(lines)

    def missing(self, confined: bool) -> str:
        """A note on the variables that the model may expect, and this command does not get."""
        place = self._place()
        if lost := sorted(set(place.variables) - self._inside.variables.keys()):
            self._keep(place.folder)
            return f"[The agent was restarted, so these are no longer set: {first_few(lost, 8)}.]"
        inside, outside = self._inside.variables, self._outside.variables
        held_back = sorted(name for name in inside if inside[name] != outside.get(name))
        if confined or not (names := [name for name in held_back if name != "OLDPWD"]):
            return ""
        return f"[Set in the sandbox, and so not for this command: {first_few(names, 8)}.]"

    def take(self, report: ShellReport, confined: bool) -> None:
        for known in (self._inside,) if confined else (self._inside, self._outside):
            known.variables |= report.variables
            if known is not self._inside or confined or report.functions:
                known.functions = report.functions
        inside = report.folder.is_relative_to(self._root)
        folder = report.folder.relative_to(self._root) if inside else report.folder
        self._keep(str(folder) if str(folder).isprintable() else ".")

    def _place(self) -> ShellPlace:
        return self._journal.history.records.last(ShellPlace) or ShellPlace()

    def _keep(self, folder: str) -> None:
        place = ShellPlace(folder, tuple(sorted(self._inside.variables.keys() - {"OLDPWD"})))
        if place != self._place():
            self._journal.keep(place)


def _enter(folder: str) -> str:
    """Running the command in any other folder could, for one, delete the wrong files."""
    said = "So the command was not run. The shell is back in the workspace."
    leave = f"echo '{said}'; _acp_gone=1"
    return f"cd -- {shlex.quote(folder)} || {{ {leave}; }}"


def _variables(listing: str) -> Mapping[str, str]:
    return {
        name: f"{'export ' if 'x' in flags else ''}{name}={value}"
        for flags, name, value in _DECLARED.findall(listing)
        if not _SHELLS_OWN.fullmatch(name)
    }
