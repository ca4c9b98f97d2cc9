"""Features' own state, as typed values. A value's tag is its kind in the journal."""

from collections import defaultdict
from typing import Any, TypeVar

import msgspec

from acp_server.core.messages import Data
from acp_server.journal.entries import Record

Kept = TypeVar("Kept", bound=Data)


def as_record(value: Data, lasting: bool = False) -> Record:
    return Record(_kind(type(value)), msgspec.to_builtins(value), lasting)


class Records:
    """The values that features have stored in the journal, looked up by type."""

    def __init__(self) -> None:
        self._by_kind: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def add(self, record: Record) -> None:
        self._by_kind[record.kind].append(record.data)

    def all(self, kind: type[Kept]) -> list[Kept]:
        return [msgspec.convert(data, kind) for data in self._by_kind[_kind(kind)]]

    def last(self, kind: type[Kept]) -> Kept | None:
        found = self._by_kind[_kind(kind)]
        return msgspec.convert(found[-1], kind) if found else None


def _kind(kind: type[Data]) -> str:
    tag = kind.__struct_config__.tag
    assert isinstance(tag, str), f"{kind.__name__} needs a tag to be stored"
    return tag
