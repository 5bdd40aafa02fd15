"""Reads a network's history from its database, for the schedule."""

import time

from smallpool_server.operator.findings import coverage_is_low
from smallpool_server.operator.network import Network
from smallpool_server.service.schedule import MOST_DOUBLINGS, History, reason_to_train
from smallpool_server.store.config import Config


def reason_to_retrain(network: Network, config: Config) -> str | None:
    """The first model is always the operator's decision."""
    versions, runs = network.versions.all(), network.runs.latest(MOST_DOUBLINGS)
    if not config.policy.retrain or not versions or not runs or runs[0].ended_at is None:
        return None
    active = [member for member in network.members.all() if member.state == "active"]
    online = [member for member in active if member.online]
    if len(online) < config.policy.quorum_of(len(active)):
        return None
    # A member that drops out of every run would otherwise ask for one after another.
    heard = [member for member in online if member.ready and member.name not in runs[0].dropped]
    history = History(
        published_at=versions[0].published_at,
        ended_at=runs[0].ended_at,
        members=versions[0].members,
        spending=network.spending.read(),
        newcomers=sum(member.is_new for member in online),
        failures=next((i for i, run in enumerate(runs) if run.version), len(runs)),
        coverage_is_low=coverage_is_low(network),
        has_new_rows=any(member.new_rows for member in heard),
    )
    return reason_to_train(time.time(), history, config.settings.guarantee, config.policy)
