"""A synthetic business whose outcome is a known linear offset, plus a pattern of its own."""

import numpy as np
from scipy.special import expit

from smallpool_client.smallmlp.residual import fit_residual
from smallpool_shared.families.logistic import Logistic
from smallpool_shared.families.normal import Normal
from smallpool_shared.families.softmax import Softmax
from smallpool_shared.families.values import Observations

# Each has mean about 0 and variance about 1.
PATTERNS = {
    "product": lambda x: x[:, 0] * x[:, 1],
    "square": lambda x: (x[:, 0] ** 2 - 1) / 1.41,
    "wave": lambda x: 1.41 * np.sin(2.5 * x[:, 0]),
    "exclusive or": lambda x: np.sign(x[:, 0] * x[:, 1]),
    "box": lambda x: 2.3 * ((x[:, 0] > 0) & (np.abs(x[:, 1]) < 0.7)) - 0.6,
    "banded slope": lambda x: x[:, 0] * np.sign(0.67 - np.abs(x[:, 1])),
    "triple product": lambda x: x[:, 0] * x[:, 1] * x[:, 2],
    "none": lambda x: np.zeros(len(x)),
}
FRESH_ROWS = 2000
FAMILIES = {"binary": Logistic(), "multiclass": Softmax(("a", "b", "c")), "regression": Normal()}


def business(task, pattern, rows, columns, seed):
    """x, y and the offset. Columns after the twentieth are centred dummies."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    shares = rng.uniform(0.02, 0.5, x[:, 20:].shape[1])
    x[:, 20:] = (rng.random(x[:, 20:].shape) < shares) - shares
    slopes = rng.normal(size=(columns, 3 if task == "multiclass" else 1))
    offset = x @ slopes / np.sqrt(min(columns, 30)) - 0.7
    scores = offset.copy()
    scores[:, 0] += (0.8 if task == "regression" else 2) * PATTERNS[pattern](x)
    if task == "regression":
        y = scores[:, 0] + rng.normal(size=rows)
    elif task == "binary":
        y = rng.random(rows) < expit(scores[:, 0])
    else:
        y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return x, y.astype(float), offset


def gain(task, pattern, rows, columns, seed):
    """The share of the loss on fresh rows that the business's own network removes."""
    x, y, offset = business(task, pattern, rows + FRESH_ROWS, columns, seed)
    found = fit_residual(x[:rows], Observations(y[:rows]), offset[:rows], FAMILIES[task], seed)
    if found is None:
        return 0.0
    y, offset, loss = Observations(y[rows:]), offset[rows:], FAMILIES[task].loss_at
    corrected = offset + found.weight * found.network.predict(x[rows:]).mean(axis=0)
    return 1 - loss(y, corrected).mean() / loss(y, offset).mean()
