"""Training and retraining under epsilon."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from smallpool import SmallMLModel
from smallpool.simulation.transports.memory import carry
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_client.files.conforming.conform import to_rows
from smallpool_server.training.program import train
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.model.encoder import Form
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.rows import Rows
from smallpool_shared.settings import Settings
from smallpool_shared.sums.noisy_query import NoisyQuery, OpenRun
from tests.support import public
from tests.support.generated import covered, generated
from tests.support.members import TARGETS, joined, network, recorded, rows_for, schema_for, seeded
from tests.support.private import Leaver


def private(members, epsilon=3.0, **options):
    return recorded(members, model="linear", epsilon=epsilon, **options)[0]


def network_scores(model, rows):
    return model.encoder.encode(rows.values) @ model.population.mean[0]


def network_auc(model):
    rows = rows_for(model.layout, 3000, 99)
    return roc_auc_score(rows.y, network_scores(model, rows))


@pytest.mark.parametrize("task", TARGETS)
def test_it_predicts_nearly_as_well_as_without_noise_and_covers(task):
    table, new = generated(task, 12, 100, 200, features=8, spread=0.1)
    errors = {}
    for epsilon in (None, 3.0):
        model = SmallMLModel(model="linear", epsilon=epsilon).fit(table, "y", "shop")
        predicted = model.predict(new)
        wrong = predicted["prediction"] - new["y"]
        errors[epsilon] = wrong.std() if task == "regression" else (wrong != 0).mean()
    assert errors[3.0] < 1.06 * errors[None]
    assert 0.87 < covered(predicted, new["y"]).mean() < 0.97
    assert np.isfinite(model.pooled.thresholds).all()


def test_every_query_after_the_opening_is_noisy():
    opening, *rest = recorded(network(schema_for()), epsilon="auto")[1]
    assert isinstance(opening.query, OpenRun)
    assert rest and all(isinstance(item.query, NoisyQuery) for item in rest)


def test_a_simulation_repeats_with_its_seed_on_every_transport():
    table = generated("binary", 3, 60, 1)[0]
    first, same, other = (
        SmallMLModel(seed=seed, transport=transport).fit(table, "y", "shop").pooled.population.mean
        for seed, transport in ((1, "memory"), (1, "grpc"), (2, "memory"))
    )
    assert np.array_equal(first, same) and not np.array_equal(first, other)


def test_a_rare_outcome_keeps_its_rate_without_help_from_home():
    table, new = generated("binary", 10, 600, 600, spread=0, intercept=-3.5)
    model = SmallMLModel(model="linear", epsilon=3).fit(table, "y", "shop")
    predicted = model.predict(new.assign(shop="newcomer"))["probability"]
    assert predicted.mean() == pytest.approx(new["y"].mean(), rel=0.2)


def test_a_newcomer_gets_the_rare_rate_that_members_get():
    table, new = generated("binary", 10, 300, 300, spread=0, intercept=-5)
    model = SmallMLModel(model="linear").fit(table, "y", "shop")
    member, newcomer = (
        model.predict(new.assign(shop=shop))["probability"].mean() for shop in (new["shop"], "new")
    )
    assert newcomer == pytest.approx(member, rel=0.08)


def test_scores_at_home_are_honest_though_the_network_saw_those_rows():
    """With outcomes that are coin tosses and hardly any noise, the network can only overfit."""
    schema, aucs = schema_for(numbers=40), []
    for seed in range(3):
        rows = {k: rows_for(schema, 60, [seed, k], slope=0) for k in range(4)}
        members = {str(k): seeded(schema, own, k) for k, own in rows.items()}
        model = private(members, 1000.0)
        for k, own in rows.items():
            unseen = members[str(k)].adapted(model).fits.together.unseen.mean[:, 0]
            aucs.append([roc_auc_score(own.y, f) for f in (network_scores(model, own), unseen)])
    seen, left_out = np.mean(aucs, axis=0)
    assert left_out < 0.54 < 0.6 < seen


@pytest.mark.parametrize("limit", [3e3, 1e6])
def test_a_range_far_wider_than_the_values_still_gives_a_scale(limit):
    model = private(network(schema_for(limit=limit), 10, 100))
    scales = model.encoder.scale[model.encoder.form == Form.LINEAR]
    assert len(scales) == 3 and np.all((scales > 0.5) & (scales < 2))
    assert network_auc(model) > 0.82


def test_a_second_run_on_the_same_rows_says_that_the_budget_is_used_up():
    members = network(schema_for(), 5, 200)
    model = private(members)
    status = members["b0"].budget()
    assert (status.rows_with_budget, status.spent) == (0, pytest.approx(3, rel=1e-3))
    assert "used up" in status.describe()
    with pytest.raises(SmallpoolError, match="budget left"):
        private(members, previous=model)
    assert members["b0"].budget().spent <= 3


def test_retraining_adds_new_rows_to_the_last_model():
    schema = schema_for(numbers=10)
    members = network(schema, 5, 200)
    first = PooledModel.from_bytes(private(members).to_bytes())
    for k, member in enumerate(members.values()):
        member.update(joined(rows_for(schema, 200, [0, k]), rows_for(schema, 30, [1, k])))
    second = private(members, previous=first)
    assert second.rows - first.rows == pytest.approx(150, abs=50)
    assert np.trace(second.release.precision[0]) > np.trace(first.release.precision[0])
    assert network_auc(second) > network_auc(first) - 0.005


def test_a_few_new_rows_do_not_replace_a_model_for_an_older_schema():
    first = private(network(schema_for(), 5, 200))
    with pytest.raises(SmallpoolError, match="stays in use"):
        private(network(schema_for(numbers=4), 5, 40, seed=1), previous=first)


def test_a_larger_epsilon_gives_old_rows_only_the_difference():
    members = network(schema_for(), 5, 200)
    second = private(members, 3.0, previous=private(members, 1.0))
    assert members["b0"].budget().spent == pytest.approx(3, rel=1e-3)
    assert network_auc(second) > 0.82


@pytest.mark.parametrize("new_rows", [20, 100])
def test_a_transfer_prior_helps_and_is_kept_in_retraining(new_rows):
    old, new, aucs = public.network(), public.network(rows=600, seed=2), []
    for prior in (None, public.public_prior()):
        model = SmallMLModel(model="linear", epsilon=3, prior=prior).fit(old, "y", "shop")
        aucs.append(roc_auc_score(new["y"], model.predict(new)["probability"]))
    assert aucs[1] > aucs[0] + 0.04
    first, schema = model.pooled, model.pooled.layout
    members = {
        name: seeded(schema, to_rows(own[:new_rows], schema), k)
        for k, (name, own) in enumerate(new.groupby("shop"))
    }
    second = private(members, previous=first, prior=prior)
    assert (second.encoder.fingerprint == first.encoder.fingerprint) == (new_rows == 20)
    assert second.encoder.base
    assert second.prior_use.trust > 0.5


@pytest.mark.parametrize("last_step", [-1, 0, 1, 4, 7])
def test_a_dropout_costs_budget_but_never_more_than_epsilon(last_step):
    schema = schema_for()
    members = network(schema, 6, 150) | {"gone": Leaver(schema, rows_for(schema, 150, 9))}
    members["gone"].last_step = last_step
    model, refusals = carry(train(schema, Settings(model="linear", epsilon=3), 7), members)
    assert list(refusals) == ["gone"]
    assert members["b0"].budget().spent <= 3
    assert network_auc(model) > 0.82


def test_businesses_with_no_rows_or_wild_ones_take_part_like_any_other():
    schema = schema_for()
    rows = rows_for(schema, 50, 9)
    wild = Rows(values=rows.values * [1e300, 1e6, np.nan, 1], y=rows.y, keys=rows.keys)
    odd = {"empty": seeded(schema, rows_for(schema, 0, 0), 10), "wild": seeded(schema, wild, 11)}
    program = train(schema, Settings(model="linear", epsilon=3), 12)
    model, refusals = carry(program, network(schema, 10, 100) | odd)
    assert not refusals
    assert network_auc(model) > 0.82


def test_a_member_with_a_lower_ceiling_stays_out_and_still_gets_a_model():
    schema = schema_for()
    careful = Member(schema, rows_for(schema, 50, 9), Limits(epsilon=1))
    program = train(schema, Settings(model="linear", epsilon=3), 5)
    model, refusals = carry(program, network(schema) | {"careful": careful})
    assert "epsilon 1 for each" in refusals["careful"]
    assert careful.budget().spent == 0
    assert careful.adapt(model).standing.rows == 50


@pytest.mark.parametrize("task", TARGETS)
def test_a_network_too_small_for_its_epsilon_is_told(task):
    members = network(schema_for(task), 3, 10)
    model = private(members, 0.01)
    assert "noise hides" in model.warnings[0]
    assert np.isfinite(
        members["b0"].adapt(model).forecast(rows_for(model.layout, 5, 1)).expected
    ).all()


def test_an_epsilon_out_of_range_is_refused():
    with pytest.raises(SmallpoolError, match="must be between"):
        SmallMLModel(epsilon=1e-9).fit(generated("binary", 3, 30, 1)[0], "y", "shop")
