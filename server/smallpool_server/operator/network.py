"""One network's home folder, and the operator's actions on it."""

import time
from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from smallpool_server.store.config import Config, Policy
from smallpool_server.store.database import FILE_NAME, FORMAT
from smallpool_server.store.members import Members
from smallpool_server.store.runs import Runs
from smallpool_server.store.spending import SpendingRecord
from smallpool_server.store.versions import Versions
from smallpool_server.training.prior_matching import check_prior
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.database import Database, Facts
from smallpool_shared.host.folders import holds, is_running, make_home
from smallpool_shared.model.prior import Prior
from smallpool_shared.schema.growth import check_growth
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import Settings
from smallpool_shared.trust.certificates import Authority, key_from_bytes, key_id, key_to_bytes
from smallpool_shared.trust.invites import TICKET_GRACE, Invite
from smallpool_shared.wire.address import Address
from smallpool_shared.wire.records import first_problem

INVITE_DAYS = 7.0
_MAX_NAME = 100


class Network:
    """Usable from any thread or process, whether or not `serve` is running."""

    def __init__(self, home: Path) -> None:
        if not holds(home, FILE_NAME):
            raise _no_network(home)
        self.home = home
        self.database = Database(home / FILE_NAME, FORMAT)
        self.facts = Facts(self.database)
        self.members = Members(self.database)
        self.runs = Runs(self.database)
        self.spending = SpendingRecord(self.database)
        self.versions = Versions(self.database)
        if self.facts.get("config") is None:
            raise _no_network(home)

    @classmethod
    def create(
        cls,
        home: Path,
        schema: Schema,
        address: str,
        prior: Prior | None = None,
        options: Mapping[str, object] = {},
    ) -> Self:
        """`options` are fields of Settings and Policy."""
        config = _config(address, schema, options)
        if prior:
            check_prior(prior, schema)
        make_home(home)
        database, authority = Database(home / FILE_NAME, FORMAT), Authority.create()
        with database.transaction():
            if Facts(database).get("config") is not None:
                raise SmallpoolError(
                    f"{home} already holds a network. Change it with `smallpool coordinator "
                    "configure`, or choose another --home."
                )
            Facts(database).set(
                authority=authority.certificate,
                authority_key=key_to_bytes(authority.key),
                config=config.to_bytes(),
                prior=prior.to_bytes() if prior else None,
            )
        database.close()
        return cls(home)

    def close(self) -> None:
        self.database.close()

    @cached_property
    def authority(self) -> Authority:
        key = key_from_bytes(self.facts.get("authority_key"))
        return Authority(key, self.facts.get("authority"))

    def config(self) -> Config:
        return Config.from_bytes(self.facts.get("config"))

    def is_serving(self) -> bool:
        return is_running(self.home)

    def configure(
        self,
        options: Mapping[str, object] = {},
        schema: Schema | None = None,
        address: str | None = None,
    ) -> None:
        """Change what is given. A run that is under way keeps what it started with."""
        with self.database.transaction():
            old = self.config()
            check_growth(old.layout, schema or old.layout)
            merged = {**old.settings.model_dump(), **old.policy.model_dump(), **options}
            config = _config(address or old.address, schema or old.layout, merged)
            self.facts.set(config=config.to_bytes())
            if "epsilon" in options:
                self.facts.set(became_private_at=None)

    def set_prior(self, prior: Prior | None) -> None:
        if prior:
            check_prior(prior, self.config().layout)
        self.facts.set(prior=prior.to_bytes() if prior else None)

    def invite(self, name: str, days: float = INVITE_DAYS) -> str:
        """A code that one business can use, once."""
        if not (name == name.strip() and name.isprintable() and 0 < len(name) <= _MAX_NAME):
            raise SmallpoolError(
                f"A member's name needs 1 to {_MAX_NAME} printable characters, with no space at "
                "either end."
            )
        if not 0 < days <= 365:
            raise SmallpoolError("An invite lasts more than 0 and at most 365 days.")
        life = timedelta(days=days)
        ticket = self.authority.new_identity("invite", life + TICKET_GRACE)
        expires_at = time.time() + life.total_seconds()
        self.members.add_invite(key_id(ticket.key.public_key()), name, expires_at)
        return Invite(Address.parse(self.config().address), ticket).to_code()

    def revoke(self, name: str) -> None:
        """End a membership or withdraw an invite. `serve` closes a live stream within a second."""
        self.members.remove(name, "revoked")


def _config(address: str, schema: Schema, options: Mapping[str, object]) -> Config:
    settings = {name: value for name, value in options.items() if name in Settings.model_fields}
    policy = {name: value for name, value in options.items() if name not in settings}
    try:
        return Config(
            address=str(Address.parse(address)),
            layout=schema,
            settings=Settings.model_validate(settings),
            policy=Policy.model_validate(policy),
        )
    except ValidationError as error:
        raise SmallpoolError(f"An option is not valid: {first_problem(error)}.") from None


def _no_network(home: Path) -> SmallpoolError:
    return SmallpoolError(
        f"{home} holds no network. Run `smallpool coordinator init` first, or check --home."
    )
