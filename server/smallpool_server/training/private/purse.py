"""Spends a run's privacy budget, query by query."""

import math
from typing import NamedTuple

import numpy as np

from smallpool_server.training.run import Program
from smallpool_shared.privacy.noisy_query import NoisyQuery, Price
from smallpool_shared.sums.query import Parts, expect

_CRUMBS = 1e-3


class NoisyTotal(NamedTuple):
    """Every number in `parts` carries independent noise of standard deviation `noise`."""

    parts: Parts
    noise: float


class Purse:
    """`left` is the share of the budget that a row which began with all of it still has."""

    def __init__(self, epsilon: float) -> None:
        self._epsilon = epsilon
        self.left = 1.0
        self.most_rows = 2.0**36
        self.members = 0
        self.rounds = 0

    @property
    def is_empty(self) -> bool:
        return self.left < _CRUMBS

    def price(self, part: float) -> Price:
        """For a query that spends `part` of what is left."""
        return Price(epsilon=self._epsilon, left=max(self.left, _CRUMBS), part=part)

    def ask(self, query: NoisyQuery) -> Program[NoisyTotal]:
        """
        Each attempt takes the query's part of what a row has left, so after a dropout rows
        answer with less weight. The total is scaled back up, and its noise with it.
        """
        total = yield query
        kept = 1 - query.price.part
        weight = math.sqrt(self.left * kept ** (total.attempts - 1) / query.price.left)
        weight = max(weight, 1e-9)
        self.left *= kept**total.attempts
        self.members, self.rounds = total.members, total.round
        noise = query.noise_scale() / 2**query.bits * math.sqrt(total["noise"][0])
        # A row adds a vector of length 1 at most.
        length = np.linalg.norm(query.flatten(total.parts)[:-1])
        expect(length < self.most_rows + noise * (math.sqrt(query.size()) + 10), "size")
        parts = {name: values / weight for name, values in total.parts.items()}
        return NoisyTotal(parts, noise / weight)
