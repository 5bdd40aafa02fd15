"""Asking the running coordinator to train, and waiting for the result."""

import time
from collections.abc import Callable

from smallpool_server.operator.network import Network
from smallpool_server.operator.privacy import check_can_train
from smallpool_server.store.runs import RunRow
from smallpool_shared.errors import SmallpoolError

_STARTUP_SECONDS = 5.0
_POLL_SECONDS = 0.1


def request_training(network: Network) -> int:
    """The number of the run, which may be one that was already under way."""
    if not network.runs.unfinished():
        check_can_train(network)
    joined = len(network.members.active_keys())
    needed = network.config().policy.quorum_of(joined)
    if not _serves_within(network, _STARTUP_SECONDS):
        raise SmallpoolError(
            f"The coordinator is not running. Start `smallpool coordinator serve` for "
            f"{network.home}, leave it running, and train again."
        )
    if joined < needed:
        raise SmallpoolError(
            f"Training needs at least {needed} members, and {joined} joined so far. Invite more "
            "with `smallpool coordinator invite NAME`."
        )
    return network.runs.request("the operator asked")


def await_run(network: Network, number: int, on_progress: Callable[[RunRow], None]) -> RunRow:
    """Return once the run has published a model, or raise why it did not."""
    patience = network.config().policy.wait
    while (run := network.runs.get(number)).ended_at is None:
        on_progress(run)
        if not _serves_within(network, patience):
            raise SmallpoolError(
                "The coordinator stopped during training; its log says why. Start `smallpool "
                "coordinator serve` again, and it will take up the run where it left off."
            )
        time.sleep(_POLL_SECONDS)
    if run.version is None:
        raise SmallpoolError(f"No model was published. {run.error}")
    return run


def await_members(
    network: Network, version: int, on_progress: Callable[[int, int], None]
) -> list[str]:
    """Wait until online members have adapted `version`. Returns those that ran out of time."""
    give_up = time.monotonic() + network.config().policy.deadline
    while True:
        online = [member for member in network.members.all() if member.online]
        behind = [m.name for m in online if not (m.ready and m.model_version == version)]
        on_progress(len(online) - len(behind), len(online))
        superseded = network.versions.current != version
        if not behind or superseded or time.monotonic() > give_up or not network.is_serving():
            return behind
        time.sleep(_POLL_SECONDS)


def _serves_within(network: Network, seconds: float) -> bool:
    give_up = time.monotonic() + seconds
    while not network.is_serving():
        if time.monotonic() > give_up:
            return False
        time.sleep(_POLL_SECONDS)
    return True
