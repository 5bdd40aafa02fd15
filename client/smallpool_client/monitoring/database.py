"""The monitor's tables."""

from smallpool_client.monitoring.from_blobs import move_into_rows
from smallpool_shared.host.database import DatabaseFormat

FILE_NAME = "monitoring.db"

_FIRST = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
    """CREATE TABLE predictions (
        id INTEGER PRIMARY KEY,
        at REAL NOT NULL,
        version INTEGER NOT NULL,
        as_of INTEGER NOT NULL,
        width INTEGER NOT NULL,
        size INTEGER NOT NULL,
        marks BLOB NOT NULL,
        body BLOB NOT NULL
    )""",
    # Each version as the business first adapted it, and the version that it replaced.
    "CREATE TABLE models (version INTEGER PRIMARY KEY, replaced INTEGER, model BLOB NOT NULL)",
    """CREATE TABLE alerts (
        name TEXT PRIMARY KEY,
        raised_at REAL NOT NULL,
        ended_at REAL,
        is_sent INTEGER NOT NULL DEFAULT 0
    )""",
)

# The classes in tables.py say what the columns mean. A blob is one row's vector, of any length, so
# no table depends on the kind of outcome.
_AS_ROWS = (
    "ALTER TABLE predictions RENAME TO chunks",
    # What the predictions that were made at one time have in common.
    """CREATE TABLE calls (
        id INTEGER PRIMARY KEY,
        at REAL NOT NULL,
        model_version INTEGER NOT NULL,
        as_of INTEGER NOT NULL,
        width INTEGER NOT NULL,
        size INTEGER NOT NULL
    )""",
    """CREATE TABLE predictions (
        id INTEGER PRIMARY KEY,
        call INTEGER NOT NULL REFERENCES calls,
        keys INTEGER NOT NULL,
        contents INTEGER NOT NULL,
        is_open INTEGER NOT NULL,
        expected BLOB NOT NULL,
        margins BLOB NOT NULL,
        "values" BLOB NOT NULL
    )""",
    """CREATE TABLE known (
        id INTEGER PRIMARY KEY,
        keys INTEGER NOT NULL,
        contents INTEGER NOT NULL,
        stands INTEGER NOT NULL
    )""",
    """CREATE TABLE outcomes (
        id INTEGER PRIMARY KEY,
        keys INTEGER NOT NULL,
        contents INTEGER NOT NULL,
        model_version INTEGER NOT NULL,
        predicted_at REAL NOT NULL,
        arrived_at REAL NOT NULL,
        arrived_under INTEGER NOT NULL,
        y REAL NOT NULL,
        expected BLOB NOT NULL,
        covered INTEGER NOT NULL,
        flagged INTEGER NOT NULL,
        usual_loss REAL,
        newer INTEGER NOT NULL,
        older INTEGER NOT NULL,
        difference REAL NOT NULL,
        coverage_batch INTEGER NOT NULL,
        comparison_batch INTEGER NOT NULL
    )""",
    "INSERT INTO facts SELECT 'has_seen_data', 1 FROM facts WHERE name = 'known outcomes'",
    move_into_rows,
    "DROP TABLE chunks",
    """REPLACE INTO facts
        SELECT 'log_bytes', total(size) FROM predictions JOIN calls ON calls.id = call""",
)

FORMAT = DatabaseFormat(
    name="monitoring",
    application_id=0x53504C4D,
    migrations=(_FIRST, _AS_ROWS),
    if_damaged="Delete it to start monitoring afresh. The model and the membership are not in it.",
)
