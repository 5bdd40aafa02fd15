"""Joining a network. The invite is used only once everything else has been checked."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from smallpool_client.answering.rules import Limits
from smallpool_client.business.business import Business
from smallpool_client.business.data import data_from
from smallpool_client.home.home import Home
from smallpool_client.link import calls
from smallpool_client.source import Source
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.schema import Schema
from smallpool_shared.settings import Settings
from smallpool_shared.trust.certificates import (
    key_from_bytes,
    key_to_bytes,
    new_key,
    signing_request,
)
from smallpool_shared.trust.invites import Invite
from smallpool_shared.wire.address import Address
from smallpool_shared.wire.messages import digest, peer_text
from smallpool_shared.wire.records import first_problem

if TYPE_CHECKING:
    import pandas as pd


class Joining:
    """Making one asks the coordinator for its terms; `complete` uses the invite."""

    def __init__(self, folder: Path, invite: Invite, address: Address | None = None) -> None:
        self._ticket, self._address = invite.ticket, address or invite.address
        self._home = home = Home(folder, create=True)
        if home.facts.has_joined and home.facts.authority != invite.ticket.authority:
            raise SmallpoolError(f"{folder} belongs to another network. Choose another --home.")
        # Stored first: if the coordinator's reply is lost, the same key can ask again.
        self._invite = digest(invite.ticket.certificate)
        self._key = home.facts.pending_key(self._invite) or key_to_bytes(new_key())
        home.facts.set_pending_key(self._invite, self._key)
        self._request = signing_request(key_from_bytes(self._key))
        self._offer = asyncio.run(calls.describe(self._address, self._ticket, self._request))
        self.name = peer_text(self._offer.name)
        if home.facts.has_joined and home.name != self._offer.name:
            raise SmallpoolError(
                f"{folder} is the home of '{peer_text(home.name)}', and this invite is for "
                f"'{self.name}'. Choose another --home."
            )
        self.schema = Schema.from_bytes(self._offer.terms.schema)
        self.settings = Settings.from_bytes(self._offer.terms.settings)

    def limits(self, **chosen: object) -> Limits:
        """
        The network's epsilon becomes the business's own ceiling unless it has or chooses one, so
        that what it agreed to cannot be weakened later without its say. No noise is never adopted.
        """
        facts = self._home.facts
        offered = self.settings.model_dump(include={"epsilon", "yearly_epsilon"})
        limits = Limits(**offered) if self.settings.guarantee else Limits()
        return with_choices(
            Limits.from_bytes(facts.limits) if facts.has_joined else limits, **chosen
        )

    def complete(self, source: Source, table: "pd.DataFrame", limits: Limits) -> Business:
        """A business that joins again keeps its ledger, snapshot and spent budget."""
        data_from(table, self.schema, source.mapping)
        granted = asyncio.run(calls.enrol(self._address, self._ticket, self._request))
        home = self._home
        with home.database.transaction():
            home.facts.name = self._offer.name
            home.facts.address = str(self._address)
            home.facts.key = self._key
            home.facts.certificate = granted.certificate
            home.facts.authority = self._ticket.authority
            home.facts.terms = self._offer.terms.SerializeToString()
            home.facts.connection = None
            home.facts.set_pending_key(self._invite, None)
            business = Business(home)
            business.set_limits(limits)
            business.use(source, table)
            if granted.HasField("model"):
                home.store_model(granted.model)
        business.adapt()
        return business


def with_choices(limits: Limits, **chosen: object) -> Limits:
    try:
        return Limits.model_validate(limits.model_dump() | chosen)
    except ValidationError as error:
        raise SmallpoolError(f"An option is not valid: {first_problem(error)}.") from None
