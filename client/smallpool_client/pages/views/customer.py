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
from smallpool_shared.families.outputs import Outputs

_REASONS_SHOWN = 10
_DOUBT = "Allowing for what the model is unsure of"


@task
def customer(desk: Desk, fields: Fields) -> Fields:
    listing, position = required_listing(desk), int(fields["position"])
    if not 0 <= position < len(listing.table):
        raise SmallpoolError("That customer is not in the list. It may have been replaced.")
    model, row = listing.model, listing.scored.table.iloc[position]
    outputs = words.outputs(model)
    forecast = model.forecast(listing.scored.rows.take(np.array([position])))
    expected = forecast.expected[0]
    which = int(model.family.focus(forecast.expected)[0])
    offer = offer_of(fields, outcome_of(model, fields))
    gains = offer.gains(listing.scored.table, listing.table) if offer else None
    possible = row["conformal_set"].split("|") if "conformal_set" in row else []
    credible = () if forecast.credible is None else forecast.credible[0]
    return {
        "name": listing.customer(position),
        "phrases": outputs.phrases._asdict(),
        "target": model.layout.target.name,
        "measure": words.measure(model.layout, outputs, which),
        "figure": outputs.say(expected[which]),
        "level": f"{100 * (1 - model.alpha):.4g}%",
        "credible": " to ".join(map(outputs.say, credible)),
        "interval": words.interval(outputs, row),
        "possible": [words.outcome(outputs, label) for label in possible],
        "is_narrowed": len(possible) < len(expected),
        "chances": [
            {"label": label, "share": share, "text": outputs.say(share)}
            for label, share in zip(outputs.choices, expected.tolist(), strict=False)
        ],
        "gain": None if gains is None else words.money(gains[position]),
        **words.advice(row["action"]),
        **_reasons(listing, position, outputs, forecast.expected),
    }


def _reasons(listing: Listing, position: int, outputs: Outputs, expected: Floats) -> Fields:
    model, values = listing.model, listing.scored.rows.values[[position]]
    why = explain(model, values, expected)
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
    places, unit = outputs.places, f"{outputs.symbol} {outputs.unit}".rstrip()
    step = 10.0**-places
    base, *steps = rounded_together(amounts * outputs.multiple / step).tolist()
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
