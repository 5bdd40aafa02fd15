"""Synthetic customers, for the demo, tests and benchmarks. No real person is behind any row."""

import numpy as np
import pandas as pd


def synthetic_customers(businesses: int = 15, rows: int = 100, seed: int = 0) -> pd.DataFrame:
    """Shops whose customers leave for similar reasons, though each shop differs a little."""
    rng = np.random.default_rng(seed)
    count = businesses * rows
    shop = np.repeat(np.arange(businesses), rows)
    tenure = rng.gamma(1.6, 12, count).round() + 1
    recency = rng.gamma(1.4, 22, count).round()
    frequency = rng.poisson(2 + tenure / 6) + 1
    spend = (frequency * rng.lognormal(3.4, 0.4, count)).round(2)
    plan = rng.choice(["monthly", "yearly", "pay as you go"], count, p=[0.5, 0.3, 0.2])
    complained = rng.random(count) < 0.18
    drivers = np.column_stack(
        [
            np.ones(count),
            np.log(tenure / 15),
            (recency - 30) / 25,
            plan == "yearly",
            complained,
            complained & (tenure < 12),
            np.log(spend / 170),
        ]
    )
    effects = np.array([-1.4, -0.7, 0.9, -1.2, 0.8, 1.2, -0.3]) + rng.normal(
        0, 0.2, (businesses, 7)
    )
    churned = rng.logistic(size=count) < (drivers * effects[shop]).sum(axis=1)
    return pd.DataFrame(
        {
            "customer_id": [f"synthetic-{k:06d}" for k in range(count)],
            "shop": [f"shop {k + 1:02d}" for k in shop],
            "tenure": tenure,
            "recency": recency,
            "frequency": frequency,
            "monetary": np.where(rng.random(count) < 0.05, np.nan, spend),
            "plan": plan,
            "complained": np.where(complained, "yes", "no"),
            "newsletter": rng.choice(["yes", "no"], count),
            "region": rng.choice(["north", "east", "south", "west"], count),
            "churned": np.where(churned, "yes", "no"),
        }
    )
