"""Training runs: requests, progress, and the journal that lets one outlive a crash."""

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from smallpool_shared.host.database import Database

OFFLINE = "it was offline"
_KEPT = 200


@dataclass(frozen=True)
class RunRow:
    id: int
    cause: str
    state: str  # waiting, running, published or failed
    requested_at: float
    ended_at: float | None
    members: int
    step: int
    activity: str
    left_out: dict[str, str]  # the reason, by member
    error: str | None
    version: int | None

    @property
    def dropped(self) -> set[str]:
        """Those who began the run and did not finish it."""
        return {name for name, reason in self.left_out.items() if reason != OFFLINE}


class Runs:
    def __init__(self, database: Database) -> None:
        self._db = database

    def request(self, cause: str) -> int:
        """A new run, or the one that is already under way."""
        with self._db.transaction():
            if unfinished := self.unfinished():
                return unfinished.id
            sql = "INSERT INTO runs (cause, state, requested_at) VALUES (?, 'waiting', ?)"
            number = int(self._db.value(f"{sql} RETURNING id", cause, time.time()))
            self._db.run("DELETE FROM runs WHERE id <= ?", number - _KEPT)
            return number

    def get(self, run: int) -> RunRow:
        return self._select("WHERE id = ?", run)[0]

    def latest(self, count: int) -> list[RunRow]:
        return self._select("ORDER BY id DESC LIMIT ?", count)

    def unfinished(self) -> RunRow | None:
        return next(iter(self._select("WHERE ended_at IS NULL")), None)

    def describe(self, run: int, activity: str) -> None:
        self._db.run("UPDATE runs SET activity = ? WHERE id = ?", activity, run)

    def record(self, run: int, entry: bytes, members: int, step: int, activity: str) -> None:
        with self._db.transaction():
            self._db.run("INSERT INTO journal (run, entry) VALUES (?, ?)", run, entry)
            self._db.run(
                "UPDATE runs SET state = 'running', members = ?, step = ?, activity = ? "
                "WHERE id = ?",
                *(members, step, activity, run),
            )

    def leave_out(self, run: int, reasons: Mapping[str, str]) -> None:
        with self._db.transaction():
            merged = json.dumps(self.get(run).left_out | dict(reasons))
            self._db.run("UPDATE runs SET left_out = ? WHERE id = ?", merged, run)

    def journal(self, run: int) -> Iterator[bytes]:
        for (entry,) in self._db.run("SELECT id FROM journal WHERE run = ? ORDER BY id", run):
            yield self._db.value("SELECT entry FROM journal WHERE id = ?", entry)

    def end(self, run: int, *, version: int | None = None, error: str | None = None) -> None:
        """Totals are kept no longer than the run needs them."""
        with self._db.transaction():
            self._db.run("DELETE FROM journal WHERE run = ?", run)
            self._db.run(
                "UPDATE runs SET state = ?, ended_at = ?, activity = '', version = ?, error = ? "
                "WHERE id = ?",
                *("failed" if version is None else "published", time.time(), version, error, run),
            )

    def _select(self, clause: str, *values: object) -> list[RunRow]:
        rows = self._db.run(f"SELECT * FROM runs {clause}", *values)
        return [RunRow(**{**row, "left_out": json.loads(row["left_out"])}) for row in rows]
