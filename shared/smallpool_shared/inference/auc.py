"""The one AUC. Unlike scikit-learn's it takes chances for outcomes, and is quick to import."""

import numpy as np

from smallpool_shared.arrays import Floats


def auc(chance: Floats, event: Floats) -> float:
    """
    sum_ij e_i (1 - e_j) [c_i > c_j] / sum_ij e_i (1 - e_j) over i != j, with ties as a half. With
    outcomes for e (n,) it is the AUC, and with the chances themselves the AUC that they imply.
    """
    level = np.unique(chance, return_inverse=True)[1]
    events, others = np.bincount(level, event), np.bincount(level, 1 - event)
    own = event @ (1 - event)
    right = events @ (others.cumsum() - others / 2) - own / 2
    return float(right / (events.sum() * others.sum() - own))
