"""The coordinator's tables. No member's answer is ever written to them."""

from smallpool_server.store.upgrade import record_privacy
from smallpool_shared.host.database import DatabaseFormat

FILE_NAME = "coordinator.db"

_FIRST = (
    # The authority, the configuration, the prior and the number of the published version.
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
    """CREATE TABLE invites (
        ticket_id TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        expires_at REAL NOT NULL,
        used_by TEXT
    )""",
    """CREATE TABLE members (
        name TEXT PRIMARY KEY,
        key_id TEXT NOT NULL UNIQUE,
        state TEXT NOT NULL CHECK (state IN ('active', 'revoked', 'left')),
        joined_at REAL NOT NULL,
        is_new INTEGER NOT NULL DEFAULT 1,
        seen_at REAL,
        online INTEGER NOT NULL DEFAULT 0,
        model_version INTEGER,
        ready INTEGER NOT NULL DEFAULT 0,
        new_rows INTEGER NOT NULL DEFAULT 0
    )""",
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        cause TEXT NOT NULL,
        state TEXT NOT NULL CHECK (state IN ('waiting', 'running', 'published', 'failed')),
        requested_at REAL NOT NULL,
        ended_at REAL,
        members INTEGER NOT NULL DEFAULT 0,
        step INTEGER NOT NULL DEFAULT 0,
        activity TEXT NOT NULL DEFAULT '',
        left_out TEXT NOT NULL DEFAULT '{}',
        error TEXT,
        version INTEGER
    )""",
    # What a run in progress needs to be taken up again: its plan, then its events.
    "CREATE TABLE journal (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, entry BLOB NOT NULL)",
    """CREATE TABLE versions (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        published_at REAL NOT NULL,
        members INTEGER NOT NULL,
        rows INTEGER NOT NULL,
        warnings TEXT NOT NULL,
        model BLOB NOT NULL
    )""",
)

# Each version's guarantee as JSON, or NULL for one without noise. Spending is among the facts.
_WITH_PRIVACY = ("ALTER TABLE versions ADD COLUMN guarantee TEXT", record_privacy)

FORMAT = DatabaseFormat(
    name="coordinator",
    application_id=0x53504C43,
    migrations=(_FIRST, _WITH_PRIVACY),
    if_damaged="Put a backup in its place with `smallpool coordinator restore FILE`.",
)
