"""When a network under a yearly epsilon retrains by itself."""

from dataclasses import replace

import pytest

from smallpool_server.service.schedule import History, reason_to_train
from smallpool_server.store.config import Policy
from smallpool_shared.privacy.spending import DAY, Spending
from tests.support.private import YEARLY


def training_days(days=1095, **facts):
    """The operator trains on day 0. Each fact is a function of the day and the model's age."""
    trained, spending = [0], Spending().plus("0", YEARLY, YEARLY.rho, 0)
    for day in range(1, days):
        last, now = trained[-1] * DAY, {k: f(day, day - trained[-1]) for k, f in facts.items()}
        history = History(last, last, 20, spending, **now)
        if reason_to_train(day * DAY, history, YEARLY.guarantee, Policy()):
            trained.append(day)
            spending = spending.plus(str(day), YEARLY, YEARLY.rho, day * DAY)
    return trained


def test_a_quiet_network_trains_twice_a_year():
    assert training_days() == [0, 183, 366, 549, 732, 915]


def test_one_newcomer_waits_a_third_of_a_year_and_many_a_month():
    assert training_days(400, newcomers=lambda day, age: 1) == [0, 122, 244, 366]
    assert training_days(100, newcomers=lambda day, age: 5 * (day == age)) == [0, 30]


@pytest.mark.parametrize("start", [40, 400, 600, 800])
def test_a_run_is_in_reserve_whenever_coverage_falls(start):
    assert start in training_days(coverage_is_low=lambda day, age: day >= start > day - age)


def test_nothing_asks_for_more_than_three_runs_in_any_year():
    days = training_days(coverage_is_low=lambda *_: True, newcomers=lambda *_: 50)
    assert len(days) == 9
    assert all(fourth - first >= 365 for first, fourth in zip(days, days[3:], strict=False))


def test_a_failure_is_retried_soon_only_if_it_cost_nothing():
    paid = Spending().plus("first", YEARLY, YEARLY.rho, 0)
    free = History(0, 200 * DAY, 20, paid, failures=1)
    costly = replace(free, spending=paid.plus("failed", YEARLY, YEARLY.rho / 2, 200 * DAY))
    reasons = [
        reason_to_train(day * DAY, history, YEARLY.guarantee, Policy())
        for day, history in ((201, free), (201, costly), (231, costly))
    ]
    assert reasons == ["it was due", None, "it was due"]
