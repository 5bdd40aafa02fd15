"""Each row's prediction without that row, by Pareto-smoothed importance sampling (PSIS)."""

from typing import NamedTuple

import numpy as np

from smallpool.reference.sampler import leave_one_out_weights
from smallpool.simulation.sampled import in_pieces, outputs, score_draws
from smallpool_shared.arrays import Floats
from smallpool_shared.families.registry import family_for
from smallpool_shared.families.values import Observations, Scores
from smallpool_shared.schema.schema import Target

WORST_PARETO_K = 0.7


class LeftOut(NamedTuple):
    scores: Scores
    expected: Floats  # (n, classes), or (n, 1)
    doubtful: int  # rows so influential that the weights cannot take them out reliably


def leave_out(
    target: Target, x: Floats, y: Floats, draws: Floats, dispersion: Floats, by_ep: Scores
) -> LeftOut:
    """
    Draw s counts for row i by 1 / p(y_i | s). draws (S, K, p) and `dispersion` (S,). Weights
    would flatter a row that the fit leans on heavily, so such a row keeps its score `by_ep`.
    """
    family, pieces = family_for(target), []
    for part in in_pieces(len(y)):
        f = score_draws(x[part], draws)
        output, observed = outputs(family, f), Observations(y[part].repeat(len(draws)))
        losses = family.loss_at(observed, f.reshape(-1, family.blocks)).reshape(f.shape[:2])
        log_likelihood = -losses / dispersion - np.log(dispersion) / 2
        weights, pareto_k = leave_one_out_weights(log_likelihood)
        mean, squares, expected = (np.einsum("ns,nsk->nk", weights, v) for v in (f, f**2, output))
        pieces.append((mean, np.maximum(squares - mean**2, 0), expected, pareto_k))
    mean, variance, expected, pareto_k = map(np.concatenate, zip(*pieces, strict=True))
    doubtful = pareto_k > WORST_PARETO_K
    mean[doubtful], variance[doubtful] = by_ep.mean[doubtful], by_ep.variance[doubtful]
    expected[doubtful] = family.expected(by_ep)[doubtful]
    return LeftOut(Scores(mean, variance), expected, int(doubtful.sum()))
