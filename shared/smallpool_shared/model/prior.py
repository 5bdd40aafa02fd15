"""What public data says before the network has seen a row."""

from typing import ClassVar

from smallpool_shared.wire.records import Record


class Prior(Record):
    kind: ClassVar[str] = "prior"
