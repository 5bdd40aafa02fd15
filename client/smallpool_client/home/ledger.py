"""The record of all that has left this business."""

import json
import time
from dataclasses import dataclass
from typing import Any

from smallpool_shared.host.database import Database
from smallpool_shared.host.service import timestamp


@dataclass(frozen=True)
class Disclosure:
    """One query: answered with `bytes` masked bytes, or refused."""

    run: str
    step: int
    attempt: int
    purpose: str
    bytes: int
    roster: tuple[str, ...]
    refusal: str = ""


class Ledger:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, entry: Disclosure) -> None:
        """Sending the same bytes again discloses nothing more, and adds no entry."""
        names = json.dumps(entry.roster)
        with self._db.transaction():
            self._db.run("INSERT OR IGNORE INTO rosters (names) VALUES (?)", names)
            self._db.run(
                "INSERT OR IGNORE INTO disclosures "
                "SELECT NULL, ?, ?, ?, ?, ?, ?, id, ? FROM rosters WHERE names = ?",
                *(entry.run, entry.step, entry.attempt, time.time()),
                *(entry.purpose, entry.bytes, entry.refusal, names),
            )

    def entries(self, last: int = -1) -> list[dict[str, Any]]:
        """The `last` so many, or all; oldest first, ready for JSON."""
        rosters = {key: json.loads(names) for key, names in self._db.run("SELECT * FROM rosters")}
        rows = self._db.run(
            "SELECT at, run, step, attempt, purpose, bytes, roster, refusal FROM disclosures "
            "ORDER BY id DESC LIMIT ?",
            last,
        )
        return [
            {**row, "at": timestamp(row["at"]), "roster": rosters[row["roster"]]}
            for row in reversed(rows)
        ]

    def summary(self) -> dict[str, Any]:
        answered = "FROM disclosures WHERE refusal = ''"
        totals = self._db.run(
            "SELECT count(*) AS answers, count(DISTINCT run) AS runs, "
            f"coalesce(sum(bytes), 0) AS bytes {answered}"
        )
        purposes = self._db.run(
            f"SELECT purpose, count(*) AS answers, sum(bytes) AS bytes {answered} "
            "GROUP BY purpose ORDER BY min(id)"
        )
        return {
            **totals[0],
            "refusals": self._db.value("SELECT count(*) FROM disclosures WHERE refusal != ''"),
            "purposes": [dict(row) for row in purposes],
            "latest": next(iter(self.entries(last=1)), None),
        }
