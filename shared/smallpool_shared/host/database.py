"""SQLite with a schema version, migrations, and errors in plain words."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from smallpool_shared.errors import SmallpoolError

T = TypeVar("T")

_WAIT_SECONDS = 60


class StorageError(SmallpoolError):
    """The database cannot be read or written. Whatever was committed is still there."""


@dataclass(frozen=True)
class DatabaseFormat:
    """
    One kind of database. Its version is the number of `migrations`: append, never edit. A step of
    a migration is SQL, or a function for what SQL cannot do.
    """

    name: str
    application_id: int
    migrations: Sequence[Sequence[str | Callable[["Database"], None]]]
    if_damaged: str  # the remedy, for a person


class Database:
    """Safe to share between threads. Commits are durable, and deleted bytes are overwritten."""

    def __init__(self, path: Path, format: DatabaseFormat) -> None:
        self.path = path
        self._format = format
        self._lock = threading.RLock()
        with self._explained():
            # SQLite gives its journal files the same mode.
            create_private(path)
            self._connection = sqlite3.connect(
                path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. A transaction inside another joins it."""
        with self._lock, self._explained():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def run(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._lock, self._explained():
            return self._connection.execute(sql, values).fetchall()

    def collect(self, build: Callable[[Iterable[Any]], T], sql: str, *values: object) -> T:
        """For many rows: `build` takes them as plain tuples, one at a time."""
        with self._lock, self._explained(), closing(self._connection.cursor()) as cursor:
            cursor.row_factory = None
            return build(cursor.execute(sql, values))

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            self._connection.executemany(sql, rows)

    def pairs(self, sql: str, *values: object) -> dict[Any, Any]:
        """The second column, by the first."""
        return {row[0]: row[1] for row in self.run(sql, *values)}

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(sql, *values)
        return rows[0][0] if rows else None

    def check(self) -> None:
        """Read every page, so that damage shows now and not in the middle of a run."""
        if self.value("PRAGMA quick_check(1)") != "ok":
            raise self.damaged()

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds older copies of deleted pages."""
        if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise StorageError(f"Another program is reading {self.path}. Close it and try again.")

    def copy_to(self, path: Path) -> None:
        """A consistent copy, even while others write."""
        with self._lock, self._explained(path):
            create_private(path)
            with closing(sqlite3.connect(path)) as copy:
                self._connection.backup(copy)

    def _prepare(self) -> None:
        latest = len(self._format.migrations)
        version = self._version()
        self._use_write_ahead_log()
        # On macOS, only fullfsync gets a commit past the drive's cache.
        for pragma in ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
            self.run(f"PRAGMA {pragma}")
        if version == latest:
            return
        with self.transaction():
            # Read again: another process may have migrated it while we waited.
            for migration in self._format.migrations[self._version() :]:
                for step in migration:
                    if isinstance(step, str):
                        self.run(step)
                    else:
                        step(self)
            self.run(f"PRAGMA application_id = {self._format.application_id}")
            self.run(f"PRAGMA user_version = {latest}")

    def _use_write_ahead_log(self) -> None:
        """Here SQLite does not wait for another writer, as when two programs make one file."""
        give_up = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                is_busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                if not is_busy or time.monotonic() > give_up:
                    raise
                time.sleep(0.01)

    def _version(self) -> int:
        version, application, tables = self.run(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_user_version, pragma_application_id"
        )[0]
        if tables and application != self._format.application_id:
            raise StorageError(f"{self.path} is not a smallpool {self._format.name} database.")
        if version > len(self._format.migrations):
            raise StorageError(
                f"{self.path} is from a newer smallpool (format {version}). Upgrade this one."
            )
        return int(version)

    def damaged(self) -> StorageError:
        return StorageError(
            f"{self.path} is damaged, and was left as it is. {self._format.if_damaged}"
        )

    @contextmanager
    def _explained(self, path: Path | None = None) -> Iterator[None]:
        path = path or self.path
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self.damaged() from None
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise StorageError(
                    f"Cannot write {path}: the disk is full or failing. Nothing that was stored "
                    "is lost. Free some space and try again."
                ) from None
            raise StorageError(f"Cannot use {path}: {error}.") from None


def create_private(path: Path) -> None:
    """Make an empty file that only its owner can read, unless there is one."""
    try:
        # Never open an existing database here: closing it would drop SQLite's POSIX locks.
        path.touch(mode=0o600, exist_ok=False)
    except FileExistsError:
        pass
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None


class Facts:
    """Named values, in a table `facts (name, value)`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str, default: Any = None) -> Any:
        value = self._database.value("SELECT value FROM facts WHERE name = ?", name)
        return default if value is None else value

    def several(self, *names: str) -> dict[str, Any]:
        """Those that exist, all as of one moment."""
        sql = f"SELECT name, value FROM facts WHERE name IN ({', '.join('?' * len(names))})"
        return self._database.pairs(sql, *names)

    def set(self, **values: bytes | str | float | None) -> None:
        """None removes a name."""
        with self._database.transaction():
            for name, value in values.items():
                if value is None:
                    self._database.run("DELETE FROM facts WHERE name = ?", name)
                else:
                    self._database.run("REPLACE INTO facts VALUES (?, ?)", name, value)
