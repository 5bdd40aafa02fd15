"""From format 1, in which a business answered without noise unless it had set a ceiling."""

import time

from smallpool_shared.host.database import Database, Facts
from smallpool_shared.wire.messages import parse
from smallpool_shared.wire.service_pb2 import Terms


def keep_the_promise(database: Database) -> None:
    """A network's lifetime epsilon becomes the business's own. Without one, the owner is told."""
    facts = Facts(database)
    has_ceiling, stored = facts.get("has_ceiling"), facts.get("terms")
    facts.set(has_ceiling=None, new_rows=None)
    if stored is None:
        return
    if (terms := parse(Terms, stored)).private:
        facts.set(was_kept_by_row=1)
    if has_ceiling:
        return
    if not terms.private:
        facts.set(became_private_at=time.time())
        return
    from smallpool_client.answering.rules import Limits
    from smallpool_shared.settings import Settings

    promised = {"epsilon": Settings.from_bytes(terms.settings).epsilon}
    facts.set(limits=Limits.from_bytes(facts.get("limits")).model_copy(update=promised).to_bytes())
