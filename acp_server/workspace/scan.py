"""A stand-in for ripgrep: `scan.py PATTERN CASE CONTEXT MOST FILE...`.

It prints `FILE NUL LINE:COLUMN:TEXT` for a match, and `FILE NUL LINE-TEXT` for a line near one.
It is a script because a regular expression can run for ever, and only a process can be stopped.
It imports only the standard library, so that it starts fast.
"""

import os
import re
import sys
from collections import deque
from contextlib import suppress


def _scan(pattern: re.Pattern[str], context: int, most: int, name: str) -> None:
    before: deque[str] = deque(maxlen=context)
    after = 0
    with open(name, encoding="utf-8-sig", errors="replace", newline="\n") as file:
        for number, ended in enumerate(file, 1):
            if found := pattern.search(line := ended.rstrip("\r\n")):
                column = len(line[: found.start()].encode()) + 1
                _print(name, *before, f"{number}:{column}:{line}")
                before.clear()
                after, most = context, most - 1
                if not most:
                    return
            elif after:
                _print(name, f"{number}-{line}")
                after -= 1
            elif context:
                before.append(f"{number}-{line}")


def _print(name: str, *records: str) -> None:
    for record in records:
        sys.stdout.buffer.write(os.fsencode(name) + f"\0{record}\n".encode())


if __name__ == "__main__":
    compiled = re.compile(sys.argv[1], re.IGNORECASE if sys.argv[2] == "any" else 0)
    for file_name in sys.argv[5:]:
        with suppress(OSError):
            _scan(compiled, int(sys.argv[3]), int(sys.argv[4]), file_name)
