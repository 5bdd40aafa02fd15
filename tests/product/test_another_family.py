"""A family from outside the package serves every layer, given a line in each of two tables."""

import numpy as np
import pytest
from scipy.stats import norm

from smallpool import SmallMLModel
from smallpool_shared.families.base import matched_sites
from smallpool_shared.families.labels import Labels
from smallpool_shared.families.registry import FAMILIES
from smallpool_shared.families.values import Sites
from smallpool_shared.families.words import WORDS, Words
from tests.support.generated import covered, generated


class Probit(Labels):
    label_counts = range(2, 3)

    def null_scores(self, label_shares):
        return norm.ppf(label_shares[1:])

    def first_sites(self, observed):
        return Sites(np.full((len(observed), 1), 0.6), 0.8 * (2 * observed.y[:, None] - 1))

    def better_sites(self, observed, cavity, sites):
        sd = np.sqrt(1 + cavity.variance)
        slope, curvature = self.derivatives(observed, cavity.mean / sd)
        return matched_sites(cavity, slope / sd, curvature / sd**2)

    def expected(self, scores, exposure=None):
        return norm.cdf(scores.mean / np.sqrt(1 + scores.variance) * [-1, 1])

    def loss_at(self, observed, f):
        return -norm.logcdf((2 * observed.y - 1) * f[:, 0])

    def derivatives(self, observed, f):
        sign = 2 * observed.y[:, None] - 1
        ratio = np.exp(norm.logpdf(f) - norm.logcdf(sign * f))
        return sign * ratio, ratio * (ratio + sign * f)

    def focus(self, expected):
        return np.ones(len(expected), dtype=int)

    def sensitivity(self, start, end, which):
        return (norm.cdf(end) - norm.cdf(start)) / (end - start + 1e-12)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(FAMILIES, "probit", f"{__name__}:Probit")
    monkeypatch.setitem(WORDS, "probit", Words("yes or no", "log loss", {}, in_points=True))


def test_a_probit_serves_every_layer():
    table, new = generated("regression", 8, 300, 500, spread=0, noise=0)
    rng = np.random.default_rng(0)
    for rows in (table, new):
        rows["y"] += 1.5 * rows["x0"] * rows["x1"] * (rows["shop"] == "s0")
    truth = norm.cdf(new["y"])
    for rows in (table, new):
        rows["y"] = (rows["y"] > rng.normal(size=len(rows))).astype(int)
    model = SmallMLModel(task="probit", epsilon=None).fit(table, "y", "shop")
    predictions = model.predict(new)
    errors = (predictions["probability"] - truth).abs().groupby(new["shop"]).mean()
    assert [name for name, own in model.businesses.items() if own.predictor.own_pattern] == ["s0"]
    assert errors["s0"] < 0.1
    assert errors.drop("s0").mean() < 0.04
    assert 0.87 < covered(predictions, new["y"]).mean() < 0.95
    # The logistic link would need slopes 1.7 times as steep.
    local = model.businesses["s1"].predictor
    assert local.scores(new.filter(like="x").to_numpy()).mean.std() == pytest.approx(1.5, rel=0.2)
