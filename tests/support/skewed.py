"""Synthetic networks of counts and amounts, whose effects multiply."""

import numpy as np
import pandas as pd


def skewed(task, businesses=10, rows=120, new_rows=400, *, seed=0, level=1.0, exposure=False):
    """(training rows, new rows, the new rows' true means), with the columns x0.., shop and y."""
    rng = np.random.default_rng(seed)
    shop = np.repeat(np.arange(businesses), rows + new_rows)
    x = rng.normal(size=(len(shop), 4))
    mean = np.exp(level + rng.normal(0, 0.4, businesses)[shop] + x @ [0.6, -0.4, 0.3, 0])
    table = pd.DataFrame(x).add_prefix("x").assign(shop=[f"s{k}" for k in shop])
    if exposure:
        table["days"] = rng.choice([1, 3, 7, 14, 30], len(shop))
        mean = mean * table["days"].to_numpy() / 11
    if task == "count":
        table["y"] = rng.poisson(mean * rng.gamma(3, 1 / 3, len(shop)))
    else:
        buys = rng.random(len(shop)) < 0.6
        table["y"] = (buys * mean / 0.6 * rng.lognormal(-0.18, 0.6, len(shop))).round(2)
    is_old = (table.groupby("shop").cumcount() < rows).to_numpy()
    return table[is_old].copy(), table[~is_old].copy(), mean[~is_old]
