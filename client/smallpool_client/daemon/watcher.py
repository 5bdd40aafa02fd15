"""Looks out for alerts. It imports no numerical library: the worker works them out."""

import asyncio
import logging
import math
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from smallpool_client.daemon.tasks import Task
from smallpool_client.daemon.worker import Worker
from smallpool_client.monitoring.database import FILE_NAME, FORMAT
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.database import Database, Facts
from smallpool_shared.host.service import log

if TYPE_CHECKING:
    from smallpool_client.business.business import Business

_LOOK_SECONDS = 3.0
_PAUSE_AFTER_FAULT = 300.0
_ANNOUNCE = Task(f"{__name__}:announce_alerts", 120)


async def watch_alerts(folder: Path, worker: Worker) -> None:
    seen, due_at = None, math.inf
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        try:
            if (stamp := _stamp(folder)) != seen:
                seen, due_at = stamp, await asyncio.to_thread(_due_at, folder)
            if time.time() >= due_at:
                seen = None
                await worker.call(_ANNOUNCE)
        except SmallpoolError as error:
            log("monitoring failed", logging.ERROR, reason=str(error))
            seen = None
            await asyncio.sleep(_PAUSE_AFTER_FAULT)


def announce_alerts(business: "Business", payload: bytes) -> bytes:
    from smallpool_client.monitoring.logbook import Logbook
    from smallpool_client.monitoring.notify import announce

    with Logbook(business.home.folder) as book:
        announce(book, business.home.name)
    return b""


def _stamp(folder: Path) -> list[int]:
    """Changes when the monitor is written, so that an idle daemon need not open it."""
    times = []
    for name in (FILE_NAME, f"{FILE_NAME}-wal"):
        try:
            times.append((folder / name).stat().st_mtime_ns)
        except OSError:
            times.append(0)
    return times


def _due_at(folder: Path) -> float:
    with closing(Database(folder / FILE_NAME, FORMAT)) as database:
        facts = Facts(database)
        return 0.0 if facts.get("changed") else float(facts.get("retry_at", math.inf))
