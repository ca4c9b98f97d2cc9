"""Builds the seccomp filter, which blocks the risky system calls that namespaces and Landlock
allow.

It is assembled here because libseccomp is often not installed, and the program is a flat list.
"""

import errno
import platform
import struct
from functools import cache

AF_UNIX, AF_INET, AF_INET6, AF_NETLINK = 1, 2, 10, 16

_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # Column, audit number.
_SOCKET, _SOCKETPAIR, _IOCTL = (41, 198), (53, 199), (16, 29)
_REFUSED = {
    "add_key": (248, 217),  # The kernel's key store belongs to the user, not to a namespace.
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "io_uring_setup": (425, 425),  # It could open sockets behind this filter's back.
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "open_by_handle_at": (304, 265),
}
_TYPING_ON_A_TERMINAL = (0x5412, 0x541C)  # TIOCSTI, TIOCLINUX
_X32 = 0x40000000
_SOCK_STREAM, _SOCK_SEQPACKET = 1, 5

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24

Instruction = tuple[int, int, int, int]  # Code, skip if true, skip if false, value.
_ALLOW: Instruction = (_RETURN, 0, 0, 0x7FFF0000)
_REFUSE: Instruction = (_RETURN, 0, 0, 0x00050000 | errno.EPERM)


def has_filter() -> bool:
    return platform.machine() in _ARCHITECTURES


@cache
def program(families: tuple[int, ...]) -> bytes:
    """Build the filter. It allows sockets of these families only."""
    column, architecture = _ARCHITECTURES[platform.machine()]
    code = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), _REFUSE]
    code += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), _REFUSE]
    for numbers in _REFUSED.values():
        code += _when(numbers[column], [_REFUSE])
    code += _when(_SOCKET[column], [_load(_FIRST_ARGUMENT), *_among(families, _ALLOW), _REFUSE])
    if AF_UNIX not in families:  # One end of a datagram pair could still send to any address.
        connected = _among((_SOCK_STREAM, _SOCK_SEQPACKET), _ALLOW)
        kind = [_load(_SECOND_ARGUMENT), (_AND, 0, 0, 0xF)]
        code += _when(_SOCKETPAIR[column], [*kind, *connected, _REFUSE])
    typing = _among(_TYPING_ON_A_TERMINAL, _REFUSE)
    code += _when(_IOCTL[column], [_load(_SECOND_ARGUMENT), *typing, _ALLOW])
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*code, _ALLOW])


def _load(offset: int) -> Instruction:
    return (_LOAD, 0, 0, offset)


def _when(value: int, then: list[Instruction]) -> list[Instruction]:
    return [(_IF_EQUAL, 0, len(then), value), *then]


def _among(values: tuple[int, ...], then: Instruction) -> list[Instruction]:
    return [instruction for value in values for instruction in _when(value, [then])]
