"""What the population's coefficients say about each column, in the schema's words."""

import calendar
import datetime as dt
import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from smallpool_server.training.features import WEEK
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.families.outputs import outputs_of
from smallpool_shared.families.values import Scores
from smallpool_shared.model.encoder import Feature, Form
from smallpool_shared.model.pooled import PooledModel
from smallpool_shared.schema.days import to_date, to_day
from smallpool_shared.schema.schema import Column
from smallpool_shared.wording import unit_after

_MOST_EFFECTS = 30
_MOST_CATEGORIES = 8
_FALSE_ALARMS = 0.05
_MONDAY = to_day(dt.date(2024, 1, 1))

Levels = dict[str, float]  # a column's values, by their words


class Effect(NamedTuple):
    """`outcomes` holds the label's probability, or the forecast, at each of the column's levels."""

    name: str
    outcomes: dict[str, float]
    is_clear: bool

    @property
    def size(self) -> float:
        return max(self.outcomes.values()) - min(self.outcomes.values())


def effects_page(model: PooledModel, label: int | None) -> dict[str, Any]:
    """For effects.html. `label` is the place of the output to show."""
    target = model.layout.target
    outputs = outputs_of(target, model.encoder.outcome_scale)
    label = outputs.watched[0] if label is None else label
    if not (label == 0 or outputs.label(label)):
        raise SmallpoolError(f"'{target.name}' has no such outcome. Choose one from the list.")
    effects = population_effects(model, label)
    values = [0.0, *(value for effect in effects for value in effect.outcomes.values())]
    span = max(values) - min(values) or 1
    return {
        "outputs": outputs,
        "label": label,
        "effects": effects[:_MOST_EFFECTS],
        "more": len(effects[_MOST_EFFECTS:]),
        "least": min(values),
        "span": span,
        "places": max(_decimal_places(outputs.multiple * min(span / 2, outputs.step)), 0),
    }


def population_effects(model: PooledModel, label: int) -> list[Effect]:
    """
    One column is changed at a time in a typical row (numbers at their mean, categories at their
    commonest, seasons averaged out), at a business whose coefficients are the population's mean,
    and at the typical exposure. Shared trees are left out. Clear effects lead, then the larger.
    """
    covariance = np.asarray(np.linalg.inv(model.population.precision), dtype=np.float64)
    effects = [
        _effect(model, covariance, label, name, list(levels), x)
        for name, levels, x in _changes(model)
        if len(levels) > 1
    ]
    return sorted(effects, key=lambda effect: (not effect.is_clear, -effect.size))


def _effect(
    model: PooledModel, covariance: Floats, label: int, name: str, words: list[str], x: Floats
) -> Effect:
    """
    The gap between the highest and lowest outcome is sum_k g_k d' mu_k, where d (p,) is the change
    in features and g (K,) the link's mean slope. So its variance is sum_k g_k^2 d' covariance_k d.
    It is clear if it passes a normal test, with Bonferroni's correction for the pairs of levels.
    """
    family, scores = model.family, x @ model.population.mean.T
    outcomes = family.expected(Scores.known(scores))[:, label]
    low, high = outcomes.argmin(), outcomes.argmax()
    slope = family.sensitivity(scores[[low]], scores[[high]], np.array([label]))[0]
    change = x[high] - x[low]
    error = math.sqrt(slope**2 @ (covariance @ change @ change))
    z = NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / math.comb(len(words), 2))
    decoded = outcomes.tolist()
    return Effect(name, dict(zip(words, decoded, strict=True)), bool(np.ptp(outcomes) > z * error))


def _changes(model: PooledModel) -> Iterator[tuple[str, Levels, Floats]]:
    """A name, its levels, and the features (levels, p) of the typical row at each."""
    encoder, columns = model.encoder, model.layout.columns
    features: list[list[Feature]] = [[] for _ in columns]
    for feature in encoder.features():
        if feature.column >= 0:
            features[feature.column].append(feature)
    typical, is_wave = np.array(list(map(_typical, columns, features))), encoder.form == Form.WAVE

    def encode(index: int, levels: Levels) -> Floats:
        values = np.tile(typical, (len(levels), 1))
        values[:, index] = list(levels.values())
        return encoder.encode(values)

    for index, (column, own) in enumerate(zip(columns, features, strict=True)):
        if levels := _levels(column, own):
            yield column.name, levels, encode(index, levels) * ~is_wave
        for name, days, is_period in (
            ("day of the week", _weekdays(), encoder.a <= WEEK),
            ("time of year", _months(), encoder.a > WEEK),
        ):
            if (shown := is_wave & is_period & (encoder.column == index)).any():
                rest = encoder.encode(typical[None]) * ~is_wave
                yield f"{column.name}: {name}", days, rest + encode(index, days) * shown


def _typical(column: Column, own: list[Feature]) -> float:
    if linear := _of(own, Form.LINEAR):
        return linear[0].centre
    if knots := _knots(own):
        return float(np.median(knots))
    if not (equals := _of(own, Form.EQUALS)):
        return math.nan
    commonest = max(equals, key=lambda feature: feature.centre)
    return float(commonest.centre > 0.5) if column.type == "boolean" else commonest.a


def _levels(column: Column, own: list[Feature]) -> Levels:
    equals = sorted(_of(own, Form.EQUALS), key=lambda feature: -feature.centre)
    if column.type == "boolean":
        return {"no": 0, "yes": 1} if equals else {}
    if column.type == "category":
        codes = sorted(int(feature.a) for feature in equals[:_MOST_CATEGORIES])
        return {column.categories[code]: code for code in codes}
    # A number's outer knots are its rarest values.
    values = _knots(own)
    if column.type == "number" and len(values) >= 5:
        values = np.quantile(values[1:-1], [0, 1 / 3, 2 / 3, 1], method="nearest").tolist()
    elif linear := _of(own, Form.LINEAR):
        values = [linear[0].centre + side * linear[0].scale for side in (-1, 0, 1)]
    values = np.clip(values, column.low, column.high).tolist()
    if not values or values[0] == values[-1]:
        return {}
    if column.type == "date":
        return {to_date(day).isoformat(): day for day in values}
    if _is_count(column):
        counts = [math.floor(values[0]), *map(round, values[1:-1]), math.ceil(values[-1])]
        return {f"{n:,} {unit_after(n, column.unit)}": n for n in counts}
    places = _decimal_places(2.5 * (values[-1] - values[0]))  # whole numbers from a span of 4
    rounded = (round(value, places) + 0.0 for value in values)
    return {f"{v:,.{max(places, 0)}f} {column.unit}".rstrip(): v for v in rounded}


def _is_count(column: Column) -> bool:
    """A schema does not mark whole numbers. A plural unit, such as orders, is the sign of them."""
    is_plural = len(column.unit) > 3 and column.unit.isalpha() and column.unit.endswith("s")
    return is_plural and column.high - column.low >= 10


def _decimal_places(span: float) -> int:
    """Enough to give `span` two significant digits."""
    return 1 - math.floor(math.log10(span))


def _weekdays() -> Levels:
    return {name: _MONDAY + offset for offset, name in enumerate(calendar.day_name)}


def _months() -> Levels:
    return {calendar.month_name[m]: to_day(dt.date(2024, m, 15)) for m in range(1, 13)}


def _knots(own: list[Feature]) -> list[float]:
    """Ramps that hardly any row climbs lie in the future."""
    ramps = [ramp for ramp in _of(own, Form.RAMP) if ramp.centre > 0.01]
    return sorted({end for ramp in ramps for end in (ramp.a, ramp.b)})


def _of(own: list[Feature], form: Form) -> list[Feature]:
    return [feature for feature in own if feature.form is form]
