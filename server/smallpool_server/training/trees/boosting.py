"""Grows both lanes of trees until held-out rows stop gaining, then weighs one against the other."""

from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from smallpool_server.training.curves import Distribution
from smallpool_server.training.run import Program
from smallpool_server.training.trees.candidates import Sampler, possible_cuts
from smallpool_server.training.trees.nursery import Grown, Nursery
from smallpool_server.training.trees.weighing import weighed
from smallpool_shared.model.encoder import Feature, Form
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.queries.grow import Plan
from smallpool_shared.settings import MAX_ROUNDS
from smallpool_shared.trees.blend import SharedTrees
from smallpool_shared.trees.cuts import Cuts
from smallpool_shared.trees.forest import Forest
from smallpool_shared.trees.lanes import FOLDS, LANES, LevelPrior

_MOST_ROUNDS = 125
_ROUNDS_AFTER = 3  # to weigh and to calibrate
_PATIENCE = 15
# Small steps suit weak patterns, which end early; one that still gains later can take larger ones.
_FIRST_RATE, _LAST_RATE = 0.08, 0.32
_PENALTY = 8.0  # on a leaf, in rows at their greatest curvature


@dataclass
class Lane:
    """losses[t] is the mean held-out loss with the first t of `grown`."""

    grown: list[Grown] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)

    def best(self) -> int:
        return int(np.argmin(self.losses))

    def is_gaining(self) -> bool:
        return len(self.losses) - self.best() <= _PATIENCE


def with_trees(model: PooledModel, distributions: dict[int, Distribution]) -> Program[PooledModel]:
    """Members must hold the hierarchy's leave-one-out scores."""
    cuts = possible_cuts(model.layout, model.encoder, distributions, model.rows)
    if not cuts:
        return model
    intercept = model.encoder.with_features([Feature(Form.INTERCEPT, -1)])
    plan = Plan(cuts=Cuts.of(cuts), level=_level_prior(model), encoder=intercept)
    lanes = yield from _grow(model, plan)
    trees = yield from weighed(_harvest(plan, lanes), model.layout.target)
    return model.model_copy(update={"trees": trees})


def _grow(model: PooledModel, plan: Plan) -> Program[list[Lane]]:
    blocks = len(plan.level.mean)
    nursery = Nursery(_depth(blocks), blocks)
    sampler = Sampler(plan.cuts, (len(LANES), FOLDS), model.settings.seed)
    penalty = _PENALTY / 4 if model.layout.target.labels else _PENALTY
    lanes = [Lane() for _ in LANES]
    for step, rate in enumerate(np.linspace(_FIRST_RATE, _LAST_RATE, _MOST_ROUNDS)):
        query = nursery.query(sampler.draw(nursery.lanes), None if step else plan)
        total = yield query
        losses = total["loss"] / total["rows"]
        finished = nursery.finish(query, total, rate, penalty)
        for lane, grown, loss in zip(query.lanes, finished, losses, strict=True):
            lanes[lane].grown.append(grown)
            lanes[lane].losses.append(loss)
        chosen, gains = nursery.deepen(query, total)
        sampler.reward(query.lanes, chosen, gains / (losses[:, None, None] + 1e-9))
        nursery.lanes = np.flatnonzero([lane.is_gaining() for lane in lanes])
        if not nursery.lanes.size or total.round + _ROUNDS_AFTER >= MAX_ROUNDS:
            break
    return lanes


def _harvest(plan: Plan, lanes: list[Lane]) -> SharedTrees:
    """Each lane's trees up to its lowest loss. Its first never split, and is always kept."""
    kept = [lane.grown[: max(lane.best(), 1)] for lane in lanes]
    questions, values, cover = map(np.concatenate, zip(*chain(*kept), strict=True))
    return SharedTrees(
        forest=Forest(cuts=plan.cuts, questions=questions, values=values, cover=cover),
        lane=np.repeat(LANES, [FOLDS * len(grown) for grown in kept]),
        fold=np.arange(len(questions)) % FOLDS,
        level=plan.level,
    )


def _level_prior(model: PooledModel) -> LevelPrior:
    mean, shares = np.zeros(1), np.log(np.maximum(model.label_shares, 0.5 / model.rows))
    if model.layout.target.labels:
        mean = np.diff(shares) if model.layout.target.task == "binary" else shares - shares.mean()
    return LevelPrior(mean=mean, variance=float(model.population.spread[0]))


def _depth(blocks: int) -> int:
    """A message grows with nodes times classes."""
    return 6 if blocks <= 2 else 5 if blocks <= 6 else 4
