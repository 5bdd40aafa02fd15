"""The cuts that trees may use, and the few of them that each round tries."""

from collections.abc import Iterator

import numpy as np

from smallpool_server.training.curves import Distribution
from smallpool_server.training.features import WEEK, YEAR
from smallpool_shared.arrays import Floats, Integers
from smallpool_shared.model.encoder import Encoder, Form
from smallpool_shared.schema.schema import Schema
from smallpool_shared.trees.boosters import BOOSTERS, FOLDS
from smallpool_shared.trees.cuts import MAX_CUTS, Cut, Cuts

SMALLEST_LEAF = 10  # rows, over the whole network

_QUANTILES = 32
_MOST_QUANTILES = 3000  # over all columns
_FOCUS = 0.6  # the share of draws that follow past gains
_MEMORY = 0.97


def possible_cuts(
    schema: Schema, encoder: Encoder, distributions: dict[int, Distribution], rows: int
) -> list[Cut]:
    """
    Made from totals that the network already has. A blank fails every other cut on its column, but
    where blanks were too rare to learn from, one goes the way of most rows.
    """
    rarest = SMALLEST_LEAF / rows
    common = [feature for feature in encoder.features() if rarest <= feature.centre <= 1 - rarest]
    often_blank = {feature.column for feature in common if feature.form is Form.BLANK}
    cuts = [Cut.is_blank(column) for column in sorted(often_blank)]
    for feature in common:
        if feature.form is Form.EQUALS:
            blank = feature.column not in often_blank and feature.centre > 0.5
            cuts.append(Cut.equals(feature.column, feature.a, blank))
    count = min(_QUANTILES, _MOST_QUANTILES // max(len(distributions), 1))
    for column, distribution in distributions.items():
        below = distribution.shares.cumsum()
        levels = np.concatenate([[rarest], np.arange(1, count) / count, [1 - 2 * rarest]])
        for k in distribution.bins_at(levels):
            if rarest <= below[k] <= 1 - rarest:
                blank = column not in often_blank and below[k] < 0.5
                cuts.append(Cut(column, distribution.upper_edges[k], blank=blank))
        if schema.columns[column].type == "date":
            cuts += _calendar_cuts(column, distribution)
    return cuts[:MAX_CUTS]


def _calendar_cuts(column: int, days: Distribution) -> Iterator[Cut]:
    """Days of the week, and times of year once the rows have seen the year come round."""
    yield from (Cut(column, day - 0.5, day + 0.5, period=WEEK) for day in range(round(WEEK)))
    if np.ptp(days.values[days.shares > 0]) > YEAR:
        yield from (Cut(column, day, period=YEAR) for day in np.arange(WEEK, YEAR, WEEK))


class Sampler:
    """
    Draws cuts for each booster and fold: some blindly, the rest where cuts or their columns have
    lately gained. A fold follows only its own gains, which its held-out rows had no part in.
    """

    def __init__(self, cuts: Cuts, tried: int, seed: tuple[int, ...]) -> None:
        self._column = cuts.column
        self._siblings = np.bincount(cuts.column)[cuts.column]
        blind = 1 / np.sqrt(self._siblings)
        self._blind = blind / blind.sum()
        self._gains = np.tile(1e-9 * self._blind, (len(BOOSTERS), FOLDS, 1))
        self._tried = min(tried, (len(cuts) + 1) // 2)
        self._random = np.random.default_rng(seed)

    def draw(self, boosters: Integers) -> Integers:
        """Distinct cuts (A, F, C)."""
        gains = self._gains[boosters].reshape(-1, len(self._column))
        by_column = np.array([np.bincount(self._column, row)[self._column] for row in gains])
        focus = (gains + by_column / self._siblings) / (2 * gains.sum(axis=1, keepdims=True))
        chances = _FOCUS * focus + (1 - _FOCUS) * self._blind
        waits = self._random.exponential(size=chances.shape) / chances
        drawn = np.argsort(waits, axis=1, kind="stable")[:, : self._tried]
        return drawn.reshape(len(boosters), FOLDS, self._tried)

    def reward(self, boosters: Integers, chosen: Integers, gains: Floats) -> None:
        """`chosen` and `gains` are (A, F, D)."""
        self._gains *= _MEMORY
        np.add.at(self._gains, (boosters[:, None, None], np.arange(FOLDS)[:, None], chosen), gains)
