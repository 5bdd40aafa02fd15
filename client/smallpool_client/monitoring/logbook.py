"""The monitor's database. It is apart from the client's, so that logging never holds up a run."""

from pathlib import Path
from typing import ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from smallpool_client.monitoring.database import FILE_NAME, FORMAT
from smallpool_client.monitoring.predictions import PredictionLog
from smallpool_client.monitoring.row_store import RowStore
from smallpool_client.monitoring.tables import Known, Outcomes
from smallpool_shared.arrays import Words
from smallpool_shared.host.database import Database, Facts
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.wire.records import Record

R = TypeVar("R", bound=Record)


class InUse(Record):
    """The model in use, and a sample of the rows that it learned from."""

    kind: ClassVar[str] = "model in use"

    number: int
    layout: Schema
    alpha: float
    training: Rows


class Logbook:
    """Usable from any thread or process. It needs NumPy, but not pandas or SciPy."""

    def __init__(self, home: Path) -> None:
        self.database = Database(home / FILE_NAME, FORMAT)
        self.facts = Facts(self.database)
        self.predictions = PredictionLog(self.database)
        self.known = RowStore(self.database, "known", Known)
        self.outcomes = RowStore(self.database, "outcomes", Outcomes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def get(self, cls: type[R]) -> R | None:
        stored = self.facts.get(cls.kind)
        return None if stored is None else cls.from_bytes(stored)

    def put(self, record: Record) -> None:
        self.facts.set(**{record.kind: record.to_bytes()})

    def mark_changed(self) -> None:
        """Tells the daemon to look at the alerts again."""
        self.facts.set(changed=1)

    def forget(self, keys: Words) -> NDArray[np.bool_]:
        """
        Erases these customers from the disk, with any model that was adapted to them. Returns
        which of them were here.
        """
        with self.database.transaction():
            index, known, outcomes = (
                self.predictions.index(),
                self.known.read(),
                self.outcomes.read(),
            )
            # A row that was scored without its identifier has its contents for a key.
            tables = (index, known, outcomes)
            rows = [table.contents[np.isin(table.keys, keys)] for table in tables]
            held = np.isin(keys, np.concatenate([table.keys for table in tables]))
            self.predictions.drop(index, np.isin(index.keys, np.concatenate([keys, *rows])))
            self.outcomes.replace(outcomes, outcomes.without(np.isin(outcomes.keys, keys)))
            if (is_gone := np.isin(known.keys, keys)).any():
                self.known.replace(known, known.take(~is_gone))
                self.database.run("DELETE FROM models")
            if in_use := self.get(InUse):
                training = in_use.training.take(~np.isin(in_use.training.keys, keys))
                self.put(in_use.model_copy(update={"training": training}))
            self.mark_changed()
        self.database.scrub()
        return held
