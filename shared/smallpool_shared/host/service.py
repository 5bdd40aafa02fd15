"""Running as a service: structured logs and clean shutdown."""

import asyncio
import json
import logging
import signal
import sys
import traceback
from collections.abc import Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

_LOGGER = logging.getLogger("smallpool")
_LOGGER.addHandler(logging.NullHandler())


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    """Fields hold names, counts and reasons. Never put a customer's data in one."""
    _LOGGER.log(level, event, extra={"fields": fields})


def log_fault(event: str, error: Exception) -> None:
    """Where it happened, but not the error's own text, which could quote a customer's data."""
    where = "".join(traceback.format_tb(error.__traceback__))
    log(event, logging.ERROR, kind=type(error).__name__, trace=where)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


class _Lines(logging.Formatter):
    """One JSON object a line, or `key=value` for a person at a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        time, level = timestamp(record.created), record.levelname.lower()
        event, fields = record.getMessage(), getattr(record, "fields", {})
        if sys.stderr.isatty():
            details = " ".join(f"{name}={value!r}" for name, value in fields.items())
            return f"{time} {level:7} {event} {details}"
        return json.dumps({"time": time, "level": level, "event": event, **fields}, default=str)


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines())
    _LOGGER.handlers = [handler]
    _LOGGER.setLevel(logging.INFO)
    _LOGGER.propagate = False


async def until_first_ends(*jobs: Coroutine[Any, Any, object]) -> None:
    """Run jobs together. When one ends, cancel the rest and raise its error, if it had one."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in tasks:
        if task in done:
            task.result()


async def wait_for_event(event: asyncio.Event, seconds: float) -> None:
    """Return when the event is set or the time is up, and clear the event."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()


def run_until_stopped(service: Coroutine[Any, Any, object]) -> None:
    """Run until Ctrl-C or SIGTERM, which cancel the service so that it can tidy up."""

    async def main() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        await until_first_ends(service, stop.wait())

    start_logging()
    asyncio.run(main())
    log("stopped")
