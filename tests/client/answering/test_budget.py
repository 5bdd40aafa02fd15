"""What a member spends under epsilon, and what it lets out."""

import numpy as np
import pytest

from smallpool_client.answering import noisy
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_client.files.conforming.keys import keys_from_values
from smallpool_shared.errors import Refusal
from smallpool_shared.privacy.noisy_query import Price
from smallpool_shared.queries.noisy_counts import Bins, NoisyCounts
from smallpool_shared.queries.outcomes import OutcomeTotals
from smallpool_shared.queries.roll_call import RollCall
from smallpool_shared.schema.rows import Rows
from smallpool_shared.sums.ask import Ask
from tests.support.members import joined, opening, rows_for, schema_for

SCHEMA = schema_for()
ROWS = rows_for(SCHEMA, 30, 0)
ROSTER = ("a", "b", "c", "d")


def counts(epsilon=1.0, part=1.0, **fields):
    return NoisyCounts(price=Price(epsilon=epsilon, left=1, part=part), **fields)


@pytest.fixture
def weight(monkeypatch):
    """The total weight with which a member's rows answer a new run."""
    monkeypatch.setattr(noisy, "with_noise", lambda values, scale: values)
    runs = iter(range(100))
    return lambda member, **price: pytest.approx(
        member.answer(opening(counts(**price), str(next(runs))))[0] / 2**24, abs=1e-4
    )


def test_the_same_ask_resends_the_same_words_and_pays_once():
    member, ask = Member(SCHEMA, ROWS), Ask("run", 0, 0, ROSTER, counts(part=0.5))
    words = member.answer(ask)
    restarted = Member(SCHEMA, ROWS, stored=member.changes())
    assert restarted.answer(ask).tolist() == words.tolist()
    assert restarted.budget() == member.budget()
    assert 0 < member.budget().spent < 1


@pytest.mark.parametrize(("attempt", "roster"), [(1, ROSTER), (0, ROSTER[:3]), (1, ROSTER[1:])])
def test_a_new_roster_or_attempt_gets_new_noise_and_pays_again(attempt, roster):
    member, query = Member(SCHEMA, rows_for(SCHEMA, 1, 0)), counts(0.1, 0.01)
    first, spent = member.answer(Ask("run", 0, 0, ROSTER, query)), member.budget().spent
    assert member.answer(Ask("run", 0, attempt, roster, query))[0] != first[0]
    assert member.budget().spent > spent


def test_no_sequence_of_queries_spends_more_than_epsilon():
    member, rng = Member(SCHEMA, ROWS), np.random.default_rng(0)
    for run in range(40):
        price = Price(
            epsilon=rng.choice([0.5, 2]), left=rng.uniform(0.01, 1), part=rng.uniform(0.01, 1)
        )
        member.answer(opening(NoisyCounts(price=price), str(run)))
        member = Member(SCHEMA, ROWS, stored=member.changes())
    assert 1.99 < member.budget().spent <= 2


def test_a_partly_spent_row_answers_with_less_weight(weight):
    member = Member(SCHEMA, ROWS)
    assert weight(member, part=0.75) == 30
    member.update(joined(ROWS, rows_for(SCHEMA, 4, 1)))
    assert weight(member) == 30 * 0.5 + 4
    assert weight(member) == 0


@pytest.mark.parametrize("forgotten", [False, True])
def test_a_row_that_leaves_and_comes_back_has_no_second_budget(weight, forgotten):
    member = Member(SCHEMA, ROWS)
    assert weight(member) == 30
    if forgotten:
        member.forget(ROWS.keys)
    member.update(rows_for(SCHEMA, 5, 1))
    assert weight(member) == 5
    edited = Rows(values=ROWS.values[::-1] / 2, y=1 - ROWS.y, keys=ROWS.keys[::-1])
    assert weight(Member(SCHEMA, edited, stored=member.changes())) == 0


def test_rows_with_one_key_do_not_change_each_others_weight(weight):
    member = Member(SCHEMA, joined(ROWS, ROWS.take(np.arange(3))))
    assert weight(member, part=0.75) == 33
    member.update(ROWS)
    assert weight(member) == 15


def test_lowering_epsilon_gives_nothing_back(weight):
    member = Member(SCHEMA, ROWS)
    assert weight(member, epsilon=3) == 30
    assert weight(member, epsilon=1) == 0
    assert weight(member, epsilon=3) == 0


def test_a_new_schema_does_not_renew_rows_that_are_known_by_their_values(weight):
    def unnamed(values):
        return Rows(values=values, y=ROWS.y, keys=keys_from_values(values))

    member = Member(SCHEMA, unnamed(ROWS.values))
    assert weight(member) == 30
    assert "30 rows have no identifier" in member.budget().describe()
    stored = member.changes()
    wider = Member(schema_for(numbers=4), unnamed(np.c_[np.zeros(30), ROWS.values]), stored=stored)
    assert weight(wider) == 0
    named = SCHEMA.model_copy(update={"identifiers": ("id",)})
    assert weight(Member(named, ROWS, stored=stored)) == 0


def test_a_ceiling_refuses_answers_without_noise_and_larger_epsilons():
    member = Member(SCHEMA, ROWS, Limits(epsilon=2))
    for query in (RollCall(), OutcomeTotals(versions=(1,)), counts(2.1)):
        with pytest.raises(Refusal, match="only with noise, at an epsilon of at most 2"):
            member.answer(opening(query))
    assert not member.changes()
    member.answer(opening(counts(2)))


@pytest.mark.parametrize("queries", [(counts(), RollCall()), (RollCall(), counts())])
def test_a_run_cannot_mix_queries_with_and_without_noise(queries):
    member = Member(SCHEMA, ROWS)
    member.answer(opening(queries[0]))
    with pytest.raises(Refusal, match="cannot mix"):
        member.answer(Ask("run", 1, 0, ROSTER, queries[1]))


@pytest.mark.parametrize("count", [0, 1, 30])
def test_a_refusal_does_not_depend_on_the_rows(count):
    member = Member(SCHEMA, rows_for(SCHEMA, count, 0))
    with pytest.raises(Refusal, match="does not fit"):
        member.answer(opening(counts(bins=(Bins(column=99, edges=np.zeros(1)),))))
    member.answer(opening(counts(part=0.5)))
    member.forget(ROWS.keys[:1])
    member.answer(Ask("run", 1, 0, ROSTER, counts()))


def test_under_epsilon_a_member_never_says_that_its_rows_changed():
    member = Member(SCHEMA, ROWS)
    assert member.snapshot_would_move()
    assert not Member(SCHEMA, ROWS, Limits(epsilon=1)).snapshot_would_move()
    member.answer(opening(counts()))
    member.update(rows_for(SCHEMA, 100, 1))
    assert not member.snapshot_would_move()


def test_status_admits_answers_that_had_no_noise():
    member = Member(SCHEMA, ROWS)
    member.answer(opening(RollCall()))
    assert member.budget() is None
    member.answer(opening(counts(), "another"))
    assert "without noise" in member.budget().describe()
