"""The network's view of later outcomes: what it finds, and how little one answer can move."""

import itertools
import uuid

import numpy as np
import pytest

from smallpool.simulation.transports.memory import carry
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_client.monitoring.batches import sealed_batches
from smallpool_server.monitoring.program import Finding, check_outcomes
from smallpool_server.operator.findings import Findings
from smallpool_shared.errors import Refusal, SmallpoolError
from smallpool_shared.queries.outcomes import Batch, OutcomeTotals
from smallpool_shared.queries.registry import parse_query
from smallpool_shared.sums.fixed_point import from_words
from tests.support.members import NO_NOISE, TARGETS, joined, opening
from tests.support.monitored import Business, trained

QUERY = parse_query(OutcomeTotals(versions=(2, 1)).to_bytes())


def member_of(shop, limits=NO_NOISE):
    member = Member(shop.schema, shop.data, limits)
    member.outcomes = lambda size: sealed_batches(shop.monitor, size)
    return member


def answer(member, run=None):
    words = member.answer(opening(QUERY, run or uuid.uuid4().hex))
    return QUERY.unflatten(from_words(words, QUERY.bits))


def counts(member):
    parts = answer(member)
    return parts["coverage"][:, 0].sum(), parts["comparison"][..., 0].sum()


@pytest.fixture
def shop(tmp_path):
    business = Business(tmp_path)
    business.use(2, trained(seed=1)[0])
    return business


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("newer_is_bad", [True, False])
def test_the_total_equals_a_paired_comparison_on_all_the_rows(tmp_path, task, newer_is_bad):
    good, bad = trained(task)[0], trained(task, slope=-1.0)[0]
    old, new = (good, bad) if newer_is_bad else (bad, good)
    members, later = {}, []
    for seed, count in enumerate((45, 60, 19), start=1):
        shop = Business(tmp_path / str(seed), task)
        shop.use(2, old)
        shop.use(3, new)
        later.append(shop.predict_then_learn(shop.customers(count, seed)))
        # A model that has learned these outcomes must not be the one compared.
        shop.use(3, good)
        members[str(seed)] = member_of(shop)
    (found, *earlier), refusals = carry(check_outcomes([3, 2, 1]), members)
    assert not refusals
    assert not any(item.outcomes or item.comparison for item in earlier)
    assert (found.outcomes, found.comparison.outcomes, found.comparison.older) == (105, 105, 2)
    assert found.comparison.is_worse == newer_is_bad
    if task == "binary":
        rows = joined(*later[:2])
        after, before = (model.forecast(rows) for model in (new, old))
        gaps = (after.expected[:, 1] - rows.y) ** 2 - (before.expected[:, 1] - rows.y) ** 2
        assert found.comparison.difference == pytest.approx(gaps.mean())
        assert found.comparison.standard_error == pytest.approx(gaps.std(ddof=1) / 105**0.5)
        assert found.covered == after.region.members[np.arange(105), rows.y.astype(int)].sum()


def test_answers_move_only_in_steps_of_twenty_even_when_customers_are_forgotten(shop):
    member, seen, new = member_of(shop), [], shop.customers(90)
    for k in range(90):
        shop.predict_then_learn(new.take([k]))
        if k in (10, 50):
            shop.monitor.forget(new.keys[[5 if k == 10 else 15]])
            shop.use(2, shop.model)
        seen.append(counts(member))
    assert seen[:21] == [(0, 0)] * 20 + [(20, 0)]
    assert seen[49][0] - seen[50][0] == 20
    for one, other in itertools.combinations(set(seen), 2):
        assert all(gap == 0 or gap >= 20 for gap in np.abs(np.subtract(one, other)))


def test_a_repeated_question_gets_the_same_answer_after_a_restart(shop):
    shop.predict_then_learn(shop.customers(25))
    first = answer(member := member_of(shop), "check")
    shop.predict_then_learn(shop.customers(25, seed=2))
    restarted = Member(shop.schema, shop.data, NO_NOISE, stored=member.changes())
    restarted.outcomes = member.outcomes
    assert answer(restarted, "check")["coverage"].tolist() == first["coverage"].tolist()
    assert counts(restarted) == (50, 50)


def test_a_stricter_business_takes_larger_steps(shop):
    shop.predict_then_learn(shop.customers(49))
    member = member_of(shop, Limits(min_rows=50, epsilon=None))
    assert counts(member) == (0, 0)
    shop.predict_then_learn(shop.customers(1, seed=2))
    assert counts(member) == (50, 50)


def test_a_version_is_not_judged_on_customers_whose_other_rows_it_learned_from(shop):
    again = shop.customers(40).model_copy(update={"keys": shop.data.keys[:40]})
    shop.predict(again)
    shop.use(3, shop.model)
    shop.learn(again)
    pairs = {(batch.version, batch.older) for batch in sealed_batches(shop.monitor, 20)}
    assert pairs == {(3, None), (2, 1)}


def test_outcomes_from_before_a_version_do_not_count_against_its_coverage(shop):
    shop.predict_then_learn(shop.customers(25))
    shop.use(3, shop.model)
    assert {batch.version for batch in sealed_batches(shop.monitor, 20)} == {2}


def test_one_row_moves_a_total_by_at_most_one():
    values = np.array([1e9] + [0.0] * 19)
    parts = QUERY.summed([Batch(2, 1, values), Batch(2, None, values)])
    assert parts["comparison"][0, 1].tolist() == [20, 1, 1]
    assert parts["coverage"][0].tolist() == [20, 1]
    QUERY.check_total(parts)
    parts["coverage"][0, 1] = 21
    with pytest.raises(SmallpoolError, match="impossible"):
        QUERY.check_total(parts)


def test_exact_totals_need_consent(shop):
    for limits in (Limits(), Limits(epsilon=1.0)):
        with pytest.raises(Refusal, match="only with noise"):
            answer(member_of(shop, limits))


def test_a_check_that_missed_members_does_not_replace_a_fuller_one():
    full, partial = (Finding(model_version=1, outcomes=n, covered=n - 5) for n in (80, 40))
    assert Findings(by_version=(full,)).merged([partial]) == (full,)
    assert Findings(by_version=(partial,)).merged([full]) == (full,)
