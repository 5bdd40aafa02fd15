"""Asks members how predictions turned out, between training runs."""

import asyncio
import logging
import secrets
import time

from smallpool_server.monitoring.noisy_program import BETWEEN_CHECKS, check_budget, check_with_noise
from smallpool_server.monitoring.program import Finding, check_outcomes
from smallpool_server.operator.findings import Findings, warnings
from smallpool_server.operator.network import Network
from smallpool_server.operator.privacy import check_affordable
from smallpool_server.rounds.driver import drive
from smallpool_server.rounds.hub import Hub
from smallpool_server.rounds.masked_run import MaskedRun
from smallpool_server.service.triggers import reason_to_retrain
from smallpool_server.store.config import Config
from smallpool_server.training.run import Program, Run
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.host.service import log, until_first_ends
from smallpool_shared.privacy.spending import DAY
from smallpool_shared.queries.outcomes import MAX_VERSIONS
from smallpool_shared.settings import MIN_MEMBERS

_TICK_SECONDS = 0.2


class Checker:
    """A check that is interrupted is simply made again: members answer it from the same batches."""

    def __init__(self, network: Network, hub: Hub) -> None:
        self._network = network
        self._hub = hub
        self._started = time.time()

    async def check_if_due(self, config: Config) -> None:
        """
        On request, daily, and before the network retrains by itself. With noise, each check costs
        budget, so the unasked ones are monthly.
        """
        network, hub, now = self._network, self._hub, time.time()
        current = network.versions.get(network.versions.current)
        if current is None or _why_not(network, config):
            return
        online = sorted(hub.members & hub.connections.keys())
        last = Findings.of(network).checked_at or network.versions.all()[-1].published_at
        # After a start, members need a moment to reconnect.
        is_due = now > max(last + DAY, self._started + config.policy.wait)
        is_due &= len(online) >= config.policy.quorum_of(len(hub.members))
        if config.settings.guarantee:
            paid = (charge.at for charge in network.spending.read().charges)
            is_due &= now > max(current.published_at, *paid, 0) + BETWEEN_CHECKS
        else:
            is_due |= reason_to_retrain(network, config) is not None
        if is_due or network.facts.get("check_requested"):
            await until_first_ends(self._check(config, current.number, online), self._training())

    async def _training(self) -> None:
        """Returns when a run is requested, which a slow check must not hold up."""
        while not self._network.runs.unfinished():
            await asyncio.sleep(_TICK_SECONDS)

    async def _check(self, config: Config, current: int, online: list[str]) -> None:
        network, policy = self._network, config.policy
        findings, warned = Findings.of(network), warnings(network)
        by_version, problem = findings.by_version, None
        try:
            if len(online) < MIN_MEMBERS:
                raise SmallpoolError(
                    f"Only {len(online)} members are online, and a sum needs {MIN_MEMBERS}."
                )
            run, name = Run(_program(network, config, current)), f"check-{secrets.token_hex(8)}"
            masked = MaskedRun(run, name, online, network.authority.certificate)
            found = await drive(
                masked,
                self._hub,
                *(policy.wait, policy.deadline),
                lambda event: network.spending.note(name, run.budget, run.spent),
            )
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
    if network.versions.current is None:
        raise SmallpoolError("There is no model to check. Run `smallpool coordinator train` first.")
    if reason := _why_not(network, network.config()):
        raise SmallpoolError(f"{reason} Each member sees its own in `smallpool client status`.")
    network.facts.set(check_requested=1)
    while network.facts.get("check_requested"):
        if not network.is_serving() or _why_not(network, network.config()):
            network.facts.set(check_requested=None)
            raise SmallpoolError("No check was made. Is `smallpool coordinator serve` running?")
        time.sleep(_TICK_SECONDS)
    if problem := Findings.of(network).problem:
        raise SmallpoolError(f"The check failed. {problem}")


def _why_not(network: Network, config: Config) -> str | None:
    guarantee, current = config.settings.guarantee, network.versions.get(network.versions.current)
    if guarantee and not guarantee.is_yearly:
        return "Under a lifetime epsilon, outcomes are never summed."
    if guarantee and current and not current.guarantee:
        return "Outcomes are summed with noise only for a version that was trained with noise."
    return None


def _program(network: Network, config: Config, current: int) -> Program[list[Finding]]:
    rows = [row for row in network.versions.all() if row.number <= current][:MAX_VERSIONS]
    if (guarantee := config.settings.guarantee) is None:
        return check_outcomes([row.number for row in rows])
    check_affordable(network, check_budget(guarantee))
    new, *old = [(r.number, network.versions.model(r.number)) for r in rows[:2] if r.guarantee]
    return check_with_noise(guarantee, new, next(iter(old), None))
