"""The noise of a rehearsal. It repeats, so it protects nobody, and no client can import it."""

import numpy as np

from smallpool_shared.arrays import Integers
from smallpool_shared.wire.records import Record


class SeededNoise(Record):
    """As much as a live client adds, from the seed, the business's number and the draw alone."""

    seed: int
    business: int

    def __call__(self, values: Integers, scale: float, draw: tuple[int, ...]) -> Integers:
        rng = np.random.default_rng([self.seed, self.business, *draw])
        return values + np.rint(rng.normal(0, scale, values.shape)).astype(np.int64)
