import numpy as np
import pytest

from smallpool_client.smallmlp import residual
from smallpool_client.smallmlp.residual import fit_residual
from smallpool_shared.families.logistic import Logistic
from smallpool_shared.families.normal import Normal
from smallpool_shared.families.values import Observations
from tests.support.own_pattern import business, gain

TASKS = ["binary", "multiclass", "regression"]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("pattern", ["product", "wave", "banded slope"])
def test_a_pattern_among_85_columns_cuts_the_loss_by_a_tenth(task, pattern):
    assert np.mean([gain(task, pattern, 300, 85, seed) for seed in range(3)]) > 0.1


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("rows", [40, 100, 300])
def test_a_business_without_a_pattern_is_not_harmed(task, rows):
    gains = np.array([gain(task, "none", rows, 85, seed) for seed in range(15)])
    assert gains.mean() > -0.005
    assert np.count_nonzero(gains) <= 2


def test_out_of_fold_corrections_know_nothing_of_their_own_rows(monkeypatch):
    monkeypatch.setattr(residual, "_shrunk_weight", lambda *_: 1.0)
    held_out, fitted = [], []
    for seed in range(30):
        x, y, offset = business("regression", "none", 100, 85, seed)
        found = fit_residual(x, Observations(y), offset, Normal(), seed)
        errors = y - offset[:, 0]
        held_out.append(np.corrcoef(errors, found.out_of_fold[:, 0])[0, 1])
        fitted.append(np.corrcoef(errors, found.network.predict(x).mean(axis=0)[:, 0])[0, 1])
    assert np.mean(held_out) < 0.04
    assert np.mean(fitted) > 0.2


def test_the_seed_fixes_the_result_and_the_targets_unit_does_not_matter():
    x, y, offset = business("regression", "product", 300, 6, 0)
    first, again = (fit_residual(x, Observations(y), offset, Normal(), 7) for _ in range(2))
    assert (first.network.to_bytes(), first.weight) == (again.network.to_bytes(), again.weight)
    small = fit_residual(x, Observations(y / 64), offset / 64, Normal(), 7)
    assert small.weight == pytest.approx(first.weight / 64)


def test_a_large_business_trains_on_a_sample_and_corrects_every_row(monkeypatch):
    monkeypatch.setattr(residual, "MAX_ROWS", 800)
    x, y, offset = business("regression", "product", 3000, 6, 0)
    found = fit_residual(x, Observations(y), offset, Normal(), 0)
    correction = found.weight * found.out_of_fold[:, 0]
    assert np.mean((correction - 0.8 * x[:, 0] * x[:, 1]) ** 2) < 0.15


def test_an_extreme_row_gets_a_bounded_correction():
    x, y, offset = business("binary", "product", 300, 6, 0)
    network = fit_residual(x, Observations(y), offset, Logistic(), 0).network
    np.testing.assert_array_equal(*(network.predict(np.full((1, 6), far)) for far in (10, 1e9)))


def test_nothing_is_learned_where_nothing_can_be():
    x, y, offset = business("regression", "product", 100, 6, 0)
    assert fit_residual(x[:0], Observations(y[:0]), offset[:0], Normal(), 0) is None
    assert fit_residual(x[:, :0], Observations(y), offset, Normal(), 0) is None
    assert fit_residual(x, Observations(offset[:, 0]), offset, Normal(), 0) is None
    assert fit_residual(np.ones_like(x), Observations(y), offset, Normal(), 0) is None
    # No event in 100 rows is no surprise at a rate of 2%.
    assert (
        fit_residual(x, Observations(np.zeros(100)), np.full((100, 1), -3.9), Logistic(), 0) is None
    )
