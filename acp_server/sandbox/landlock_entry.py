"""A script that confines itself with Landlock and seccomp, then executes the command.

It imports little, and only from the standard library, since it starts for every command.
"""

import ctypes
import marshal
import os
import stat
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_TRUNCATE, _IOCTL_DEV, _RESOLVE_UNIX = 1 << 14, 1 << 15, 1 << 16
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV | _RESOLVE_UNIX
_SET_SECCOMP, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 22, 36, 38
_SIGPIPE, _SIGXFSZ = 13, 25


def abi() -> int:
    """The kernel's version of Landlock, or 0."""
    try:
        return _call("syscall", _CREATE_RULESET, 0, 0, 1)
    except OSError:
        return 0


def _call(function: str, *arguments: int | bytes) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _restrict(readable: list[str], writable: list[str]) -> None:
    version = abi()
    everything = (1 << (17 if version >= 9 else 16 if version >= 5 else 15)) - 1
    scopes = 3 if version >= 6 else 0  # Abstract sockets and signals stay within the sandbox.
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("QQQ", everything, 0, scopes), 24, 0)
    _grant(ruleset, "/", _READ_DIR)
    for path in readable:
        _grant(ruleset, path, _EXECUTE | _READ_FILE)
    for path in writable:
        _grant(ruleset, path, everything)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _grant(ruleset: int, path: str, access: int) -> None:
    try:
        handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)  # A link may lead to what is hidden.
    except OSError:
        return
    mode = os.fstat(handle).st_mode
    if not stat.S_ISLNK(mode):
        access &= -1 if stat.S_ISDIR(mode) else _OF_A_FILE
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", access, handle), 0)
    os.close(handle)


def _enter(plan: int, argv: list[str]) -> None:
    with open(plan, "rb") as file:
        readable, writable, code = marshal.load(file)
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Orphans still count towards the limits.
    _restrict(readable, writable)
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))  # Root keeps no capability.
    program = ctypes.create_string_buffer(code)
    _call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(code) // 8, ctypes.addressof(program)))
    for number in (_SIGPIPE, _SIGXFSZ):  # Python ignores them, which the command would inherit.
        ctypes.CDLL(None).signal(number, None)
    os.execvp(argv[0], argv)


if __name__ == "__main__":
    try:
        _enter(int(sys.argv[1]), sys.argv[2:])
    except OSError as error:
        sys.exit(f"landlock: {error}")
