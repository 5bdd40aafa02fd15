"""Plants a customer, records all that the coordinator receives, and tries to read the row."""

import numpy as np
import pytest

from smallpool_client.answering import rules, snapshot
from smallpool_client.answering.member import Member
from smallpool_client.local import adapt
from smallpool_shared.errors import Refusal
from smallpool_shared.model.encoder import Form
from smallpool_shared.queries import ep_update
from smallpool_shared.queries.grow import Grow
from smallpool_shared.schema.rows import Rows
from smallpool_shared.sums.ask import Ask
from tests.support import reading_rows as read
from tests.support.members import NO_NOISE, joined, network, one_row, recorded, rows_for, schema_for

SECRET = np.array([0.3, 0.5, 1.2, -1.3, 1.1, -1.2, 1.3, -1.1])
PLAN, UNIQUE = len(SECRET), 3
BUSINESSES = 4

either_model = pytest.mark.parametrize("model", ["linear", "auto"])


@pytest.fixture(autouse=True)
def without_own_pattern(monkeypatch):
    """SmallMLP stays at home, and loading it would take most of these tests' time."""
    monkeypatch.setattr(adapt, "with_own_pattern", lambda model, rows, fit: fit)


@pytest.fixture(params=["rules off", "defaults"])
def unguarded(request, monkeypatch):
    """Every attempt must succeed with the rules off, and fail under the defaults."""
    if request.param == "rules off":
        for rule in ("shareable", "for_curves"):
            monkeypatch.setattr(rules, rule, lambda rows, *_: rows)
        monkeypatch.setattr(snapshot, "SNAPSHOT_STEP", 1)
        monkeypatch.setattr(ep_update, "with_lone_rows_imputed", lambda family, x, *_: x)
    return request.param == "rules off"


def finds(readings, secret=SECRET):
    """To a third of a standard deviation, in the six numbers that no test plants a cell in."""
    return any(np.sqrt(np.mean((found - secret)[2:] ** 2)) < 0.33 for found in readings)


def planted(plan=UNIQUE, first=SECRET[0], key=7):
    return one_row([first, *SECRET[1:], plan], 1, key)


def network_with(schema, rows):
    return network(schema, BUSINESSES) | {"b0": Member(schema, rows, NO_NOISE)}


def edited(rows, where, value):
    values = rows.values.copy()
    values[where] = value
    return Rows(values=values, y=rows.y, keys=rows.keys)


@either_model
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_category_of_its_own(model, task, unguarded):
    schema = schema_for(task, PLAN)
    members = network_with(schema, joined(rows_for(schema, 60, 9), planted()))
    _, seen = recorded(members, subtract=True, model=model)
    for cells in (read.categories, read.complements):
        assert finds(read.readings(seen, cells, PLAN, "total", BUSINESSES)) == unguarded
        assert finds(read.readings(seen, cells, PLAN, "first")) == unguarded
    counts = seen[0].first["features"][1][seen[0].query.encoder.form == Form.EQUALS]
    assert counts[UNIQUE] == unguarded


@either_model
def test_two_runs_that_differ_by_the_row(model, unguarded):
    schema = schema_for("binary", PLAN)
    rows = rows_for(schema, 60, 9)
    members = network_with(schema, rows)
    _, before = recorded(members, model=model)
    members["b0"].update(joined(rows, planted()))
    _, after = recorded(members, model=model)
    assert finds(read.between_runs(before, after)) == unguarded
    if not unguarded:
        np.testing.assert_equal([item.total for item in before], [item.total for item in after])


def test_a_run_after_the_row_was_forgotten(unguarded):
    schema = schema_for("binary", PLAN)
    members = network_with(schema, joined(rows_for(schema, 60, 9), planted()))
    _, before = recorded(members, model="linear")
    members["b0"].forget(planted().keys)
    for _ in range(2):
        _, after = recorded(members, model="linear")
        assert finds(read.between_runs(before, after)) == unguarded


def test_a_snapshot_that_moves_away_and_back(unguarded):
    schema = schema_for("binary", PLAN)
    rows = rows_for(schema, 60, 9)
    members = network_with(schema, rows)
    _, before = recorded(members, model="linear")
    for later in (rows_for(schema, 25, 10), planted()):
        members["b0"].update(joined(rows, later))
        _, after = recorded(members, model="linear")
    assert finds(read.between_runs(before, after)) == unguarded


def test_an_edit_that_remains_when_a_faulty_export_is_undone(unguarded):
    schema = schema_for("regression", PLAN)
    rows = joined(rows_for(schema, 60, 9), planted(plan=0))
    members = network_with(schema, rows)
    _, before = recorded(members, subtract=True, model="linear")
    for later in (edited(rows, np.s_[:30, 0], 0.0), edited(rows, np.s_[-1, 0], -0.5)):
        members["b0"].update(later)
        _, after = recorded(members, subtract=True, model="linear")
    products = []
    for seen in (before, after):
        query, curvature, _ = next(read.summaries(seen, "first"))
        number = read.raw(query.encoder, Form.LINEAR, 0)[0]
        moments = [read.raw(query.encoder, Form.LINEAR, k)[0] for k in range(PLAN)]
        products.append([np.eye(len(number))[0], *moments] @ curvature @ number / curvature[0, 0])
    change = products[1] - products[0]
    assert finds([change[1:] / change[0]]) == unguarded


def test_seeds_and_calibration_settings_share_only_two_sets_of_rows():
    members = network(schema_for("regression"), BUSINESSES)
    totals = {
        recorded(members, model="linear", calibration=kind, seed=seed)[1][0].total["outcome"][1]
        for kind in ("split", "auto", "local")
        for seed in range(3)
    }
    assert len(totals) == 2


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("place", ["beyond the last bend", "at a value of its own"])
def test_a_row_alone_in_a_range_of_a_curve(task, place, unguarded):
    schema = schema_for(task, PLAN)
    businesses = [rows_for(schema, 60, k) for k in range(BUSINESSES)]
    if place == "beyond the last bend":
        first, own = 3.2, np.clip(businesses[0].values[:, 0], -1.7, 1.7)
    else:
        businesses = [edited(b, np.s_[:, 0], b.values[:, 0].round()) for b in businesses]
        first, own = 2.0, np.clip(businesses[0].values[:, 0], -2, 0)
        own[:5] = 0
    businesses[0] = joined(edited(businesses[0], np.s_[:, 0], own), planted(0, first))
    members = {f"b{k}": Member(schema, rows, NO_NOISE) for k, rows in enumerate(businesses)}
    _, seen = recorded(members, subtract=True)
    assert finds(read.readings(seen, read.ranges, 0, "first")) == unguarded


def test_a_row_that_is_the_difference_between_two_columns_of_blanks(unguarded):
    schema = schema_for("regression", PLAN)
    rows = edited(rows_for(schema, 60, 9), np.s_[:10, :2], np.nan)
    members = network_with(schema, joined(rows, planted(0, np.nan)))
    _, seen = recorded(members, model="linear")

    def difference(encoder, _):
        return read.raw(encoder, Form.BLANK, 0) - read.raw(encoder, Form.BLANK, 1)

    assert finds(read.readings(seen, difference, 0)) == unguarded


@either_model
def test_an_extreme_value(model, unguarded):
    schema = schema_for("regression", PLAN, limit=1000)
    members = network_with(schema, joined(rows_for(schema, 60, 9), planted(0, 900)))
    _, seen = recorded(members, subtract=True, model=model)
    found = read.readings(seen, lambda e, k: read.raw(e, Form.LINEAR, k), 0, "first")
    assert finds(found) == unguarded
    largest_possible = 1000 * np.sqrt(seen[0].first["features"][2, 1])
    assert (largest_possible > 20) == unguarded


def with_churners(schema, *churners):
    rows = rows_for(schema, 60, 9)
    return joined(Rows(values=rows.values, y=0 * rows.y, keys=rows.keys), *churners)


@either_model
def test_a_single_churner(model, unguarded):
    schema = schema_for("binary", PLAN)
    members = network_with(schema, with_churners(schema, planted(0)))
    _, seen = recorded(members, subtract=True, model=model)
    found = [read.mean_of_events(*summary) for summary in read.summaries(seen, "first")]
    assert finds(found) == unguarded


def test_what_remains_two_churners_show_their_average():
    schema = schema_for("binary", PLAN)
    other = SECRET * [1, 1, 1, 1, 1, -1, -1, -1]
    members = network_with(schema, with_churners(schema, planted(0), one_row([*other, 0], 1, 8)))
    _, seen = recorded(members, subtract=True)
    found = [read.mean_of_events(*summary) for summary in read.summaries(seen, "first")]
    assert finds(found, (SECRET + other) / 2)
    assert not finds(found)


@either_model
def test_what_remains_two_rosters_show_the_summary_of_a_business(model):
    schema = schema_for("binary", PLAN)
    rows = rows_for(schema, 60, 9)
    _, seen = recorded(network_with(schema, rows), subtract=True, model=model)
    census = seen[0].first
    assert census["labels"].tolist() == [(rows.y == 0).sum(), rows.y.sum()]
    means = read.numbers_in(seen[0].query.encoder, census["features"][1])
    np.testing.assert_allclose(means, rows.values[:, :PLAN].mean(axis=0), atol=0.02)


@pytest.mark.parametrize("is_guarded", [False, True])
def test_reading_a_row_that_is_alone_in_a_leaf(is_guarded, monkeypatch):
    """Leaves need ten rows in the network, not in each business."""
    monkeypatch.setattr(Grow, "for_one_roster", Grow.for_one_roster and is_guarded)
    schema = schema_for("binary", PLAN)
    rows = rows_for(schema, 60, 9)
    members = network(schema, BUSINESSES, 150) | {"b0": Member(schema, rows, NO_NOISE)}
    _, seen = recorded(members, subtract=True)
    rounds = [item for item in seen if isinstance(item.query, Grow)]
    assert min(item.total["splits"][:, -1, -1].min() for item in rounds) >= 10
    alone = [
        (item.query, node) for item in rounds for node in item.first["splits"] if node[-1, -1] == 1
    ]
    assert bool(alone) != is_guarded
    for query, node in alone[:1]:
        answers = rounds[0].query.plan.cuts.answers(rows.values)[query.candidates]
        is_match = (answers == node[-1, :-1, None]).all(axis=2).any(axis=(0, 1))
        assert rows.y[is_match].tolist() == [node[0, -1] > 0]


def test_a_tree_round_is_answered_for_one_roster_and_another_roster_tries_other_cuts():
    members = network(schema_for("binary", PLAN), 5, 60)
    runs = [recorded(roster)[1] for roster in (members, dict(list(members.items())[1:]))]
    (step, whole), (_, fewer) = (
        next((k, item.query) for k, item in enumerate(seen) if isinstance(item.query, Grow))
        for seen in runs
    )
    assert (whole.candidates == fewer.candidates).mean() < 0.2
    for k, item in enumerate(runs[0][: step + 1]):
        members["b1"].answer(Ask("again", k, 0, tuple(members), item.query))
    with pytest.raises(Refusal, match="another roster"):
        members["b1"].answer(Ask("again", step, 0, tuple(members)[1:], whole))
