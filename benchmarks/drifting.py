"""A synthetic churn network that changes month by month. No real person is behind any row."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logit, ndtr
from scipy.stats import gamma, poisson

from smallpool_shared.arrays import Floats
from smallpool_shared.schema.rows import Rows
from smallpool_shared.schema.schema import Column, Schema, Target

MONTHS, FOUNDERS = 36, 18
_JOIN, _LEAVE = (5, 11, 17, 23, 29), (8, 14, 20, 26, 32)  # one business in each of these months
_HELD_OUT = 300  # for each business and month
_TURNOVER = 0.02  # of customers are replaced in a month
_VALUES_KEPT, _LUCK_KEPT = 0.97, 0.9  # correlations with the month before
_EFFECTS = np.array([-1.4, -0.7, 0.9, -1.2, 0.8, 1.2, -0.3, 0.25])
_BETWEEN_SD, _DRIFT_SD = 0.2, 0.03  # of each effect: between businesses, and in a month
_AGEING = 0.01  # standard deviations a month, by which days since the last order lengthen

SCHEMA = Schema(
    purpose="churn",
    target=Target(name="churned", task="binary", labels=("no", "yes")),
    identifiers=("customer_id",),
    columns=(
        Column(name="tenure", type="number", high=200),
        Column(name="recency", type="number", high=400),
        Column(name="frequency", type="number", high=100),
        Column(name="monetary", type="number", high=5000),
        Column(name="age", type="number", low=18, high=100),
        Column(name="plan", type="category", categories=("monthly", "yearly", "pay as you go")),
        Column(name="complained", type="boolean"),
        Column(name="newsletter", type="boolean"),
        Column(name="region", type="category", categories=("north", "east", "south", "west")),
    ),
)
_KEPT = np.array([_VALUES_KEPT] * len(SCHEMA.columns) + [_LUCK_KEPT])


class Month(NamedTuple):
    """One business's file, and fresh customers whom no model has seen."""

    rows: Rows
    held_out: Rows


def months(seed: int) -> Iterator[dict[str, Month]]:
    """Each month's members. A customer is a standard normal vector that moves slowly."""
    rng, count = np.random.default_rng(seed), FOUNDERS + len(_JOIN)
    sizes, shared = rng.integers(100, 201, count), _EFFECTS.copy()
    own = rng.normal(0, _BETWEEN_SD, (count, len(_EFFECTS)))
    business = np.repeat(np.arange(count), sizes)
    latent = rng.normal(size=(len(business), len(_KEPT)))
    keys = rng.integers(2**63, size=len(business), dtype=np.uint64)
    for month in range(MONTHS):
        joined, left = (sum(month >= m for m in when) for when in (_JOIN, _LEAVE))
        members = {}
        for k in range(left, FOUNDERS + joined):
            fresh = _rows(rng.normal(size=(_HELD_OUT, len(_KEPT))), shared + own[k], month)
            rows = _rows(latent[business == k], shared + own[k], month)
            members[f"shop {k + 1:02d}"] = Month(rows.replace(keys=keys[business == k]), fresh)
        yield members
        shared += rng.normal(0, _DRIFT_SD, len(shared))
        is_new = rng.random(len(business)) < _TURNOVER
        kept = np.outer(~is_new, _KEPT)
        latent = kept * latent + np.sqrt(1 - kept**2) * rng.normal(size=latent.shape)
        keys[is_new] = rng.integers(2**63, size=is_new.sum(), dtype=np.uint64)


def _rows(latent: Floats, effects: Floats, month: int) -> Rows:
    """Curves in tenure, spend and age. A complaint counts for more from a new customer."""
    u = ndtr(latent.T)
    tenure = gamma.ppf(u[0], 1.6, scale=12).round() + 1
    recency = gamma.ppf(ndtr(latent[:, 1] + _AGEING * month), 1.4, scale=22).round()
    frequency = poisson.ppf(u[2], 2 + tenure / 6) + 1
    spend = (frequency * np.exp(math.log(30) + 0.4 * latent[:, 3])).round(2)
    age = (45 + 13 * latent[:, 4]).round().clip(18, 90)
    plan, complained = np.digitize(u[5], [0.5, 0.8]), u[6] < 0.18
    drivers = [
        np.ones(len(latent)),
        np.log(tenure / 15),
        (recency - 30) / 25,
        plan == 1,
        complained,
        complained & (tenure < 12),
        np.log(spend / 170),
        ((age - 45) / 13) ** 2 - 1,
    ]
    columns = [tenure, recency, frequency, spend, age, plan, complained, u[7] < 0.5, u[8] // 0.25]
    churned = logit(u[9]) < effects @ np.array(drivers)
    keys = np.arange(len(latent), dtype=np.uint64)
    return Rows(values=np.column_stack(columns), y=churned.astype(float), keys=keys)
