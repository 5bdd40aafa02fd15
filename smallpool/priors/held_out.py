"""How well the base model predicts public rows that it never saw."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smallpool.priors.harmonise import Harmonised
from smallpool.priors.objectives import objective_for
from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_shared.arrays import Floats
from smallpool_shared.families.registry import family_for

_TENTHS = np.array([0, 2, 0, 1, 0, 0, 2, 0, 0, 0])  # 0 fits, 1 stops, 2 tests
_LEAST_DISTINCT = 0.2
_CLEAR = 2.0  # standard errors


class Split(NamedTuple):
    fit: NDArray[np.bool_]
    stop: NDArray[np.bool_]
    test: NDArray[np.bool_]
    distinct_tests: int  # copies of a row count once


def split_rows(data: Harmonised, seed: int) -> Split:
    """
    70, 10 and 20% of each source and outcome. Copies of a row stay together, unless the columns
    are so few that most rows have twins by chance.
    """
    outcome = family_for(data.target).strata(data.y)
    keys = keys_from_values(data.values)
    _, firsts, group = np.unique(keys, return_index=True, return_inverse=True)
    strata = (2 * data.source + outcome).astype(np.intp)
    distinct = np.bincount(strata[firsts], minlength=strata.max() + 1)[strata]
    if len(firsts) < _LEAST_DISTINCT * len(keys) or distinct.min() < len(_TENTHS):
        firsts = group = np.arange(len(keys))
    order = np.lexsort((np.random.default_rng(seed).random(len(firsts)), strata[firsts]))
    role = np.empty(len(firsts), dtype=np.intp)
    role[order] = np.resize(_TENTHS, len(firsts))
    return Split(role[group] == 0, role[group] == 1, role[group] == 2, int((role == 2).sum()))


def figures(data: Harmonised, y: Floats, scores: Floats) -> dict[str, float]:
    """`scores` are log-odds, or forecasts in standard deviations of the target."""
    found = objective_for(data.target).figures(y, scores)
    return {name: round(float(value), 4) for name, value in found.items()}


def beats_chance(data: Harmonised, split: Split, scores: Floats) -> bool:
    """Whether scores and outcomes clearly rise together within sources, on the test rows."""
    source, y = data.source[split.test], data.y[split.test]
    y, scores = (v - (np.bincount(source, v) / np.bincount(source))[source] for v in (y, scores))
    by_chance = y.std() * scores.std() / np.sqrt(split.distinct_tests)
    return bool((y * scores).mean() > _CLEAR * by_chance > 0)
