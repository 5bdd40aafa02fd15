"""Synthetic networks whose truth is known."""

import numpy as np
import pandas as pd
from scipy.special import softmax


def generated(
    task="binary", businesses=8, rows=100, new_rows=0, features=4, *, seed=0, spread=0.2,
    intercept=-0.8, noise=0.5, classes=3,
):  # fmt: skip
    """(training rows, new rows), with the columns x0.., shop and y. `noise` may vary by shop."""
    rng = np.random.default_rng(seed)
    blocks = classes if task == "multiclass" else 1
    shop = np.repeat(np.arange(businesses), rows + new_rows)
    x = rng.normal(size=(len(shop), features))
    shared = rng.normal(size=(features, blocks))
    shared *= 1.5 / np.linalg.norm(shared, axis=0)
    own = shared + rng.normal(0, spread, (businesses, features, blocks))
    score = np.einsum("np,npk->nk", x, own[shop]) + intercept
    score += rng.normal(0, spread, (businesses, blocks))[shop]
    if task == "binary":
        y = (rng.logistic(size=len(shop)) < score[:, 0]).astype(int)
    elif task == "multiclass":
        y = (softmax(score, axis=1).cumsum(axis=1) < rng.random((len(shop), 1))).sum(axis=1)
    else:
        y = score[:, 0] + rng.normal(size=len(shop)) * np.broadcast_to(noise, businesses)[shop]
    table = pd.DataFrame(x).add_prefix("x").assign(shop=[f"s{k}" for k in shop], y=y)
    is_old = table.groupby("shop").cumcount() < rows
    return table[is_old].copy(), table[~is_old].copy()


def covered(predictions, y):
    """Whether each row's set or interval holds its outcome."""
    if "conformal_low" in predictions:
        return y.between(predictions["conformal_low"], predictions["conformal_high"])
    sets = predictions["conformal_set"].str.split("|")
    return pd.Series([str(v) in s for v, s in zip(y, sets, strict=True)], index=y.index)
