"""One training run, from gathering members to publishing, able to outlive a crash."""

import asyncio
import logging
import secrets
import time
import traceback
from typing import ClassVar

from smallpool_server.operator.network import Network
from smallpool_server.operator.privacy import check_can_train
from smallpool_server.rounds.driver import drive
from smallpool_server.rounds.hub import Hub
from smallpool_server.rounds.masked_run import MaskedRun
from smallpool_server.store.config import Config
from smallpool_server.store.runs import OFFLINE, RunRow
from smallpool_server.training.program import train
from smallpool_server.training.run import Run
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.database import StorageError
from smallpool_shared.host.service import log
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.model.prior import Prior
from smallpool_shared.wire.messages import parse
from smallpool_shared.wire.records import Record
from smallpool_shared.wire.rounds_pb2 import Event


class Plan(Record):
    """All that a run starts from. It is the first entry of the run's journal."""

    kind: ClassVar[str] = "run plan"

    name: str
    config: Config
    prior: bytes | None
    previous_version: int | None
    members: tuple[str, ...]
    quorum: int


class Trainer:
    def __init__(self, network: Network, hub: Hub, run: RunRow) -> None:
        self._network = network
        self._hub = hub
        self._run = run

    async def carry_out(self) -> None:
        """Ends the run as published or failed, unless it is cancelled or storage fails."""
        number = self._run.id
        try:
            await self._train()
        except StorageError:
            raise
        except SmallpoolError as error:
            log("training failed", logging.WARNING, run=number, reason=str(error))
            self._network.runs.end(number, error=str(error))
        except Exception as error:
            # Left unfinished, the run would be replayed into the same fault at every start.
            log("training failed", logging.ERROR, run=number, trace=traceback.format_exc())
            reason = f"smallpool met a fault of its own ({type(error).__name__}); see its log."
            self._network.runs.end(number, error=reason)

    async def _train(self) -> None:
        network, number = self._network, self._run.id
        if self._run.state == "waiting":
            await self._gather()
        journal = network.runs.journal(number)
        plan = Plan.from_bytes(next(journal))
        log("training", run=number, cause=self._run.cause, from_step=self._run.step)
        self._hub.offer_terms(plan.config.terms())

        def replay() -> MaskedRun[PooledModel]:
            events = (parse(Event, entry) for entry in journal)
            authority = network.authority.certificate
            run = self._start(plan)
            return MaskedRun(run, plan.name, plan.members, authority, plan.quorum, events)

        masked, policy = await asyncio.to_thread(replay), plan.config.policy
        try:
            model = await drive(
                masked, self._hub, policy.wait, policy.deadline, lambda e: self._record(masked, e)
            )
        finally:
            network.runs.leave_out(number, masked.departures)
        if not model.converged:
            raise SmallpoolError(
                "The fit did not converge, so members keep the model that they have. Have them "
                "run `smallpool client check`, or try `configure --model linear`."
            )
        with network.database.transaction():
            version = network.versions.publish(model)
            network.members.mark_asked(plan.members)
            network.runs.end(number, version=version)
        log("model published", run=number, version=version, members=model.members)

    async def _gather(self) -> None:
        """Give offline members a little time, then fix the roster and write the plan."""
        network, hub, number = self._network, self._hub, self._run.id
        config = network.config()
        check_can_train(network)
        hub.set_members(network.members.active_keys())
        give_up = time.monotonic() + config.policy.wait
        network.runs.describe(number, "Waiting for members to connect")
        while hub.members - hub.connections.keys() and time.monotonic() < give_up:
            await asyncio.sleep(0.1)
        online = tuple(sorted(hub.members & hub.connections.keys()))
        quorum = config.policy.quorum_of(len(hub.members))
        network.runs.leave_out(number, dict.fromkeys(hub.members - {*online}, OFFLINE))
        if len(online) < quorum:
            raise SmallpoolError(
                f"Only {len(online)} of {len(hub.members)} members are online, and training needs "
                f"{quorum}. Ask the others to start `smallpool client run`."
            )
        plan = Plan(
            # Random, so that a name is never used twice, even after a restore.
            name=f"{number}-{secrets.token_hex(8)}",
            config=config,
            prior=network.facts.get("prior"),
            previous_version=network.versions.current,
            members=online,
            quorum=quorum,
        )
        network.runs.record(number, plan.to_bytes(), len(online), 0, "Agreeing masks")

    def _start(self, plan: Plan) -> Run[PooledModel]:
        prior = Prior.from_bytes(plan.prior) if plan.prior else None
        version = plan.previous_version
        previous = self._network.versions.model(version) if version else None
        config = plan.config
        return Run(train(config.layout, config.settings, len(plan.members), prior, previous))

    def _record(self, masked: MaskedRun[PooledModel], event: Event) -> None:
        network, number, run = self._network, self._run.id, masked.run
        activity = "Publishing" if run.query is None else run.query.purpose
        entry = event.SerializeToString()
        with network.database.transaction():
            network.runs.record(number, entry, len(masked.roster), run.step, activity)
            network.spending.note(masked.name, run.budget, run.spent)
            if event.HasField("departure"):
                network.runs.leave_out(number, masked.departures)
        for name, reason in event.departure.reasons.items():
            log("member left out", logging.WARNING, run=number, member=name, reason=reason)
