"""Whatever a coordinator sends, a member answers in the declared size or refuses, within bounds."""

import time
import tracemalloc

import numpy as np
import pytest

from smallpool_client.answering.member import Member
from smallpool_client.local import adapt
from smallpool_server.monitoring.noisy_program import check_budget
from smallpool_shared.errors import Refusal, SmallpoolError
from smallpool_shared.queries.moments import Moments
from smallpool_shared.queries.noisy_counts import Bins, NoisyCounts
from smallpool_shared.queries.noisy_outcomes import NoisyOutcomes
from smallpool_shared.queries.outcomes import OutcomeTotals
from smallpool_shared.queries.registry import QUERIES, parse_query
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.noisy_query import NoisyQuery
from tests.support.fuzz import as_bytes, wrong_queries
from tests.support.members import NO_NOISE, network, recorded, rows_for, schema_for
from tests.support.private import YEARLY, opened, share_of, with_design

SCHEMA = schema_for()
ROWS = rows_for(SCHEMA, 60, [0, 0])
ROSTER = ("a", "b", "c")
SAMPLE = 80
MOST_BYTES, MOST_CPU_SECONDS = 200e6, 5


@pytest.fixture(scope="module")
def uses():
    """For each kind of query, its first use and the state that a member is in just before."""
    found = {OutcomeTotals: (OutcomeTotals(versions=(1, 2)), 0, {})}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adapt, "with_own_pattern", lambda model, rows, fit: fit)
        for settings in ({}, {"epsilon": 1.0}, {"model": "linear", "calibration": "local"}):
            member, stored = Member(SCHEMA, ROWS, NO_NOISE), {}
            for step, item in enumerate(recorded(network(SCHEMA, 4, 150), **settings)[1]):
                member.answer(Ask("run", step, 0, ROSTER, item.query))
                found.setdefault(type(item.query), (with_design(item.query, member), step, stored))
                stored = stored | member.changes()
        members = network(SCHEMA)
        model, member = recorded(members, epsilon="auto")[0], members["b0"]
        member.private.forget(ROWS.keys)  # so that its rows count as later ones
        opened(member, budget := check_budget(YEARLY.guarantee), "run")
        query = NoisyOutcomes(share=share_of(budget), model=model, older=model)
        yield found | {NoisyOutcomes: (query, 1, member.changes())}


def outcome(data, step, stored):
    """Anything but an answer or a SmallpoolError fails the test."""
    started = time.process_time()
    try:
        query = parse_query(data)
        words = Member(SCHEMA, ROWS, NO_NOISE, stored=stored).answer(
            Ask("run", step, 0, ROSTER, query)
        )
    except SmallpoolError:
        return "refused"
    finally:
        assert time.process_time() - started < MOST_CPU_SECONDS
    assert words.shape == (query.size(),)
    return "answered"


@pytest.fixture
def bounded_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < MOST_BYTES


every_query = pytest.mark.parametrize("kind", QUERIES, ids=lambda kind: kind.kind)


@every_query
def test_damaged_bytes(kind, uses, bounded_memory):
    (query, step, stored), rng = uses[kind], np.random.default_rng(0)
    data, outcomes = np.frombuffer(query.to_bytes(), np.uint8), set()
    for trial in range(40):
        damaged = data[: rng.integers(1, len(data))].copy() if trial % 8 == 0 else data.copy()
        damaged[rng.integers(len(damaged), size=2)] = rng.integers(256, size=2)
        outcomes.add(outcome(damaged.tobytes(), step, stored))
    assert "refused" in outcomes
    assert outcome(data.tobytes(), step, stored) == "answered"


@every_query
def test_well_formed_queries_with_wrong_shapes_and_values(kind, uses, bounded_memory):
    query, step, stored = uses[kind]
    for data in wrong_queries(query, SAMPLE):
        outcome(data, step, stored)
    body = query.stored_fields()
    assert outcome(as_bytes(query, body), step, stored) == "answered"
    assert outcome(as_bytes(query, body | {"code": "print()"}), step, stored) == "refused"


@every_query
def test_a_query_at_the_start_of_a_run(kind, uses):
    needs_earlier_rounds = kind.kind in ("histograms", "ep update", "grow", "weigh")
    needs_earlier_rounds |= issubclass(kind, NoisyQuery)
    assert (outcome(uses[kind][0].to_bytes(), 0, {}) == "refused") == needs_earlier_rounds


def test_oversized_answers_are_refused_before_any_work(uses, bounded_memory):
    bins = (Bins(column=0, edges=np.zeros(200_000)),)
    for kind, update in ((Moments, {"labels": 10**12}), (NoisyCounts, {"bins": bins})):
        query = uses[kind][0].model_copy(update=update)
        with pytest.raises(Refusal, match="an answer may hold at most"):
            Member(SCHEMA, ROWS, NO_NOISE).answer(Ask("run", 0, 0, ROSTER, query))
