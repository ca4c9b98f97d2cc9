"""Finds mistyped keys in settings. They are no error: a newer release may share the file."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from msgspec import Struct


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that a word most resembles, whatever its letter case."""
    names = {name.lower(): name for name in known}
    found = difflib.get_close_matches(word.strip().lower()[:100], names, n=1, cutoff=cutoff)
    return names[found[0]] if found else None


def unknown_keys(table: Mapping[str, Any], kind: type[Struct], prefix: str = "") -> Iterator[str]:
    """Yield a warning for each key that `kind` lacks, in tables at any depth."""
    known = kind.__struct_encode_fields__
    for key, value in table.items():
        if key not in known:
            near = nearest(key, known)
            yield f"`{prefix}{key}` is not a setting." + (
                f" Did you mean `{near}`?" if near else ""
            )
        elif isinstance(value, dict):
            yield from _within(value, _hints(kind)[key], f"{prefix}{key}.")


def _within(table: dict[str, Any], hint: Any, prefix: str) -> Iterator[str]:
    if get_origin(hint) is dict:
        for name, value in table.items():
            if isinstance(value, dict):
                yield from _within(value, get_args(hint)[1], f"{prefix}{name}.")
        return
    for each in (hint, *get_args(hint)):
        if isinstance(each, type) and issubclass(each, Struct):
            yield from unknown_keys(table, each, prefix)


@cache
def _hints(kind: type[Struct]) -> dict[str, Any]:
    hints = get_type_hints(kind)
    names = zip(kind.__struct_encode_fields__, kind.__struct_fields__, strict=True)
    return {key: hints[name] for key, name in names}
