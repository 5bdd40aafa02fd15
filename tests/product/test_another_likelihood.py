"""One class and one registration give the whole product another link."""

import numpy as np
import pytest
from scipy.stats import norm

from smallpool import SmallMLModel
from smallpool_shared.likelihoods import registry
from smallpool_shared.likelihoods.base import Likelihood, Sites, matched_sites
from tests.support.generated import covered, generated


class Probit(Likelihood):
    blocks = 1

    def first_sites(self, y):
        return Sites(np.full((len(y), 1), 0.6), 0.8 * (2 * y[:, None] - 1))

    def better_sites(self, y, cavity, sites):
        spread = np.sqrt(1 + cavity.variance)
        slope, curvature = self.derivatives(y, cavity.mean / spread)
        return matched_sites(cavity, slope / spread, curvature / spread**2)

    def expected(self, scores):
        return norm.cdf(scores.mean / np.sqrt(1 + scores.variance) * [-1, 1])

    def derivatives(self, y, f):
        sign = 2 * y[:, None] - 1
        ratio = np.exp(norm.logpdf(f) - norm.logcdf(sign * f))
        return sign * ratio, ratio * (ratio + sign * f)

    def sensitivity(self, start, end, which):
        return (norm.cdf(end) - norm.cdf(start)) / (end - start + 1e-12)


@pytest.fixture
def probit(monkeypatch):
    monkeypatch.setitem(registry._BY_TASK, "binary", lambda target: Probit())
    registry.likelihood_for.cache_clear()
    yield
    registry.likelihood_for.cache_clear()


def test_a_probit_serves_every_layer(probit):
    table, new = generated("regression", 8, 300, 500, spread=0, noise=0)
    rng = np.random.default_rng(0)
    for rows in (table, new):
        rows["y"] += 1.5 * rows["x0"] * rows["x1"] * (rows["shop"] == "s0")
    truth = norm.cdf(new["y"])
    for rows in (table, new):
        rows["y"] = (rows["y"] > rng.normal(size=len(rows))).astype(int)
    model = SmallMLModel(epsilon=None).fit(table, "y", "shop")
    predictions = model.predict(new)
    errors = (predictions["probability"] - truth).abs().groupby(new["shop"]).mean()
    assert [name for name, own in model.businesses.items() if own.predictor.own_pattern] == ["s0"]
    assert errors["s0"] < 0.1
    assert errors.drop("s0").mean() < 0.04
    assert 0.87 < covered(predictions, new["y"]).mean() < 0.95
    # The logistic link would need slopes 1.7 times as steep.
    local = model.businesses["s1"].predictor
    assert local.scores(new.filter(like="x").to_numpy()).mean.std() == pytest.approx(1.5, rel=0.2)
