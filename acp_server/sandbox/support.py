"""Finds which sandbox works on this machine, what it leaves open, and how to get one if there is
none.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from acp_server.config.settings import Backend
from acp_server.core.messages import Data
from acp_server.processes.running import Launch
from acp_server.sandbox import bubblewrap, landlock, seatbelt, seccomp
from acp_server.sandbox.bounds import Bounds

CONFINE: dict[Backend, Callable[[Launch, Bounds], Launch]] = {
    "bubblewrap": bubblewrap.confine,
    "landlock": landlock.confine,
    "seatbelt": seatbelt.confine,
}
_INSTALL = "Install bubblewrap, as with `apt install bubblewrap` or `dnf install bubblewrap`."
_APPARMOR = (
    "Let bubblewrap make user namespaces: on Ubuntu, install `apparmor-profiles` and load "
    "`bwrap-userns-restrict` with `apparmor_parser`."
)
_NAMESPACES = (
    "Allow user namespaces (`sysctl user.max_user_namespaces`). In a container, its seccomp "
    "profile must allow them; if the container is your sandbox, use `full` mode."
)
_LANDLOCK_GAPS = (
    "`.git`, agents' settings and denied files inside the workspace are open to commands",
    "file names, permissions and times outside it are unprotected, as is /dev/shm",
    "there is no loopback, so tests that start a server must run outside",
)
_SEATBELT_GAPS = ("servers on this machine's loopback can be reached", "no limits apply")


class Support(Data):
    """The sandbox that works here, its gaps, and how to get a better one."""

    backend: Backend | None
    problem: str = ""  # Why the best sandbox is not the one in use.
    cure: str = ""
    gaps: tuple[str, ...] = ()  # What this one leaves open.

    def describe(self) -> str:
        head = f"The sandbox is {self.backend}" if self.backend else "There is no sandbox"
        head += f": {self.problem}." if self.problem else "."
        gaps = f"Under {self.backend}, {'; '.join(self.gaps)}." if self.gaps else ""
        return " ".join(filter(None, (head, gaps, self.cure)))


@cache
def sandbox_support(wanted: str = "auto") -> Support:
    """Find a working sandbox by trying a command in it, so the first call blocks.

    `wanted` is `sandbox.backend`.
    """
    if wanted == "none":
        return Support(None, 'the settings say `sandbox.backend = "none"`', "Remove that line.")
    if sys.platform == "darwin" or wanted == "seatbelt":
        problem = _try("seatbelt")
        if problem:
            return Support(None, problem, "Run acp-agent on macOS, outside any other sandbox.")
        return Support("seatbelt", gaps=_SEATBELT_GAPS)
    problem = cure = ""
    if wanted != "landlock":
        problem, cure = _bubblewrap_problem()
        if not problem:
            gaps = () if seccomp.has_filter() else ("system calls are not filtered on this CPU",)
            return Support("bubblewrap", gaps=gaps)
    if wanted != "bubblewrap":
        usable = landlock.abi() >= landlock.OLDEST_ABI and seccomp.has_filter()
        failure = _try("landlock") if usable else "Landlock needs Linux 6.2, with Landlock on"
        if not failure:
            return Support("landlock", problem, cure, _LANDLOCK_GAPS)
        problem = f"{problem}, and {failure}" if problem else failure
    return Support(None, problem, cure or _INSTALL)


def _bubblewrap_problem() -> tuple[str, str]:
    if not bubblewrap.program():
        return "bubblewrap is not installed", _INSTALL
    problem = _try("bubblewrap")
    return problem, _APPARMOR if "RTM_NEWADDR" in problem or "uid map" in problem else _NAMESPACES


def _try(backend: Backend) -> str:
    """Run a test command in the sandbox, and return what went wrong, if anything."""
    try:
        with tempfile.TemporaryDirectory() as temp, tempfile.TemporaryFile() as file:
            trial = Launch(("/bin/sh", "-c", ":"), Path("/"), {"PATH": os.defpath})
            launch = CONFINE[backend](trial, Bounds(Path(temp)))
            file.write(b"".join(launch.files.values()))  # Each backend has one at most.
            file.seek(0)
            argv = [str(file.fileno()) if word in launch.files else word for word in launch.argv]
            done = subprocess.run(
                argv, input=b"", capture_output=True, pass_fds=[file.fileno()], timeout=30
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{backend} cannot run ({error})"
    said = done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}"
    return f"{backend} cannot run ({said.splitlines()[-1]})" if done.returncode else ""
