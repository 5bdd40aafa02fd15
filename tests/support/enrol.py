"""A member's home, made without a running coordinator."""

from contextlib import closing

import numpy as np

from smallpool_client.business.business import Business
from smallpool_client.business.data import Data
from smallpool_client.home.home import Home
from smallpool_shared.trust.certificates import MEMBER_LIFE, key_id, key_to_bytes
from smallpool_shared.trust.invites import Invite


def enrol(network, name, folder, rows, limits):
    """Leave `folder` as `client join` would, but with rows that come from no file."""
    config, rows = network.config(), rows.labelled()
    identity = network.authority.new_identity("member", MEMBER_LIFE, name)
    ticket = Invite.from_code(network.invite(name)).ticket
    network.members.admit(key_id(ticket.key.public_key()), key_id(identity.key.public_key()))
    data = Data(layout=config.layout, rows=rows, arrived=np.zeros(len(rows)), columns=())
    with closing(Home(folder, create=True)) as home:
        home.facts.set(
            name=name,
            address=config.address,
            key=key_to_bytes(identity.key),
            certificate=identity.certificate,
            authority=identity.authority,
            terms=config.terms().SerializeToString(),
            data=data.to_bytes(),
            source_file=str(folder / "never written"),
        )
        home.facts.set(data_read=home.reading_stamp())
        Business(home).set_limits(limits)
