import os
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.database import Database, DatabaseFormat, Facts, StorageError
from smallpool_shared.host.folders import is_running, only_one

FIRST = DatabaseFormat(
    "test", 7, [["CREATE TABLE facts (name TEXT PRIMARY KEY, value)"]], "Restore it."
)
SECOND = replace(FIRST, migrations=[*FIRST.migrations, ["CREATE TABLE more (x)"]])


@pytest.fixture
def path(tmp_path):
    with closing(Database(tmp_path / "test.db", FIRST)) as database:
        Facts(database).set(kept="yes", filler=bytes(50_000))
    return tmp_path / "test.db"


def test_a_migration_keeps_the_data_and_a_newer_format_is_refused(path):
    database = Database(path, SECOND)
    assert Facts(database).get("kept") == "yes" and database.run("SELECT * FROM more") == []
    with pytest.raises(StorageError, match="newer smallpool"):
        Database(path, FIRST)


def test_a_failed_migration_changes_nothing(path):
    broken = replace(FIRST, migrations=[*FIRST.migrations, ["DELETE FROM facts", "NONSENSE"]])
    with pytest.raises(StorageError):
        Database(path, broken)
    assert Facts(Database(path, FIRST)).get("kept") == "yes"


def test_another_kind_of_database_is_refused(path):
    with pytest.raises(StorageError, match="not a smallpool"):
        Database(path, replace(FIRST, application_id=8))


@pytest.mark.parametrize("start", [0, 200, 4096, 20_480])
def test_a_damaged_database_is_named_and_left_alone(path, start):
    content = path.read_bytes()
    path.write_bytes(damaged := content[:start] + b"\xff" * 4000 + content[start + 4000 :])
    with pytest.raises(StorageError, match=r"damaged.*Restore it"):
        Database(path, FIRST).check()
    assert path.read_bytes() == damaged


def test_a_full_disk_undoes_the_whole_transaction_and_nothing_else(path):
    database = Database(path, FIRST)
    facts = Facts(database)
    database.run("PRAGMA max_page_count = 20")
    with pytest.raises(StorageError, match="disk is full"):
        facts.set(kept="no", large=bytes(10**6))
    facts.set(small=1)
    assert facts.several("kept", "large", "small") == {"kept": "yes", "small": 1}


def test_deleted_bytes_leave_the_disk_and_files_are_private(path):
    database = Database(path, FIRST)
    Facts(database).set(secret=b"needle" * 3000)
    Facts(database).set(secret=None)
    assert any(b"needle" in file.read_bytes() for file in path.parent.iterdir())
    database.scrub()
    for file in path.parent.iterdir():
        assert b"needle" not in file.read_bytes()
        assert os.name == "nt" or file.stat().st_mode & 0o077 == 0


def test_one_program_to_a_home(tmp_path):
    with only_one(tmp_path, "run"):
        assert is_running(tmp_path)
        with pytest.raises(SmallpoolError, match="already running"), only_one(tmp_path, "run"):
            pass
    assert not is_running(tmp_path)


def test_a_new_database_waits_for_another_program_that_is_making_it(tmp_path):
    other = sqlite3.connect(tmp_path / "new.db", isolation_level=None, check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    threading.Timer(0.3, other.close).start()
    with closing(Database(tmp_path / "new.db", FIRST)) as database:
        assert database.value("PRAGMA journal_mode") == "wal"
