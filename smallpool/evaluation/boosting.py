"""The rivals' boosted trees, from scikit-learn."""

from collections.abc import Iterator
from functools import singledispatch
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.families.base import Family
from smallpool_shared.families.labels import Labels
from smallpool_shared.families.numbers import Numbers
from smallpool_shared.families.values import Observations

Mask = NDArray[np.bool_]

_MOST_TREES, _TREE_STEP = 200, 10
_WEIGHTS = (0.0, 0.25, 0.5, 0.75, 1.0)
_SETTINGS = {
    "max_depth": 4,
    "min_samples_leaf": 10,
    "l2_regularization": 1.0,
    "early_stopping": False,
}
_LEAST_CHANCE = 1e-15


class Sample(NamedTuple):
    """Rows to predict."""

    x: Floats
    exposure: FloatsWithBlanks | None


def tune(
    family: Family, x: Floats, observed: Observations, checks: list[tuple[Mask, Floats]], seed: int
) -> tuple[int, float]:
    """How many trees, and their weight. A check is some rows and ridge's predictions for them."""
    losses = np.zeros((_MOST_TREES // _TREE_STEP, len(_WEIGHTS)))
    for out, ridge in checks:
        checked = observed.take(out)
        new = Sample(x[out], checked.exposure)
        found = stages(family, x[~out], observed.take(~out), new, _MOST_TREES, seed)
        for stage, boosted in enumerate(found):
            blends = ((1 - weight) * ridge + weight * boosted for weight in _WEIGHTS)
            losses[stage] += [family.loss_of(checked.y, blend).sum() for blend in blends]
    stage, weight = divmod(int(losses.argmin()), len(_WEIGHTS))
    return (stage + 1) * _TREE_STEP, _WEIGHTS[weight]


def stages(
    family: Family, x: Floats, observed: Observations, new: Sample, count: int, seed: int
) -> list[Floats]:
    """Predictions for the `new` rows after every _TREE_STEP trees."""
    with threadpool_limits(1):
        each = _boost(family, x, observed, new, max_iter=count, random_state=seed, **_SETTINGS)
        return list(islice(each, _TREE_STEP - 1, None, _TREE_STEP))


@singledispatch
def _boost(
    family: Family, x: Floats, observed: Observations, new: Sample, **settings: Any
) -> Iterator[Floats]:
    raise TypeError("a family is one of Numbers or of Labels")


@_boost.register
def _(
    family: Numbers, x: Floats, observed: Observations, new: Sample, **settings: Any
) -> Iterator[Floats]:
    """The Poisson loss keeps a mean above 0, and suits any such outcome. It learns the rate."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    def relative(exposure: FloatsWithBlanks | None, rows: int) -> Floats:
        ratio = np.ones(rows) if exposure is None else exposure / family.scale.exposure
        return np.maximum(np.nan_to_num(ratio, nan=1.0), 1e-6)

    loss = "poisson" if family.least >= 0 else "squared_error"
    own, asked = relative(observed.exposure, len(x)), relative(new.exposure, len(new.x))
    model = HistGradientBoostingRegressor(loss=loss, **settings)
    model.fit(x, observed.y / own, None if observed.exposure is None else own)
    return ((rate * asked)[:, None] for rate in model.staged_predict(new.x))


@_boost.register
def _(
    family: Labels, x: Floats, observed: Observations, new: Sample, **settings: Any
) -> Iterator[Floats]:
    from sklearn.ensemble import HistGradientBoostingClassifier

    model = HistGradientBoostingClassifier(**settings).fit(x, observed.y)
    seen = np.eye(len(family.labels))[model.classes_.astype(np.intp)]  # the rows may lack a class
    return (np.maximum(p @ seen, _LEAST_CHANCE) for p in model.staged_predict_proba(new.x))
