"""Takes a masked run through its rounds, over the hub's connections."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from smallpool_server.rounds.hub import Hub
from smallpool_server.rounds.masked_run import MaskedRun
from smallpool_shared.host.service import wait_for_event
from smallpool_shared.masks.rounds import Round
from smallpool_shared.wire.rounds_pb2 import Event

T = TypeVar("T")


async def drive(
    masked: MaskedRun[T],
    hub: Hub,
    wait: float,
    deadline: float,
    on_event: Callable[[Event], None],
) -> T:
    """
    A member is dropped once it has been offline for `wait` seconds, or has not answered within
    `deadline`. `on_event` must have stored the event by the time it returns.
    """
    while masked.round is not None:
        with hub.asking(masked.round):
            absent = await _await_replies(masked.round, hub, masked.quorum, wait, deadline)
        # In a thread, so that streams stay served while the program thinks.
        event = await asyncio.to_thread(masked.close_round, absent)
        if event is not None:
            on_event(event)
    return masked.run.result


async def _await_replies(
    current: Round, hub: Hub, quorum: int, wait: float, deadline: float
) -> dict[str, str]:
    started = time.monotonic()
    while current.waiting:
        absent = dict.fromkeys(current.waiting - hub.members, "it is no longer a member")
        if time.monotonic() - started > deadline:
            return dict.fromkeys(current.waiting, f"it gave no answer in {deadline:g} s") | absent
        away = {name for name in current.waiting if hub.seconds_away(name) > wait}
        # Dropping them would end the run, so they get until the deadline.
        if len(current.names) - len(current.refusals) - len(away) >= quorum:
            absent = dict.fromkeys(away, f"it was offline for {wait:g} s") | absent
        if len(absent) == len(current.waiting):
            return absent
        await wait_for_event(hub.round_complete, 0.25)
    return {}
