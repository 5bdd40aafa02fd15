"""Synthetic businesses as `Rows`, and a coordinator that keeps every total."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from smallpool.simulation.noise import SeededNoise
from smallpool.simulation.transports.memory import carry
from smallpool_client.answering.member import Member
from smallpool_client.answering.rules import Limits
from smallpool_server.training.program import train
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Column, Schema, Target
from smallpool_shared.settings import Settings
from smallpool_shared.sums.ask import Ask
from smallpool_shared.sums.fixed_point import from_words
from smallpool_shared.sums.query import Query

TARGETS = {
    "binary": Target(name="y", task="binary", labels=("stay", "leave")),
    "multiclass": Target(name="y", task="multiclass", labels=("a", "b", "c")),
    "regression": Target(name="y", task="regression", low=-20, high=20),
}
NO_NOISE = Limits(epsilon=None)
PLANS = ("basic", "plus", "family", "unique")


def schema_for(task="binary", numbers=3, limit=10.0):
    """Numbers first, then a plan. No generated row has the plan 'unique'."""
    columns = [Column(name=f"x{k}", type="number", low=-limit, high=limit) for k in range(numbers)]
    plan = Column(name="plan", type="category", categories=PLANS)
    return Schema(target=TARGETS[task], columns=(*columns, plan))


def rows_for(schema, count, seed, slope=1.0):
    """The outcome depends on the first two numbers."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(count, len(schema.columns)))
    values[:, -1] = rng.integers(3, size=count)
    score = slope * (1.5 * values[:, 0] - values[:, 1])
    y = score + rng.logistic(size=count) / (1 if schema.target.labels else 3)
    if labels := schema.target.labels:
        y = np.digitize(y, [0.8] if len(labels) == 2 else [-1, 1]).astype(float)
    return Rows(values=values, y=y, keys=rng.integers(2**63, size=count).astype(np.uint64))


def one_row(values, y, key=7):
    keys = np.array([key], dtype=np.uint64)
    return Rows(values=np.array([values], dtype=float), y=np.array([float(y)]), keys=keys)


def joined(*parts):
    return Rows.joined(*parts)


def network(schema, businesses=4, rows=60, seed=0):
    return {
        f"b{k}": seeded(schema, rows_for(schema, rows, [seed, k]), k, seed)
        for k in range(businesses)
    }


def seeded(schema, rows, business, seed=0, limits=NO_NOISE, **options):
    """A member whose noise repeats, for checks on accuracy. By default it agrees to any run."""
    return Member(schema, rows, limits, noise=SeededNoise(seed=seed, business=business), **options)


class Seen(NamedTuple):
    """A round's total, and what subtracting the total without the first member leaves."""

    query: Query
    total: dict
    first: dict | None


def summed(members, ask):
    return np.sum([members[name].answer(ask) for name in ask.roster], axis=0, dtype=np.uint64)


def recorded(members, *, subtract=False, previous=None, prior=None, **settings):
    """Trains, and returns the model with all that the coordinator received."""
    schema, seen = next(iter(members.values())).schema, []

    def keep(ask, total):
        query, first = ask.query, None
        if subtract:
            without = summed(members, replace(ask, attempt=1, roster=ask.roster[1:]))
            first = query.unflatten(from_words(total - without, query.bits))
        seen.append(Seen(query, query.unflatten(from_words(total, query.bits)), first))

    program = train(schema, Settings(**{"epsilon": None} | settings), len(members), prior, previous)
    model, refusals = carry(program, members, on_total=keep)
    assert not refusals
    return model, seen


def opening(query, run="run", roster=("a", "b", "c")):
    return Ask(run, 0, 0, roster, query)
