"""
The population mean mu, from one noisy curvature matrix and a few noisy gradients.

Near the solution, block k's total gradient at m is H (mu - m) + error, with H = c M / stretch.
M sums z z' over the rows, and c is the residuals' mean slope. The error has covariance
N = v M + s^2 I: the rows' own scatter, and the noise. An average g of gradients, taken at points
whose average is m, is therefore evidence with

    P = H' N^-1 H,    h = H' N^-1 (g + H m)

Each gradient is taken at the latest posterior mean, so an error in M slows the descent but does
not move its end.
"""

from typing import NamedTuple

import numpy as np

from smallpool_server.training.evidence import Evidence, MeanPosterior, MeanPrior, combine
from smallpool_server.training.learned_scales import LearnedScales
from smallpool_server.training.private.accountant import Accountant, NoisyTotal
from smallpool_server.training.private.census import PrivateCensus, stretch_for
from smallpool_server.training.run import Program
from smallpool_server.training.trust import InformativePrior
from smallpool_shared.arrays import Floats
from smallpool_shared.families.base import Family
from smallpool_shared.inference.linalg import plus_diagonal, unpack
from smallpool_shared.privacy.release import Release
from smallpool_shared.queries.noisy_fit import (
    GRADIENT_WEIGHT,
    SLOPE_WEIGHT,
    NoisyCurvature,
    NoisyGradient,
    entry_weights,
)

_CURVATURE_PART = 0.15
# Early gradients are taken far from the solution, so they get less and count for less.
_GRADIENT_SHARES = np.array([1.0, 1.5, 2.0, 2.5, 3.0, 3.0])
_HUBER_DELTA = 0.7  # standard deviations of a number
_LENGTH = 1.2  # of a usual stretched row, before it is clipped
_SCATTER = 0.7  # a bounded residual's mean square, over its slope as the query gives it


class Start(NamedTuple):
    """Where a descent begins, and what earlier runs on `rows` other rows found."""

    mean: Floats
    earlier: Release | None = None
    rows: float = 0.0


class Descent(NamedTuple):
    fit: MeanPosterior
    release: Release
    prior: MeanPrior
    trust: float
    rounds: int


def descend(
    family: Family,
    census: PrivateCensus,
    start: Start,
    informative: InformativePrior | None,
    accountant: Accountant,
) -> Program[Descent]:
    encoder, earlier = census.encoder, start.earlier
    stretch = earlier.stretch if earlier else stretch_for(encoder, census.variance)
    total = yield from accountant.ask(
        NoisyCurvature(share=accountant.share(_CURVATURE_PART), encoder=encoder, stretch=stretch)
    )
    products = _cleaned(total, census.rows * census.variance * (stretch / _LENGTH) ** 2)
    scales, mean = LearnedScales(encoder, informative), start.mean
    points, totals = [], []
    for step, share in enumerate(_GRADIENT_SHARES):
        budget_share = accountant.share(share / _GRADIENT_SHARES[step:].sum())
        query = NoisyGradient(
            share=budget_share,
            encoder=encoder,
            stretch=stretch,
            mean=mean,
            huber_delta=_HUBER_DELTA,
        )
        totals.append((yield from accountant.ask(query)))
        points.append(mean)
        evidence, gain = _evidence(family, census.rows, products, stretch, points, totals)
        if earlier:
            evidence = Evidence(
                evidence.precision + earlier.precision, evidence.shift + earlier.shift
            )
        scales.learn_prior(evidence)
        fit = combine(scales.prior, evidence)
        mean = fit.mean - (family.blocks > 1) * fit.mean.mean(axis=0)
        if accountant.is_empty:
            break
    influence = np.linalg.solve(fit.precision, gain)
    if earlier:
        # Old rows now weigh less. A business cannot tell the two apart, so it gets the average.
        old = start.rows / (start.rows + census.rows)
        influence = (1 - old) * influence + old**2 * earlier.influence
    release = Release(
        precision=evidence.precision,
        shift=evidence.shift,
        influence=influence,
        stretch=stretch,
        variance=census.variance,
        huber_delta=_HUBER_DELTA,
    )
    return Descent(fit._replace(mean=mean), release, scales.prior, scales.trust, len(totals))


def _cleaned(total: NoisyTotal, diagonal: Floats) -> Floats:
    """
    M, given what the counts say of its diagonal. Noise of variance s^2 in each entry pushes
    eigenvalue e_i outwards by 2 s^2 sum_j 1 / (e_i - e_j), which is taken back (Bun, Bouchaud and
    Potters 2017). The floor keeps steps short in directions that the noise hides.
    """
    width = len(diagonal)
    noisy = unpack(total.parts["products"] / entry_weights(width), width)
    values, vectors = np.linalg.eigh(noisy)
    variance = total.noise**2 / 2
    gaps = np.subtract.outer(values, values)
    values = values - 2 * variance * (gaps / (gaps**2 + 4 * variance)).sum(axis=1)
    floor = np.minimum(diagonal @ vectors**2, np.sqrt(variance * width))
    cleaned: Floats = (vectors * np.maximum(values, floor)) @ vectors.T
    return cleaned


def _evidence(
    family: Family,
    rows: float,
    products: Floats,
    stretch: Floats,
    points: list[Floats],
    totals: list[NoisyTotal],
) -> tuple[Evidence, Floats]:
    """The evidence, and H' N^-1 (K, p, p)."""
    noises = np.array([total.noise for total in totals])
    weights = np.arange(1, len(totals) + 1) / noises**2
    weights /= weights.sum()
    noise = float(np.linalg.norm(weights * noises))
    point = np.tensordot(weights, points, 1)
    gradient, slope = (
        np.tensordot(weights, [total.parts[name] for total in totals], 1)
        for name in ("gradient", "slope")
    )
    # Too high a slope only slows the descent; too low a one would overshoot.
    slope = np.minimum((np.maximum(slope, 0) + noise) / (SLOPE_WEIGHT * rows), 1)
    precisions, shifts, gains = [], [], []
    for block in range(family.blocks):
        rate = _LENGTH * slope[block] / family.slope_unit(_HUBER_DELTA)
        jacobian = rate * products / stretch
        error = plus_diagonal(_SCATTER * slope[block] * products, (noise / GRADIENT_WEIGHT) ** 2)
        gain = np.linalg.solve(error, jacobian).T
        precisions.append(gain @ jacobian)
        shifts.append(gain @ (gradient[block] / GRADIENT_WEIGHT + jacobian @ point[block]))
        gains.append(gain)
    return Evidence(np.array(precisions), np.array(shifts)), np.array(gains)
