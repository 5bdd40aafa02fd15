"""`serve`: listen, keep members and the database in step, and carry out runs."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from typing import Any

from smallpool_server.operator.network import Network
from smallpool_server.operator.privacy import upgrade_notices
from smallpool_server.rounds.hub import Hub
from smallpool_server.service.checker import Checker
from smallpool_server.service.listener import default_listen, listening
from smallpool_server.service.metrics import read_metrics
from smallpool_server.service.trainer import Trainer
from smallpool_server.service.triggers import reason_to_retrain
from smallpool_server.store.config import Config
from smallpool_server.store.members import Sighting
from smallpool_shared.host.folders import only_one
from smallpool_shared.host.metrics import serving_metrics
from smallpool_shared.host.service import log, until_first_ends
from smallpool_shared.trust.certificates import MEMBER_LIFE, check_certificate
from smallpool_shared.wire.address import Address

_TICK_SECONDS = 0.2
_TRIGGER_SECONDS = 2.0

Companion = Callable[["Coordinator"], Coroutine[Any, Any, None]]


class Coordinator:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.hub = Hub()
        self._stored_config = b""
        self._config: Config = network.config()
        self._sightings: dict[str, Sighting] | None = None

    async def serve(
        self,
        listen: Address | None = None,
        metrics: Address | None = None,
        companions: Sequence[Companion] = (),
    ) -> None:
        """Run until cancelled. Each companion, such as a web page, runs and stops with it."""
        async with AsyncExitStack() as stack:
            stack.enter_context(only_one(self.network.home, "smallpool coordinator serve"))
            self.network.database.check()
            self.synchronise()
            address = listen or default_listen(Address.parse(self._config.address))
            bound = await stack.enter_async_context(listening(self.network, self.hub, address))
            if metrics:
                stack.enter_context(
                    serving_metrics(metrics, lambda: read_metrics(self.network, self.hub))
                )
            log("listening", address=str(bound), model_version=self.network.versions.current)
            for notice in upgrade_notices(self.network):
                log("privacy changed", logging.WARNING, notice=notice)
            others = [companion(self) for companion in companions]
            await until_first_ends(self.keep_in_step(), self._take_runs(), *others)

    async def keep_in_step(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self.synchronise()

    async def _take_runs(self) -> None:
        next_look, checker = 0.0, Checker(self.network, self.hub)
        while True:
            if run := self.network.runs.unfinished():
                await Trainer(self.network, self.hub, run).carry_out()
                self._stored_config = b""  # the run offered its own terms
                self.synchronise()
                continue
            self._follow_config()
            if time.monotonic() > next_look:
                next_look = time.monotonic() + _TRIGGER_SECONDS
                await checker.check_if_due(self._config)
                if cause := reason_to_retrain(self.network, self._config):
                    self.network.runs.request(cause)
            await asyncio.sleep(_TICK_SECONDS)

    def _follow_config(self) -> None:
        stored = self.network.facts.get("config")
        if stored != self._stored_config:
            self._stored_config, self._config = stored, Config.from_bytes(stored)
            self.hub.offer_terms(self._config.terms())

    def synchronise(self) -> None:
        network, hub = self.network, self.hub
        hub.set_members(network.members.active_keys())
        version = network.versions.current
        if version is not None and version != hub.model_version:
            hub.offer_model(network.versions.message(version))
        self._renew_certificates()
        sightings = {
            name: Sighting(
                version if hub.has_model(connection) else None,
                hub.has_model(connection) and connection.presence.ready,
                connection.presence.new_rows,
            )
            for name, connection in hub.connections.items()
        }
        if sightings != self._sightings:
            network.members.record_online(sightings)
            self._sightings = sightings

    def _renew_certificates(self) -> None:
        """After a quarter of its life, so that a member can be away for the other nine months."""
        authority, due = self.network.authority, datetime.now(UTC) + MEMBER_LIFE * 0.75
        for name, connection in self.hub.connections.items():
            if connection.holder.expires < due and not connection.dismissed.is_set():
                connection.renewal = authority.issue(
                    "member", connection.holder.key, MEMBER_LIFE, name
                )
                connection.holder = check_certificate(connection.renewal, authority.certificate)
                connection.wake.set()
                log("certificate renewed", member=name)
