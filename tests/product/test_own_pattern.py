"""SmallMLP inside the default model."""

import subprocess
import sys

import numpy as np
import pytest

from smallpool import SmallMLModel
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.local.reasons import OWN_PATTERN
from tests.support.generated import covered, generated

SPECIAL = ["s0", "s1"]


def network(task, seed=0):
    """Two of ten businesses have an interaction, each its own."""
    table, new = generated("regression", 10, 300, 1000, features=6, noise=0, seed=seed)
    rng = np.random.default_rng(seed)
    for rows in (table, new):
        pattern = rows["x0"] * rows["x1"] * (rows["shop"] == "s0")
        pattern += rows["x2"] * rows["x3"] * (rows["shop"] == "s1")
        if task == "binary":
            rows["y"] = (rows["y"] + 2 * pattern > rng.logistic(size=len(rows))).astype(int)
        else:
            rows["y"] += pattern + rng.normal(size=len(rows))
    return table, new


def losses(local, new):
    rows = to_rows(new, local.layout)
    y = local.layout.observations(rows)
    without = local.predictor.model_copy(update={"own_pattern": None})
    return [local.family.loss(y, p.scores(rows.values)).mean() for p in (local.predictor, without)]


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_it_helps_a_business_with_its_own_pattern_and_harms_no_other(task, tmp_path):
    table, new = network(task)
    model = SmallMLModel(epsilon=None).fit(table, "y", "shop")
    for shop, rows in new.groupby("shop"):
        with_it, without = losses(model.businesses[shop], rows)
        assert with_it / without < (0.9 if shop in SPECIAL else 1.01)
    special = new[new["shop"].isin(SPECIAL)]
    predictions = model.predict(special)
    assert 0.87 < covered(predictions, special["y"]).mean() < 0.96
    assert predictions["reasons"].str.contains(OWN_PATTERN).any()

    model.save(tmp_path / "model")
    special[:20].to_parquet(tmp_path / "new.parquet")
    script = (
        "import sys; sys.modules['torch'] = None; import pandas as pd, smallpool;"
        "print(smallpool.SmallMLModel.load('model').predict(pd.read_parquet('new.parquet'))"
        "['credible_low'].sum())"
    )
    without_torch = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert np.isclose(float(without_torch), predictions["credible_low"][:20].sum())
