import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from smallpool_server.rounds.masked_run import MaskedRun
from smallpool_server.training.run import Run
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.masks.graph import Graph
from smallpool_shared.sums.fixed_point import from_words, to_words
from smallpool_shared.trust.certificates import MEMBER_LIFE, Authority
from smallpool_shared.wire.rounds_pb2 import Event, Place, Reply, Request, Roster
from tests.support.masked import AUTHORITY, AddUp, Party, add_up, ask_all


def parties_of(values):
    return {f"m{k:03d}": Party(f"m{k:03d}", own) for k, own in enumerate(values)}


def start(parties, rounds=1, events=(), name="run"):
    length = len(next(iter(parties.values())).values)
    run = Run(add_up(length, rounds))
    return MaskedRun(run, name, parties, AUTHORITY.certificate, events=events)


def at_first_question(count=4, length=5, rounds=2):
    parties = parties_of(np.ones((count, length)))
    masked = start(parties, rounds)
    ask_all(masked.round, parties)
    masked.close_round()
    return masked, parties


def finish(masked, parties):
    while masked.round is not None:
        ask_all(masked.round, parties)
        masked.close_round()
    return masked.run.result


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    count=st.integers(3, 20),
    length=st.integers(1, 3000),
    exponent=st.integers(-8, 10),
    dropouts=st.lists(st.integers(0, 5), max_size=3),
    seed=st.integers(0, 99),
)
def test_masked_totals_equal_plain_ones(count, length, exponent, dropouts, seed):
    rng = np.random.default_rng(seed)
    parties = parties_of(rng.uniform(-1, 1, (count, length)) * 10.0**exponent)
    masked, rosters, trip = start(parties, rounds=3), [], 0
    while masked.round is not None:
        roster = masked.roster
        silent = [str(rng.choice(roster))] if trip in dropouts and len(roster) > 3 else []
        ask_all(masked.round, parties, silent)
        event, trip = masked.close_round(dict.fromkeys(silent, "gone")), trip + 1
        if event and event.HasField("total"):
            rosters.append(roster)
    for total, roster in zip(masked.run.result, rosters, strict=True):
        plain = sum(to_words(parties[name].values, AddUp.bits, count) for name in roster)
        assert np.array_equal(total["values"], from_words(plain, AddUp.bits))
        assert total.members == len(roster)


@pytest.mark.parametrize("bad", [2.0**38, np.nan, -np.inf])
def test_a_value_that_could_overflow_is_refused_and_left_out(bad):
    parties = parties_of(np.array([[1.0], [2.0], [4.0], [bad]]))
    masked = start(parties)
    assert finish(masked, parties)[0]["values"] == [7.0]
    assert "overflow" in masked.departures["m003"]


def test_a_run_ends_with_the_reason_when_too_few_remain():
    parties = parties_of(np.array([[1.0], [2.0], [np.nan]]))
    with pytest.raises(SmallpoolError, match=r"Only 2 businesses.*'m002'.*overflow"):
        finish(start(parties), parties)


def test_a_masked_answer_looks_uniform_and_so_does_the_change_between_rounds():
    masked, parties = at_first_question(length=20_000)
    first = np.frombuffer(ask_all(masked.round, parties)["m000"].masked, "<u8")
    masked.close_round()
    second = np.frombuffer(ask_all(masked.round, parties)["m000"].masked, "<u8")
    for words in (first, second - first):
        for byte in words.view(np.uint8).reshape(-1, 8).T:
            assert stats.chisquare(np.bincount(byte, minlength=256)).pvalue > 1e-9


def test_a_restarted_coordinator_gets_the_same_bytes_and_the_same_total():
    parties, events = parties_of(np.arange(10.0).reshape(5, 2)), []
    masked = start(parties, rounds=2)
    for silent in ([], ["m001"], [], []):
        ask_all(masked.round, parties, silent)
        events.append(masked.close_round(dict.fromkeys(silent, "gone")))
    before = ask_all(masked.round, parties)
    stored = [Event.FromString(event.SerializeToString()) for event in events if event]
    resumed = start(parties, rounds=2, events=stored)
    ask_all(resumed.round, parties)
    resumed.close_round()
    assert ask_all(resumed.round, parties) == before
    resumed.close_round()
    assert [list(total["values"]) for total in resumed.run.result] == [[18, 22]] * 2


def test_totals_of_other_queries_are_not_replayed():
    masked, parties = at_first_question()
    ask_all(masked.round, parties)
    with pytest.raises(SmallpoolError, match="Train again"):
        start(parties_of(np.ones((4, 6))), events=[masked.close_round()])


def test_a_mask_never_covers_two_answers():
    masked, parties = at_first_question()
    party, first = parties["m000"], masked.round.request("m000")
    ask_all(masked.round, parties)
    party.values = party.values + 1
    assert "already answered" in party.reply(first).refusal
    masked.close_round()
    assert party.reply(masked.round.request("m000")).masked
    assert "already over" in party.reply(first).refusal


def test_keys_are_fresh_for_each_roster():
    parties = parties_of(np.ones((4, 1)))
    masked = start(parties)
    first = ask_all(masked.round, parties, ["m003"])
    masked.close_round({"m003": "gone"})
    second = ask_all(masked.round, parties)
    assert all(first[name].key.public_key != second[name].key.public_key for name in second)


def test_a_replayed_answer_is_not_counted():
    masked, parties = at_first_question()
    old = ask_all(masked.round, parties)
    assert not masked.round.receive("m000", old["m000"])
    masked.close_round()
    assert not masked.round.receive("m000", old["m000"])
    assert not masked.round.receive("stranger", parties["m000"].reply(masked.round.request("m000")))
    assert list(finish(masked, parties)[1]["values"]) == [4.0] * 5


def test_an_old_answer_under_a_new_label_gives_no_total():
    masked, parties = at_first_question()
    old = ask_all(masked.round, parties)["m000"].masked
    masked.close_round()
    masked.round.receive("m000", Reply(place=masked.round.common.place, masked=old))
    ask_all(masked.round, parties, ["m000"])
    with pytest.raises(SmallpoolError, match="did not cancel"):
        masked.close_round()


@pytest.mark.parametrize(
    "names", [["a", "b"], ["a", "a", "a"], ["b", "c", "d"], ["c", "b", "a"], []]
)
def test_a_member_refuses_a_roster_of_two_or_a_crooked_one(names):
    request = Request(place=Place(run="run"), roster=Roster(names=names))
    assert Party("a", np.ones(1)).reply(request.SerializeToString()).refusal


@pytest.mark.parametrize("forgery", ["other network", "other member", "other run", "too few"])
def test_a_member_checks_its_neighbours_keys(forgery):
    masked, parties = at_first_question()
    request = Request.FromString(masked.round.request("m000"))
    introduction = request.question.introduction
    identity = {
        "other network": Authority.create().new_identity("member", MEMBER_LIFE, "m001"),
        "other member": parties["m002"].identity,
    }.get(forgery)
    keying = start(parties, name="other" if forgery == "other run" else "run").round
    key = Party("m001", np.ones(5), identity).reply(keying.request("m001")).key
    if forgery == "too few":
        del introduction.neighbours[1:]
    else:
        introduction.public_keys[1] = key.public_key
        introduction.neighbours[0].CopyFrom(key)
    assert parties["m000"].reply(request.SerializeToString()).refusal
    assert parties["m000"].reply(masked.round.request("m000")).masked


@pytest.mark.parametrize(("count", "degree"), [(3, 2), (9, 8), (15, 8), (200, 16), (1000, 20)])
def test_the_graph_is_sparse_and_stays_connected(count, degree):
    rng = np.random.default_rng(count)
    graph = Graph([rng.bytes(32) for _ in range(count)])
    neighbours = [set(graph.neighbours(member)) for member in range(count)]
    assert {len(own) for own in neighbours} == {degree}
    assert all(
        member in neighbours[other] for member in range(count) for other in neighbours[member]
    )
    left = set(range(count)) - set(sorted(neighbours[0])[1:])
    reached, frontier = set(), {0}
    while frontier:
        reached |= frontier
        frontier = set().union(*(neighbours[member] for member in frontier)) & left - reached
    assert reached == left


def test_any_one_key_reshuffles_the_graph():
    keys = [bytes([k]) * 32 for k in range(100)]
    assert Graph(keys).neighbours(0) != Graph([*keys[:-1], bytes(range(32))]).neighbours(0)
