"""Binding a prior to a schema, and learning how far to trust it."""

import numpy as np
import pytest

from smallpool_server.training.evidence import Evidence, MeanPrior, combine
from smallpool_server.training.prior_matching import are_opposite, match_columns
from smallpool_server.training.transfer import bind
from smallpool_server.training.trust import _TRUSTS, InformativePrior, _log_evidence, trusted_prior
from smallpool_shared.model.base_trees import BaseTrees
from smallpool_shared.model.encoder import Encoder, Feature, Form
from smallpool_shared.model.prior import Prior, PriorColumn, Scaling
from smallpool_shared.schema.outcomes import guess_opposite
from smallpool_shared.schema.schema import Column, Schema, Target
from smallpool_shared.trees.cuts import Cut, Cuts

TARGET = Target(name="y", task="binary", labels=("0", "1"))
AGE = PriorColumn(
    name="age", scalings=[Scaling(source="a", mean=40, sd=10)], mean=[0.5], variance=[0.04]
)
PLAN = PriorColumn(name="plan", categories=["basic", "gold"], mean=[0.2, -0.6], variance=[0.1] * 2)
# One tree: is the age a standard deviation above its mean, and is the plan gold?
BASE = BaseTrees(
    cuts=Cuts.of([Cut(0, 1.0), Cut.equals(1, 1)]),
    questions=np.array([[0, 1]]),
    values=np.array([[[0.0], [1.0], [2.0], [7.0]]]),
    cover=np.array([[6.0, 1.0, 2.0, 1.0]]),
)
AVERAGE = 1.2


def bound(centre=42, scale=11, plan=PLAN, has_plan=True):
    columns = [Column(name="Age", type="number")]
    features = [Feature(Form.INTERCEPT, -1), Feature(Form.LINEAR, 0, centre=centre, scale=scale)]
    if has_plan:
        columns.append(Column(name="plan", type="category", categories=("GOLD", "new", "Basic")))
        features += [Feature(Form.EQUALS, 1, code) for code in range(3)]
    prior = Prior(target=TARGET, columns=[AGE, plan], base=BASE)
    return bind(prior, Schema(target=TARGET, columns=columns), Encoder.of(features))


def scores(transfer, *rows):
    return transfer.encoder.encode(np.array(rows, dtype=float))[:, -1]


def test_the_same_unit_keeps_thresholds_exact():
    found = scores(bound(), [50, 2], [50.01, 2], [50, 0], [51, 0], [51, 1], [np.nan, np.nan])
    np.testing.assert_allclose(found + AVERAGE, [0, 1, 2, 7, 1, 0], atol=1e-9)


def test_a_narrow_spread_around_the_same_mean_is_the_same_unit():
    found = scores(bound(centre=39, scale=5), [45, 2], [50, 2], [50.01, 2])
    np.testing.assert_allclose(found + AVERAGE, [0, 0, 1], atol=1e-9)


def test_another_unit_goes_by_the_place_in_the_network():
    transfer = bound(centre=500, scale=120)
    np.testing.assert_allclose(scores(transfer, [620, 2], [621, 2]) + AVERAGE, [0, 1], atol=1e-9)
    assert transfer.informative.mean[1] == 0.5


def test_the_hint_is_in_the_networks_features():
    hint = bound().informative
    assert hint.covers.tolist() == [False, True, True, False, True, False]
    np.testing.assert_allclose(hint.mean[hint.covers], [0.55, -0.6, 0.2])
    np.testing.assert_allclose(hint.variance[hint.covers], [2 * 0.04 * 1.1**2, 0.2, 0.2])


def test_an_absent_column_is_averaged_out_unless_a_source_lacked_it_too():
    averaged = scores(bound(has_plan=False), [30], [60])
    np.testing.assert_allclose(averaged + AVERAGE, [2 * 2 / 8, (1 + 7) / 2])
    as_blank = bound(plan=PLAN.model_copy(update={"in_every_source": False}), has_plan=False)
    np.testing.assert_allclose(scores(as_blank, [30], [60]), [-1 / 7, 6 / 7])


def test_names_go_before_aliases_and_kinds_must_agree():
    age = AGE.model_copy(update={"aliases": ("years", "how old")})
    columns = [
        Column(name="How Old", type="number"),
        Column(name="years", type="number"),
        Column(name="age", type="date"),
        Column(name="plan", type="category", categories=("a", "b")),
        Column(name="tier", type="category", categories=("gold", "tin"), aliases=("Plan",)),
    ]
    prior, schema = (
        Prior(target=TARGET, columns=[age, PLAN]),
        Schema(target=TARGET, columns=columns),
    )
    assert match_columns(prior, schema, range(5)) == {0: 1, 1: 4}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("churned no yes", "y 0 1", False),
        ("churned no yes", "status stayed left", False),
        ("churned no yes", "status left stayed", True),
        ("churned no yes", "is_active 0 1", True),
        ("churned no yes", "retained yes no", False),
        ("churned no yes", "not_churned false true", True),
        ("churned no yes", "no_show 0 1", False),
        ("retained 0 1", "Retained no yes", False),
        ("kind red blue", "colour Blue Red", True),
        ("kind red blue", "churned 0 1", False),
    ],
)
def test_events_are_matched_by_meaning(first, second, expected):
    words = (text.split() for text in (first, second))
    one, other = (
        Target(name=name, task="binary", labels=labels, opposite_of=guess_opposite(name, labels))
        for name, *labels in words
    )
    assert are_opposite(one, other, "churn") == are_opposite(other, one, "churn") == expected


def test_what_a_target_states_turns_a_prior_round_and_its_name_does_not():
    assert not are_opposite(TARGET, TARGET.model_copy(update={"name": "retained"}), "churn")
    stated = TARGET.model_copy(update={"name": "geblieben", "opposite_of": ("churn",)})
    assert are_opposite(TARGET, stated, "churn")
    assert not are_opposite(TARGET, stated, "fraud")


def evidence_for(truth, rng):
    x = rng.normal(size=(200, len(truth)))
    return Evidence((x.T @ x)[None], (x.T @ (x @ truth + rng.normal(size=200)))[None])


def test_the_closed_form_in_trust_is_the_plain_evidence():
    rng = np.random.default_rng(0)
    hint = InformativePrior(rng.normal(size=8), rng.uniform(0.01, 0.2, 8), np.arange(8) % 3 > 0)
    without, evidence = MeanPrior(rng.normal(size=8), np.ones(8)), evidence_for(hint.mean, rng)
    plain = [combine(hint.blended(without, t, 0.6), evidence).log_evidence for t in _TRUSTS]
    np.testing.assert_allclose(_log_evidence(without, hint, evidence, 0.6), plain)


@pytest.mark.parametrize(("share", "expected"), [(1, 1), (0.5, 0.5), (0, 0), (-1, 0)])
def test_trust_is_the_share_of_the_hint_that_is_true(share, expected):
    rng = np.random.default_rng(0)
    hint = InformativePrior(rng.normal(size=12), np.full(12, 0.01), np.ones(12, bool))
    _, trust = trusted_prior(MeanPrior.vague(12), hint, evidence_for(share * hint.mean, rng))
    assert trust == pytest.approx(expected, abs=0.1)
