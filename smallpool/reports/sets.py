"""Conformal sets by kind, and beside the credible intervals (the SmallML paper's figure 4.5)."""

from typing import NamedTuple

import numpy as np

from smallpool.evaluation.held_out import HeldOut
from smallpool_shared.arrays import Integers
from smallpool_shared.families.region import LabelSet

_WIDTHS = (0.1, 0.2, 0.3)
_WIDTH_NAMES = ("Under 10 points", "10 to 20 points", "20 to 30 points", "Over 30 points")


class SetKinds(NamedTuple):
    names: tuple[str, ...]
    colours: tuple[str, ...]
    kind: Integers  # (n,)

    @property
    def shares(self) -> list[float]:
        return [float((self.kind == k).mean()) for k in range(len(self.names))]


def set_kinds(held: HeldOut, sets: LabelSet) -> SetKinds:
    sizes = held.sizes.astype(np.int64)
    if held.outputs.event is not None:
        other, event = sets.labels
        kind = np.where(sizes == 2, 1, 2 * sets.members[:, 1].astype(np.int64))
        return SetKinds((f"“{other}”", "Either", f"“{event}”"), ("accent", "amber", "bad"), kind)
    names = ("One outcome", "Two", "Three or more")
    return SetKinds(names, ("accent", "amber", "purple"), np.minimum(sizes, 3) - 1)


def counts_by_width(held: HeldOut, kinds: SetKinds) -> dict[str, list[int]]:
    """For each width of the credible interval, widest first, the rows with each kind of set."""
    if held.credible is None:
        return {}
    width = np.digitize(np.ptp(held.credible, axis=1), _WIDTHS)
    return {
        name: np.bincount(kinds.kind[width == k], minlength=len(kinds.names)).tolist()
        for k, name in reversed(list(enumerate(_WIDTH_NAMES)))
    }


def coverage_by_class(held: HeldOut, sets: LabelSet) -> list[tuple[str, int, float]]:
    """Each outcome that occurs, its rows, and the share of them whose set held it."""
    rows = ((label, held.y == k) for k, label in enumerate(sets.labels))
    return [(name, int(own.sum()), held.covered[own].mean()) for name, own in rows if own.any()]
