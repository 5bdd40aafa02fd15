"""The sensitivity that each noisy query claims, against what one customer really changes."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from smallpool.simulation.transports.memory import carry
from smallpool_client.answering.noisy import BLOCK_ROWS
from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_server.monitoring.noisy_program import check_with_noise
from smallpool_server.training.program import train
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.registry import FAMILIES, family_type
from smallpool_shared.model.encoder import Encoder, Feature, Form
from smallpool_shared.queries.design import Design
from smallpool_shared.queries.noisy_counts import Bins, NoisyCounts
from smallpool_shared.queries.noisy_fit import NoisyCurvature
from smallpool_shared.queries.registry import QUERIES, parse_query
from smallpool_shared.schema.schema import Column, Schema, Target
from smallpool_shared.settings import Settings
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.noisy_query import MOST_RHO, BudgetShare, NoisyQuery, OpenRun
from tests.support.fuzz import wrong_queries
from tests.support.members import joined, one_row, rows_for, schema_for, seeded
from tests.support.neighbours import Neighbours
from tests.support.private import YEARLY, share_of, with_design

NOISY = [kind for kind in QUERIES if issubclass(kind, NoisyQuery)]
ROSTER = ("a", "b", "c")
AT_MOST = 1 + 1e-6  # a charge is read as the difference of two sums

every_family = pytest.mark.parametrize("task", FAMILIES)


def schema_of(task):
    """The third number is an exposure, if the family takes one."""
    family, (first, second, _, plan) = family_type(task), schema_for().columns
    labels = tuple("abc"[: max(count for count in range(4) if count in family.label_counts)])
    days = Column(name="days", type="number", low=0, high=100)
    exposure = "days" * family.takes_exposure
    target = Target(name="y", task=task, labels=labels, high=200, exposure=exposure)
    return Schema(target=target, columns=(first, second, days, plan))


def usual(schema, count, seed):
    rows = rows_for(schema, count, seed)
    rows.values[:, 2] = np.exp(rows.values[:, 2] / 3)
    return rows if schema.target.labels else rows.replace(y=np.exp(1 + rows.y / 3).round())


def customers(schema):
    """Each is many rows under one ID: copies of an extreme row, or all of those rows together."""
    most = len(schema.target.labels) - 1 if schema.target.labels else 1e300
    extremes = [
        one_row(values, y)
        for values in ([1e300, -1e300, 100, 3], [-9, 9, 1e-9, -1], [np.nan] * 4)
        for y in (0, most)
    ]
    return [joined(*extremes * 3), *(joined(*[row] * 20) for row in extremes)]


@cache
def asks_of(task):
    """A real training with every setting on, and two checks of later outcomes."""
    schema, asks = schema_of(task), []
    members = {name: seeded(schema, usual(schema, 300, k), k) for k, name in enumerate(ROSTER)}

    def run(program):
        return carry(program, members, on_total=lambda ask, total: asks.append(ask))[0]

    model = run(train(schema, Settings(), len(members)))
    opposite = model.population.model_copy(update={"mean": -model.population.mean})
    for older in ((1, model.model_copy(update={"population": opposite})), None):
        run(check_with_noise(YEARLY.guarantee, (2, model), older))
    return asks


@cache
def replayed(task):
    """For each kind, the largest change. And its first ask, with the tables and states before."""
    schema, largest, firsts = schema_of(task), {}, {}
    old, new = usual(schema, 40, 8), usual(schema, 20, 9)
    planted = customers(schema)
    # Each customer has some rows at the training, and more when outcomes are checked.
    tables = [old, *(joined(rows, old) for rows in planted)]
    grown = [joined(rows, rows.replace(values=-rows.values)) for rows in planted]
    later = [joined(old, new), *(joined(rows, old, new) for rows in grown)]
    neighbours = Neighbours(schema, tables)
    for ask in asks_of(task):
        if ask.query.is_monitoring:
            tables = later
            for member, rows in zip(neighbours.members, later, strict=True):
                member.update(rows)
        kind = type(ask.query)
        stored = kind in firsts or neighbours.saved()
        largest[kind] = max(largest.get(kind, 0), neighbours.change(ask))
        whole = replace(ask, query=with_design(ask.query, neighbours.members[0]))
        firsts.setdefault(kind, (whole, tables, stored))
    return largest, firsts


@every_family
@pytest.mark.parametrize("kind", NOISY, ids=lambda kind: kind.kind)
def test_in_a_real_run_one_customer_changes_a_sum_by_nearly_what_is_claimed(kind, task):
    assert 0.95 < replayed(task)[0][kind] <= AT_MOST


def change_by(query, task, which=slice(None)):
    """In the place of the first query of its kind."""
    ask, tables, stored = replayed(task)[1][type(query)]
    return Neighbours(schema_of(task), tables[which], stored[which]).change(
        replace(ask, query=query)
    )


@every_family
@pytest.mark.parametrize("kind", NOISY, ids=lambda kind: kind.kind)
def test_no_wrong_shape_or_value_in_a_query_shows_more(kind, task):
    changes = []
    for data in wrong_queries(replayed(task)[1][kind][0].query, 25, list(FAMILIES).index(task)):
        try:
            query = parse_query(data)
        except SmallpoolError:
            continue
        changes.append(change_by(query, task, slice(3)))
    assert 0 < max(changes) <= AT_MOST


def curvature(encoder, preconditioner, width):
    design = Design(settings=Settings(), encoder=encoder, preconditioner=preconditioner)
    return NoisyCurvature(share=share_of(YEARLY, 0.01), design=design, width=width)


def changes_in_a_run(schema, tables, query, attempt=0):
    neighbours = Neighbours(schema, tables)
    neighbours.change(Ask("run", 0, 0, ROSTER, OpenRun(budget=YEARLY)))
    return neighbours.change(Ask("run", 1, attempt, ROSTER, query))


def test_one_product_is_not_copied_to_every_entry_of_a_wider_matrix():
    intercept = Encoder.of([Feature(Form.INTERCEPT, -1)])
    assert change_by(curvature(intercept, np.ones((1, 1)), 1), "binary") > 0.99
    assert change_by(curvature(intercept, np.ones((1, 1)), 50), "binary") <= AT_MOST


@pytest.mark.parametrize("count", [1, 3, 7, 31, BLOCK_ROWS - 1, BLOCK_ROWS + 7])
@pytest.mark.parametrize("width", [1, 5, 37])
def test_a_rows_rounding_errors_do_not_depend_on_how_many_rows_there_are(count, width):
    """All rows have the same features, and the preconditioner magnifies what is left of zero."""
    schema, rng = schema_for(), np.random.default_rng(0)
    encoder = Encoder.of(Feature(Form.INTERCEPT, -1, centre=c) for c in rng.normal(size=37))
    rows, root = rows_for(schema, count + 1, 0), rng.normal(size=(width, 37))
    x = encoder.encode(rows.values)[0]
    query = curvature(encoder, 1e15 * (root - np.outer(root @ x, x) / (x @ x)), width)
    assert changes_in_a_run(schema, [rows.take(np.arange(count)), rows], query) <= AT_MOST


@pytest.mark.parametrize("attempt", range(30, 54, 2))
def test_a_tiny_weight_does_not_buy_a_rounding_step_for_nothing(attempt):
    schema = schema_for()
    rows = rows_for(schema, 400, 0)
    bins = tuple(Bins(column=0, edges=np.array([edge])) for edge in np.linspace(-2, 2, 50))
    query = NoisyCounts(share=share_of(YEARLY, 0.5), bins=bins)
    tables = [rows.take(np.arange(1, 400)), rows]
    assert changes_in_a_run(schema, tables, query, attempt) <= AT_MOST


def test_noise_is_never_so_narrow_that_its_shares_round_to_nothing():
    assert NoisyCounts(share=BudgetShare(run_rho=MOST_RHO, left=1, part=1)).noise_scale() > 1e5
    with pytest.raises(ValueError, match="run_rho"):
        BudgetShare(run_rho=2 * MOST_RHO, left=1, part=1)


class Fragile(NoisyCounts):
    """Fails on a first value of 9, or on a blank one. `places` stands for any array in a query."""

    raises: bool = False
    fails_on_blanks: bool = False
    places: int = 1

    def summed(self, schema, rows, weights, state):
        first = rows.values[:, 0]
        fails = (np.isnan(first) if self.fails_on_blanks else first == 9).any()
        if fails and self.raises:
            raise OverflowError
        added = (-1.0) ** np.arange(self.places) * np.sign(np.nan_to_num(first))
        return {"rows": np.array([np.nan if fails else np.sum(weights * added)])}


@pytest.mark.parametrize(
    ("fields", "change"),
    [({}, 1), ({"raises": True}, 1), ({"fails_on_blanks": True}, 0), ({"places": BLOCK_ROWS}, 0)],
)
@pytest.mark.parametrize("count", [BLOCK_ROWS - 2, BLOCK_ROWS - 1])
def test_neither_failing_on_a_row_nor_reading_its_place_shows_it(fields, change, count):
    schema = schema_for()
    rows = rows_for(schema, count, 0)
    tables = [rows, *(joined(one_row([first, 0, 0, 0], 0), rows) for first in (9, 1))]
    found = changes_in_a_run(schema, tables, Fragile(share=share_of(YEARLY), **fields))
    assert found == pytest.approx(change, abs=1e-6)


@pytest.mark.parametrize("is_still_there", [False, True])
def test_without_ids_a_customer_does_not_hide_later_ones_who_look_the_same(is_still_there):
    def unnamed(*parts):
        rows = joined(*parts)
        return rows.replace(keys=keys_from_values(rows.values))

    schema = schema_of("binary")
    old, own = usual(schema, 20, 8), one_row([3, -3, 1, 0], 0)
    alike = joined(*[own.replace(y=np.ones(1))] * 30)
    neighbours, changes = Neighbours(schema, [unnamed(old), unnamed(old, own)]), []
    for ask in asks_of("binary"):
        if ask.query.is_monitoring:
            neighbours.members[0].update(unnamed(old, alike))
            neighbours.members[1].update(unnamed(old, alike, *[own] * is_still_there))
            changes.append(neighbours.change(ask))
        else:
            neighbours.change(ask)
    assert 0.4 < max(changes) <= AT_MOST
