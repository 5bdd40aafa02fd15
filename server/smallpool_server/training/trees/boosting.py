"""Grows both boosters until held-out rows stop gaining, then weighs one against the other."""

import numpy as np

from smallpool_server.training.curves import Distribution
from smallpool_server.training.run import Program
from smallpool_server.training.trees.candidates import Sampler, possible_cuts
from smallpool_server.training.trees.grower import TreeGrower
from smallpool_server.training.trees.weighing import weighed
from smallpool_shared.model.encoder import Feature, Form
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.queries.grow import Plan
from smallpool_shared.settings import MAX_ROUNDS
from smallpool_shared.trees.blend import SharedTrees
from smallpool_shared.trees.boosters import BOOSTERS, FOLDS, LevelPrior
from smallpool_shared.trees.cuts import Cuts
from smallpool_shared.trees.forest import Forest

_MOST_ROUNDS = 125
_ROUNDS_AFTER = 3  # to weigh and to calibrate
# Rounds that a booster runs past its lowest held-out loss. Those trees are kept: averaging over
# folds and boosters takes out the noise that made one fold's loss rise.
_PATIENCE = np.array([22, 10])
# Small steps suit weak patterns, which end early; one that still gains later can take larger ones.
_FIRST_RATE, _LAST_RATE = 0.08, 0.32
_PENALTY = 8.0  # on a leaf, in rows at their greatest curvature


def with_trees(model: PooledModel, distributions: dict[int, Distribution]) -> Program[PooledModel]:
    """Members must hold the hierarchy's leave-one-out scores."""
    cuts = possible_cuts(model.layout, model.encoder, distributions, model.rows)
    if not cuts:
        return model
    intercept = model.encoder.with_features([Feature(Form.INTERCEPT, -1)])
    plan = Plan(cuts=Cuts.of(cuts), level=_level_prior(model), encoder=intercept)
    trees = yield from _grow(model, plan)
    trees = yield from weighed(trees, model.family)
    return model.model_copy(update={"trees": trees})


def _grow(model: PooledModel, plan: Plan) -> Program[SharedTrees]:
    blocks = len(plan.level.mean)
    depth, tried = _depth_and_candidates(blocks)
    # A run with another roster must try other cuts, or its totals could be subtracted from these.
    seed = (model.settings.seed, model.members, model.rows)
    grower, sampler = TreeGrower(depth, blocks), Sampler(plan.cuts, tried, seed)
    penalty = _PENALTY * model.family.curvature
    grown, history = [], np.full((_MOST_ROUNDS, len(BOOSTERS)), np.inf)
    for step, rate in enumerate(np.linspace(_FIRST_RATE, _LAST_RATE, _MOST_ROUNDS)):
        query = grower.query(sampler.draw(grower.boosters), None if step else plan)
        total = yield query
        grown.append(grower.finish(query, total, rate, penalty))
        if total["rows"]:
            history[step, query.boosters] = losses = total["loss"] / total["rows"]
            chosen, gains = grower.deepen(query, total)
            sampler.reward(query.boosters, chosen, gains / (losses[:, None, None] + 1e-9))
        else:  # a member left: the nodes that it was counted in are never summed again
            grower = TreeGrower(depth, blocks)
        grower.boosters = np.flatnonzero(step - history.argmin(axis=0) < _PATIENCE)
        if not grower.boosters.size or total.round + _ROUNDS_AFTER >= MAX_ROUNDS:
            break
    booster, questions, values, cover = map(np.concatenate, zip(*grown, strict=True))
    forest = Forest(cuts=plan.cuts, questions=questions, values=values, cover=cover)
    return SharedTrees(
        forest=forest, booster=booster, fold=np.arange(len(booster)) % FOLDS, level=plan.level
    )


def _level_prior(model: PooledModel) -> LevelPrior:
    mean = model.family.null_scores(np.maximum(model.label_shares, 0.5 / model.rows))
    return LevelPrior(mean=mean, variance=float(model.population.between_variance[0]))


def _depth_and_candidates(blocks: int) -> tuple[int, int]:
    """A message grows with nodes times candidates times classes."""
    return (6, 30) if blocks <= 2 else (5, 20) if blocks <= 6 else (4, 16)
