"""A transfer prior's base model."""

from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from smallpool_shared.arrays import Floats, FloatsWithBlanks
from smallpool_shared.trees.forest import Forest

MAX_TREES = 1000
LARGEST_LEAF = 1e4
_LARGEST_COVER = 1e12
_ROWS_AT_ONCE = 1024


class BaseTrees(Forest):
    """One score a row. It comes from a stranger's file, so its size and values are bounded."""

    kind: ClassVar[str] = "base model"

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if not 0 < len(self) <= MAX_TREES or self.values.shape[2] != 1:
            raise ValueError(f"a base model has 1 to {MAX_TREES} trees, with one score each")
        if (
            np.abs(self.values).max() > LARGEST_LEAF
            or not 0 <= self.cover.min() <= self.cover.max() <= _LARGEST_COVER
            or self.cuts.period.any()
        ):
            raise ValueError("the base model's numbers are out of range")
        return self

    def score(self, values: FloatsWithBlanks) -> Floats:
        """(n,), for any number of rows (n, columns)."""
        return np.concatenate([self.scores(chunk)[:, 0] for chunk in _chunks(values)])

    def score_parts(self, values: FloatsWithBlanks) -> Floats:
        """(n, columns). They add up to the score less its average over the public rows."""
        return np.concatenate([self.parts(chunk)[1][:, :, 0] for chunk in _chunks(values)])


def _chunks(values: FloatsWithBlanks) -> list[FloatsWithBlanks]:
    return [values[k : k + _ROWS_AT_ONCE] for k in range(0, max(len(values), 1), _ROWS_AT_ONCE)]
