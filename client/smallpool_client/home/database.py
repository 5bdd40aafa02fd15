"""A business's tables."""

from smallpool_client.home.upgrade import keep_the_promise
from smallpool_shared.host.database import DatabaseFormat

FILE_NAME = "client.db"

_FIRST = (
    # Identity, terms, data and models. `HomeFacts` lists the names.
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
    # What `Member.changes()` returns: snapshot, run progress and privacy budget.
    "CREATE TABLE member_state (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
    # Hashed identifiers of customers who are kept out, whatever the data file holds.
    "CREATE TABLE forgotten (key INTEGER PRIMARY KEY)",
    "CREATE TABLE rosters (id INTEGER PRIMARY KEY, names TEXT NOT NULL UNIQUE)",
    """CREATE TABLE disclosures (
        id INTEGER PRIMARY KEY,
        run TEXT NOT NULL,
        step INTEGER NOT NULL,
        attempt INTEGER NOT NULL,
        at REAL NOT NULL,
        purpose TEXT NOT NULL,
        bytes INTEGER NOT NULL,
        roster INTEGER NOT NULL REFERENCES rosters,
        refusal TEXT NOT NULL,
        UNIQUE (run, step, attempt, refusal)
    )""",
)

FORMAT = DatabaseFormat(
    name="client",
    application_id=0x53504C42,
    migrations=(_FIRST, (keep_the_promise,)),
    if_damaged=(
        "Your own data file is not affected. Ask the network's operator to revoke this business "
        "and invite it again, then join with a new --home."
    ),
)
