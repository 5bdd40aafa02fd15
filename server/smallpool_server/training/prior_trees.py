"""A prior's base model, rewritten to read a network's own values."""

from collections.abc import Mapping

import numpy as np

from smallpool_server.training.prior_matching import Link
from smallpool_shared.arrays import Floats
from smallpool_shared.model.base_trees import LARGEST_LEAF, BaseTrees
from smallpool_shared.model.prior import PriorColumn
from smallpool_shared.trees.cuts import Cuts

_EMPTY_COVER = 1e-6  # so that a mean over leaves which no row reached is defined


def bound_trees(
    base: BaseTrees, columns: tuple[PriorColumn, ...], links: Mapping[int, Link], sign: float
) -> BaseTrees:
    """`links` is keyed by the prior's column. The score is 0 for the average public row."""
    cuts = base.cuts
    # A cut on an absent column no longer matters, and may as well read any other.
    column = np.full_like(cuts.column, next(iter(links.values())).column)
    low, high = cuts.low.copy(), cuts.high.copy()
    for k, link in links.items():
        own = cuts.column == k
        column[own] = link.column
        if not columns[k].categories:
            low[own], high[own] = (link.centre + link.scale * v[own] for v in (low, high))
        for code in range(len(columns[k].categories)):
            is_code, new_code = own & (cuts.low == code - 0.5), link.codes.get(code, np.inf)
            low[is_code], high[is_code] = new_code - 0.5, new_code + 0.5
    leaves, cover = _without_absent(base, columns, links)
    leaves = leaves - np.average(leaves, axis=1, weights=cover, keepdims=True)
    return BaseTrees(
        cuts=Cuts(column=column, low=low, high=high, blank=cuts.blank, period=cuts.period),
        questions=base.questions,
        values=sign * leaves.clip(-LARGEST_LEAF, LARGEST_LEAF)[:, :, None],
        cover=cover,
    )


def _without_absent(
    base: BaseTrees, columns: tuple[PriorColumn, ...], links: Mapping[int, Link]
) -> tuple[Floats, Floats]:
    """
    Leaves and cover (T, L) that do not depend on the columns which the network lacks. Such a column
    is blank if some source lacked it too, for then the trees know that case. Otherwise each pair of
    leaves that only it tells apart becomes their mean over the public rows.
    """
    cuts = base.cuts
    is_absent = ~np.isin(cuts.column, list(links))
    is_blank = np.array([not column.in_every_source for column in columns])[cuts.column]
    leaves, cover = base.values[:, :, 0], np.maximum(base.cover, _EMPTY_COVER)
    numbers = np.arange(leaves.shape[1])
    for level, asked in enumerate(base.questions.T[:, :, None]):
        twin, answer = numbers ^ (1 << level), (numbers >> level) & 1
        weight = np.where(is_blank[asked] & (answer != (cuts.blank[asked] > 0)), 0, cover)
        mass, both = leaves * weight, weight + weight[:, twin]
        leaves = np.where(is_absent[asked], (mass + mass[:, twin]) / both, leaves)
        cover = np.where(is_absent[asked], both / 2, cover)
    return leaves, cover
