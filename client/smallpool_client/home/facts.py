"""The single values that a business stores, each with its type. Assigning None removes one."""

from typing import Generic, NamedTuple, TypeVar

from smallpool_shared.host.database import Database, Facts

T = TypeVar("T", bound=bytes | str | float | None)


class Fact(Generic[T]):
    """A row of the table `facts`, read at each use. None is in T if it may be absent."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, facts: "HomeFacts", owner: type) -> T:
        value: T = facts._table.get(self._name)
        return value

    def __set__(self, facts: "HomeFacts", value: T) -> None:
        facts._table.set(**{self._name: value})


class OwnModel(NamedTuple):
    made_from: bytes
    version: int
    content: bytes


class HomeFacts:
    __slots__ = ("_table", "together")  # so that a misspelt name is an error

    # Membership. Joining sets these together.
    name = Fact[str]()
    address = Fact[str]()
    key = Fact[bytes]()
    certificate = Fact[bytes]()
    authority = Fact[bytes]()
    terms = Fact[bytes]()
    connection = Fact[str | None]()  # "connected", or why not

    # The owner's choices.
    limits = Fact[bytes]()
    consents = Fact[int | None]()  # to answers without noise: `limits`, for those without NumPy
    became_private_at = Fact[float | None]()  # by an upgrade, not by a choice
    was_kept_by_row = Fact[int | None]()  # the lifetime epsilon, before the upgrade
    source = Fact[bytes]()
    source_file = Fact[str | None]()

    # The last good rows, and the last look at the source.
    data = Fact[bytes | None]()
    data_read = Fact[bytes | None]()
    data_problem = Fact[str | None]()
    revision = Fact[bytes]()  # changes with the rows or the limits

    # Saved with each answer.
    mask_state = Fact[bytes | None]()
    state_token = Fact[bytes | None]()

    # The network's model, as last received.
    model = Fact[bytes | None]()
    model_digest = Fact[bytes | None]()
    model_version = Fact[int | None]()

    # The model that predicts, and what it was made from.
    local = Fact[bytes | None]()
    local_version = Fact[int | None]()
    local_for = Fact[bytes | None]()

    # How far the worker has caught up.
    ready_for = Fact[bytes | None]()
    model_problem = Fact[str | None]()
    new_rows = Fact[int | None]()
    synced = Fact[bytes | None]()

    # Sources added on the page: the one being confirmed, the one listed, and their column names.
    page_draft = Fact[bytes | None]()
    page_listed = Fact[bytes | None]()
    page_mapping = Fact[str | None]()

    def __init__(self, database: Database) -> None:
        self._table = Facts(database)
        self.together = database.transaction  # for changes that must be all or nothing

    @property
    def has_joined(self) -> bool:
        return self._table.get("certificate") is not None

    def own_model(self) -> OwnModel | None:
        """All as of one moment, with no lock."""
        found = self._table.several("local_for", "local_version", "local")
        if "local" not in found:
            return None
        return OwnModel(found["local_for"], found["local_version"], found["local"])

    def pending_key(self, invite: bytes) -> bytes | None:
        key: bytes | None = self._table.get(f"key for {invite.hex()}")
        return key

    def set_pending_key(self, invite: bytes, key: bytes | None) -> None:
        self._table.set(**{f"key for {invite.hex()}": key})
