"""A network namespace that several commands share, so that one can reach another's server."""

import os
import shutil
import subprocess
from contextlib import suppress

from acp_server.sandbox import bubblewrap


class Loopback:
    """A shared network namespace. Open descriptors keep it alive, so no process has to."""

    def __init__(self) -> None:
        self.entry: tuple[str, ...] = ()  # Put before a program, starts it there.
        self._handles: list[int] = []

    def open(self) -> None:
        """Create the namespace; this blocks.

        If it fails, `entry` stays empty and each command gets its own loopback.
        """
        nsenter, bwrap = shutil.which("nsenter", path=os.defpath), bubblewrap.program()
        if self.entry or not (nsenter and bwrap):
            return
        start = [bwrap, "--ro-bind", "/", "/"]
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            entry = (nsenter, "--preserve-credentials", *self._make(start))
            subprocess.run([*entry, *start, "true"], input=b"", capture_output=True, check=True)
            self.entry = entry
            return
        self.close()

    def close(self) -> None:
        self.entry = ()
        while self._handles:
            os.close(self._handles.pop())

    def _make(self, start: list[str]) -> list[str]:
        maker = [*start, "--unshare-net", "/bin/sh", "-c", "echo $$; read _"]
        pipe, options = subprocess.PIPE, []
        with subprocess.Popen(maker, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
            assert process.stdout
            pid = int(process.stdout.readline())
            for kind in ("user", "net"):
                theirs = f"/proc/{pid}/ns/{kind}"
                if kind == "net" or not os.path.samefile(theirs, "/proc/self/ns/user"):
                    self._handles.append(os.open(theirs, os.O_RDONLY))
                    options.append(f"--{kind}=/proc/{os.getpid()}/fd/{self._handles[-1]}")
        return options
