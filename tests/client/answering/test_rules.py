"""The disclosure rules and the snapshot, on awkward rows."""

import numpy as np
import pytest
from pydantic import ValidationError

from smallpool_client.answering import cells, rules
from smallpool_client.answering.snapshot import Snapshot, next_snapshot
from smallpool_server.training.features import candidates
from smallpool_shared.errors import Refusal
from smallpool_shared.model.encoder import Feature, Form
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Column
from smallpool_shared.settings import Settings
from tests.support.members import TARGETS, joined, rows_for, schema_for

SCHEMA = schema_for()
ROWS = rows_for(SCHEMA, 100, 0)
DATE = Column(name="since", type="date", low=0, high=30_000)


def awkward(task, seed):
    """Few rows, with ties, outliers, rare categories and blanks that nearly coincide."""
    rng, schema = np.random.default_rng(seed), schema_for(task)
    rows = rows_for(schema, int(rng.integers(20, 50)), seed)
    values, count = rows.values.copy(), len(rows)
    values[:, 1] = rng.poisson(rng.uniform(0, 3), count)
    values[:, 2] = rng.standard_cauchy(count)
    values[:, 3] = rng.choice([-1, 0, 1, 2, 3], count, p=rng.dirichlet(np.ones(5) / 2))
    values = np.c_[values, rng.integers(15_000, 20_000, count)]
    values[(rng.random((count, 1)) < rng.random()) ^ (rng.random(values.shape) < 0.04)] = np.nan
    dated = schema.model_copy(update={"columns": (*schema.columns, DATE)})
    return dated, Rows(values=values, y=rows.y, keys=rows.keys)


def for_curves(rows, schema):
    encoder = candidates(schema).with_features(Feature(Form.RAMP, k, 0, 1) for k in range(3))
    return rules.for_curves(rules.shareable(rows, schema), schema, encoder)


@pytest.mark.parametrize("task", TARGETS)
def test_no_value_is_held_by_fewer_than_three_rows_and_none_is_a_difference_of_two(task):
    kept = []
    for seed in range(60):
        schema, rows = awkward(task, seed)
        values = for_curves(rows, schema).values
        kept.append(len(values) / len(rows))
        values[:, -1] = np.floor(values[:, -1]) % 7
        for column in values.T:
            assert np.unique(column, return_counts=True)[1].min() >= 3
        held = np.c_[np.isnan(values), values[:, [3]] == np.arange(-1, 4)]
        held = np.c_[held, ~held]
        assert not ((held[:, :, None] != held[:, None]).sum(axis=0) == 1).any()
    assert np.mean(kept) > 0.99


def test_the_order_of_the_rows_does_not_matter():
    for seed in range(30):
        schema, rows = awkward("binary", seed)
        backwards = for_curves(rows.take(np.arange(len(rows))[::-1]), schema)
        np.testing.assert_allclose(backwards.values[::-1], for_curves(rows, schema).values)


def test_grouping_keeps_the_mean_and_leaves_common_values_alone():
    values = np.array([1, 2, 6, 7, 7, 7, 8, np.nan, 20, 20, 20, 21, 22, 23, 30.0])
    expected = [3, 3, 3, 7, 7, 7, 7, np.nan, 20, 20, 20, 24, 24, 24, 24]
    np.testing.assert_equal(cells.grouped(values, np.arange(15, dtype=np.uint64)), expected)


def test_holding_rows_out_never_removes_only_one_or_two():
    split = Settings(calibration="split", epsilon=None)
    removed = {20 - len(rules.to_fit(rows_for(SCHEMA, 20, seed), split)) for seed in range(100)}
    assert 3 in removed
    assert not removed & {1, 2}


def test_a_column_in_the_wrong_unit_is_refused_by_name():
    in_cents = Rows(values=ROWS.values * [1, 100, 1, 1], y=ROWS.y, keys=ROWS.keys)
    with pytest.raises(Refusal, match=r"'x1'.*check the unit"):
        rules.check_rows(in_cents, SCHEMA, rules.Limits())
    rules.check_rows(joined(ROWS, in_cents.take(np.arange(5))), SCHEMA, rules.Limits())


@pytest.mark.parametrize("looser", [{"min_members": 2}, {"min_rows": 19}, {"epsilon": 0}])
def test_limits_can_only_be_stricter(looser):
    with pytest.raises(ValidationError):
        rules.Limits(**looser)


@pytest.mark.parametrize(("changed", "moves"), [(0, False), (19, False), (20, True)])
@pytest.mark.parametrize("change", ["added", "removed", "outcome", "value"])
def test_the_snapshot_moves_once_twenty_rows_have_changed(change, changed, moves):
    is_changed = np.arange(100) < changed
    current = {
        "added": joined(ROWS, rows_for(SCHEMA, changed, 1)),
        "removed": ROWS.take(~is_changed),
        "outcome": ROWS.model_copy(update={"y": np.where(is_changed, 1 - ROWS.y, ROWS.y)}),
        "value": ROWS.model_copy(
            update={"values": ROWS.values + np.outer(is_changed, [1, 0, 0, 0])}
        ),
    }[change]
    first = Snapshot.from_bytes(next_snapshot(None, SCHEMA, ROWS).to_bytes())
    assert (
        next_snapshot(first, SCHEMA, current).rows.to_bytes()
        == (current if moves else ROWS).to_bytes()
    )


def test_any_two_snapshots_hold_the_same_customers_or_differ_by_twenty():
    rng, pool = np.random.default_rng(0), rows_for(SCHEMA, 150, 0)
    is_in, is_forgotten = np.arange(150) < 100, np.zeros(150, dtype=bool)
    snapshot, shared = next_snapshot(None, SCHEMA, pool.take(is_in)), set()
    for _ in range(60):
        is_in[rng.choice([0, 60, 100]) + np.arange(rng.choice([1, 10, 25]))] ^= True
        if rng.random() < 0.1:
            is_forgotten[rng.integers(150)] = True
            snapshot = snapshot.without(pool.keys[is_forgotten])
        snapshot = next_snapshot(snapshot, SCHEMA, pool.take(is_in & ~is_forgotten))
        assert not np.isin(pool.keys[is_forgotten], snapshot.rows.keys).any()
        shared.add(frozenset(snapshot.rows.keys.tolist()))
    assert len(shared) > 5
    assert all(len(a ^ b) >= 20 for a in shared for b in shared if a != b)
