"""Rounds of expectation propagation, until the population stops moving."""

from typing import NamedTuple

import numpy as np

from smallpool_server.training.evidence import combine
from smallpool_server.training.learned_scales import LearnedScales
from smallpool_server.training.one_variance import OneVariance
from smallpool_server.training.run import Program
from smallpool_shared.arrays import Floats
from smallpool_shared.families.base import Family
from smallpool_shared.model.encoder import Encoder
from smallpool_shared.model.population import Population
from smallpool_shared.queries.ep_update import EPUpdate

MOST_ROUNDS = 20
_SETTLED = 0.05  # posterior standard deviations
_USABLE = 0.5


class Hierarchy(NamedTuple):
    population: Population
    trust: float
    rounds: int
    converged: bool


def fit_hierarchy(
    family: Family, encoder: Encoder, scales: OneVariance | LearnedScales
) -> Program[Hierarchy]:
    population = Population(
        mean=np.tile(scales.prior.mean, (family.blocks, 1)),
        precision=np.tile(np.diag(1 / scales.prior.variance), (family.blocks, 1, 1)),
        between_variance=scales.between_variance,
    )
    for rounds in range(1, MOST_ROUNDS + 1):
        query = EPUpdate(
            encoder=encoder, population=population, between_variance=scales.base, nodes=scales.nodes
        )
        evidence = scales.learn((yield query))
        encoder = encoder.without_base()  # members have it now
        fit = combine(scales.prior, evidence)
        mean = fit.mean
        if family.blocks > 1:
            # Adding the same to every class changes nothing, and blocks would drift that way.
            mean = mean - mean.mean(axis=0)
        move = mean - population.mean
        distance = _distance(move, fit.precision)
        population = Population(
            mean=population.mean + (family.step if rounds > 1 else 1.0) * move,
            precision=fit.precision,
            between_variance=scales.between_variance,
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
