"""
The guarantee itself. The noise cannot be seeded, so each statistical check allows five standard
errors: a false alarm is rarer than one run in 100,000.
"""

import math

import numpy as np
import pytest
from scipy.stats import beta

from smallpool_client.answering import noisy
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_shared.privacy import accounting
from smallpool_shared.privacy.noisy_query import NoisyQuery, Price
from smallpool_shared.queries.noisy_counts import OUTCOME, Bins, NoisyCounts
from smallpool_shared.queries.registry import QUERIES
from smallpool_shared.sums.ask import Ask
from tests.support.members import (
    TARGETS,
    joined,
    network,
    one_row,
    opening,
    recorded,
    rows_for,
    schema_for,
)

TRIALS = 1000
WHOLE = Price(epsilon=1, left=1, part=1)


def exact(query, schema, rows, weights=1.0):
    with np.errstate(all="ignore"):
        return noisy.exact_sum(query, schema, rows, np.ones(len(rows)) * weights)


def queries_of_a_run(schema):
    return [item.query for item in recorded(network(schema), epsilon=1.0)[1]]


def strange_rows(schema, count):
    rng = np.random.default_rng(0)
    odd = [0, 1, -1, 3, 10, -10, 1e300, -1e300, np.nan]
    for _ in range(count):
        numbers = rng.choice(odd, len(schema.columns) - 1) * rng.choice([1, rng.random()])
        y = (
            rng.integers(len(schema.target.labels))
            if schema.target.labels
            else rng.choice(odd[:-1])
        )
        yield one_row([*numbers, rng.choice([-1, 0, 1, 2, 3, np.nan])], y)


def crafted(query):
    """The query with each array that a coordinator chooses pushed to extremes."""
    for factor in (0.0, -1e3, 1e300):
        for name in {"mean", "stretch"} & set(type(query).model_fields):
            yield query.model_copy(update={name: getattr(query, name) * factor})
        if encoder := getattr(query, "encoder", None):
            scaled = (f._replace(scale=f.scale * factor / 1e9) for f in encoder.features())
            yield query.model_copy(update={"encoder": encoder.with_features(scaled)})
    if isinstance(query, NoisyCounts):
        shuffled = Bins(column=0, edges=np.array([2.0, -1.0, 1.0, -2.0, 0.0]))
        yield query.model_copy(update={"bins": (shuffled, shuffled)})


@pytest.mark.parametrize("task", TARGETS)
def test_claimed_sensitivity_is_the_largest_change_that_a_row_causes(task):
    schema = schema_for(task)
    others = rows_for(schema, 30, 1)
    last_of_each_kind = {type(query): query for query in queries_of_a_run(schema)}
    assert set(last_of_each_kind) == {kind for kind in QUERIES if issubclass(kind, NoisyQuery)}
    for honest in last_of_each_kind.values():
        largest = {}
        for k, query in enumerate([honest, *crafted(honest)]):
            without = exact(query, schema, others)
            largest[k] = max(
                np.linalg.norm(exact(query, schema, joined(row, others)) - without)
                for row in strange_rows(schema, 15 if k else 100)
            )
        assert max(largest.values()) <= honest.sensitivity()
        assert largest[0] > 0.97 * honest.sensitivity()


def test_a_row_moves_the_answer_in_proportion_to_its_weight():
    schema = schema_for()
    for query in queries_of_a_run(schema):
        for row in strange_rows(schema, 5):
            assert np.linalg.norm(exact(query, schema, row, 0.3)) <= 0.3 * query.sensitivity()


@pytest.mark.parametrize("epsilon", [0.01, 1.0, 3.0, 1000.0])
def test_the_cost_of_an_epsilon_converts_back_to_it(epsilon):
    rho = accounting.rho_of(epsilon)
    assert 0.999 * epsilon < accounting.epsilon_of(rho) <= epsilon
    # At least as tight as Bun and Steinke's closed form.
    assert epsilon <= rho + 2 * math.sqrt(rho * math.log(1 / accounting.DELTA))


def test_opendp_charges_for_the_noise_what_the_budget_does():
    query = NoisyCounts(price=Price(epsilon=3, left=0.5, part=0.2))
    charged = accounting._gaussian(query.noise_scale()).map(query.sensitivity())
    assert charged == pytest.approx(0.1 * accounting.rho_of(3.0))


@pytest.mark.parametrize(
    ("trusts", "members", "share"), [(True, 3, 1 / 2), (True, 11, 1 / 10), (False, 11, 1)]
)
def test_the_other_members_alone_add_enough_noise(trusts, members, share):
    schema = schema_for()
    query = NoisyCounts(price=WHOLE, bins=(Bins(column=OUTCOME, edges=np.arange(5000.0)),))
    member = Member(schema, rows_for(schema, 0, 0), Limits(trusts_members=trusts))
    words = member.answer(opening(query, roster=tuple(map(str, range(members))))).view(np.int64)
    assert words[:-1].var() / query.noise_scale() ** 2 == pytest.approx(share, rel=0.1)
    assert words[-1] / 2**query.bits == pytest.approx(share)


def guesses(trials):
    """
    The likelihood-ratio statistic of trials with the planted row and without. The guesser knows
    every other row and the third member's noise, and spends the budget on one query of each kind.
    """
    schema, row = schema_for(numbers=2), one_row([4, 4, 3], 0)
    kinds = {type(query): query for query in queries_of_a_run(schema)}.values()
    prices = [Price(epsilon=1, left=left / 3, part=1 / left) for left in (3, 2, 1)]
    queries = [q.model_copy(update={"price": p}) for q, p in zip(kinds, prices, strict=True)]
    rows = {name: rows_for(schema, 8, k) for k, name in enumerate("ab")}
    known = [exact(query, schema, joined(*rows.values())) for query in queries]
    signals = [exact(query, schema, row) / query.noise_scale() ** 2 for query in queries]
    is_present, statistics = np.arange(trials) % 2 == 1, np.zeros(trials)
    for trial in range(trials):
        own = rows | ({"a": joined(rows["a"], row)} if is_present[trial] else {})
        members = [Member(schema, held) for held in own.values()]
        for step, query in enumerate(queries):
            ask = Ask("run", step, 0, ("a", "b", "c"), query)
            total = sum(member.answer(ask).view(np.int64) for member in members)
            statistics[trial] += (total[:-1] - known[step]) @ signals[step]
    return statistics[is_present], statistics[~is_present]


def breaks_the_bound(present, absent, epsilon=1.0):
    """Whether TPR > e^epsilon FPR + delta at any threshold, beyond Clopper-Pearson limits."""
    for threshold in np.quantile([*present, *absent], np.linspace(0.05, 0.95, 19)):
        hits, alarms = (present > threshold).sum(), (absent > threshold).sum()
        least_tpr = beta.ppf(1e-7, hits, len(present) - hits + 1)
        most_fpr = beta.isf(1e-7, alarms + 1, len(absent) - alarms)
        if least_tpr > math.exp(epsilon) * most_fpr + accounting.DELTA:
            return True
    return False


def test_guesses_at_whether_a_row_was_present_obey_the_bound():
    present, absent = guesses(TRIALS)
    assert not breaks_the_bound(present, absent)
    # The bound is loose in the middle, so check also how far apart the two cases are.
    separation = (present.mean() - absent.mean()) / absent.std()
    assert separation < math.sqrt(2 * accounting.rho_of(1.0)) + 5 * math.sqrt(4 / TRIALS)


def test_guesses_break_the_bound_without_the_noise(monkeypatch):
    monkeypatch.setattr(noisy, "with_noise", lambda values, scale: values)
    assert breaks_the_bound(*guesses(TRIALS))
