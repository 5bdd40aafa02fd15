"""Invites and members."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.database import Database

_ASK_AGAIN = "Ask the network's operator for a new one."


class NotAllowed(SmallpoolError):
    """The caller's invite or membership does not hold."""


@dataclass(frozen=True)
class MemberRow:
    name: str
    key_id: str
    state: str
    joined_at: float
    is_new: bool  # not yet asked in a run that was published
    seen_at: float | None
    online: bool
    model_version: int | None
    ready: bool
    new_rows: bool


class Sighting(NamedTuple):
    model_version: int | None
    ready: bool
    new_rows: bool


class Members:
    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> list[MemberRow]:
        return [MemberRow(**row) for row in self._db.run("SELECT * FROM members ORDER BY name")]

    def active_keys(self) -> dict[str, str]:
        return self._db.pairs("SELECT name, key_id FROM members WHERE state = 'active'")

    def open_invites(self) -> dict[str, float]:
        """When each expires, by name."""
        sql = "SELECT name, expires_at FROM invites WHERE used_by IS NULL AND expires_at > ?"
        return self._db.pairs(sql, time.time())

    def add_invite(self, ticket_id: str, name: str, expires_at: float) -> None:
        """It takes the place of any earlier invite for that name."""
        with self._db.transaction():
            for member in _alike(name, self.active_keys()):
                raise SmallpoolError(
                    f"'{member}' is already a member. Choose another name, or, to move it to a new "
                    "computer, revoke it and invite it again."
                )
            for invited in (name, *_alike(name, self.open_invites())):
                self._db.run("DELETE FROM invites WHERE name = ?", invited)
            self._db.run("INSERT INTO invites VALUES (?, ?, ?, NULL)", ticket_id, name, expires_at)

    def invited_name(self, ticket_id: str, key_id: str) -> str:
        """An invite stays good for the key that used it, in case the first reply was lost."""
        rows = self._db.run("SELECT * FROM invites WHERE ticket_id = ?", ticket_id)
        if not rows:
            raise NotAllowed(f"This invite was withdrawn or replaced. {_ASK_AGAIN}")
        if rows[0]["used_by"] not in (None, key_id):
            raise NotAllowed(f"This invite has already been used. {_ASK_AGAIN}")
        if rows[0]["used_by"] is None and rows[0]["expires_at"] < time.time():
            raise NotAllowed(f"This invite has expired. {_ASK_AGAIN}")
        return str(rows[0]["name"])

    def admit(self, ticket_id: str, key_id: str) -> str:
        with self._db.transaction():
            name = self.invited_name(ticket_id, key_id)
            if self._db.value("SELECT name FROM members WHERE key_id = ?", key_id) is not None:
                if self.name_of(key_id) != name:
                    raise NotAllowed("This key already belongs to another member.")
                return name
            self._db.run("UPDATE invites SET used_by = ? WHERE ticket_id = ?", key_id, ticket_id)
            self._db.run(
                "REPLACE INTO members (name, key_id, state, joined_at) VALUES (?, ?, 'active', ?)",
                *(name, key_id, time.time()),
            )
            return name

    def name_of(self, key_id: str) -> str:
        sql = "SELECT name FROM members WHERE key_id = ? AND state = 'active'"
        name: str | None = self._db.value(sql, key_id)
        if name is None:
            raise NotAllowed(
                "This business is no longer a member: it left or was revoked. To come back, ask "
                "the network's operator for a new invite."
            )
        return name

    def remove(self, name: str, state: Literal["revoked", "left"]) -> None:
        with self._db.transaction():
            invited = self._db.run("DELETE FROM invites WHERE name = ? RETURNING 1", name)
            sql = "UPDATE members SET state = ?, online = 0 WHERE name = ? RETURNING 1"
            if not self._db.run(sql, state, name) and not invited:
                raise SmallpoolError(
                    f"No member or invite is named '{name}'. `smallpool coordinator status` "
                    "lists them."
                )

    def record_online(self, online: dict[str, Sighting]) -> None:
        with self._db.transaction():
            self._db.run("UPDATE members SET online = 0, seen_at = ? WHERE online", time.time())
            self._db.run_many(
                "UPDATE members SET online = 1, seen_at = ?, "
                "model_version = coalesce(?, model_version), ready = ?, new_rows = ? "
                "WHERE name = ? AND state = 'active'",
                [(time.time(), *sighting, name) for name, sighting in online.items()],
            )

    def mark_asked(self, names: tuple[str, ...]) -> None:
        self._db.run_many("UPDATE members SET is_new = 0 WHERE name = ?", zip(names))


def _alike(name: str, names: Iterable[str]) -> list[str]:
    """A name typed again in other letter case means the same business."""
    return [other for other in names if other.casefold() == name.casefold()]
