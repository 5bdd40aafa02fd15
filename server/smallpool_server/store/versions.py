"""Numbered models, and which of them is published."""

import json
import time
from dataclasses import dataclass
from typing import Any

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.database import Database, Facts
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.privacy.policy import Guarantee
from smallpool_shared.wire.service_pb2 import Model

KEPT = 30


@dataclass(frozen=True)
class VersionRow:
    number: int
    published_at: float
    members: int
    rows: int
    warnings: list[str]
    guarantee: Guarantee | None


class Versions:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._facts = Facts(database)

    @property
    def current(self) -> int | None:
        number: int | None = self._facts.get("published")
        return number

    def all(self) -> list[VersionRow]:
        """Newest first."""
        rows = self._db.run(
            "SELECT number, published_at, members, rows, warnings, guarantee FROM versions "
            "ORDER BY number DESC"
        )
        return [_version(**row) for row in rows]

    def get(self, number: int | None) -> VersionRow | None:
        return next((row for row in self.all() if row.number == number), None)

    def message(self, number: int) -> Model:
        pooled = self._db.value("SELECT model FROM versions WHERE number = ?", min(number, 2**62))
        if pooled is None:
            raise SmallpoolError(
                f"There is no model version {number}. `smallpool coordinator status` lists them."
            )
        return Model(version=number, pooled=pooled)

    def model(self, number: int) -> PooledModel:
        return PooledModel.from_bytes(self.message(number).pooled)

    def publish(self, model: PooledModel) -> int:
        guarantee = model.settings.guarantee
        with self._db.transaction():
            number: int = self._db.value(
                "INSERT INTO versions (published_at, members, rows, warnings, model, guarantee) "
                "VALUES (?, ?, ?, ?, ?, ?) RETURNING number",
                *(time.time(), model.members, model.rows),
                *(json.dumps(model.warnings), model.to_bytes()),
                guarantee and guarantee.model_dump_json(),
            )
            self._facts.set(published=number)
            self._db.run("DELETE FROM versions WHERE number <= ?", number - KEPT)
            return number

    def roll_back(self, number: int | None = None) -> int:
        """Publish version `number` again; by default, the one before the current."""
        with self._db.transaction():
            if number is None:
                sql = "SELECT max(number) FROM versions WHERE number < ?"
                number = self._db.value(sql, self.current)
            if number is None:
                raise SmallpoolError("There is no earlier model version to go back to.")
            self.message(number)
            self._facts.set(published=number)
            return number


def _version(warnings: str, guarantee: str | None, **plain: Any) -> VersionRow:
    parsed = Guarantee.model_validate_json(guarantee) if guarantee else None
    return VersionRow(**plain, warnings=json.loads(warnings), guarantee=parsed)
