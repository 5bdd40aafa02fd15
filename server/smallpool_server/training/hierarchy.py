"""Rounds of expectation propagation, until the population stops moving."""

from typing import NamedTuple

import numpy as np

from smallpool_server.training.evidence import combine
from smallpool_server.training.learned_scales import LearnedScales
from smallpool_server.training.one_spread import OneSpread
from smallpool_server.training.run import Program
from smallpool_shared.arrays import Floats
from smallpool_shared.likelihoods.base import Likelihood
from smallpool_shared.model.encoder import Encoder
from smallpool_shared.model.population import Population
from smallpool_shared.queries.refine import Refine

MOST_ROUNDS = 20
_SETTLED = 0.05  # posterior standard deviations
_USABLE = 0.5


class Hierarchy(NamedTuple):
    population: Population
    trust: float
    rounds: int
    converged: bool


def fit_hierarchy(
    likelihood: Likelihood, encoder: Encoder, scales: OneSpread | LearnedScales
) -> Program[Hierarchy]:
    population = Population(
        mean=np.tile(scales.prior.mean, (likelihood.blocks, 1)),
        precision=np.tile(np.diag(1 / scales.prior.variance), (likelihood.blocks, 1, 1)),
        spread=scales.spread,
    )
    for rounds in range(1, MOST_ROUNDS + 1):
        query = Refine(
            encoder=encoder, population=population, spread=scales.base, nodes=scales.nodes
        )
        evidence = scales.learn((yield query))
        encoder = encoder.without_base()  # members have it now
        fit = combine(scales.prior, evidence)
        mean = fit.mean
        if likelihood.blocks > 1:
            # Adding the same to every class changes nothing, and blocks would drift that way.
            mean = mean - mean.mean(axis=0)
        move = mean - population.mean
        distance = _distance(move, fit.precision)
        population = Population(
            mean=population.mean + (likelihood.step if rounds > 1 else 1.0) * move,
            precision=fit.precision,
            spread=scales.spread,
            source=query.source,
            weights=tuple(scales.weights.tolist()),
        )
        if distance < _SETTLED and scales.settled:
            break
    return Hierarchy(population, scales.trust, rounds, converged=distance < _USABLE)


def _distance(move: Floats, precision: Floats) -> float:
    """Root mean square, in posterior standard deviations."""
    squares = sum(step @ block @ step for step, block in zip(move, precision, strict=True))
    return float(np.sqrt(squares / move.size))
