"""Regular expressions that are compiled when they are first used.

Compiling all of ours would add about 50 ms to every start, and most sessions use only a few.
"""

import re
from typing import Any, cast


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, for a module's constants. Use its methods: `re`'s functions refuse it."""
    return cast(re.Pattern[str], _Uncompiled(source, flags))


class _Uncompiled:
    def __init__(self, source: str, flags: int) -> None:
        self._given = source, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(*self._given), name)
        setattr(self, name, value)  # So that the next use does not come here.
        return value
