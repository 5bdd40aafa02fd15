"""When a network retrains by itself (the SmallML paper's B.3)."""

import time

from smallpool_server.operator.findings import coverage_is_low
from smallpool_server.operator.network import Network
from smallpool_server.store.config import Config

_MOST_DOUBLINGS = 5
_PRIVATE_RETRY_DAYS = 30


def reason_to_retrain(network: Network, config: Config) -> str | None:
    """The first model is always the operator's decision."""
    policy, now = config.policy, time.time()
    versions, runs = network.versions.all(), network.runs.latest(_MOST_DOUBLINGS)
    if not policy.retrain or not versions or not runs or runs[0].ended_at is None:
        return None
    failures = next((i for i, run in enumerate(runs) if run.version), len(runs))
    pause = policy.pause_hours * 3600 * 2**failures
    if failures and config.settings.epsilon is not None:
        # Each try would spend budget of the few rows that are new. Let them gather.
        pause = max(pause, _PRIVATE_RETRY_DAYS * 86400)
    if now < runs[0].ended_at + pause:
        return None
    active = [member for member in network.members.all() if member.state == "active"]
    online = [member for member in active if member.online]
    if len(online) < policy.quorum_of(len(active)):
        return None

    if policy.retrain_days and now > versions[0].published_at + policy.retrain_days * 86400:
        return "it was due"
    if coverage_is_low(network):
        return "coverage was too low"
    if any(member.is_new for member in online):
        return "a member joined"
    # A member that drops out of every run would otherwise ask for one after another.
    heard = [m for m in online if m.ready and m.name not in runs[0].dropped]
    if config.settings.epsilon is None and any(member.new_rows for member in heard):
        return "a member has new rows"
    return None
