"""
Attempts to read synthetic customers from whole runs. Each must fail with noise, and work without.

The bound is the Gaussian trade-off curve, which is far tighter than (epsilon, delta): sums with
Gaussian noise that cost rho in all tell two neighbours apart no better than one draw tells N(0, 1)
from N(mu, 1), where mu^2 = 2 rho (Dong, Roth and Su 2022).
"""

import math

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import mannwhitneyu

from smallpool.simulation.noise import SeededNoise
from smallpool.simulation.transports.memory import carry
from smallpool_client.answering.member import Member
from smallpool_client.local import adapt
from smallpool_server.training.program import train
from smallpool_shared.queries.grow import Grow
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Column
from smallpool_shared.settings import Settings
from smallpool_shared.sums.fixed_point import from_words
from smallpool_shared.sums.noisy_query import NoisyQuery, NoisyStep
from smallpool_shared.sums.query import flatten
from smallpool_shared.trees.forest import leaves_of, look_up
from tests.support.members import joined, recorded, rows_for, schema_for, seeded
from tests.support.private import YEARLY

MU = math.sqrt(2 * YEARLY.rho)


def with_noise(schema, tables, kept, seed=0):
    """Members under the defaults, who draw only the share `kept` of the noise's deviation."""

    def noise(business):
        whole = SeededNoise(seed=seed, business=business)
        return lambda values, scale, draw: whole(values, kept * scale, draw)

    return {str(k): Member(schema, rows, noise=noise(k)) for k, rows in enumerate(tables)}


def read_from_trees(seen, values):
    """
    A vote (n,) on each outcome, from that customer's columns alone. Where a node and a candidate
    cut leave one row in a cell that the customer falls in, the gradient's sign is its outcome.
    """
    votes, rounds = np.zeros(len(values)), [item for item in seen if isinstance(item.query, Grow)]
    for query, total, _ in rounds:
        answers = rounds[0].query.plan.cuts.answers(values)
        reached = leaves_of(answers, query.questions)[:, :, :-2]
        nodes = look_up(query.nodes[..., None], reached)[..., 0]  # (A, F, D, n)
        splits = np.pad(total["splits"], ((1, 0), (0, 0), (0, 0)))
        cells = np.stack([splits[..., -1:] - splits[..., :-1], splits[..., :-1]], axis=-1)
        signs = np.sign(cells[:, 0]) * (cells[:, 1] == 1)  # (nodes, C, side)
        sides, candidates = answers[query.candidates][:, :, None], np.arange(signs.shape[1])
        votes += signs[nodes[:, :, :, None], candidates[:, None], sides].sum(axis=(0, 1, 2, 3))
    return votes


@pytest.mark.parametrize("epsilon", [None, "auto"])
def test_reading_outcomes_from_the_tree_totals_of_one_ordinary_run(epsilon, monkeypatch):
    """The outcomes have nothing to do with the columns, so guessing gets half of them right."""
    monkeypatch.setattr(adapt, "with_own_pattern", lambda model, rows, fit: fit)
    schema = schema_for(numbers=8)
    tables = coin_flips(schema, 10, 100)
    members = {str(k): seeded(schema, rows, k) for k, rows in enumerate(tables)}
    rows = joined(*tables)
    votes = read_from_trees(recorded(members, epsilon=epsilon)[1], rows.values)
    is_read = np.abs(votes) > 1  # one cell may hold someone else, if it leaves out this one's fold
    if epsilon is None:
        assert is_read.mean() > 0.2
        assert np.mean((votes > 0)[is_read] == rows.y[is_read]) > 0.9
    else:
        assert not votes.any()


def coin_flips(schema, businesses, count):
    rng = np.random.default_rng(0)
    tables = (rows_for(schema, count, [1, k]) for k in range(businesses))
    return [rows.replace(y=rng.integers(2, size=count).astype(float)) for rows in tables]


def read_from_noisy_totals(members):
    """
    The log likelihood ratio (n,) of each customer's two outcomes, which no attempt can beat. The
    reader knows every column, every other outcome and each business's noisy level.
    """
    schema, ratios = members["0"].schema, []
    y = np.concatenate([member.rows.y for member in members.values()]).astype(int)

    def added(query, member, row, outcome):
        row = member.rows.take([row]).replace(y=np.array([outcome]))
        parts = query.summed(schema, row, np.ones(1), member.private.run_state())
        return flatten(query.summed_shapes(), parts)

    def read(ask, words):
        if not isinstance(query := ask.query, NoisyQuery) or isinstance(query, NoisyStep):
            return
        either = np.array(
            [
                [added(query, member, row, outcome) for outcome in (0.0, 1.0)]
                for member in members.values()
                for row in range(len(member.rows))
            ]
        )
        true = either[np.arange(len(y)), y]
        own = from_words(words, query.bits)[:-1] - (true.sum(axis=0) - true)
        misfit = ((own[:, None] - either) ** 2).sum(axis=2) * query.share.rho
        ratios.append(misfit[:, 0] - misfit[:, 1])

    carry(train(schema, Settings(), len(members)), members, on_total=read)
    return np.sum(ratios, axis=0), y


@pytest.mark.parametrize(("kept", "is_private"), [(1, True), (0.2, False), (0, False)])
def test_the_best_reading_of_a_default_runs_totals(kept, is_private):
    """Another outcome is one customer removed and one added, so the two lie 2 mu apart."""
    schema = schema_for(numbers=20)
    ratios, y = read_from_noisy_totals(with_noise(schema, coin_flips(schema, 8, 30), kept))
    right, bound = np.mean((ratios > 0) == y), ndtr(MU)
    assert (right < bound + 2 * math.sqrt(bound * (1 - bound) / len(y))) == is_private
    assert kept or right == 1


@pytest.mark.parametrize(("kept", "is_private"), [(1, True), (0, False)])
def test_telling_planted_customers_from_absent_ones_in_the_published_model(kept, is_private):
    """Each is a churner with a plan of their own, planted or not by the toss of a coin."""
    plans, trials, rng = 40, 12, np.random.default_rng(0)
    *numbers, _ = (schema := schema_for(numbers=2)).columns
    plan = Column(name="plan", type="category", categories=tuple(map(str, range(3 + plans))))
    schema = schema.model_copy(update={"columns": (*numbers, plan)})
    values = np.column_stack([np.zeros((plans, 2)), 3 + np.arange(plans)])
    candidates = Rows(values=values, y=np.ones(plans), keys=np.arange(plans, dtype=np.uint64))
    is_planted, scores = rng.random((trials, plans)) < 0.5, np.zeros((trials, plans))
    for trial, planted in enumerate(is_planted):
        first, *others = (rows_for(schema, 50, [trial, k]) for k in range(6))
        tables = [joined(first, candidates.take(planted)), *others]
        model = recorded(with_noise(schema, tables, kept, trial), epsilon="auto")[0]
        scores[trial] = model.encoder.encode(values) @ model.population.mean[0]
    scores -= scores.mean(axis=1, keepdims=True)
    present, absent = scores[is_planted], scores[~is_planted]
    auc = mannwhitneyu(present, absent).statistic / (len(present) * len(absent))
    assert auc < ndtr(MU / math.sqrt(2)) if is_private else auc > 0.95
