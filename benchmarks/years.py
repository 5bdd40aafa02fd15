"""
Three simulated years of a synthetic network: what it spends of its customers' privacy, and how well
it predicts in the last year. Members, programs and the retraining schedule are the real ones.
"""

import math
from collections import defaultdict
from functools import partial
from typing import TypeVar

import numpy as np

from benchmarks.drifting import MONTHS, SCHEMA, Month, months
from benchmarks.measure import show
from smallpool.simulation.noise import SeededNoise
from smallpool.simulation.transports.memory import carry
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_client.local.adapt import finish
from smallpool_server.monitoring.noisy_program import BETWEEN_CHECKS, check_with_noise
from smallpool_server.service.schedule import History, reason_to_train
from smallpool_server.store.config import Policy
from smallpool_server.training.program import train
from smallpool_server.training.run import Program
from smallpool_shared.arrays import Floats, Integers, Words
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.privacy.accounting import epsilon_of
from smallpool_shared.privacy.policy import YEAR_DAYS
from smallpool_shared.privacy.spending import DAY, Spending
from smallpool_shared.settings import Settings
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.noisy_query import NoisyQuery, NoisyStep, OpenRun

T = TypeVar("T")

SEEDS = (0, 1, 2)
_DAYS = MONTHS * YEAR_DAYS // 12
_SCORED = range(MONTHS - 12, MONTHS)
_Z = 2.0  # standard errors, at which coverage is too low


class Network:
    """`paid` is worked out from the noise that members drew. It never reads a ledger."""

    def __init__(self, settings: Settings, builds_on_earlier: bool = True) -> None:
        self.settings, self.builds_on_earlier = settings, builds_on_earlier
        self.members: dict[str, Member] = {}
        self.models: list[PooledModel] = []
        self.day = self.checks = 0
        self.paid: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        self._trained: set[str] = set()
        self._published_at, self._spending, self._is_low = 0.0, Spending(), False
        self._draws: dict[str, float] = {}

    def now(self) -> float:
        return self.day * DAY

    def take_in(self, files: dict[str, Month]) -> None:
        self.members = {name: self.members.get(name) or self._joined(name, files) for name in files}
        for name, member in self.members.items():
            member.update(files[name].rows)

    def live(self, day: int, has_new_files: bool) -> None:
        """What the coordinator's service does in a day. The first training is the operator's."""
        self.day, guarantee = day, self.settings.guarantee
        if not self.models:
            return self._train()
        if guarantee and self.now() > self._spending.charges[-1].at + BETWEEN_CHECKS:
            current, *older = list(enumerate(self.models))[:-3:-1]
            found = self._run(check_with_noise(guarantee, current, next(iter(older), None)))[0]
            self._is_low = found.covers_too_few(self.settings.alpha, _Z)
            self.checks += 1
        history = History(
            published_at=self._published_at,
            ended_at=self._published_at,
            members=len(self._trained),
            spending=self._spending,
            newcomers=len(self.members.keys() - self._trained),
            coverage_is_low=self._is_low,
            has_new_rows=has_new_files
            and any(member.snapshot_would_move() for member in self.members.values()),
        )
        if reason_to_train(self.now(), history, guarantee, Policy()):
            self._train()
        return None

    def losses(self, files: dict[str, Month]) -> Floats:
        """Log loss on fresh customers: with the model adapted to each file, and going alone."""
        model, losses = self.models[-1], []
        for name, member in self.members.items():
            adapted, rows = member.adapted(model), files[name].held_out
            alone = model.family.predict(adapted.fits.alone.predictor.scores(rows.values))
            together = finish(model, adapted).forecast(rows).predictive
            losses.append([together.loss(rows.y), alone.loss(rows.y)])
        return np.asarray(np.mean(losses, axis=(0, 2)))

    def largest_epsilon(self) -> float:
        """Of any customer, in any 365 days."""
        costs = (
            sum(rho for day, rho in by_day.items() if end - YEAR_DAYS < day <= end)
            for by_day in self.paid.values()
            for end in by_day
        )
        return epsilon_of(max(costs))

    def _joined(self, name: str, files: dict[str, Month]) -> Member:
        limits, noise = Limits(epsilon=self.settings.epsilon), partial(self._noise, name)
        return Member(SCHEMA, files[name].rows, limits, noise=noise, clock=self.now)

    def _noise(self, name: str, values: Integers, scale: float, draw: tuple[int, ...]) -> Integers:
        self._draws[name] = scale**2
        return SeededNoise(seed=self.settings.seed, business=int(name[-2:]))(values, scale, draw)

    def _train(self) -> None:
        previous = self.models[-1] if self.models and self.builds_on_earlier else None
        program = train(SCHEMA, self.settings, len(self.members), previous=previous)
        self.models.append(self._run(program))
        self._published_at, self._trained, self._is_low = self.now(), set(self.members), False

    def _run(self, program: Program[T]) -> T:
        result, refusals = carry(program, self.members, on_total=self._charge)
        if refusals:
            raise RuntimeError(f"Members refused on day {self.day}: {refusals}")
        return result

    def _charge(self, ask: Ask, total: Words) -> None:
        """Every customer in a file pays. A total's noise leaves out one member's, who knows it."""
        query, draws, self._draws = ask.query, self._draws, {}
        if isinstance(query, OpenRun):
            self._budget = query.budget
        if not isinstance(query, NoisyQuery):
            return
        self._spending = self._spending.plus(ask.run, self._budget, query.cost(1), self.now())
        in_total = math.fsum(draws.values()) - max(draws.values())
        for name, own in draws.items():
            variance = own if isinstance(query, NoisyStep) else in_total
            rho = query.sensitivity() ** 2 / (2 * variance)
            for key in self.members[name].rows.keys.tolist():
                self.paid[key][self.day] += rho


def three_years(seed: int) -> list[object]:
    private, _, exact = networks = (
        Network(Settings(seed=seed)),
        Network(Settings(seed=seed), builds_on_earlier=False),
        Network(Settings(seed=seed, epsilon=None)),
    )
    losses, days = [], np.array_split(np.arange(_DAYS), MONTHS)
    for month, files in enumerate(months(seed)):
        for network in networks:
            network.take_in(files)
            for day in days[month].tolist():
                network.live(day, day == days[month][0])
        if month in _SCORED:
            losses.append([network.losses(files) for network in networks])
    (with_noise, _), (from_scratch, _), (without, alone) = np.mean(losses, axis=0).tolist()
    return [
        seed,
        private.largest_epsilon(),
        *(len(private.models), private.checks, len(exact.models)),
        *(with_noise, without, f"{with_noise / without - 1:+.1%}"),
        *(from_scratch, f"{1 - with_noise / from_scratch:+.1%}"),
        alone,
    ]


def main() -> None:
    header = (
        *("Seed", "Largest epsilon in 365 days", "Trainings", "Checks", "Trainings, no noise"),
        *("Log loss", "Log loss, no noise", "Cost of noise"),
        *("Log loss, starting afresh", "Gain from earlier runs"),
        "Log loss, alone",
    )
    show("Three years of a synthetic network", header, map(three_years, SEEDS))


if __name__ == "__main__":
    main()
