"""Later outcomes, pooled with noise: what is found, what it costs, and what one customer moves."""

from functools import cache

import numpy as np
import pytest

from smallpool.simulation.transports.memory import carry
from smallpool_client.answering.later import TrainedOn
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_server.monitoring.noisy_program import BETWEEN_CHECKS, check_budget, check_with_noise
from smallpool_server.monitoring.program import Finding
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.values import Scores
from smallpool_shared.inference.conformal import threshold
from smallpool_shared.privacy.accounting import rho_of
from smallpool_shared.privacy.spending import YEAR
from smallpool_shared.queries.noisy_outcomes import NoisyOutcomes
from smallpool_shared.sums.ask import Ask
from tests.support.members import TARGETS, joined, recorded, rows_for, schema_for, seeded
from tests.support.private import YEARLY, Clock, no_noise, opened, share_of

GUARANTEE = YEARLY.guarantee


@cache
def trained(task="binary", slope=1.0):
    """A private model that covers just 90%, and each member's rows and stored state."""
    schema = schema_for(task)
    members = {k: seeded(schema, rows_for(schema, 300, k, slope), k) for k in range(4)}
    model = recorded(members, model="linear", epsilon="auto")[0]
    rows = rows_for(schema, 5000, 99, slope)
    f = Scores.known(model.encoder.encode(rows.values) @ model.population.mean.T)
    terms = model.release.thresholds
    predictive = model.family.predict(f, terms.dispersion, None, terms.inflation)
    exact = np.full_like(model.thresholds, threshold(predictive.nonconformity(rows.y), 0.1))
    model = model.model_copy(update={"thresholds": exact})
    return model, {k: (member.rows, member.changes()) for k, member in members.items()}


def check(count, slope=1.0, seed=0, task="binary", older=None):
    """Each member has `count` new customers."""
    model, held = trained(task)
    members = {
        str(k): seeded(
            model.layout,
            joined(rows, rows_for(model.layout, count, [seed, k, 7], slope)),
            *(k, seed),
            stored=stored,
        )
        for k, (rows, stored) in held.items()
    }
    return carry(check_with_noise(GUARANTEE, (2, model), older and (1, older)), members)[0][0]


@pytest.mark.parametrize("task", TARGETS)
def test_coverage_is_found_on_new_customers_alone(task):
    steady, drifted = check(200, task=task), check(200, -1.0, task=task)
    assert steady.outcomes == pytest.approx(800, abs=50)
    assert steady.covered / steady.outcomes == pytest.approx(0.9, abs=0.05)
    assert not steady.covers_too_few(0.1, 2) and drifted.covers_too_few(0.1, 2)
    assert check(0, task=task) == Finding(model_version=2)


@pytest.mark.parametrize("task", TARGETS)
def test_the_worse_of_two_versions_is_told(task):
    other = trained(task, -1.0)[0]
    assert check(200, -1.0, task=task, older=other).comparison.is_worse
    assert not check(200, 1.0, task=task, older=other).comparison.is_worse


def test_a_member_that_was_not_in_the_training_adds_nothing_to_coverage():
    model = trained()[0]
    members = {str(k): seeded(model.layout, rows_for(model.layout, 200, k), k) for k in range(4)}
    assert carry(check_with_noise(GUARANTEE, (1, model), None), members)[0][0].outcomes == 0


def test_the_noise_raises_few_false_alarms():
    found = [check(70, seed=seed, older=trained()[0]) for seed in range(200)]
    alarms = np.mean([item.covers_too_few(0.1, 2) for item in found])
    ignoring_it = [item.model_copy(update={"noise": 0.0}).covers_too_few(0.1, 2) for item in found]
    assert alarms < 0.05 < np.mean(ignoring_it)
    assert np.mean([bool(item.comparison and item.comparison.is_worse) for item in found]) < 0.05


@pytest.mark.parametrize("task", TARGETS)
def test_one_customer_moves_the_answer_by_at_most_the_sensitivity(task):
    """Whether they were trained on, came later, or both, and however many rows they have."""
    model, budget = trained(task)[0], check_budget(GUARANTEE)
    schema = model.layout
    query = NoisyOutcomes(share=share_of(budget), model=model, older=trained(task, -1.0)[0])
    old, new = rows_for(schema, 25, 1), rows_for(schema, 25, 2)

    def answer(before, after):
        trained_on = {TrainedOn.kind: TrainedOn.of(joined(old, *before)).to_bytes()}
        stored = trained(task)[1][0][1] | trained_on
        member = Member(schema, joined(old, *before, new, *after), stored=stored, noise=no_noise)
        return member.answer(Ask(opened(member, budget), 1, 0, tuple("abc"), query)).view(np.int64)

    moves, without = [], answer([], [])
    for seed in range(20):
        rows = rows_for(schema, 40, [3, seed], slope=-3.0)
        own = rows.replace(keys=np.full(40, 7, dtype=np.uint64))
        first, copies = own.take(np.arange(20)), own.take(np.zeros(40, dtype=int))
        assert np.array_equal(answer([own], []), without)
        for before, after in (([], [own]), ([], [copies]), ([first], [own])):
            moves.append(np.linalg.norm(answer(before, after) - without))
    assert 0.97 * query.sensitivity() < max(moves) <= query.sensitivity()


def test_members_hold_monitoring_to_a_tenth_of_the_year():
    model, clock = trained()[0], Clock()
    rows = rows_for(model.layout, 30, 0)
    members = {
        str(k): seeded(model.layout, rows, k, limits=Limits(), clock=clock) for k in range(3)
    }

    def run():
        carry(check_with_noise(GUARANTEE, (1, model), None), members)

    for _ in range(30):
        clock.now += BETWEEN_CHECKS
        run()
    spending = members["0"].account.spending()
    assert spending.in_year(clock.now) == pytest.approx(0.1 * rho_of(8.0))
    with pytest.raises(SmallpoolError, match="spent until"):
        run()
    assert spending.affordable_at(YEARLY, GUARANTEE, clock.now) == clock.now
    clock.now += YEAR
    run()
