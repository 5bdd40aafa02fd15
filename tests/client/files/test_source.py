import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.source import Source
from smallpool_shared.errors import SmallpoolError
from tests.support.postgres import PASSWORD, postgres_server
from tests.support.tables import CLEAN, SCHEMA, rows_of, save

SETUP = """
CREATE TABLE customers (customer_id TEXT, joined DATE, spend NUMERIC(9, 2),
    discount DOUBLE PRECISION, plan TEXT, member BOOLEAN, churned INTEGER);
INSERT INTO customers VALUES
    ('007', '2024-01-31', 1234.5, 0.07, 'Café', TRUE, 1),
    ('008', '2024-02-01', -20.25, 0.125, 'gold plus', FALSE, 0),
    ('009', '2023-12-05', NULL, 0, 'Café', FALSE, 0),
    ('010', '2024-03-02', 2000, 0.5, NULL, TRUE, NULL);
"""
QUERY = "SELECT * FROM customers WHERE customer_id LIKE '0%' AND ' :x' <> '' ORDER BY 1;"


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as url:
        with psycopg.connect(url) as connection:
            connection.execute(SETUP)
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(SETUP)
    return f"sqlite:///{tmp_path}/shop.db"


def test_a_query_reads_as_the_file(url, tmp_path):
    table = Source.from_bytes(Source.at(url, QUERY).to_bytes()).load()
    assert to_rows(table, SCHEMA).to_bytes() == rows_of(tmp_path, CLEAN).to_bytes()


def test_a_long_identifier_stays_exact(url):
    table = Source.at(url, f"SELECT {2**60 + 1} AS id UNION ALL SELECT NULL").load()
    assert table["id"][0] == 2**60 + 1


@pytest.mark.parametrize("query", ["DELETE FROM customers", "DROP TABLE customers", "SELECT nope"])
def test_a_bad_query_is_refused_and_changes_nothing(url, query):
    with pytest.raises(SmallpoolError, match="Cannot run the query"):
        Source.at(url, query).load()
    assert len(Source.at(url, QUERY).load()) == 4


@pytest.mark.parametrize(
    "change",
    [
        (PASSWORD, "wrong-s3cret"),
        (PASSWORD, "wrong@s3cret"),
        (PASSWORD, "wrong/s3cret?"),
        ("/postgres", "/absent?password=s3cret"),
        ("postgresql", "nonsense"),
        ("@127.0.0.1:", "@127.0.0.1:port"),
    ],
)
def test_a_password_is_never_shown(postgres, change):
    address = postgres.replace("//", "||", 1).replace(*change).replace("||", "//")
    source = Source.at(address, QUERY)
    with pytest.raises(SmallpoolError) as caught:
        source.load()
    assert "s3cret" not in f"{caught.value} {source!r} {source.describe()}"


def test_a_missing_database_is_not_created(tmp_path):
    with pytest.raises(SmallpoolError, match="no SQLite file"):
        Source.at(f"sqlite:///{tmp_path}/absent.db", QUERY).load()
    assert not list(tmp_path.iterdir())


def test_a_url_and_a_query_go_together():
    for arguments in (["sqlite:///shop.db"], ["customers.csv", QUERY]):
        with pytest.raises(SmallpoolError, match="both a URL and a query"):
            Source.at(*arguments)


def test_the_fingerprint_follows_the_file_and_the_options(tmp_path, monkeypatch):
    path = save(tmp_path, CLEAN)
    monkeypatch.chdir(tmp_path)
    source = Source.at(path.name)
    before = source.fingerprint()
    assert source.describe() == str(path) and before == source.fingerprint()
    assert Source.at(path, decimal="comma").fingerprint() != before
    os.utime(path, (0, 0))
    assert source.fingerprint() != before


def test_a_source_is_light_to_import():
    code = "import sys, smallpool_client.source; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
