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
        with home.facts.together():
            home.facts.name = name
            home.facts.address = config.address
            home.facts.key = key_to_bytes(identity.key)
            home.facts.certificate = identity.certificate
            home.facts.authority = identity.authority
            home.facts.terms = config.terms().SerializeToString()
            home.facts.data = data.to_bytes()
            home.facts.source_file = str(folder / "never written")
        home.facts.data_read = home.reading_stamp()
        Business(home).set_limits(limits)
