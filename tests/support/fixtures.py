"""Stored files of every format, as they were first written."""

import sqlite3
from contextlib import closing
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"


def restore_database(dump, path):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript((FIXTURES / dump).read_text())
