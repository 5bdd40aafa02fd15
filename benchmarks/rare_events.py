"""Calibration with 1% positives, on synthetic networks: python -m benchmarks.rare_events"""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.measure import show
from smallpool import SmallMLModel

BUSINESSES, ROWS, NEW_ROWS, FEATURES, RATE, SEEDS = 15, 200, 2000, 40, 0.01, 20
# How many features matter, and the standard deviation of the true log odds.
SIGNALS = {"5 features matter": (5, 1.5), "all 40 matter": (40, 1.5), "weak: all 40": (40, 1.0)}


def trial(seed: int, drivers: int, strength: float) -> list[float]:
    rng = np.random.default_rng(seed)
    business = np.repeat(np.arange(BUSINESSES), ROWS + NEW_ROWS)
    x, effects = rng.normal(size=(len(business), FEATURES)), rng.normal(size=drivers)
    score = x[:, :drivers] @ effects * strength / np.linalg.norm(effects)
    score += rng.normal(0, 0.2, BUSINESSES)[business]
    score += brentq(lambda level: expit(score + level).mean() - RATE, -20, 0)
    y = (rng.random(len(score)) < expit(score)).astype(int)
    table = pd.DataFrame(x).add_prefix("x").assign(business=business, y=y)
    is_old = table.groupby("business").cumcount() < ROWS
    scored = SmallMLModel().fit(table[is_old], "y", "business").predict(table[~is_old])
    p, y = scored["probability"].to_numpy(), y[~is_old]
    slope = LogisticRegression(C=1e9, tol=1e-8).fit(logit(p)[:, None], y).coef_[0, 0]
    covered = scored["conformal_set"][y == 1].str.contains("1").mean()
    return [slope, p.mean() / RATE, roc_auc_score(y, p), covered]


def main() -> None:
    lines = []
    for name, signal in SIGNALS.items():
        results = np.array([trial(seed, *signal) for seed in range(SEEDS)])
        low, high = np.quantile(results[:, 0], [0.1, 0.9])
        lines.append([name, f"{low:.2f} to {high:.2f}", *results.mean(axis=0).tolist()])
    header = [
        "Signal",
        "Slope, middle 80%",
        "Mean slope",
        "Mean over true rate",
        "AUC",
        "Events covered",
    ]
    show(f"Rare events: means over {SEEDS} seeds, on new rows", header, lines)


if __name__ == "__main__":
    main()
