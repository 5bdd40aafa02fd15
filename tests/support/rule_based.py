"""Synthetic networks whose outcome follows rules that no additive model can learn."""

import numpy as np
import pandas as pd
from scipy.special import expit


def rule_based(task, businesses=6, rows=120, new_rows=300, seed=0):
    """(training rows, new rows, the new rows' true mean). Shops differ in level."""
    rng = np.random.default_rng(seed)
    shop = np.tile(np.arange(businesses), rows + new_rows)
    x = rng.normal(size=(len(shop), 4))
    is_pro = rng.random(len(shop)) < 0.5
    score = 3 * ((x[:, 0] > 0) ^ is_pro) + 2 * ((x[:, 1] > 0) & (x[:, 2] > 0)) - 2
    score = score + np.linspace(-1, 1, businesses)[shop]
    if task == "binary":
        y, truth = (rng.logistic(size=len(shop)) < score).astype(int), expit(score)
    elif task == "multiclass":
        drawn = np.outer(score, [-1, 0, 1]) + rng.gumbel(size=(len(shop), 3))
        y, truth = drawn.argmax(axis=1), score
    else:
        y, truth = score + rng.normal(size=len(shop)), score
    table = pd.DataFrame(x).add_prefix("x")
    table = table.assign(plan=np.where(is_pro, "pro", "basic"), shop=[f"s{k}" for k in shop], y=y)
    old = businesses * rows
    return table[:old].copy(), table[old:].copy(), truth[old:]
