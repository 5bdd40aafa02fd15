"""The monitor's tables."""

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

FORMAT = DatabaseFormat(
    name="monitoring",
    application_id=0x53504C4D,
    migrations=(_FIRST,),
    if_damaged="Delete it to start monitoring afresh. The model and the membership are not in it.",
)
