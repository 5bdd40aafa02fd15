"""Asks members how predictions turned out, between training runs."""

import asyncio
import logging
import secrets
import time

from smallpool_server.monitoring.program import check_outcomes
from smallpool_server.operator.findings import Findings, warnings
from smallpool_server.operator.network import Network
from smallpool_server.rounds.driver import drive
from smallpool_server.rounds.hub import Hub
from smallpool_server.rounds.masked_run import MaskedRun
from smallpool_server.service.triggers import reason_to_retrain
from smallpool_server.store.config import Config
from smallpool_server.training.run import Run
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.service import log, until_first_ends
from smallpool_shared.queries.outcomes import MAX_VERSIONS
from smallpool_shared.settings import MIN_MEMBERS

_EVERY_SECONDS = 86400
_TICK_SECONDS = 0.2


class Checker:
    """A check that is interrupted is simply made again: members answer it from the same batches."""

    def __init__(self, network: Network, hub: Hub) -> None:
        self._network = network
        self._hub = hub
        self._started = time.time()

    async def check_if_due(self, config: Config) -> None:
        """Daily, on request, and before the network retrains by itself."""
        network, hub = self._network, self._hub
        current = network.versions.current
        if current is None or config.settings.epsilon is not None:
            return
        online = sorted(hub.members & hub.connections.keys())
        last = Findings.of(network).checked_at or network.versions.all()[-1].published_at
        # After a start, members need a moment to reconnect.
        is_due = time.time() > max(last + _EVERY_SECONDS, self._started + config.policy.wait)
        is_due &= len(online) >= config.policy.quorum_of(len(hub.members))
        if is_due or network.facts.get("check_requested") or reason_to_retrain(network, config):
            await until_first_ends(self._check(config, current, online), self._training())

    async def _training(self) -> None:
        """Returns when a run is requested, which a slow check must not hold up."""
        while not self._network.runs.unfinished():
            await asyncio.sleep(_TICK_SECONDS)

    async def _check(self, config: Config, current: int, online: list[str]) -> None:
        network, policy = self._network, config.policy
        findings, warned = Findings.of(network), warnings(network)
        versions = [row.number for row in network.versions.all() if row.number <= current]
        by_version, problem = findings.by_version, None
        try:
            if len(online) < MIN_MEMBERS:
                raise SmallpoolError(
                    f"Only {len(online)} members are online, and a sum needs {MIN_MEMBERS}."
                )
            run, name = (
                Run(check_outcomes(versions[:MAX_VERSIONS])),
                f"check-{secrets.token_hex(8)}",
            )
            masked = MaskedRun(run, name, online, network.authority.certificate)
            found = await drive(masked, self._hub, policy.wait, policy.deadline, lambda event: None)
            by_version = findings.merged(found)
            log("outcomes checked", members=len(masked.roster), outcomes=found[0].outcomes)
        except SmallpoolError as error:
            problem = str(error)
            log("check of outcomes failed", logging.WARNING, reason=problem)
        findings = Findings(checked_at=time.time(), problem=problem, by_version=by_version)
        network.facts.set(findings=findings.to_bytes(), check_requested=None)
        for warning in warnings(network):
            if warning not in warned:
                log("model warning", logging.WARNING, version=current, warning=warning)


def request_check(network: Network) -> None:
    """Has `serve` make a check now, and waits for it."""
    if network.config().settings.epsilon is not None:
        raise SmallpoolError(
            "Under epsilon, outcomes are never summed. Each member sees its own in "
            "`smallpool client status`."
        )
    if network.versions.current is None:
        raise SmallpoolError("There is no model to check. Run `smallpool coordinator train` first.")
    network.facts.set(check_requested=1)
    while network.facts.get("check_requested"):
        if not network.is_serving() or network.config().settings.epsilon is not None:
            network.facts.set(check_requested=None)
            raise SmallpoolError("No check was made. Is `smallpool coordinator serve` running?")
        time.sleep(_TICK_SECONDS)
    if problem := Findings.of(network).problem:
        raise SmallpoolError(f"The check failed. {problem}")
