"""A business's own scores and margins, against the plain formula."""

import numpy as np
import pytest
from scipy.stats import binomtest, norm

from smallpool_client.answering.member import Member
from smallpool_client.local.adapt import finish
from smallpool_client.local.fits import fit_with_network
from smallpool_client.local.own_trees import fit_strength
from smallpool_shared.families.normal import Normal
from smallpool_shared.families.values import Observations, Scores
from smallpool_shared.inference.shares import wilson
from smallpool_shared.trees.boosters import FoldedRows
from tests.support.members import NO_NOISE, network, recorded, rows_for, schema_for

SCHEMA = schema_for("regression")
ROWS = rows_for(SCHEMA, 30, 99)


@pytest.fixture(scope="module")
def model():
    return recorded(network(SCHEMA), model="linear")[0]


def with_first_outcome_raised(rows):
    return rows.model_copy(update={"y": rows.y + np.eye(len(rows))[0]})


def test_a_rows_own_outcome_plays_no_part_in_its_cross_fitted_score(model):
    settings = model.settings.model_copy(update={"calibration": "cross"})
    crossed = model.model_copy(update={"settings": settings})
    before, after = (
        fit_with_network(crossed, rows, None).unseen.mean[:, 0]
        for rows in (ROWS, with_first_outcome_raised(ROWS))
    )
    assert after[0] == before[0]
    assert (after != before).any()


def test_a_rows_own_outcome_plays_no_part_in_the_trees_strength_for_it():
    hierarchy, blend = (Scores(ROWS.values[:, [k]], np.ones((30, 1))) for k in (0, 1))
    folded = (
        FoldedRows(Normal(), Observations(rows.y), np.zeros(30, int), 1.0)
        for rows in (ROWS, with_first_outcome_raised(ROWS))
    )
    before, after = (fit_strength(rows, hierarchy, blend)[1].mean for rows in folded)
    assert after[0] == pytest.approx(before[0], abs=1e-12)
    assert (after[1:] != before[1:]).all()


def test_a_number_is_scored_against_the_other_rows_errors(model):
    adapted = Member(SCHEMA, ROWS, NO_NOISE).adapted(model)
    mean, variance = np.hstack(adapted.fits.used.unseen).T
    squares = (model.family.standardised(ROWS.y) - mean) ** 2 / (variance + adapted.dispersion)
    # The prior counts as two rows with the expected error.
    others = [np.mean([*np.delete(squares, row), 1, 1]) for row in range(len(ROWS))]
    np.testing.assert_allclose(adapted.calibration.scores, np.sqrt(squares / others))


def test_a_credible_interval_leaves_half_of_alpha_on_each_side(model):
    forecast = finish(model, Member(SCHEMA, ROWS, NO_NOISE).adapted(model)).forecast(ROWS)
    sd = np.sqrt(forecast.scores.variance) * model.encoder.target_scale
    levels = norm.cdf(forecast.credible, forecast.expected, sd)
    np.testing.assert_allclose(levels, [[0.05, 0.95]] * len(ROWS))


@pytest.mark.parametrize(("hits", "count"), [(0, 5), (7, 20), (100, 100)])
def test_the_interval_of_a_share_is_wilsons(hits, count):
    expected = binomtest(hits, count).proportion_ci(method="wilson")
    assert wilson(hits, count) == pytest.approx(tuple(expected), abs=1e-4)
