"""
Expectation propagation at one business.

Each row's likelihood is stood in for by a Gaussian site. A sweep takes every site out in turn
(the cavity, which is also the row's leave-one-out prediction) and refits it.
"""

from typing import NamedTuple

import numpy as np

from smallpool_shared.arrays import Floats
from smallpool_shared.families.base import Family
from smallpool_shared.families.values import (
    Observations,
    Scores,
    Sites,
)
from smallpool_shared.inference.coefficients import Coefficients
from smallpool_shared.inference.factor import Factor
from smallpool_shared.inference.linalg import cholesky, inverse_root, plus_diagonal
from smallpool_shared.model.population import Population

_SETTLED = 0.01  # the largest change of a site in a sweep, in units of its score's uncertainty
_LEAST_WEIGHT = 1e-12


class Fit(NamedTuple):
    sites: Sites
    left_out: Scores  # each row's score as the other rows predict it


def business_prior(population: Population, own: Factor | None) -> Coefficients:
    """
    What the other businesses say about this one. With Q and m the population's precision and mean,
    and (P, h) the business's own part in them:

        beta ~ N((Q - P)^-1 (Q m - h), (Q - P)^-1 + D)
    """
    took_part = own is not None and own.source == population.source
    gains = own.mixed_gain(population.weights) if own is not None and took_part else None
    means, roots = [], []
    for block, (mean, precision) in enumerate(
        zip(population.mean, population.precision, strict=True)
    ):
        shift = precision @ mean
        if own is not None and gains is not None:
            own_precision, own_shift = own.natural(block, gains[block])
            precision, shift = precision - own_precision, shift - own_shift
        root = inverse_root(precision)
        covariance = root.T @ root
        means.append(covariance @ shift)
        roots.append(cholesky(plus_diagonal(covariance, population.between_variance)))
    return Coefficients(mean=np.array(means), root=np.array(roots))


def fit_sites(
    family: Family,
    x: Floats,
    observed: Observations,
    prior: Coefficients,
    sites: Sites | None = None,
    sweeps: int = 40,
) -> Fit:
    """
    Parallel sweeps until the sites settle, for features x (n, p). A row of weight w stands for w
    copies: its site is w times one copy's, and one copy is refitted with the others in its cavity.
    """
    weights = np.maximum(observed.weights, _LEAST_WEIGHT)[:, None]
    if sites is None:
        sites = _times(family.first_sites(observed), weights)
    if not len(x):
        return Fit(sites, prior.scores(x))
    start = x @ prior.mean.T
    loadings = [_narrow(x @ root) for root in prior.root]
    step, last_change = family.step, np.inf
    for _ in range(sweeps):
        cavity = _cavities(start, loadings, sites)
        one = _times(sites, 1 / weights)
        with_copies = _combined(cavity, _times(one, np.maximum(weights - 1, 0)))
        better = _times(family.better_sites(observed, with_copies, one), weights)
        precision_step, shift_step = better.precision - sites.precision, better.shift - sites.shift
        change = _size_of_change(cavity, sites, precision_step, shift_step)
        if change > last_change:  # rows that are alike can push each other back and forth
            step = max(step * 0.7, 0.2)
        sites = Sites(
            sites.precision + step * precision_step,
            sites.shift + step * shift_step,
            1 / ((1 - step) / sites.dispersion + step / better.dispersion),
        )
        if change < _SETTLED:
            break
        last_change = change
    return Fit(sites, cavity)


def posterior(x: Floats, prior: Coefficients, sites: Sites) -> Coefficients:
    """With prior root R and F = x R: the root is R (I + F' T F)^-1/2, where T = diag(precision)."""
    means, roots = [], []
    for mean, root, precision, shift in zip(
        prior.mean, prior.root, sites.precision.T, sites.shift.T, strict=True
    ):
        narrowed = root @ _shrinkage(x @ root, precision).T
        means.append(mean + narrowed @ ((shift - precision * (x @ mean)) @ x @ narrowed))
        roots.append(narrowed)
    return Coefficients(mean=np.array(means), root=np.array(roots))


def variance_evidence(x: Floats, prior: Coefficients, sites: Sites) -> tuple[Floats, Floats]:
    """
    `pull` and `room` (p,), summed over blocks. The log evidence grows with coefficient k's variance
    between businesses at the rate (pull_k - room_k) / 2. With the posterior N(b, S):

        pull = (eta - Lambda b)^2,    room = diag(Lambda - Lambda S Lambda)
    """
    pull, room = np.zeros(x.shape[1]), np.zeros(x.shape[1])
    for mean, prior_root, precision, shift in zip(
        prior.mean, prior.root, sites.precision.T, sites.shift.T, strict=True
    ):
        loading = _narrow(x @ prior_root)
        root = loading @ _shrinkage(loading, precision).T
        weighted = x * precision[:, None]
        explained, residual = root.T @ weighted, shift - precision * (x @ mean)
        pull += (residual @ x - residual @ root @ explained) ** 2
        room += (weighted * x).sum(axis=0) - (explained**2).sum(axis=0)
    return pull, room


def _times(sites: Sites, power: Floats) -> Sites:
    return Sites(sites.precision * power, sites.shift * power, sites.dispersion)


def _combined(belief: Scores, sites: Sites) -> Scores:
    shrinkage = 1 + belief.variance * sites.precision
    mean = (belief.mean + belief.variance * sites.shift) / shrinkage
    return Scores(mean, belief.variance / shrinkage)


def _narrow(loading: Floats) -> Floats:
    """F (n, min(n, p)) with the same F F', so that sweeps work in the smaller space."""
    if len(loading) >= loading.shape[1]:
        return loading
    covariance = loading @ loading.T
    return cholesky(plus_diagonal(covariance, 1e-10 * covariance.diagonal().max()))


def _shrinkage(loading: Floats, precision: Floats) -> Floats:
    weighted = loading * np.sqrt(precision)[:, None]
    return inverse_root(plus_diagonal(weighted.T @ weighted, 1.0))


def _cavities(start: Floats, loadings: list[Floats], sites: Sites) -> Scores:
    """From each score's posterior N(m, v), the cavity N(m - v_c (nu - tau m), v / (1 - v tau))."""
    mean, variance = np.empty_like(start), np.empty_like(start)
    pull = sites.shift - sites.precision * start
    for block, loading in enumerate(loadings):
        root = loading @ _shrinkage(loading, sites.precision[:, block]).T
        variance[:, block] = np.einsum("ij,ij->i", root, root)
        mean[:, block] = start[:, block] + root @ (pull[:, block] @ root)
    variance /= np.maximum(1 - variance * sites.precision, 1e-12)
    return Scores(mean - variance * (sites.shift - sites.precision * mean), variance)


def _size_of_change(cavity: Scores, sites: Sites, precision: Floats, shift: Floats) -> float:
    mean, variance = _combined(cavity, sites)
    moved = np.abs(shift - precision * mean) * np.sqrt(variance)
    return float(np.maximum(moved, np.abs(precision) * variance).max())
