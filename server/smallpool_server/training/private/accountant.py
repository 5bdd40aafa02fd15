"""The coordinator's privacy accountant: it spends a run's budget, query by query."""

import math
from typing import NamedTuple

import numpy as np

from smallpool_server.training.run import Program
from smallpool_shared.privacy.accounting import noise_scale
from smallpool_shared.privacy.spending import RunBudget
from smallpool_shared.sums.noisy_query import (
    LEAST_SHARE,
    BudgetShare,
    NoisyQuery,
    NoisyStep,
    OpenRun,
)
from smallpool_shared.sums.query import Parts, expect


class NoisyTotal(NamedTuple):
    """
    The sum over `members` businesses. Every number in `parts` carries independent noise of
    standard deviation `noise`. For a step at home, it is the noise that each `update` was given.
    """

    parts: Parts
    noise: float
    members: int


class Accountant:
    """
    `left` is the share of the run's budget that a customer who began with it all still has.
    It falls below what is `planned` when a dropout makes a query cost more.
    """

    def __init__(self, budget: RunBudget) -> None:
        self.budget = budget
        self.left = self.planned = 1.0
        self.most_rows = 2.0**36
        self.members = 0
        self.rounds = 0

    def open(self) -> Program[None]:
        """A run's first round. It is free, and those who cannot afford the rest leave in it."""
        total = yield OpenRun(budget=self.budget)
        self.members, self.rounds = total.members, total.round

    def share(self, planned: float) -> BudgetShare:
        """For a query that is to spend this share of the run. Dropouts shrink all later ones."""
        part = min(max(planned / max(self.planned, LEAST_SHARE), LEAST_SHARE), 1.0)
        self.planned -= planned
        return BudgetShare(run_rho=self.budget.rho, left=max(self.left, LEAST_SHARE), part=part)

    def noise_for(self, share: float) -> float:
        """Roughly, in a total that spends this share of the run."""
        return noise_scale(1.0, self.budget.rho * max(share, LEAST_SHARE))

    def ask(self, query: NoisyQuery) -> Program[NoisyTotal]:
        """After a dropout rows answer with less weight. The total is scaled up, with its noise."""
        total = yield query
        afforded = self.left / query.share.left
        self.left -= afforded * query.cost(total.attempts) / self.budget.rho
        self.left = max(self.left, 0.0)
        self.members, self.rounds = total.members, total.round
        noise = query.noise_scale() / 2**query.bits
        if isinstance(query, NoisyStep):
            return NoisyTotal(total.parts, noise, total.members)
        noise *= math.sqrt(total["noise"][0])
        # A row adds a vector of length 1 at most.
        length = np.linalg.norm(query.flatten(total.parts)[:-1])
        expect(length < self.most_rows + noise * (math.sqrt(query.size()) + 10), "size")
        weight = max(math.sqrt(afforded * query.squared_weight(total.attempts - 1)), 1e-9)
        parts = {name: values / weight for name, values in total.parts.items()}
        return NoisyTotal(parts, noise / weight, total.members)
