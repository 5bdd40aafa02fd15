"""A member's part in a run, and what keeps a bad one from spoiling it."""

import numpy as np
import pytest

from smallpool.simulation.transports.memory import carry
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_client.local import adapt
from smallpool_server.training.program import train
from smallpool_shared.errors import Refusal, SmallpoolError
from smallpool_shared.queries.roll_call import RollCall
from smallpool_shared.schema.rows import Rows
from smallpool_shared.settings import MAX_ROUNDS, Settings
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.fixed_point import to_words
from tests.support.members import (
    NO_NOISE,
    TARGETS,
    network,
    opening,
    recorded,
    rows_for,
    schema_for,
)

SCHEMA = schema_for()
ROWS = rows_for(SCHEMA, 60, 9)
ROSTER = ("a", "b", "c")


@pytest.fixture(autouse=True)
def without_own_pattern(monkeypatch):
    monkeypatch.setattr(adapt, "with_own_pattern", lambda model, rows, fit: fit)


def trained(members, **settings):
    return carry(train(SCHEMA, Settings(**{"epsilon": None} | settings), len(members)), members)


class Restarting:
    """Keeps only what `changes` gave it, and restarts before every query."""

    def __init__(self, schema, rows):
        self.schema, self.rows, self.stored = schema, rows, {}

    def member(self):
        return Member(self.schema, self.rows, NO_NOISE, stored=self.stored)

    def answer(self, ask):
        member = self.member()
        words = member.answer(ask)
        self.stored |= member.changes()
        return words


@pytest.mark.parametrize("model", ["linear", "auto"])
@pytest.mark.parametrize("task", TARGETS)
def test_a_restart_between_any_two_queries_changes_nothing(task, model):
    schema = schema_for(task)
    steady = network(schema)
    restarting = Restarting(schema, rows_for(schema, 60, [0, 0]))
    expected, _ = recorded(steady, model=model)
    # Subtracting asks the other members each query twice, which must change nothing either.
    found, _ = recorded(network(schema) | {"b0": restarting}, subtract=True, model=model)
    assert found.to_bytes() == expected.to_bytes()
    assert restarting.member().adapt(found).to_bytes() == steady["b0"].adapt(found).to_bytes()


@pytest.mark.parametrize(
    ("roster", "limits"),
    [
        (("a", "b"), Limits(epsilon=None)),
        (("a", "b", "b"), Limits(epsilon=None)),
        (ROSTER, Limits(min_members=4, epsilon=None)),
    ],
)
def test_a_roster_that_is_too_small_is_refused(roster, limits):
    with pytest.raises(Refusal, match=f"at least {limits.min_members} members"):
        Member(SCHEMA, ROWS, limits).answer(opening(RollCall(), roster=roster))


def test_too_few_rows_are_refused():
    with pytest.raises(Refusal, match="fewer than 20 rows"):
        Member(SCHEMA, rows_for(SCHEMA, 19, 0), NO_NOISE).answer(opening(RollCall()))


@pytest.mark.parametrize(("run", "step"), [("run", 0), ("run", 3), ("run", -1), ("other", 2)])
def test_a_query_out_of_order_is_refused_and_the_run_goes_on(run, step):
    member = Member(SCHEMA, ROWS, NO_NOISE)
    for earlier in range(2):
        member.answer(Ask("run", earlier, 0, ROSTER, RollCall()))
    with pytest.raises(Refusal):
        member.answer(Ask(run, step, 0, ROSTER, RollCall()))
    assert member.answer(Ask("run", 2, 0, ROSTER, RollCall())).tolist() == [1]


def test_a_run_cannot_go_on_for_ever():
    member = Member(SCHEMA, ROWS, NO_NOISE)
    for step in range(MAX_ROUNDS):
        member.answer(Ask("run", step, 0, ROSTER, RollCall()))
    with pytest.raises(Refusal, match="at most"):
        member.answer(Ask("run", MAX_ROUNDS, 0, ROSTER, RollCall()))


def test_forgetting_removes_the_row_and_all_summaries_from_the_stored_state():
    members = network(SCHEMA) | {"own": Member(SCHEMA, ROWS, NO_NOISE)}
    trained(members)
    stored = members["own"].changes()
    traces = [ROWS.keys[5].tobytes(), ROWS.values[5, 0].tobytes()]
    assert all(trace in b"".join(stored.values()) for trace in traces)
    members["own"].forget(ROWS.keys[5:6])
    stored |= members["own"].changes()
    assert [name for name, item in stored.items() if item] == ["snapshot"]
    assert not any(trace in stored["snapshot"] for trace in traces)


class Faulty(Member):
    """Adds `amount` to one number in one part of its answers, or leaves at one step."""

    part, amount, leaves_at = "", 0.0, -1

    def answer(self, ask):
        if ask.step == self.leaves_at:
            raise Refusal("it went offline")
        errors = {name: np.zeros(shape) for name, shape in ask.query.shapes().items()}
        if self.part in errors:
            errors[self.part].flat[-1 if self.part == "P" else 0] = self.amount
        return super().answer(ask) + to_words(ask.query.flatten(errors), ask.query.bits, 1)


def with_faulty(**faults):
    faulty = Faulty(SCHEMA, ROWS, NO_NOISE)
    vars(faulty).update(faults)
    return network(SCHEMA) | {"faulty": faulty}


@pytest.mark.parametrize("model", ["linear", "auto"])
def test_a_run_finishes_whenever_a_member_drops_out(model):
    rounds = trained(with_faulty(), model=model)[0].rounds
    without = trained(network(SCHEMA), model=model)[0]
    expected = Member(SCHEMA, ROWS, NO_NOISE).adapt(without).forecast(ROWS).expected
    for step in sorted({0, 1, 2, 3, rounds // 2, rounds - 2}):
        pooled, refusals = trained(with_faulty(leaves_at=step), model=model)
        assert pooled.converged
        assert list(refusals) == ["faulty"]
        found = Member(SCHEMA, ROWS, NO_NOISE).adapt(pooled).forecast(ROWS).expected
        assert np.abs(found - expected).mean() < 0.05


@pytest.mark.parametrize(
    ("part", "amount", "settings"),
    [
        ("features", 0.5, {}),
        ("labels", 3, {}),
        ("counts", -1e3, {}),
        ("P", -1e4, {}),
        ("P", 1e6, {}),
        ("P", 1e6, {"model": "linear"}),
        ("rows", -1e4, {"epsilon": 1}),
        ("noise", -0.5, {"epsilon": 1}),
        ("products", 1e5, {"epsilon": 1}),
        ("gradient", 1e5, {"epsilon": 1}),
    ],
)
def test_an_impossible_total_stops_the_run(part, amount, settings):
    with pytest.raises(SmallpoolError, match="a member is faulty"):
        trained(with_faulty(part=part, amount=amount), **settings)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_an_answer_that_is_not_finite_or_could_overflow_is_refused(value, monkeypatch):
    monkeypatch.setattr(RollCall, "answer", lambda self, work: {"present": np.array([value])})
    with pytest.raises(Refusal, match="not finite, or so large"):
        Member(SCHEMA, ROWS, NO_NOISE).answer(opening(RollCall()))


def test_a_member_in_the_wrong_unit_is_left_out_and_changes_nothing():
    in_cents = Rows(values=ROWS.values * [100, 1, 1, 1], y=ROWS.y, keys=ROWS.keys)
    model, refusals = trained(network(SCHEMA) | {"cents": Member(SCHEMA, in_cents, NO_NOISE)})
    assert "check the unit" in refusals["cents"]
    assert model.to_bytes() == trained(network(SCHEMA))[0].to_bytes()


def test_a_business_that_the_network_misleads_falls_back_and_is_told():
    members = network(SCHEMA, 6, 100)
    model, _ = trained(members)
    local = Member(SCHEMA, rows_for(SCHEMA, 100, 9, slope=-1), NO_NOISE).adapt(model)
    new = rows_for(SCHEMA, 500, 10, slope=-1)
    assert "uses its own" in local.notes[0]
    assert (local.forecast(new).expected.argmax(axis=1) == new.y).mean() > 0.7
    assert not members["b0"].adapt(model).standing.is_better_alone
