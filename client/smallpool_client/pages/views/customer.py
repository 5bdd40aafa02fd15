"""One customer: the prediction, how sure it is, and reasons that add up to it."""

import numpy as np
from numpy.typing import NDArray

from smallpool_client.local.reasons import OWN_PATTERN, describe, explain
from smallpool_client.pages.views import words
from smallpool_client.pages.views.desk import Desk, Fields, task
from smallpool_client.pages.views.listing import Listing
from smallpool_client.pages.views.ranking import offer_of, outcome_of, required_listing
from smallpool_shared.arrays import Floats
from smallpool_shared.errors import SmallpoolError

_REASONS_SHOWN = 10
_DOUBT = "Allowing for what the model is unsure of"


@task
def customer(desk: Desk, fields: Fields) -> Fields:
    listing, position = required_listing(desk), int(fields["position"])
    if not 0 <= position < len(listing.table):
        raise SmallpoolError("That customer is not in the list. It may have been replaced.")
    model, row = listing.model, listing.scored.table.iloc[position]
    target, scale = model.layout.target, model.predictor.encoder.target_scale
    forecast = model.forecast(listing.scored.rows.take(np.array([position])))
    expected = forecast.expected[0]
    which = 1 if target.task == "binary" else int(expected.argmax())
    offer = offer_of(fields, outcome_of(model, fields))
    gains = offer.gains(listing.scored.table, listing.table) if offer else None
    possible = row["conformal_set"].split("|") if target.labels else []

    def ends(bounds: Floats | None) -> list[str] | None:
        return None if bounds is None else [words.figure(target, end, scale) for end in bounds[0]]

    return {
        "name": listing.customer(position),
        "task": target.task,
        "target": target.name,
        "measure": words.measure(model.layout, target.labels[which] if target.labels else None),
        "figure": words.figure(target, expected[which], scale),
        "level": f"{100 * (1 - model.alpha):.4g}%",
        "credible": ends(forecast.credible),
        "interval": None if target.labels else ends(forecast.region.array),
        "possible": [words.outcome(target, label) for label in possible],
        "chances": [
            {"label": label, "share": share, "text": words.percent(share)}
            for label, share in zip(target.labels, expected.tolist(), strict=False)
        ],
        "gain": None if gains is None else words.money(gains[position]),
        **words.advice(row["action"]),
        **_reasons(listing, position, forecast.expected),
    }


def _reasons(listing: Listing, position: int, expected: Floats) -> Fields:
    model, values = listing.model, listing.scored.rows.values[[position]]
    target, why = model.layout.target, explain(model, values, expected)
    causes = [
        describe(column, value, listing.scored.matched.get(column.name, column.name))
        for column, value in zip(model.layout.columns, values[0].tolist(), strict=True)
    ]
    causes.append(OWN_PATTERN.capitalize())
    parts = np.append(why.columns[0], why.own_pattern)
    order = np.argsort(-np.abs(parts), kind="stable")
    top, rest = order[:_REASONS_SHOWN], order[_REASONS_SHOWN:]
    lines = [*(causes[k] for k in top), "All other columns together", _DOUBT]
    amounts = np.array([why.base[0], *parts[top], parts[rest].sum(), why.uncertainty[0]])
    places = 1 if target.labels else words.decimals(model.predictor.encoder.target_scale)
    step, unit = 10.0**-places, "%" if target.labels else f" {target.unit}".rstrip()
    base, *steps = rounded_together(amounts * (100 if target.labels else 1) / step).tolist()
    largest = max(*map(abs, steps), 1)
    return {
        "base": f"{base * step:,.{places}f}{unit}",
        "total": f"{(base + sum(steps)) * step:,.{places}f}{unit}",
        "reasons": [
            {"text": text, "amount": f"{count * step:+,.{places}f}", "share": count / largest}
            for text, count in zip(lines, steps, strict=True)
            if count
        ],
    }


def rounded_together(amounts: Floats) -> NDArray[np.int64]:
    """Whole numbers, each within 1 of its amount, that add up to the rounded total."""
    whole = np.floor(amounts).astype(np.int64)
    short = round(float(amounts.sum())) - int(whole.sum())
    whole[np.argsort(whole - amounts, kind="stable")[:short]] += 1
    return whole
