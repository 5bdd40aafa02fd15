"""What a member must not lose between two queries, as named byte strings."""

from collections.abc import Mapping
from typing import TypeVar

from smallpool_shared.wire.records import Record

R = TypeVar("R", bound=Record)


class State:
    """Records are parsed when first read, and turned into bytes only when `changes` is called."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self._items: dict[str, Record | bytes] = {k: v for k, v in stored.items() if v}
        self._changed: set[str] = set()

    def get(self, cls: type[R], prefix: str = "") -> R | None:
        name = prefix + cls.kind
        item = self._items.get(name)
        if isinstance(item, bytes):
            item = self._items[name] = cls.from_bytes(item)
        return item if isinstance(item, cls) else None

    def put(self, record: Record, prefix: str = "") -> None:
        name = prefix + record.kind
        if self._items.get(name) is not record:
            self._items[name] = record
            self._changed.add(name)

    def drop(self, prefix: str) -> None:
        for name in [name for name in self._items if name.startswith(prefix)]:
            del self._items[name]
            self._changed.add(name)

    def changes(self) -> dict[str, bytes]:
        """Since the last call. Empty bytes mean that the item is gone."""
        items = {name: self._items.get(name, b"") for name in self._changed}
        self._changed.clear()
        return {k: v if isinstance(v, bytes) else v.to_bytes() for k, v in items.items()}
