"""SmallMLP beside `smallmlp` 0.3.0 and scikit-learn's models, on rows that no model has seen.

    pip install '.[client,bench]'
    python -m benchmarks.smallmlp_peers

Each split keeps a quarter of the rows for testing, and divides the rest 60/20/20 into training,
calibration and validation rows, as the authors' README does. Times are CPU time on one thread.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import smallmlp
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.small_data import HETEROSCEDASTIC, DataSet, Pair, data_sets
from smallpool_client.smallmlp.classifier import SmallMLPClassifier
from smallpool_client.smallmlp.conformal import TooFewRowsWarning
from smallpool_client.smallmlp.regressor import SmallMLPRegressor

ALPHA = 0.1
OURS, AUTHORS = "smallpool", "smallmlp 0.3.0"


def _scaled(model: Any) -> Any:
    return make_pipeline(StandardScaler(), model)


# Each makes a regressor when given True, and a classifier otherwise.
MODELS: dict[str, Callable[[bool], Any]] = {
    OURS: lambda r: SmallMLPRegressor() if r else SmallMLPClassifier(),
    AUTHORS: lambda r: smallmlp.SmallMLPRegressor() if r else smallmlp.SmallMLPClassifier(),
    "random forest": lambda r: (RandomForestRegressor if r else RandomForestClassifier)(
        random_state=0
    ),
    "KNN": lambda r: _scaled(KNeighborsRegressor() if r else KNeighborsClassifier()),
    "scikit-learn MLP": lambda r: _scaled(
        TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler())
        if r
        else MLPClassifier(random_state=0)
    ),
}


def split(data: DataSet, seed: int) -> list[Pair]:
    """Training, calibration, validation and test rows."""
    rest, parts = np.arange(len(data.y)), []
    for share in (0.25, 0.2, 0.25):
        strata = None if data.regression else data.y[rest]
        rest, part = train_test_split(rest, test_size=share, stratify=strata, random_state=seed)
        parts.append(part)
    return [(data.x[rows], data.y[rows]) for rows in (rest, *parts[::-1])]


def measure(name: str, data: DataSet, seed: int) -> dict[str, Any]:
    train, calibration, validation, (x, y) = split(data, seed)
    model = MODELS[name](data.regression)
    start = time.process_time()
    model.fit(*train)
    row = {"model": name, "data": data.name, "regression": data.regression}
    row["seconds"] = time.process_time() - start
    if data.regression:
        row["error"] = np.abs(model.predict(x) - y).mean()
    else:
        row["error"] = (model.predict(x) != y).mean()
        row["log loss"] = log_loss(y, model.predict_proba(x))

    variants: dict[str, dict[str, Any]] = {"default": {}} if name in (OURS, AUTHORS) else {}
    if name == OURS:
        variants["kernel"] = {"method": "kernel"}
        variants["plain"] = {"method": "split"}
    for variant, options in variants.items():
        model.fit_conformal(*calibration, *validation, alpha=ALPHA, **options)
        if data.regression:
            low, high = model.predict_interval_conformal(x, alpha=ALPHA)
            covered, size = (low <= y) & (y <= high), np.median(high - low)
            row[f"{variant} infinite"] = np.isinf(high - low).mean()
        else:
            sets = model.predict_set_labels(x, alpha=ALPHA)
            covered = np.array([label in labels for label, labels in zip(y, sets, strict=True)])
            size = np.mean([len(labels) for labels in sets])
        row |= {f"{variant} coverage": covered.mean(), f"{variant} size": size}
    return row


def report(table: pd.DataFrame) -> None:
    means = table.groupby(["model", "regression", "data"], sort=False).mean()
    ours, authors = means.loc[OURS], means.loc[AUTHORS]
    ratios = (ours / authors)[["seconds", "error", "log loss"]]
    coverage = means.loc[[OURS, AUTHORS]].filter(like="coverage")
    widths = ours.loc[True, ["default size", "kernel size"]].div(
        ours.loc[True, "plain size"], axis=0
    )
    ranks = means["error"].unstack("model").rank(axis=1)
    sections = {
        "Ours over the authors'": ratios,
        "The same, geometric mean": np.exp(np.log(ratios).groupby("regression").mean()),
        "Means": means.groupby(["regression", "model"]).mean().drop(columns="error").T,
        "Lowest coverage": coverage.groupby(["regression", "model"]).min(),
        "Our coverage and size": ours.filter(regex="coverage|size|infinite"),
        "Median width over plain split conformal's": widths,
        "The same, heteroscedastic sets": np.exp(
            np.log(widths.loc[sorted(HETEROSCEDASTIC)]).mean()
        ),
        "Mean rank by error": ranks.groupby("regression").mean(),
        "Wins": ranks.eq(ranks.min(axis=1), axis=0).groupby("regression").sum(),
    }
    for title, section in sections.items():
        print(f"\n{title}\n{section.round(3).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=20, help="random splits of each data set")
    parser.add_argument("--out", type=Path, help="a CSV file for the result of every fit")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", TooFewRowsWarning)
    sets = list(data_sets())
    with threadpool_limits(1):
        for name in MODELS:  # so that imports are not timed
            measure(name, sets[0], 0)
        runs = product(sets, range(options.splits), MODELS)
        table = pd.DataFrame([measure(name, data, seed) for data, seed, name in runs])
    if options.out:
        table.to_csv(options.out, index=False)
    report(table)


if __name__ == "__main__":
    main()
