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
from smallpool_shared.privacy.noisy_query import NoisyQuery
from smallpool_shared.privacy.run_state import RunState
from smallpool_shared.queries.noisy_counts import OUTCOME, Bins, NoisyCounts
from smallpool_shared.queries.noisy_outcomes import NoisyOutcomes
from smallpool_shared.queries.registry import QUERIES
from smallpool_shared.sums.ask import Ask
from tests.support.members import (
    TARGETS,
    joined,
    network,
    one_row,
    recorded,
    rows_for,
    schema_for,
)
from tests.support.private import for_life, no_noise, opened, share_of

TRIALS = 1000
BUDGET = for_life(1)


def exact(query, schema, rows, weights=1.0):
    with np.errstate(all="ignore"):
        return noisy.exact_sum(query, schema, rows, np.ones(len(rows)) * weights, RunState())


def queries_of_a_run(schema):
    return [item.query for item in recorded(network(schema), epsilon=1.0)[1][1:]]


@pytest.mark.parametrize(("weight", "counts_as"), [(0.25, 0.25), (1e6, 1)])
def test_a_sample_weight_never_adds_to_a_rows_pull(weight, counts_as):
    rows = rows_for(schema := schema_for(), 5, 0)
    for query in queries_of_a_run(schema):
        found = exact(query, schema, rows.replace(weight=np.full(5, weight)))
        np.testing.assert_array_equal(found, exact(query, schema, rows, counts_as))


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
    # Monitoring's query is measured with the other tests of monitoring.
    assert {NoisyOutcomes, *last_of_each_kind} == {
        kind for kind in QUERIES if issubclass(kind, NoisyQuery)
    }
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


@pytest.mark.parametrize("task", TARGETS)
def test_a_customer_of_many_rows_moves_an_answer_no_more_than_one_row_can(task):
    schema = schema_for(task)
    others, strange = rows_for(schema, 30, 1), list(strange_rows(schema, 20))

    def answer(query, rows):
        member = Member(schema, rows, noise=no_noise)
        return member.answer(Ask(opened(member, BUDGET), 1, 0, tuple("abc"), query)).view(np.int64)

    for query in {type(query): query for query in queries_of_a_run(schema)}.values():
        moves = [
            np.linalg.norm(answer(query, joined(*customer, others)) - answer(query, others))
            for customer in (strange, *([row] * 50 for row in strange))
        ]
        assert 0.9 * query.sensitivity() < max(moves) <= query.sensitivity()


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
    query = NoisyCounts(share=share_of(for_life(3), part=0.2, left=0.5))
    charged = accounting._gaussian(query.noise_scale()).map(query.sensitivity())
    assert charged == pytest.approx(0.1 * accounting.rho_of(3.0))


@pytest.mark.parametrize(
    ("trusts", "members", "share"), [(True, 3, 1 / 2), (True, 11, 1 / 10), (False, 11, 1)]
)
def test_the_other_members_alone_add_enough_noise(trusts, members, share):
    schema = schema_for()
    query = NoisyCounts(
        share=share_of(BUDGET), bins=(Bins(column=OUTCOME, edges=np.arange(5000.0)),)
    )
    member = Member(schema, rows_for(schema, 0, 0), Limits(trusts_members=trusts))
    ask = Ask(opened(member, BUDGET), 1, 0, tuple(map(str, range(members))), query)
    words = member.answer(ask).view(np.int64)
    assert words[:-1].var() / query.noise_scale() ** 2 == pytest.approx(share, rel=0.1)
    assert words[-1] / 2**query.bits == pytest.approx(share)


def guesses(trials, noise=noisy.secure_noise):
    """
    The likelihood-ratio statistic of trials with the planted row and without. The guesser knows
    every other row and the third member's noise, and spends the budget on one query of each kind.
    """
    schema, row = schema_for(numbers=2), one_row([4, 4, 3], 0)
    kinds = {type(query): query for query in queries_of_a_run(schema)}.values()
    shares = [share_of(BUDGET, left=left / 3, part=1 / left) for left in (3, 2, 1)]
    queries = [q.model_copy(update={"share": s}) for q, s in zip(kinds, shares, strict=True)]
    rows = {name: rows_for(schema, 8, k) for k, name in enumerate("ab")}
    known = [exact(query, schema, joined(*rows.values())) for query in queries]
    signals = [exact(query, schema, row) / query.noise_scale() ** 2 for query in queries]
    is_present, statistics = np.arange(trials) % 2 == 1, np.zeros(trials)
    for trial in range(trials):
        own = rows | ({"a": joined(rows["a"], row)} if is_present[trial] else {})
        members = [Member(schema, held, noise=noise) for held in own.values()]
        for member in members:
            opened(member, BUDGET, "run")
        for step, query in enumerate(queries):
            ask = Ask("run", step + 1, 0, ("a", "b", "c"), query)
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


def test_guesses_break_the_bound_without_the_noise():
    assert breaks_the_bound(*guesses(TRIALS, no_noise))
