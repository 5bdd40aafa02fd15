"""Stays connected, watches the data, and hands all numerical work to the worker."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from smallpool_client.daemon import tasks
from smallpool_client.daemon.watcher import watch_alerts
from smallpool_client.daemon.worker import Worker, WorkerDied
from smallpool_client.home.home import Home
from smallpool_client.link.calls import TurnedAway
from smallpool_client.link.stream import Stream
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.database import StorageError
from smallpool_shared.host.folders import only_one
from smallpool_shared.host.service import log, until_first_ends, wait_for_event
from smallpool_shared.wire.messages import parse
from smallpool_shared.wire.rounds_pb2 import Reply, Request
from smallpool_shared.wire.service_pb2 import CoordinatorMessage

_LOOK_SECONDS = 2.0
_FIRST_PAUSE, _LONGEST_PAUSE, _PAUSE_WHEN_TURNED_AWAY = 0.25, 15.0, 60.0
_RETRY_WORK_SECONDS = 900.0
# All that the coordinator is told of a problem here, whose own words could quote a row.
_CANNOT_ANSWER = "its computer could not work out or store an answer; its own log says why"

Companion = Callable[["Daemon"], Coroutine[Any, Any, None]]


class Daemon:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.worker = Worker(home.folder)
        self.connection = "starting"
        self._stream = Stream(self.handle, home.presence)
        self._look_now = asyncio.Event()

    async def run(self, companions: Sequence[Companion] = ()) -> None:
        """Run until cancelled. Each companion, such as a web page, runs and stops with it."""
        with only_one(self.home.folder, "smallpool client run"):
            self.home.database.check()
            self.home.facts.connection = self.connection
            log("started", member=self.home.name, coordinator=str(self.home.address))
            if self.home.facts.became_private_at:
                log("answers now have noise; see `smallpool client status`", logging.WARNING)
            try:
                others = [companion(self) for companion in companions]
                others.append(watch_alerts(self.home.folder, self.worker))
                await until_first_ends(self._stay_connected(), self._keep_up(), *others)
            finally:
                await self.worker.close()

    def look_now(self) -> None:
        """Check the data and the model without waiting for the next look."""
        self._look_now.set()

    async def handle(self, message: CoordinatorMessage) -> Reply | None:
        self._note_connection("connected")
        if message.HasField("request"):
            return await self._answer(message.request)
        self.home.accept(message)
        self._stream.presence_may_have_changed()
        self.look_now()
        return None

    async def _answer(self, request: Request) -> Reply:
        is_start = request.HasField("roster") and request.place.step == 0
        if is_start and self.home.may_have_new_data():
            with suppress(SmallpoolError):  # the last good rows will do
                await self._work(tasks.REFRESH)
        try:
            reply = parse(Reply, await self._work(tasks.ANSWER, request.SerializeToString()))
        except SmallpoolError as error:
            log("cannot answer", logging.ERROR, reason=str(error))
            return Reply(place=request.place, refusal=_CANNOT_ANSWER)
        if reply.HasField("refusal"):
            log("query refused", logging.WARNING, reason=reply.refusal)
        elif request.HasField("roster"):
            log("taking part", run=request.place.run, members=len(request.roster.names))
        return reply

    async def _work(self, task: tasks.Task, payload: bytes = b"") -> bytes:
        try:
            return await self.worker.call(task, payload)
        except WorkerDied:  # a new worker takes up from what was stored
            return await self.worker.call(task, payload)

    async def _stay_connected(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            started, problem = time.monotonic(), "The coordinator closed the connection."
            try:
                await self._stream.hold(self.home.address, self.home.identity())
            except TurnedAway as error:
                problem, pause = str(error), _PAUSE_WHEN_TURNED_AWAY
            except SmallpoolError as error:
                problem = str(error)
            if self.connection == "connected" and time.monotonic() - started > pause:
                pause = _FIRST_PAUSE
            self._note_connection(problem)
            # Jitter, so that members do not all return at the same instant.
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _keep_up(self) -> None:
        home, failed, retry_at = self.home, b"", 0.0
        while True:
            try:
                # A problem can end with no change that we would see, as when a file is unlocked.
                if time.monotonic() > retry_at:
                    failed, retry_at = b"", time.monotonic() + _RETRY_WORK_SECONDS
                    if home.problems():
                        with home.facts.together():
                            home.facts.data_read = None
                            home.facts.synced = None
                if (stamp := home.work_stamp()) not in (failed, home.facts.synced):
                    failed = stamp
                    await self._work(tasks.CATCH_UP)
                    failed = b""
            except SmallpoolError as error:
                log("cannot catch up", logging.ERROR, reason=str(error))
            self._stream.presence_may_have_changed()
            await wait_for_event(self._look_now, _LOOK_SECONDS)

    def _note_connection(self, state: str) -> None:
        if state == self.connection:
            return
        self.connection = state
        if state == "connected":
            log("connected")
        else:
            log("not connected; will keep trying", logging.WARNING, reason=state)
        with suppress(StorageError):
            self.home.facts.connection = state
