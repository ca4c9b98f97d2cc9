"""A network namespace that a session's commands share, so that one can reach another's server."""

import os
import socket
import subprocess
import sys
from contextlib import suppress

from acp_server.processes.running import find_program
from acp_server.sandbox import bubblewrap

_SPARE = 8  # Sockets fetched at once.
# A socket stays in the namespace where it was made, whoever then binds or connects it.
_SEND_SOCKETS = f"""import _socket as s, _struct
made = [s.socket() for _ in range({_SPARE})]
numbers = _struct.pack("{_SPARE}i", *(each.fileno() for each in made))
s.socket(fileno=0).sendmsg([b"."], [(s.SOL_SOCKET, s.SCM_RIGHTS, numbers)])"""


class Loopback:
    """A shared network namespace. Open descriptors keep it alive, so no process has to."""

    def __init__(self) -> None:
        self.entry: tuple[str, ...] = ()  # Put before a program, starts it there.
        self._handles: list[int] = []
        self._spare: list[int] = []

    def socket(self) -> socket.socket | None:
        """A new TCP socket in the namespace, which is created if need be. This blocks.

        If that fails, `entry` stays empty and each command gets its own loopback.
        """
        nsenter, bwrap = find_program("nsenter"), bubblewrap.program()
        if nsenter and bwrap and not self._spare:
            start = [bwrap, "--ro-bind", "/", "/"]
            with suppress(OSError, ValueError, subprocess.SubprocessError):
                entry = self.entry or (nsenter, "--preserve-credentials", *self._make(start))
                self._spare = _sockets_made_by([*entry, *start])
                self.entry = entry
        return socket.socket(fileno=self._spare.pop()) if self._spare else None

    def close(self) -> None:
        self.entry = ()
        for held in (self._handles, self._spare):
            while held:
                os.close(held.pop())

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


def _sockets_made_by(start: list[str]) -> list[int]:
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            argv = [*start, sys.executable, "-I", "-S", "-c", _SEND_SOCKETS]
            subprocess.run(argv, stdin=theirs.fileno(), capture_output=True, check=True, timeout=30)
        return socket.recv_fds(ours, 1, _SPARE, socket.MSG_CMSG_CLOEXEC)[1]
