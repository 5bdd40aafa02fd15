"""What a member spends, by the year and for life, and what it lets out."""

import numpy as np
import pytest

from smallpool_client.answering.budget import Budget
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_shared.arrays import Floats, Words
from smallpool_shared.errors import Refusal
from smallpool_shared.privacy.accounting import rho_of
from smallpool_shared.privacy.spending import DAY, YEAR
from smallpool_shared.queries.noisy_counts import Bins, NoisyCounts
from smallpool_shared.queries.outcomes import OutcomeTotals
from smallpool_shared.queries.roll_call import RollCall
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Schema
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.noisy_query import BudgetShare, OpenRun
from smallpool_shared.wire.records import Record
from tests.support.members import NO_NOISE, joined, opening, rows_for, schema_for
from tests.support.private import YEARLY, Clock, for_life, no_noise, opened, share_of, yearly

SCHEMA = schema_for()
ROWS = rows_for(SCHEMA, 30, 0)
ROSTER = ("a", "b", "c", "d")
LIFE = for_life(1)
WHOLE_YEAR = rho_of(8.0)


def counts(budget=LIFE, part=1.0, **fields):
    return NoisyCounts(share=share_of(budget, part), **fields)


def member_of(rows=ROWS, stored=None, schema=SCHEMA, limits=None, **options):
    return Member(schema, rows, limits, stored, noise=no_noise, **options)


def weight(member, budget=LIFE, part=1.0):
    """The total weight with which a member's rows answer a new run."""
    run = opened(member, budget)
    words = member.answer(Ask(run, 1, 0, ROSTER, counts(budget, part)))
    return pytest.approx(words[0] / 2**24, abs=1e-3)


def unnamed(values):
    return Rows(values=values, y=ROWS.y[: len(values)], keys=keys_from_values(values))


def test_the_same_ask_resends_the_same_words_and_pays_once():
    member = Member(SCHEMA, ROWS)
    ask = Ask(opened(member, LIFE), 1, 0, ROSTER, counts(part=0.5))
    words = member.answer(ask)
    restarted = Member(SCHEMA, ROWS, stored=member.changes())
    assert restarted.answer(ask).tolist() == words.tolist()
    assert restarted.account.spending().to_date() == pytest.approx(LIFE.rho / 2)


@pytest.mark.parametrize(("attempt", "roster"), [(1, ROSTER), (0, ROSTER[:3]), (1, ROSTER[1:])])
def test_a_new_roster_or_attempt_gets_new_noise_and_pays_again(attempt, roster):
    member, query = Member(SCHEMA, ROWS), counts(YEARLY, 0.5)
    run = opened(member, YEARLY)
    first = member.answer(Ask(run, 1, 0, ROSTER, query))
    assert member.answer(Ask(run, 1, attempt, roster, query))[0] != first[0]
    assert member.account.spending().to_date() == pytest.approx(0.75 * YEARLY.rho)


@pytest.mark.parametrize("budget", [YEARLY, LIFE])
def test_no_sequence_of_queries_spends_more_than_the_run_stated(budget):
    """The cost is worked out here from what left: the weight of one row, and the noise's scale."""
    scales, stored, rng, cost = [], {}, np.random.default_rng(0), 0.0

    def restarted():
        noise = lambda values, scale, draw: scales.append(scale) or values  # noqa: E731
        return Member(SCHEMA, ROWS.take([0]), Limits(trusts_members=False), stored, noise=noise)

    run = opened(member := restarted(), budget)
    for step in range(1, 60):
        stored |= member.changes()
        share = BudgetShare(
            run_rho=budget.rho * rng.choice([0.5, 1, 9]),
            left=rng.uniform(0.01, 1),
            part=rng.uniform(0.01, 0.5),
        )
        words = (member := restarted()).answer(Ask(run, step, 0, ROSTER, NoisyCounts(share=share)))
        cost += (words[0] / scales[-1]) ** 2 / 2
    assert 0.99 * budget.rho < cost <= budget.rho
    assert member.account.spending().to_date() == pytest.approx(cost, rel=1e-5)


def test_three_trainings_fit_in_a_year_and_the_fourth_waits_for_the_first_to_expire():
    member = member_of(clock=(clock := Clock()))
    for day in (0, 100, 200):
        clock.now = day * DAY
        assert weight(member, YEARLY) == 30
    clock.now = YEAR - 1
    member.update(rows_for(SCHEMA, 40, 1))
    with pytest.raises(Refusal, match="spent until 1971-01-01"):
        opened(member, YEARLY)
    assert "next training is possible from 1971-01-01" in member.budget().describe()
    clock.now = YEAR
    assert weight(member, YEARLY) == 40
    status = member.budget()
    assert status.spent == status.spent_in_year < 8 < status.spent_to_date
    assert len(member.account.spending().charges) == 4


def test_setting_the_clock_back_frees_nothing():
    member = member_of(clock=(clock := Clock(10 * YEAR)))
    for _ in range(3):
        assert weight(member, YEARLY) == 30
    clock.now = 0
    with pytest.raises(Refusal, match="spent until"):
        opened(member, YEARLY)


def test_no_mix_of_runs_passes_the_cap_in_any_365_days():
    member, rng, paid = member_of(clock=(clock := Clock())), np.random.default_rng(0), []
    for _ in range(300):
        clock.now += rng.uniform(0, 8 * DAY)
        budget = YEARLY.model_copy(update={"rho": YEARLY.rho * rng.uniform(0.05, 1)})
        try:
            run = opened(member, budget)
            for step in (1, 2):
                clock.now += rng.uniform(0, 3 * DAY)
                query = NoisyCounts(share=share_of(budget, 0.5, left=1 / step))
                member.answer(Ask(run, step, 0, ROSTER, query))
                paid.append((clock.now, query.share.rho))
        except Refusal:
            continue
    most = max(sum(rho for at, rho in paid if end - YEAR < at <= end) for end, _ in paid)
    assert 0.95 * WHOLE_YEAR < most <= WHOLE_YEAR


@pytest.mark.parametrize(
    ("own", "budget"),
    [
        (Limits(), YEARLY.model_copy(update={"rho": 0.31 * WHOLE_YEAR})),
        (Limits(yearly_epsilon=20), YEARLY.model_copy(update={"rho": 0.31 * WHOLE_YEAR})),
        (NO_NOISE, YEARLY.model_copy(update={"activity": "monitoring"})),
        (NO_NOISE, LIFE.model_copy(update={"activity": "monitoring", "rho": 1e-4})),
        (Limits(), yearly(9)),
        (Limits(), for_life(5)),
        (Limits(epsilon=2), for_life(2.1)),
        (Limits(epsilon=20), YEARLY),
    ],
)
def test_a_run_beyond_either_limit_is_refused_at_its_free_opening(own, budget):
    member = member_of(limits=own)
    with pytest.raises(Refusal, match="more than its limit allows"):
        opened(member, budget)
    assert not member.changes()


def test_an_opening_costs_nothing_and_nothing_is_answered_without_one():
    member = member_of()
    with pytest.raises(Refusal, match="stating what it will cost"):
        member.answer(opening(counts()))
    for _ in range(10):
        run = opened(member, YEARLY)
    assert member.account.spending().to_date() == 0
    with pytest.raises(Refusal, match="once, at its start"):
        member.answer(Ask(run, 1, 0, ROSTER, OpenRun(budget=YEARLY)))


def test_limits_that_tighten_during_a_run_hold_at_once():
    run = opened(member := member_of(), YEARLY)
    stricter = member_of(stored=member.changes(), limits=Limits(yearly_epsilon=2))
    with pytest.raises(Refusal, match="more than its limit allows"):
        stricter.answer(Ask(run, 1, 0, ROSTER, counts(YEARLY)))


def test_a_partly_spent_customer_answers_with_less_weight():
    member = member_of()
    assert weight(member, part=0.75) == 30
    member.update(joined(ROWS, rows_for(SCHEMA, 4, 1)))
    assert weight(member) == 30 * 0.5 + 4
    assert weight(member) == 0


@pytest.mark.parametrize("forgotten", [False, True])
def test_a_customer_who_leaves_and_comes_back_has_no_second_budget(forgotten):
    member = member_of()
    assert weight(member) == 30
    if forgotten:
        member.forget(ROWS.keys)
    member.update(rows_for(SCHEMA, 5, 1))
    assert weight(member) == 5
    edited = Rows(values=ROWS.values[::-1] / 2, y=1 - ROWS.y, keys=ROWS.keys[::-1])
    assert weight(member_of(edited, member.changes())) == 0


@pytest.mark.parametrize("budget", [YEARLY, LIFE])
def test_rows_with_one_id_weigh_as_one_customer_and_rows_without_as_one_each(budget):
    assert weight(member_of(joined(ROWS, *[ROWS.take(np.arange(3))] * 5)), budget) == 30
    assert weight(member_of(unnamed(ROWS.values[[0, 0, 0, 1]])), budget) == 4


def test_a_rows_own_weight_can_only_lessen_it():
    assert weight(member_of(ROWS.replace(weight=np.repeat([0.0, 0.5, 40.0], 10)))) == 15


def test_lowering_epsilon_gives_nothing_back():
    member = member_of()
    assert [weight(member, for_life(epsilon)) for epsilon in (3, 1, 3)] == [30, 0, 0]


def test_without_ids_neither_an_edit_nor_a_new_schema_buys_anything():
    member = member_of(unnamed(ROWS.values))
    assert weight(member) == 30
    assert "30 rows have no identifier" in member.budget().describe()
    stored = member.changes()
    assert weight(member_of(unnamed(ROWS.values + 1e-9), stored)) == 0
    wider = unnamed(np.c_[np.zeros(30), ROWS.values])
    assert weight(member_of(wider, stored, schema_for(numbers=4))) == 0


@pytest.mark.parametrize(("before", "after"), [("", "id"), ("id", ""), ("id", "email")])
def test_gaining_losing_or_changing_the_id_column_buys_nothing(before, after):
    def keyed(column):
        keys = ROWS.keys + np.uint64(len(column))
        return ROWS.model_copy(update={"keys": keys}) if column else unnamed(ROWS.values)

    member = member_of(keyed(before), id_column=before)
    assert weight(member) == 30
    member = member_of(keyed(after).take([0]), member.changes(), id_column=after)
    assert weight(member) == 0
    member.update(keyed(after))
    assert weight(member) == 0


def test_switching_between_yearly_and_lifetime_buys_nothing():
    member = member_of(limits=NO_NOISE, clock=Clock())
    assert weight(member, YEARLY) == 30
    member.update(joined(ROWS, rows_for(SCHEMA, 4, 1)))
    assert weight(member, for_life(3)) == 4
    weight(member, for_life(8))
    with pytest.raises(Refusal, match="spent until"):
        opened(member, YEARLY)


def test_lifetime_runs_on_new_customers_do_not_use_up_a_yearly_limit():
    member = member_of()
    for seed in range(10):
        member.update(rows_for(SCHEMA, 5, seed))
        assert weight(member, for_life(3)) == 5


class FirstBudget(Record):
    kind = Budget.kind

    epsilon: float
    layout: Schema
    keys: Words
    spent: Floats
    oldest: float


def test_a_budget_of_format_1_keeps_its_lifetime_promise_and_counts_in_the_year():
    keys = np.sort(ROWS.keys[:20])
    spent = np.full(20, LIFE.rho)
    first = FirstBudget(epsilon=1, layout=SCHEMA, keys=keys, spent=spent, oldest=LIFE.rho)
    stored = {Budget.kind: first.to_bytes()}
    member = member_of(stored=stored, id_column="id")
    assert member.budget().spent_in_year == pytest.approx(1, rel=1e-3)
    assert weight(member) == 10
    assert weight(member_of(unnamed(ROWS.values), stored)) == 0
    named = SCHEMA.model_copy(update={"identifiers": ("id",)})
    assert weight(member_of(stored=stored, schema=named)) == 0


@pytest.mark.parametrize("limits", [Limits(), Limits(epsilon=2)])
def test_without_consent_nothing_is_answered_without_noise(limits):
    member = member_of(limits=limits)
    for query in (RollCall(), OutcomeTotals(versions=(1,))):
        with pytest.raises(Refusal, match="only with noise"):
            member.answer(opening(query))
    assert not member.changes()


@pytest.mark.parametrize("order", [1, -1])
def test_a_run_cannot_mix_queries_with_and_without_noise(order):
    member, queries = member_of(limits=NO_NOISE), (OpenRun(budget=LIFE), RollCall())[::order]
    member.answer(opening(queries[0]))
    with pytest.raises(Refusal, match="cannot mix"):
        member.answer(Ask("run", 1, 0, ROSTER, queries[1]))


@pytest.mark.parametrize("count", [0, 1, 30])
def test_a_refusal_does_not_depend_on_the_rows(count):
    member = member_of(rows_for(SCHEMA, count, 0))
    run, misfit = opened(member, LIFE), counts(bins=(Bins(column=99, edges=np.zeros(1)),))
    with pytest.raises(Refusal, match="does not fit"):
        member.answer(Ask(run, 1, 0, ROSTER, misfit))
    assert member.account.spending().to_date() == 0
    member.answer(Ask(run, 1, 0, ROSTER, counts(part=0.5)))
    member.forget(ROWS.keys[:1])
    member.answer(Ask(run, 2, 0, ROSTER, counts()))


def test_status_admits_answers_that_had_no_noise():
    member = member_of(limits=NO_NOISE)
    member.answer(opening(RollCall()))
    assert member.budget() is None
    assert weight(member) == 30
    assert "without noise" in member.budget().describe()
