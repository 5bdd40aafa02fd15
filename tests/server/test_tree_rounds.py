"""The rounds that grow trees, between real members and the real program."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from pydantic import ValidationError

from smallpool.simulation.network import split_by_business
from smallpool_client.answering.member import Member
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from smallpool_server.training.program import train
from smallpool_server.training.run import Run
from smallpool_shared.families.values import Observations
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.queries.grow import Grow, folded_rows, left_out_scores
from smallpool_shared.queries.registry import parse_query
from smallpool_shared.settings import Settings
from smallpool_shared.sums.ask import Ask
from smallpool_shared.trees.boosters import CORRECTING, FOLDS
from tests.support.members import NO_NOISE
from tests.support.rule_based import rule_based


class Trained(NamedTuple):
    model: PooledModel
    members: dict
    queries: list


@cache
def trained(task, *, restart_every=None, leave_at=None):
    table = rule_based(task, businesses=4, rows=80)[0]
    schema = draft_schema(table, "y", "shop", task)
    rows = split_by_business(to_rows(table, schema), table["shop"])
    members = {name: Member(schema, own, NO_NOISE) for name, own in rows.items()}
    stored = {name: {} for name in members}
    run, queries = Run(train(schema, Settings(epsilon=None), len(members))), []
    while run.query is not None:
        restarts = restart_every and run.step % restart_every == 0
        query = parse_query(run.query.to_bytes()) if restarts else run.query
        ask = Ask("run", run.step, run.attempt, tuple(members), query)
        total = sum(member.answer(ask) for member in members.values())
        if restarts:
            for name, member in members.items():
                stored[name] |= member.changes()
                members[name] = Member(schema, rows[name], NO_NOISE, stored=stored[name])
        if run.step == leave_at and not run.attempt:
            del members["s3"]
            run.abandon()
        else:
            queries.append(query)
            run.receive(total, len(members))
    return Trained(run.result, members, [query for query in queries if isinstance(query, Grow)])


def pooled(members):
    """Every member's shared rows and leave-one-out scores in one place: (values, y, folds, f)."""
    works = [member._exact._workspace() for member in members.values()]
    each = [
        (w.rows().values, w.rows().y, folded_rows(w).folds, left_out_scores(w).mean) for w in works
    ]
    return map(np.concatenate, zip(*each, strict=True))


def plain_level(node, answers, gradient):
    """Each row's node after the best of the candidates' answers (C, n)."""

    def fit(rows):
        return (gradient[rows].sum(axis=0) ** 2).sum() / (rows.sum() + 2)

    def tried(answer):
        gain, child = 0.0, 2 * node
        for rows in node == np.unique(node)[:, None]:
            if min((rows & answer).sum(), (rows & ~answer).sum()) >= 10:
                gain += fit(rows & answer) + fit(rows & ~answer) - fit(rows)
                child += rows & answer
        return gain, child

    return max(map(tried, answers.astype(bool)), key=lambda result: result[0])[1]


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_federated_equals_centralised(task):
    """Ten rounds of one fold, boosted again from the same candidates with all rows in hand."""
    model, members, queries = trained(task)
    values, y, folds, scores = pooled(members)
    values, y, scores = (array[folds != 2] for array in (values, y, scores))
    y = Observations(y)
    trees, family = model.trees, members["s0"].adapt(model).family
    answers = trees.forest.cuts.answers(values)
    which = np.flatnonzero((trees.booster == CORRECTING) & (trees.fold == 2))
    in_flight = [np.zeros(len(y), dtype=int)] * (trees.forest.questions.shape[1] + 1)
    for query, tree, rate in zip(queries[:10], which, np.linspace(0.08, 0.32, 125), strict=False):
        gradient, curvature = family.derivatives(y, scores)
        leaf = in_flight.pop()
        same_leaf = leaf == leaf[:, None]
        penalty = 8 if task == "regression" else 2
        step = rate * (same_leaf @ gradient) / (same_leaf @ curvature + penalty)
        only_this = trees.forest.scaled(np.eye(len(trees.forest))[tree])
        np.testing.assert_allclose(only_this.scores(values), step, atol=1e-6)
        scores = scores + step
        tried = answers[query.candidates[CORRECTING, 2]]
        in_flight = [0 * leaf, *(plain_level(node, tried, gradient) for node in in_flight)]
    assert len(np.unique(leaf)) > 4


@pytest.mark.parametrize("leave_at", [None, 30])
def test_no_leaf_rests_on_fewer_than_ten_rows(leave_at):
    model, members, queries = trained("regression", leave_at=leave_at)
    assert len(members) == (3 if leave_at else 4)
    values, _, folds, _ = pooled(members)
    trees = model.trees
    outputs = trees.forest.weighted_sums(values, np.eye(len(trees.forest)))[:, :, 0]
    # Trees from before a member left also rest on its rows.
    first = sum(FOLDS * len(query.boosters) for query in queries[: leave_at or 0])
    smallest = [
        np.unique(output[(folds != fold) & (output != 0)], return_counts=True)[1].min()
        for output, fold in zip(outputs[first:], trees.fold[first:], strict=True)
    ]
    assert min(smallest) == 10


def test_members_can_restart_between_rounds():
    again = trained("binary", restart_every=3).model
    assert again.to_bytes() == trained("binary").model.to_bytes()


def test_a_member_leaving_in_mid_growth_costs_little():
    _, new, truth = rule_based("regression", businesses=4, rows=80)
    is_own = (new["shop"] == "s0").to_numpy()

    def error(model, members, _):
        forecast = members["s0"].adapt(model).forecast(to_rows(new[is_own], model.layout))
        return (forecast.expected[:, 0] - truth[is_own]).std()

    assert error(*trained("regression", leave_at=30)) < 1.2 * error(*trained("regression"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda query: {"nodes": query.nodes - 1},
        lambda query: {"leaves": query.leaves + 10**9},
        lambda query: {"boosters": query.boosters[::-1]},
        lambda query: {"questions": query.questions[:, :, 1:]},
        lambda query: {"candidates": np.tile(query.candidates, 9)},
    ],
)
def test_a_malformed_query_is_refused(damage):
    query = trained("binary").queries[8]
    fields = {name: getattr(query, name) for name in Grow.model_fields}
    assert Grow(**fields).size() == query.size()
    with pytest.raises(ValidationError):
        Grow(**fields | damage(query))
