"""The worker process: all of the daemon's numerics. It exits when its input closes."""

import os
import pkgutil
import signal
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from smallpool_client.business.business import Business
from smallpool_client.daemon.tasks import HEADER, Outcome
from smallpool_client.home.home import Home
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.service import log_fault, start_logging
from smallpool_shared.wire.messages import parse
from smallpool_shared.wire.rounds_pb2 import Request


def answer(business: Business, payload: bytes) -> bytes:
    return business.answer(parse(Request, payload)).SerializeToString()


def refresh(business: Business, payload: bytes) -> bytes:
    business.refresh()
    return b""


def catch_up(business: Business, payload: bytes) -> bytes:
    business.catch_up()
    return b""


@cache
def _business(folder: Path) -> Business:
    return Business(Home(folder))


def _perform(folder: Path, function: str, payload: bytes) -> tuple[Outcome, bytes]:
    try:
        return Outcome.DONE, pkgutil.resolve_name(function)(_business(folder), payload)
    except SmallpoolError as error:
        return Outcome.BAD_INPUT, str(error).encode(errors="replace")
    except Exception as error:
        log_fault("worker fault", error)
        return Outcome.FAULT, b""


def main(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the daemon decides when to stop
    start_logging()
    # Anything that a library prints goes to the log, not into a result.
    calls, results = sys.stdin.buffer, os.dup(1)
    os.dup2(2, 1)
    with suppress(BrokenPipeError), os.fdopen(results, "wb") as stream:
        while len(header := calls.read(HEADER.size)) == HEADER.size:
            name_size, size = HEADER.unpack(header)
            function, payload = calls.read(name_size).decode(), calls.read(size)
            if not function or len(payload) < size:
                return
            outcome, result = _perform(folder, function, payload)
            stream.write(HEADER.pack(outcome, len(result)) + result)
            stream.flush()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
