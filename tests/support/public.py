"""Synthetic public tables and networks that share an outcome with interactions."""

from functools import cache

import numpy as np
import pandas as pd

from smallpool.priors.build import build_prior


def customers(rows, seed, *, task="binary", tenure_effect=-1.0):
    """Per standard deviation, tenure has `tenure_effect`, spend has +0.5 and noise has none."""
    rng = np.random.default_rng(seed)
    tenure, spend, age, noise = rng.normal(size=(4, rows))
    plan = rng.choice(["basic", "gold", "trial"], rows)
    complained = rng.random(rows) < 0.3
    score = tenure_effect * tenure + 0.5 * spend + 1.0 * (plan == "trial") + 1.0 * complained
    score += np.where(abs(age) > 1, 1.5, -1.5) * np.where(plan == "gold", -1, 1) - 1
    is_event = rng.logistic(size=rows) < score
    return pd.DataFrame(
        {
            "tenure": (30 + 8 * tenure).round(2),
            "spend": np.where(rng.random(rows) < 0.1, np.nan, (200 + 40 * spend).round(2)),
            "age": (45 + 10 * age).round(),
            "noise": noise.round(3),
            "plan": plan,
            "complained": np.where(complained, "yes", "no"),
            "y": is_event.astype(int) if task == "binary" else score + rng.normal(size=rows) / 2,
        }
    )


def network(shops=5, rows=60, seed=1, **options):
    table = customers(shops * rows, seed, **options)
    return table.assign(shop=[f"shop {k % shops}" for k in range(len(table))])


@cache
def public_prior(task="binary"):
    return build_prior([customers(2500, 100, task=task)], "y")
