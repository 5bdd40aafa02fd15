"""A business's own network, trained on what the pooled model misses there."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from smallpool_client.smallmlp.folds import Folds, make_folds
from smallpool_client.smallmlp.network import Inputs, Network, standardise
from smallpool_client.smallmlp.objective import Objective
from smallpool_client.smallmlp.recipe import Recipe
from smallpool_client.smallmlp.screening import relevance
from smallpool_shared.arrays import Floats
from smallpool_shared.families.base import Family
from smallpool_shared.families.values import Observations

MIN_ROWS = 40
MAX_ROWS = 5000  # a larger business trains on a sample
_MEMBERS = 5
_COLUMNS = 10  # that each member reads
_FIRM_RELEVANCE = 6.0
_INPUT_LIMIT = 4.0  # standard deviations, so that an extreme row gets no extreme correction
_BATCH = 512
_MAX_CHECKS, _STEPS_PER_CHECK, _PATIENCE = 40, 5, 5


@dataclass(frozen=True)
class Caution:
    evidence: float  # the z below which the weight is zero
    trusted_rows: int  # with fewer, a chance pattern can run through every fold


_DO_NO_HARM = Caution(evidence=3.0, trusted_rows=300)


@dataclass(frozen=True)
class Residual:
    """The corrected score of a new row is its offset + weight * network.predict(x).mean(axis=0).

    That of a training row is its offset + weight * out_of_fold. Store only `network` and `weight`.
    """

    network: Network
    weight: float
    out_of_fold: Floats  # (n, K), each from a member that neither fitted nor stopped on the row


def fit_residual(
    x: Floats,
    observed: Observations,
    offset: Floats,
    family: Family,
    seed: int,
    caution: Caution = _DO_NO_HARM,
) -> Residual | None:
    """Learn a correction to `offset`, or return None when held-out rows show no real gain.

    `x` is (n, p) and finite. `offset` is (n, K), the pooled model's score for each row with that
    row left out. Raises MissingExtra without torch.
    """
    if len(x) < MIN_ROWS or not x.shape[1] or not (problem := family.correction(observed, offset)):
        return None
    family, observed, offset, unit = problem
    rng = np.random.default_rng(seed)
    sample = rng.permutation(len(x))[:MAX_ROWS]
    objective = Objective(family, observed.y, offset, observed.weights, observed.exposure)
    objective = objective.take(sample)
    folds = make_folds(family.strata(objective.y), _MEMBERS, 1 / _MEMBERS, rng)

    inputs = _choose_inputs(x[sample], objective, folds)
    network, held_out = _train(x[sample], inputs, objective, folds, rng)
    weight = _shrunk_weight(held_out, objective, caution)
    if not weight:
        return None
    out_of_fold = network.predict(x).mean(axis=0)  # stays for the rows outside the sample
    out_of_fold[sample] = held_out
    return Residual(network, weight * unit, out_of_fold)


def _choose_inputs(x: Floats, objective: Objective, folds: Folds) -> Inputs:
    """Each member picks its columns from its own rows, so its held-out rows stay unseen."""
    inputs = standardise(x, _INPUT_LIMIT)
    scaled = inputs.read(x)[0]
    errors = objective.errors()
    evidence = np.stack([relevance(scaled[rows], errors[rows]) for rows in folds.fitted])
    columns = np.argsort(-evidence, kind="stable")[:, :_COLUMNS]
    evidence = np.take_along_axis(evidence, columns, axis=1)
    # Columns with firm evidence, or else the best there is, come in at full size. The rest fade,
    # less so with more rows, when a network can find what screening missed.
    shortfall = np.maximum(np.minimum(evidence[:, :1], _FIRM_RELEVANCE) - evidence, 0)
    gains = inputs.gains[0, columns] / (1 + shortfall * 75 / len(x)) ** 2
    return inputs.model_copy(update={"columns": columns, "gains": gains})


def _train(
    x: Floats, inputs: Inputs, objective: Objective, folds: Folds, rng: np.random.Generator
) -> tuple[Network, Floats]:
    """The network at its best held-out loss, and out-of-fold outputs (n, K)."""
    from smallpool_client.smallmlp.trainer import Trainer, one_thread

    held = objective.take(folds.held)
    recipe = Recipe(
        widths=(32, 16),
        activation="relu",
        lr=0.04,
        weight_decay=0.25 * float(np.linalg.norm(objective.errors())) / len(x),  # as the noise
        dropout=0.0,
        batch_size=_BATCH,
        averaging=0.8,
    )
    steps_per_epoch = math.ceil(folds.fitted.shape[1] / _BATCH)
    outputs, losses, snapshots = [], [], []
    with one_thread():
        trainer = Trainer(x, inputs, objective, folds, recipe, rng)
        for check in range(_MAX_CHECKS):
            for _ in range(max(_STEPS_PER_CHECK // steps_per_epoch, 1)):
                trainer.epoch()
            snapshots.append(trainer.snapshot())
            outputs.append(trainer.held_out())
            losses.append(held.losses(outputs[-1]).mean(axis=1))
            best = int(np.sum(losses, axis=1).argmin())
            if check - best >= _PATIENCE:
                break
    # A fold's outputs come from the step that was best for the other folds, not for itself.
    stops = (np.sum(losses, axis=1, keepdims=True) - losses).argmin(axis=0)
    honest = np.stack([outputs[stop][member] for member, stop in enumerate(stops)])
    return trainer.network(snapshots[best]), folds.by_row(honest)


def _shrunk_weight(correction: Floats, objective: Objective, caution: Caution) -> float:
    """The weight of least out-of-fold loss, times (1 - (evidence / z)^4) min(1, n / trusted).

    z is the lesser of two statistics for a weight above zero. The score statistic resists
    outliers, and the likelihood ratio is not fooled by a rare event that happens to be absent.
    """

    def total(weight: float) -> float:
        return float(objective.losses(weight * correction).sum())

    best = minimize_scalar(total, bounds=(0, 1.25))
    gains = (objective.errors() * correction).sum(axis=1)
    score = gains.sum() / (np.linalg.norm(gains) + 1e-12)
    z = min(score, math.sqrt(max(2 * (total(0) - best.fun), 0)))
    if z <= caution.evidence:
        return 0.0
    trust = min(1, len(gains) / caution.trusted_rows)
    return float(best.x * (1 - (caution.evidence / z) ** 4) * trust)
