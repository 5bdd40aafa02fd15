"""Synthetic networks drawn from the linear hierarchy itself."""

import numpy as np
import pandas as pd


def hierarchical_table(task, sigma, businesses=15, rows=100, numbers=8, seed=0):
    """Two tables of `rows` rows a business: one to fit, and one of new rows."""
    rng = np.random.default_rng(seed)
    shop = np.tile(np.repeat(np.arange(businesses), rows), 2)
    x = rng.normal(size=(len(shop), numbers))
    plan = rng.integers(3, size=len(shop))
    features = np.column_stack([np.ones(len(shop)), x, np.eye(3)[plan] - 1 / 3])
    shape = (3 if task == "multiclass" else 1, features.shape[1])
    mu = rng.normal(0, 1.5 / np.sqrt(shape[1]), shape)
    mu[0, 0] = -1
    beta = mu + sigma * rng.normal(size=(businesses, *shape))
    f = np.einsum("np,nkp->nk", features, beta[shop])
    if task == "binary":
        y = (f[:, 0] > rng.logistic(size=len(shop))).astype(int)
    elif task == "multiclass":
        y = np.array(["a", "b", "c"])[(f + rng.gumbel(size=f.shape)).argmax(axis=1)]
    else:
        y = f[:, 0] + rng.uniform(0.5, 1.5, businesses)[shop] * rng.normal(size=len(shop))
    table = pd.DataFrame(x, columns=[f"x{k}" for k in range(numbers)]).assign(
        plan=np.array(["basic", "plus", "pro"])[plan], shop=[f"shop {k:02d}" for k in shop], y=y
    )
    return table[: len(table) // 2], table[len(table) // 2 :]
